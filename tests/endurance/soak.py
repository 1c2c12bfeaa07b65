"""Mixed HTTPS calls, which must leave memory flat and no socket or task behind: python -m tests.endurance.soak."""

import argparse
import asyncio
import random
import subprocess
import tempfile
from contextlib import contextmanager, suppress

import aiohttp
import uvloop

from tests.rig import tls
from tests.rig.collector import collecting
from tests.rig.process import WHYSTOP, memory, serve
from tests.rig.programs import eventually
from tools.ports import reserved_port

MB = 1 << 20
STEPS = 10
PATHS = [
    "/v1/chat/completions",
    "/v1/responses",
    "/v1/messages",
    "/v1/models/gemini-2.5-flash:streamGenerateContent?alt=sse",
    "/model/amazon.nova-pro-v1:0/converse-stream",
    "/v2/chat",
    "/api/chat",
    "socket",
]
ENDINGS = ["normal"] * 8 + ["truncated", "tool-call", "error", "cut", "early-end", "rate-limited", "stall"]


async def one_call(session, url, chance, ending):
    path = chance.choice(PATHS)
    model = chance.choice(["gpt-4o", "claude-sonnet-4-5", f"invented-{chance.random()}"])
    prompt = "x" * chance.choices([100, 20_000, 400_000], [80, 19, 1])[0]
    body = {"model": model, "messages": [{"role": "user", "content": prompt}], "max_tokens": 16, "stream": True}
    headers = {"x-mock-ending": ending, "x-team": f"team-{chance.randrange(500)}"}
    with suppress(aiohttp.ClientError):
        if path == "socket":
            async with session.ws_connect(url + "/v1/responses", headers=headers) as socket:
                await socket.send_json({"type": "response.create", "model": model})
                await read_response(socket)
        else:
            body["stream"] = chance.random() < 0.5
            async with session.post(url + path, json=body, headers=headers) as response:
                await response.read()


async def read_response(socket):
    async for message in socket:
        if any(end in message.data[:60] for end in ("response.completed", "response.incomplete", "failed", "error")):
            return


async def send(url, chance, calls):
    remaining = iter(range(calls))

    async def caller():
        for _ in remaining:
            ending = chance.choice(ENDINGS)
            with suppress(TimeoutError):
                async with asyncio.timeout(0.05 if ending == "stall" else 10):
                    await one_call(session, url, chance, ending)

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*[caller() for _ in range(32)])


@contextmanager
def secure_mock():
    """A second sidecar gives the mock its TLS, and so soaks the serving of TLS as well."""
    address = f"127.0.0.1:{reserved_port()}"
    mock = subprocess.Popen([*WHYSTOP, "mock", "--listen", address, "--pace", "0"], stderr=subprocess.PIPE)
    try:
        mock.stderr.readline()
        with (
            tempfile.NamedTemporaryFile() as pem,
            serve(f"http://{address}", *tls.write_certificate(pem.name), stdout=subprocess.DEVNULL) as front,
        ):
            yield front
    finally:
        mock.kill()
        mock.wait()


class Vitals:
    """What one sidecar holds while no call is open."""

    def __init__(self, sidecar):
        self.sidecar = sidecar
        self.tasks, self.files = sidecar.total("whystop_event_loop_tasks"), sidecar.total("process_open_fds")
        self.sizes = []

    def measure(self):
        total = self.sidecar.total
        eventually(lambda: total("whystop_requests_in_flight") == 0)
        eventually(lambda: total("whystop_event_loop_tasks") <= self.tasks)
        eventually(lambda: total("process_open_fds") <= self.files + 2)  # the collector's, and a spare of libuv
        self.sizes.append(memory(self.sidecar.process.pid))
        return f"{self.sizes[-1] / MB:6.1f} MB"

    def check(self):
        assert self.sidecar.total("whystop_reader_faults_total", fault="bug") == 0
        assert self.sidecar.stop() == 0
        assert self.sidecar.stderr().count("whystop: ") == 1, self.sidecar.stderr()  # that it is finishing
        # The first half fills the capped label sets and caches.
        assert self.sizes[-1] - max(self.sizes[: STEPS // 2]) < 10 * MB


def run(calls):
    chance, flags = random.Random(1), ["--label-header", "team=x-team", *tls.trusting()]
    with secure_mock() as front, collecting() as (env, exports), serve(front.url, *flags, env=env) as sidecar:
        both = [Vitals(sidecar), Vitals(front)]
        for _ in range(STEPS):
            uvloop.run(send(sidecar.url, chance, calls // STEPS))
            exports.clear()
            sizes = [vitals.measure() for vitals in both]
            print(f"{sidecar.total('whystop_requests_total'):9,.0f} calls", *sizes, flush=True)
        for vitals in both:
            vitals.check()
    print("Memory is flat, and no socket or task is left.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=200_000)
    run(parser.parse_args().calls)
