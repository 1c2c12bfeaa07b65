"""The mock provider as an aiohttp application."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from whystop.config.address import Address, binding
from whystop.mock.answer import RejectedError
from whystop.mock.api import Api, BackgroundApi, HttpApi
from whystop.mock.endings import ENDING_HEADER, Fault
from whystop.mock.jobs import Jobs
from whystop.mock.models import models_page
from whystop.mock.replies import drop_connection, error_reply, json_reply, send_stream, send_whole
from whystop.mock.request import parse_object, read_call
from whystop.mock.routes import GENERATIONS, JOBS, SOCKETS, route
from whystop.mock.sockets import Conversation

_LARGEST_REQUEST = 512 * 2**20


def make_app(
    pace: float = 0.02, ending: str = "normal", *, always: bool = False, on_unfit: Callable[[str], None] | None = None
) -> web.Application:
    """`pace` is the seconds between streamed events, and before a whole response.

    `ending` is for calls that ask for none or, with `always`, for every call over HTTP.
    `on_unfit` is told why, whenever a call gets an error that is not the ending it was meant to have.
    """
    provider = _Provider(pace, ending, always, on_unfit)
    # Cancellation is how a stalled call learns that its client has left.
    app = web.Application(client_max_size=_LARGEST_REQUEST, handler_args={"handler_cancellation": True})
    app.router.add_route("*", "/{path:.*}", provider.handle)
    app.on_shutdown.append(provider.hang_up)
    return app


@asynccontextmanager
async def running(app: web.Application, address: Address, flag: str) -> AsyncIterator[str]:
    """Yields the base URL. `flag` is the option to blame if the address is taken."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.25)
    await runner.setup()
    try:
        with binding(address, flag):
            await web.TCPSite(runner, *address, backlog=4096).start()
        yield address._replace(port=runner.addresses[0][1]).url()
    finally:
        await runner.cleanup()


class _Provider:
    def __init__(self, pace: float, ending: str, always: bool, on_unfit: Callable[[str], None] | None) -> None:
        self._pace = pace
        self._ending = ending
        self._always = always
        self._on_unfit = on_unfit
        self._jobs = Jobs()
        self._in_flight: dict[int, web.Request] = {}

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if page := models_page(request):
            return web.json_response(page)
        api, reply = self._dispatch(request)
        self._in_flight[id(request)] = request
        try:
            return await reply
        except RejectedError as rejected:
            if self._on_unfit and rejected.failure not in api.rejections.values():
                self._on_unfit(rejected.failure.message)
            return error_reply(api, rejected.failure)
        except ConnectionError:
            # The client left between two writes, so nobody reads this.
            return web.Response()
        finally:
            del self._in_flight[id(request)]

    async def hang_up(self, _app: web.Application) -> None:
        """Stalled calls and idle sockets would hold up the shutdown."""
        for request in self._in_flight.values():
            drop_connection(request)

    def _dispatch(self, request: web.Request) -> tuple[Api, Awaitable[web.StreamResponse]]:
        path = request.path
        target = f"{path}?alt=sse" if request.query.get("alt") == "sse" else path
        if request.method == "GET" and (socket := route(SOCKETS, path)):
            return socket[0], Conversation(request, socket[0], self._pace, self._ending).run()
        if request.method == "POST" and (generation := route(GENERATIONS, target)):
            return generation[0], self._generate(request, *generation)
        if (job := route(JOBS, path)) and request.method == ("POST" if job[1]["cancel"] else "GET"):
            return job[0], self._visit_job(*job)
        raise web.HTTPNotFound(
            text='{"error":{"message":"The mock has no such endpoint.","type":"not_found_error","code":null}}',
            content_type="application/json",
        )

    async def _generate(self, request: web.Request, api: HttpApi, parts: dict[str, str | None]) -> web.StreamResponse:
        data = await request.read()
        body = parse_object(data)
        stream = bool(parts["stream"] if "stream" in parts else body.get("stream", api.streams_by_default))
        call = read_call(body, stream=stream, model=parts.get("model"), size=len(data))
        answer = api.answer(call, self._ending if self._always else request.headers.get(ENDING_HEADER), self._ending)
        is_a_job = call.background and not self._always  # after an injected call, the polls would go to the provider
        if is_a_job and isinstance(api, BackgroundApi) and answer.ending.fault in (None, Fault.STALL):
            queued = self._jobs.start(api, answer)
            if not stream:
                return json_reply(api, queued)
        if stream:
            return await send_stream(request, api, answer, self._pace)
        if self._pace:
            await asyncio.sleep(self._pace)
        return await send_whole(request, api, answer)

    async def _visit_job(self, api: BackgroundApi, parts: dict[str, str | None]) -> web.StreamResponse:
        visit = self._jobs.cancel if parts["cancel"] else self._jobs.poll
        return json_reply(api, visit(str(parts["id"])))
