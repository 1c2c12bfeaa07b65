"""Delivering answers over a WebSocket, one turn after another."""

import asyncio

from aiohttp import WSCloseCode, WSMsgType, web

from whystop.mock.answer import Answer, Call, Failure, Json, RejectedError
from whystop.mock.api import BROKE_DOWN, SocketApi
from whystop.mock.endings import ENDING_HEADER, Fault
from whystop.mock.framing import dump
from whystop.mock.replies import drop_connection
from whystop.mock.request import parse_object

_LONGEST_CLOSE_REASON = 123
_LARGEST_MESSAGE = 64 * 2**20


class Conversation:
    def __init__(self, request: web.Request, api: SocketApi, pace: float, default_ending: str) -> None:
        self._request = request
        self._api = api
        self._pace = pace
        self._default_ending = default_ending
        self._asked = request.headers.get(ENDING_HEADER)
        self._session: Json = {"model": request.query.get("model", "mock")}
        self._socket = web.WebSocketResponse(protocols=("realtime",), max_msg_size=_LARGEST_MESSAGE)

    async def run(self) -> web.StreamResponse:
        # A rejection that the handshake already decides is an HTTP error.
        self._api.answer(Call(self._session["model"], stream=True), self._asked, self._default_ending)
        self._socket.headers.update(self._api.headers(101))
        await self._socket.prepare(self._request)
        for event in self._api.greeting(self._session):
            await self._send(event)
        async for message in self._socket:
            if message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                try:
                    await self._respond(parse_object(message.data))
                except RejectedError as rejected:
                    await self._report(rejected.failure)
        return self._socket

    async def _respond(self, message: Json) -> None:
        match self._api.hear(self._session, message):
            case Call() as call:
                await self._play(self._api.answer(call, self._asked, self._default_ending))
            case Answer() as answer:
                await self._play(answer)
            case dict() as event:
                await self._send(event)

    async def _play(self, answer: Answer) -> None:
        for event in self._api.events(answer):
            if self._pace:
                await asyncio.sleep(self._pace)
            await self._send(event)
        # A stall needs nothing more: the turn is simply never closed.
        if answer.ending.fault is Fault.CUT:
            drop_connection(self._request)
        elif answer.ending.fault is Fault.EARLY_END:
            await self._socket.close()
        elif answer.ending.name == "error" and answer.stop is None:
            await self._report(BROKE_DOWN)

    async def _report(self, failure: Failure) -> None:
        if event := self._api.error_event(failure):
            await self._send(event)
        else:
            code = WSCloseCode.INVALID_TEXT if failure.status == 400 else WSCloseCode.INTERNAL_ERROR
            reason = failure.message.encode("ascii", "replace")[:_LONGEST_CLOSE_REASON]
            await self._socket.close(code=code, message=reason)

    async def _send(self, event: Json) -> None:
        await self._socket.send_frame(dump(event), WSMsgType.BINARY if self._api.binary_frames else WSMsgType.TEXT)
