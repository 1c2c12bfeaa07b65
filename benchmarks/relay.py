"""whystop beside nginx, a bare aiohttp relay and LiteLLM, on one loopback upstream. Linux only."""

import argparse
import asyncio
import os
import ssl
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles

import aiohttp
import uvloop

from benchmarks.contenders import KEY, OTHER_CORES, Server, megabytes, start_all, start_upstream
from benchmarks.workloads import Workload, workloads

_SETTLE_SECONDS = {"With spans": 1.2}  # for queued log lines and spans, which are part of the cost
_SLOW_SHARE = 16
_WORKLOADS = workloads()
_MAIN = list(_WORKLOADS)[:4]
_HEADERS = {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"} | {
    f"x-stainless-{name}": "value" for name in ("lang", "os", "arch", "runtime", "runtime-version", "retry-count")
}


def _row(title: str, cells: Iterable[str]) -> None:
    print(f"| {title} | " + " | ".join(cells) + " |", flush=True)


async def _call(session: aiohttp.ClientSession, server: Server, workload: Workload, expected: bytes) -> float:
    began = time.perf_counter()
    async with session.post(server.url + workload.path, data=workload.request, headers=_HEADERS) as response:
        body = await response.read()
    if body != expected and not (server.slow and b'"stop"' in body[-2000:]):
        sys.exit(f"a wrong reply from {server.url}: {response.status} {body[:200]!r}")
    return time.perf_counter() - began


async def _cost(session: aiohttp.ClientSession, name: str, server: Server, workload: Workload, share: int) -> float:
    """Microseconds of CPU for a unit of work."""

    async def caller() -> None:
        for _ in range(each):
            await _call(session, server, workload, expected)

    expected, each = b"".join(workload.pieces), max(1, workload.calls // workload.at_once // share)
    before = server.cpu_seconds()
    await asyncio.gather(*[caller() for _ in range(workload.at_once)])
    await asyncio.sleep(_SETTLE_SECONDS.get(name, 0.2))
    units = each * workload.at_once * (len(workload.pieces) if workload.per_event else 1)
    return (server.cpu_seconds() - before) / units * 1e6


async def _compare_cpu(session: aiohttp.ClientSession, servers: dict[str, Server], title: str, rounds: int) -> None:
    workload = _WORKLOADS[title]
    costs: dict[str, list[float]] = {name: [] for name in servers}
    for warm in [False] + [True] * rounds:
        for name, server in servers.items():
            if not server.slow or title in _MAIN:
                cost = await _cost(session, name, server, workload, 1 if warm and not server.slow else _SLOW_SHARE)
                costs[name] += [cost] * warm
    floor = median(costs["nginx"])
    digits = 1 if floor < 15 else 0
    _row(title, (f"{median(c):,.{digits}f} ({median(c) / floor:.1f}x)" if c else "" for c in costs.values()))


async def _compare_latency(session: aiohttp.ClientSession, servers: dict[str, Server], direct: Server) -> None:
    workload = _WORKLOADS[_MAIN[0]]
    times: dict[Server, list[float]] = {server: [] for server in (direct, *servers.values())}
    for _ in range(10):
        for server, taken in times.items():
            taken += [
                await _call(session, server, workload, workload.pieces[0]) for _ in range(20 if server.slow else 300)
            ]
    percentiles = [quantiles(taken, n=100) for taken in times.values()]
    for rank in (50, 99):
        added = (each[rank - 1] - percentiles[0][rank - 1] for each in percentiles[1:])
        _row(f"Added latency, p{rank} (ms)", (f"{seconds * 1e3:.2f}" for seconds in added))


async def _measure(upstream: Server, servers: dict[str, Server], rounds: int, only: str) -> None:
    async def choose(title: str) -> None:
        (await session.put(f"{upstream.url}/workload", data=title)).release()

    _row("CPU in µs, and over nginx's", servers)
    print("|---|" + "--:|" * len(servers))
    # Connections outlast the other proxies' rounds, or whystop's figures would include its TLS handshakes.
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=600, ssl=ssl.create_default_context())
    async with aiohttp.ClientSession(connector=connector, auto_decompress=False) as session:
        for title in _WORKLOADS:
            if only in title:
                await choose(title)
                await _compare_cpu(session, servers, title, rounds)
        await choose(_MAIN[0])
        await _compare_latency(session, servers, upstream)
    _row("Memory at start (MB)", (f"{server.idle_megabytes:.0f}" for server in servers.values()))
    _row("Memory at the peak (MB)", (f"{megabytes(server.pid, 'VmHWM'):.0f}" for server in servers.values()))
    _row("Start-up (s)", (f"{server.start_seconds:.2f}" for server in servers.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="the median is shown")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the workloads whose title holds this")
    parser.add_argument("--tls", action="store_true", help="reach the upstream over HTTPS")
    parser.add_argument("--litellm", metavar="PROGRAM", help="also measure this litellm")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, OTHER_CORES)
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        upstream = start_upstream(stack, folder, tls=arguments.tls)
        servers = start_all(stack, folder, upstream.url, arguments.litellm)
        uvloop.run(_measure(upstream, servers, arguments.rounds, arguments.only))


if __name__ == "__main__":
    main()
