"""What `whystop report` and the live page cost, on an input and on one ten times as large.

python -m benchmarks.analysis [--lines 100000]
"""

import argparse
import gzip
import os
import random
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import msgspec
from msgspec.structs import replace

from whystop.admin.activity import Activity
from whystop.record import Generation, Origin, generation_of
from whystop.stops.facts import Facts
from whystop.stops.guidance import REMEDIES
from whystop.stops.vocabulary import Reason, Stop
from whystop.telemetry.logs import json_line, log_fields

MODELS = 200
SESSIONS = 5000
ABNORMAL_SHARE = 0.15
POLLS = {
    "Poll": {},
    "Poll by model": {"model": "model-7"},
    "Poll by label": {"label": "team=a"},
    "Poll by id": {"id": "req_0"},
    "Poll of all models": {"models": "all"},
}


def calls() -> Iterator[Generation]:
    dice = random.Random(0)
    endings = [Stop(reason, reason, detail, remedy.advice) for (reason, detail), remedy in REMEDIES.items()]
    while True:
        stop = dice.choice(endings) if dice.random() < ABNORMAL_SHARE else Stop(Reason.END_TURN, "stop")
        session = f"{dice.randrange(SESSIONS):036}"
        origin = Origin("openai", "openai_chat", labels={"team": dice.choice("abcd")}, session_id=session)
        model = f"model-{dice.randrange(MODELS)}"
        yield replace(
            generation_of(origin, Facts(), (stop,), f"req_{dice.getrandbits(128):032x}"),
            model=model,
            response_model=model,
            status=200,
            max_tokens=8192,
            input_tokens=dice.randrange(50_000),
            output_tokens=int(dice.lognormvariate(6, 1)),
            cache_read_tokens=0,
            estimated_cost_usd=round(dice.random() / 20, 9),
            ended_at=time.time() - dice.random() * 240,
            trace_id=f"{dice.getrandbits(128):032x}",
            response_id=f"chatcmpl-{dice.getrandbits(116):029x}",
        )


def time_report(name: str, log: Path, lines: int, *options: str) -> None:
    command = [sys.executable, "-m", "whystop", "report", *options, str(log)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"whystop report failed on: {name}")
    seconds = usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    print(f"| {name} | {lines:,} | {seconds:.2f} | {lines / seconds:,.0f} | {megabytes:.0f} |")


def time_reports(lines: int, folder: Path) -> None:
    plain, packed = folder / "plain", folder / "packed"
    with open(plain, "wb") as plain_file, gzip.open(packed, "wb", compresslevel=1) as packed_file:
        for call in islice(calls(), lines):
            line = json_line(log_fields(call)) + b"\n"
            plain_file.write(line)
            packed_file.write(b"[pod/app-7d9f/whystop] 2027-01-02T16:50:58.430123456Z " + line)
    time_report("by model", plain, lines)
    time_report("by session", plain, lines, "--by", "session_id")
    time_report("gzipped and prefixed", packed, lines)


def time_page(count: int) -> None:
    activity, sample = Activity(), list(islice(calls(), count))
    started = time.process_time()
    for call in sample:
        activity.add(call)
    print(f"| Counting a call | {count:,} | {(time.process_time() - started) / count * 1e6:.1f} µs | |")

    def answer(query: dict[str, str]) -> bytes:
        return msgspec.json.encode(activity.snapshot(query))

    for name, query in POLLS.items():
        seconds = timeit.timeit(partial(answer, query), timer=time.process_time, number=20) / 20
        print(f"| {name} | {count:,} | {seconds * 1e3:.1f} ms | {len(answer(query)) / 1e3:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=100_000)
    sizes = [parser.parse_args().lines * factor for factor in (1, 10)]
    print("| Report | Lines | CPU seconds | Lines a CPU second | Peak MB |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for lines in sizes:
            time_reports(lines, Path(folder))
    print("\n| Live page | Calls so far | CPU | KB |\n|---|--:|--:|--:|")
    for lines in sizes:
        time_page(lines // 10)


if __name__ == "__main__":
    main()
