"""The plainest aiohttp relay, which reads nothing: python -m benchmarks.bare PORT UPSTREAM_URL."""

import sys

import aiohttp
import uvloop
from aiohttp import web


async def make_app(upstream: str) -> web.Application:
    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), auto_decompress=False)

    async def relay(request: web.Request) -> web.StreamResponse:
        async with session.post(upstream + request.raw_path, headers=request.headers, data=request.content) as answer:
            response = web.StreamResponse(status=answer.status, headers=answer.headers)
            await response.prepare(request)
            async for piece in answer.content.iter_any():
                await response.write(piece)
            return response

    app = web.Application()
    app.router.add_post("/{path:.*}", relay)
    return app


if __name__ == "__main__":
    app, port = make_app(sys.argv[2]), int(sys.argv[1])
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, print=None, loop=uvloop.new_event_loop())
