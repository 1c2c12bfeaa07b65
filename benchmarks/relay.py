"""whystop beside other proxies, in front of one upstream and in a network that has loopback alone. Linux only."""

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

from benchmarks.contenders import CONTENDERS, KEY
from benchmarks.servers import OTHER_CORES, Bench, Server
from benchmarks.workloads import MAIN, OTHERS, Workload
from tools import namespace

Servers = dict[str, Server]

_WARM_UP_SHARE = 16
_TRIM_SECONDS = 6  # for whystop to give freed memory back
_HEADERS = {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"} | {
    f"x-stainless-{name}": "value" for name in ("lang", "os", "arch", "runtime", "runtime-version", "retry-count")
}
_CLOSING_HEADERS = _HEADERS | {"Connection": "close"}


def _row(title: str, cells: Iterable[str]) -> None:
    print(f"| {title} | " + " | ".join(cells) + " |", flush=True)


def _heading(title: str, columns: list[str]) -> None:
    print()
    _row(title, columns)
    print("|---|" + "--:|" * len(columns))


def _cell(costs: dict[str, float], name: str, yardstick: str) -> str:
    cost = costs[name]
    ratio = f" ({cost / costs[yardstick]:.2f})" if yardstick in costs else ""
    return f"{cost:,.{1 if cost < 50 else 0}f}{ratio}"


class Client:
    def __init__(self, session: aiohttp.ClientSession, upstream: Server, rounds: int) -> None:
        self._session = session
        self._upstream = upstream
        self._rounds = rounds

    async def compare_cpu(self, servers: Servers, workload: Workload) -> dict[str, float]:
        """The median microseconds of each server for a unit of work."""
        await self._choose(workload)
        for server in servers.values():
            await self._cost(server, workload, _WARM_UP_SHARE)
        rounds = [
            {name: await self._cost(server, workload, server.share) for name, server in servers.items()}
            for _ in range(self._rounds)
        ]
        return {name: median(costs[name] for costs in rounds) for name in servers}

    async def compare_latency(self, servers: Servers, workload: Workload) -> dict[str, list[float]]:
        """The milliseconds that each server adds to the 50th and the 99th percentile."""
        await self._choose(workload)
        times: dict[Server, list[float]] = {server: [] for server in (self._upstream, *servers.values())}
        for _ in range(10):
            for server, taken in times.items():
                request = workload.request_for(server.model)
                for _ in range(300 // server.share):
                    began = time.perf_counter()
                    await self._call(server, workload, request)
                    taken.append(time.perf_counter() - began)
        direct, *relayed = [quantiles(taken, n=100) for taken in times.values()]
        return {
            name: [(percentiles[rank - 1] - direct[rank - 1]) * 1e3 for rank in (50, 99)]
            for name, percentiles in zip(servers, relayed, strict=True)
        }

    async def _choose(self, workload: Workload) -> None:
        (await self._session.put(f"{self._upstream.url}/workload", data=workload.title)).release()

    async def _cost(self, server: Server, workload: Workload, share: int) -> float:
        async def caller() -> None:
            for _ in range(each):
                await self._call(server, workload, request)

        request, each = workload.request_for(server.model), max(1, workload.calls // workload.at_once // share)
        before = server.cpu_seconds()
        await asyncio.gather(*[caller() for _ in range(workload.at_once)])
        await asyncio.sleep(server.settle_seconds)
        units = each * workload.at_once * (len(workload.pieces) if workload.per_event else 1)
        return (server.cpu_seconds() - before) / units * 1e6

    async def _call(self, server: Server, workload: Workload, request: bytes) -> None:
        if workload.socket:
            reply = await self._converse(server, workload, request)
        else:
            url, headers = server.url + workload.path, _CLOSING_HEADERS if workload.new_connection else _HEADERS
            async with self._session.post(url, data=request, headers=headers, proxy=server.proxy) as response:
                reply = await response.read()
        if not (reply == workload.reply if server.relays_unchanged else b'"stop"' in reply[-2000:]):
            sys.exit(f"a wrong reply from {server.url}: {reply[:200]!r}")

    async def _converse(self, server: Server, workload: Workload, speech: bytes) -> bytes:
        """Sends a message for each one that comes."""
        heard = []
        async with self._session.ws_connect(server.url + workload.path, headers=_HEADERS) as socket:
            for _ in workload.pieces:
                await socket.send_frame(speech, aiohttp.WSMsgType.TEXT)
                heard.append(await socket.receive_str())
        return "".join(heard).encode()


async def _measure(upstream: Server, servers: Servers, rounds: int, only: str) -> None:
    main, others = ([each for each in workloads if only in each.title] for workloads in (MAIN, OTHERS))
    trusted = ssl.create_default_context()
    for file in filter(None, (server.trust for server in servers.values())):
        trusted.load_verify_locations(file)
    # Connections outlast the other proxies' rounds, or whystop's figures would include its TLS handshakes.
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=600, ssl=trusted)
    async with aiohttp.ClientSession(connector=connector, auto_decompress=False) as session:
        client = Client(session, upstream, rounds)
        columns = [await client.compare_cpu(servers, workload) for workload in main]
        _heading("CPU in µs (and over Envoy's)", [workload.title for workload in main])
        for name in servers:
            _row(name, (_cell(costs, name, "Envoy") for costs in columns))

        latencies = await client.compare_latency(servers, MAIN[0])
        await asyncio.sleep(_TRIM_SECONDS)
        _heading("", ["Added latency, p50 (ms)", "p99 (ms)", "Memory after traffic (MB)", "Peak (MB)", "Start-up (s)"])
        for name, server in servers.items():
            memory = (f"{server.megabytes(field):.0f}" for field in ("VmRSS", "VmHWM"))
            _row(name, [*(f"{added:.2f}" for added in latencies[name]), *memory, f"{server.start_seconds:.2f}"])

        versatile = {name: server for name, server in servers.items() if server.takes_any_call}
        _heading("CPU in µs (and over nginx's)", list(versatile))
        for workload in others:
            costs = await client.compare_cpu(versatile, workload)
            _row(workload.title, (_cell(costs, name, "nginx") for name in costs))
    for server in servers.values():
        server.check_log()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("proxies", nargs="*", metavar="PROXY", help=f"by default, all of: {', '.join(CONTENDERS)}")
    parser.add_argument("--rounds", type=int, default=3, help="the median is shown")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the workloads whose title holds this")
    parser.add_argument("--plain", action="store_true", help="reach the upstream over HTTP instead of HTTPS")
    arguments = parser.parse_args()
    if unknown := set(arguments.proxies) - set(CONTENDERS):
        parser.error(f"no such proxy: {', '.join(sorted(unknown))}")
    namespace.enter()
    os.sched_setaffinity(0, OTHER_CORES)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        bench = Bench(stack, Path(folder), tls=not arguments.plain)
        servers = {name: CONTENDERS[name](bench) for name in arguments.proxies or CONTENDERS}
        uvloop.run(_measure(bench.upstream, servers, arguments.rounds, arguments.only))


if __name__ == "__main__":
    main()
