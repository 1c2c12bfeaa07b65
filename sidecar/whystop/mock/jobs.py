"""Background jobs: queued when made, in progress at the first poll, finished from the second."""

from dataclasses import dataclass

from whystop.mock.answer import Answer, Failure, Json, RejectedError
from whystop.mock.api import BackgroundApi
from whystop.mock.endings import Fault

MOST_JOBS = 1000


@dataclass
class _Job:
    api: BackgroundApi
    answer: Answer
    status: str

    def view(self) -> Json:
        if self.status == "finished":
            return self.api.whole(self.answer)
        return self.api.unfinished(self.answer, self.status)


class Jobs:
    """Remembers the newest jobs only."""

    def __init__(self) -> None:
        self._jobs: dict[str, _Job] = {}

    def start(self, api: BackgroundApi, answer: Answer) -> Json:
        job = _Job(api, answer, "queued")
        view = job.view()
        self._jobs[view["id"]] = job
        if len(self._jobs) > MOST_JOBS:
            del self._jobs[next(iter(self._jobs))]
        return view

    def poll(self, job_id: str) -> Json:
        job = self._find(job_id)
        if job.status == "queued":
            job.status = "in_progress"
        elif job.status == "in_progress" and job.answer.ending.fault is not Fault.STALL:
            job.status = "finished"
        return job.view()

    def cancel(self, job_id: str) -> Json:
        job = self._find(job_id)
        if job.status != "finished":
            job.status = "cancelled"
        return job.view()

    def _find(self, job_id: str) -> _Job:
        if job_id not in self._jobs:
            raise RejectedError(Failure(404, "No background job has this id."))
        return self._jobs[job_id]
