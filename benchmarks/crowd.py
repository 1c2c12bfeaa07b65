"""How long a crowd of large requests holds up another stream, beside nginx. Linux only.

An HTTPS upstream sends one stream the time every 5 ms, while 200 agent histories of 5 MB go up at once.
"""

import asyncio
import os
import tempfile
import time
from collections.abc import AsyncIterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import aiohttp
import uvloop

from benchmarks.contenders import CONTENDERS
from benchmarks.servers import OTHER_CORES, Bench
from benchmarks.workloads import chat_request

_CALLS = 200
_MESSAGES = 5000  # of 1 KB
_PIECE = 256 * 1024
_ROUNDS = 3


def _send_crowd(url: str) -> None:
    async def pieces() -> AsyncIterator[bytes]:
        for start in range(0, len(body), _PIECE):
            yield body[start : start + _PIECE]

    async def send() -> None:
        headers = {"Content-Length": str(len(body))}
        connector = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(url, connector=connector, headers=headers, raise_for_status=True) as session:
            await asyncio.gather(*[session.post("/discard/chat/completions", data=pieces()) for _ in range(_CALLS)])

    body = chat_request(_MESSAGES)
    uvloop.run(send())


async def _longest_delay(url: str, crowd_process: ProcessPoolExecutor) -> float:
    """From the upstream's clock to ours, so that the upstream's own pauses do not count."""
    longest = 0.0
    async with aiohttp.ClientSession() as session, session.get(url + "/clock") as clock:
        crowd = crowd_process.submit(_send_crowd, url)
        while not crowd.done():
            sent = float(await clock.content.readline())
            longest = max(longest, time.monotonic() - sent)
    crowd.result()
    return longest


def main() -> None:
    os.sched_setaffinity(0, OTHER_CORES)
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack, ProcessPoolExecutor(1) as crowd_process:
        crowd_process.submit(int).result()  # forks before there is an event loop
        bench = Bench(stack, Path(name), tls=True)
        print("| | Longest delay (s) | CPU (s) | Memory at the peak (MB) |\n|---|--:|--:|--:|")
        for title in ("nginx", "whystop"):
            server = CONTENDERS[title](bench)
            before = server.cpu_seconds()
            delay = median(uvloop.run(_longest_delay(server.url, crowd_process)) for _ in range(_ROUNDS))
            cpu = (server.cpu_seconds() - before) / _ROUNDS
            print(f"| {title} | {delay:.2f} | {cpu:.1f} | {server.megabytes('VmHWM'):.0f} |", flush=True)


if __name__ == "__main__":
    main()
