"""`python -m tests.clients.matrix [NAME ...]`: real clients behave under whystop as they do alone, and are recorded.

Each client runs alone, then under whystop, then alone again. What differs between the two lone runs, such as a
session id or a date, is left out of the comparison. Everything else that the upstream received must be equal.
"""

import argparse
import asyncio
import json
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import trustme

from tests.clients.catalogue import CLIENTS, ENVIRONMENT, TOOLS
from tests.clients.stand_in import TLS_HOSTS, standing_in
from tests.rig.process import WHYSTOP, serve
from tools import namespace

_PATIENCE = 90
_MOST_SHOWN = 8  # differences
_BY_SCHEME = ("headers accept-encoding",)  # Node offers brotli to https:// URLs only, and a base URL is http://
_PYTHON_TRUST = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")
_TRUST = (*_PYTHON_TRUST, "NODE_EXTRA_CA_CERTS")


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    requests: list
    records: list
    may_differ: tuple = ()  # the endings of places

    @property
    def calls(self):
        return sum(request.calls for request in self.requests)

    def facts(self):
        """Every value that could tell this run from another, by its place."""
        found = {"exit status": self.status, "stdout": self.stdout}
        # A client may send unrelated requests side by side.
        ordered = sorted(self.requests, key=lambda request: (request.line, len(str(request.bodies)) // 2000))
        found["requests"] = [request.line for request in ordered]
        for number, request in enumerate(ordered):
            headers = {name: value for name, value in request.headers.items() if name != "connection"}  # for one hop
            parts = {"query": request.query, "headers": headers, "bodies": request.bodies}
            found |= _leaves(f"{number} {request.line}", parts)
        return found


def _leaves(place, value):
    if not isinstance(value, dict | list) or not value:
        return {place: value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, child in children for name, leaf in _leaves(f"{place} {key}", child).items()}


def _change(old, new):
    """From just before the first difference, as an agent's prompt is long."""
    old, new = repr(old), repr(new)
    start = 0
    while start < len(old) and old[start : start + 80] == new[start : start + 80]:
        start += 40
    return f"{old[start : start + 300]} became {new[start : start + 300]}"


def faults_of(watched, before, after):
    first, second, seen = before.facts(), after.facts(), watched.facts()
    faults = [
        f"{place}: {_change(first.get(place), seen.get(place))}"
        for place in {**first, **seen}
        if first.get(place) == second.get(place) != seen.get(place) and not place.endswith(watched.may_differ)
    ]
    del faults[_MOST_SHOWN:]
    if before.status or not before.calls or first["requests"] != second["requests"]:
        faults.append(f"it does not work steadily even alone: {first['requests']} {before.stderr[-2000:]}")
    reasons = [record["reason"] for record in watched.records]
    if reasons != ["end_turn"] * watched.calls:
        faults.append(f"{watched.calls} calls were recorded as {reasons}")
    return [*faults, f"its stderr: {watched.stderr[-2000:]}"] if faults else []


class Trial:
    def __init__(self, folder, received, python):
        self._folder, self._received, self._python = folder, received, python
        self._authority_file = str(folder / "stand-in.pem")

    async def alone(self, client, **variables):
        return await self._start(client, [], dict.fromkeys(_TRUST, self._authority_file) | variables)

    async def under_run(self, client, *flags):
        """Node is not told to trust the stand-in, so it depends on the variable that whystop sets."""
        report = self._folder / "report"
        wrapper = [*WHYSTOP, "run", *flags, "--report", report, "--"]
        outcome = await self._start(client, wrapper, dict.fromkeys(_PYTHON_TRUST, self._authority_file))
        outcome.records = [json.loads(line) for line in report.read_text().splitlines()]
        return outcome

    async def with_base_urls(self, client):
        outcome = await self.under_run(client, "--base-urls", "--watch", ",".join(client.routes.values()))
        return replace(outcome, may_differ=_BY_SCHEME)

    async def under_serve(self, client):
        routes = [word for name, url in client.routes.items() for word in ("--route", f"{name}={url}")]
        with serve(None, *routes, "--ca-file", self._authority_file, env={"NO_PROXY": "*"}) as sidecar:
            outcome = await self.alone(client, **dict(re.findall(r"export (\w+)=(\S+)", sidecar.stderr())))
            await asyncio.to_thread(sidecar.stop)
            return replace(outcome, records=sidecar.records(), may_differ=_BY_SCHEME)

    async def _start(self, client, wrapper, variables):
        home = self._folder / "home"  # always the same, since agents put it in their prompts
        home.mkdir()
        client.furnish(home)
        self._received.clear()
        command = [*wrapper, *(self._python if word == "python" else word for word in client.command)]
        environment = {**ENVIRONMENT, "HOME": str(home), **client.environment, **variables}
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": _PATIENCE}
        done = await asyncio.to_thread(subprocess.run, command, cwd=home, env=environment, **options)
        shutil.rmtree(home)
        return Outcome(done.returncode, done.stdout, done.stderr, list(self._received), [])


async def try_all(clients, folder, python):
    """Prints a row for each client, and returns whether all passed."""
    authority, passed = trustme.CA(), True
    authority.cert_pem.write_to_path(folder / "stand-in.pem")
    async with standing_in(authority) as received:
        trial = Trial(folder, received, python)
        print("| Client | Version | Calls | `run` | `run --base-urls` | `serve` |\n|---|---|---|---|---|---|")
        for client in clients:
            ways = [trial.under_run, *([trial.with_base_urls, trial.under_serve] if client.routes else [])]
            before = await trial.alone(client)
            watched = [await way(client) for way in ways]
            after = await trial.alone(client)
            faults = [faults_of(outcome, before, after) for outcome in watched]
            verdicts = [*("FAILED" if found else "Yes" for found in faults), "-", "-"][:3]
            cells = [client.name, f"{client.package} {client.version(python)}", str(before.calls), *verdicts]
            print(f"| {' | '.join(cells)} |", flush=True)
            for found in filter(None, faults):
                print(*found, sep="\n", file=sys.stderr)
                passed = False
    return passed


def main():
    by_name = {client.name: client for client in CLIENTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(by_name)}; by default all")
    parser.add_argument("--python", default=str(TOOLS / "python/bin/python"), help="which has the Python clients")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(by_name):
        parser.error(f"no such client: {', '.join(unknown)}")
    namespace.enter()
    with tempfile.TemporaryDirectory() as name:
        namespace.resolve_to_loopback(TLS_HOSTS, Path(name))
        clients = [by_name[each] for each in arguments.names or by_name]
        sys.exit(not asyncio.run(try_all(clients, Path(name), arguments.python)))


if __name__ == "__main__":
    main()
