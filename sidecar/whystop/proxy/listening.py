"""Listening sockets, for the proxy and the admin port alike."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable

from aiohttp import web

from whystop.config.address import Address, binding, is_loopback
from whystop.config.errors import UserError
from whystop.proxy import transports
from whystop.proxy.routing import HostGuard

MAX_HEADER_SIZE = 64 * 1024
MAX_HEADERS = 256
_BACKLOG = 4096
_LEAST_PATIENCE = 0.1

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


def server_context(cert: str, key: str) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.set_alpn_protocols(["http/1.1"])
    try:
        context.load_cert_chain(cert, key, password="")
    except OSError as error:
        unusable = "they are not a PEM certificate and its unencrypted key"
        cause = unusable if isinstance(error, ssl.SSLError) else error.strerror
        raise UserError(f"cannot use --tls-cert {cert} with --tls-key {key}: {cause}") from None
    return context


class Listener:
    def __init__(self, handler: Handler, address: Address, allowed_hosts: tuple[str, ...]) -> None:
        self.address = address
        self._allowed_hosts = allowed_hosts
        self._guard: HostGuard | None = None
        self._socket: asyncio.Server | None = None
        self._server = web.Server(
            handler,
            handler_cancellation=True,
            access_log=None,  # it prints query strings
            auto_decompress=False,
            max_line_size=MAX_HEADER_SIZE,
            max_field_size=MAX_HEADER_SIZE,
            max_headers=MAX_HEADERS,
        )

    async def open(self, flag: str, tls: ssl.SSLContext | None = None) -> None:
        loop = asyncio.get_running_loop()
        with binding(self.address, flag):
            self._socket = await loop.create_server(self._server, *self.address, ssl=tls, backlog=_BACKLOG)
        host, port = self._socket.sockets[0].getsockname()[:2]
        self.address = self.address._replace(port=port)
        if is_loopback(host) or self._allowed_hosts:
            self._guard = HostGuard((self.address.host, *self._allowed_hosts))

    def allows(self, request: web.BaseRequest) -> bool:
        return self._guard is None or self._guard.allows(request.headers.get("Host", ""))

    def stop_accepting(self) -> None:
        if self._socket:
            self._socket.close()

    async def until_sent(self, patience: float) -> None:
        clients = [client.transport for client in self._server.connections if client.transport]
        await asyncio.gather(*[transports.until_sent(client, max(patience, _LEAST_PATIENCE)) for client in clients])

    def close(self) -> None:
        self.stop_accepting()
        for client in self._server.connections:
            client.force_close()
