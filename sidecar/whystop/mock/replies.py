"""Delivering an answer over HTTP, whole or broken off."""

import asyncio

from aiohttp import web

from whystop.mock.answer import Answer, Failure, Json
from whystop.mock.api import Api, HttpApi
from whystop.mock.endings import Fault
from whystop.mock.framing import dump

_GATEWAY_PAGE = "<html><body>This gateway is down for maintenance.</body></html>"


def json_reply(api: Api, body: Json, status: int = 200) -> web.Response:
    return web.Response(body=dump(body), status=status, headers=api.headers(status), content_type="application/json")


def error_reply(api: Api, failure: Failure) -> web.Response:
    return json_reply(api, api.error(failure), failure.status)


async def send_whole(request: web.Request, api: HttpApi, answer: Answer) -> web.StreamResponse:
    match answer.ending.fault:
        case Fault.STALL:
            await _stall()
        case Fault.UNREADABLE:
            return web.Response(text=_GATEWAY_PAGE, content_type="text/html")
        case Fault.CUT:
            body = dump(api.whole(answer))
            response = await _begin(request, api, "application/json", len(body))
            await response.write(body[: len(body) // 2])
            drop_connection(request)
            return response
    return json_reply(api, api.whole(answer))


async def send_stream(request: web.Request, api: HttpApi, answer: Answer, pace: float) -> web.StreamResponse:
    framing = api.framing_for(request.headers.get("accept", ""))
    response = await _begin(request, api, framing.content_type)
    for position, event in enumerate(api.events(answer)):
        if pace:
            await asyncio.sleep(pace)
        await response.write((framing.separator if position else framing.opener) + framing.encode(event))
    match answer.ending.fault:
        case Fault.STALL:
            await _stall()
        case Fault.CUT:
            drop_connection(request)
        case None:
            await response.write(framing.closer)
    return response


def drop_connection(request: web.BaseRequest) -> None:
    # Unlike abort(), close() first sends what was written.
    if request.transport is not None:
        request.transport.close()


async def _begin(request: web.Request, api: Api, content_type: str, length: int | None = None) -> web.StreamResponse:
    response = web.StreamResponse(headers={**api.headers(200), "content-type": content_type})
    response.content_length = length
    await response.prepare(request)
    return response


async def _stall() -> None:
    """Waits until the connection closes, which cancels the handler."""
    await asyncio.Event().wait()
