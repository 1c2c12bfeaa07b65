"""Serves the workloads, and takes OTLP exports: python -m benchmarks.upstream PORT [CERTIFICATE_AND_KEY]."""

import asyncio
import ssl
import sys
import time
from contextlib import suppress

import uvloop
from aiohttp import WSMsgType, web

from benchmarks.workloads import MAIN, OTHERS

_HEADERS = {
    "x-request-id": "req_0123456789abcdef0123456789abcdef",
    "openai-processing-ms": "420",
    "openai-version": "2020-10-01",
    "strict-transport-security": "max-age=31536000; includeSubDomains; preload",
    **{f"x-ratelimit-{name}-{kind}": "5000" for name in ("limit", "remaining") for kind in ("requests", "tokens")},
}


async def _tell_the_time(request: web.Request) -> web.StreamResponse:
    response = web.StreamResponse()
    await response.prepare(request)
    with suppress(ConnectionError):
        while True:
            await response.write(b"%f\n" % time.monotonic())
            await asyncio.sleep(0.005)
    return response


def make_app() -> web.Application:
    by_name = {workload.title: workload for workload in (*MAIN, *OTHERS)}
    current = MAIN[0]

    async def choose(request: web.Request) -> web.Response:
        nonlocal current
        current = by_name[await request.text()]
        return web.Response()

    async def collect(request: web.Request) -> web.Response:
        await request.read()
        return web.Response()

    async def answer(request: web.Request) -> web.StreamResponse:
        await request.read()
        headers = {**_HEADERS, **({"Content-Encoding": current.coding} if current.coding else {})}
        if len(current.pieces) == 1:
            return web.Response(body=current.pieces[0], headers=headers, content_type="application/json")
        response = web.StreamResponse(headers={**headers, "Content-Type": "text/event-stream"})
        await response.prepare(request)
        if current.pace:
            for piece in current.pieces:
                await response.write(piece)
                await asyncio.sleep(current.pace)
        elif request.transport:  # a burst: a chunk for each event, and all in one write
            request.transport.write(b"".join([b"%x\r\n%b\r\n" % (len(piece), piece) for piece in current.pieces]))
        return response

    async def converse(request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        for piece in current.pieces:
            await socket.receive()
            await asyncio.sleep(current.pace)
            await socket.send_frame(piece, WSMsgType.TEXT)
        await socket.receive()  # the client closes
        return socket

    async def discard(request: web.Request) -> web.Response:
        async for _ in request.content.iter_any():
            pass
        return web.Response(body=current.pieces[0], content_type="application/json")

    app = web.Application(client_max_size=1 << 24)
    app.add_routes(
        [
            web.put("/workload", choose),
            web.get("/clock", _tell_the_time),
            web.get("/v1/realtime", converse),
            web.post("/v1/traces", collect),
            web.post("/discard/{path:.*}", discard),
            web.post("/{path:.*}", answer),
        ]
    )
    return app


if __name__ == "__main__":
    tls = None
    if sys.argv[2:]:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(sys.argv[2])
    web.run_app(
        make_app(),
        host="127.0.0.1",
        port=int(sys.argv[1]),
        ssl_context=tls,
        access_log=None,
        print=None,
        loop=uvloop.new_event_loop(),
    )
