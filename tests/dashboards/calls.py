"""Calls to the mock through a sidecar."""

from tests.rig.upstream import CHAT
from whystop.mock.endings import ENDING_HEADER

READER_FAULT = {"content-encoding": "no-such-coding"}  # a request header that whystop cannot read past


def send(sidecar, endings, *, model="gpt-4.1", path=CHAT, stream=False, headers=()):
    """`endings` says how many calls end each way. Returns once all are recorded."""
    body = {"model": model, "max_tokens": 100, "stream": stream}
    with sidecar.recording(sum(endings.values())):
        for ending, count in endings.items():
            for _ in range(count):
                sidecar.call(path, body, {ENDING_HEADER: ending, **dict(headers)})
