"""Listening sockets, for the proxy and the admin port alike."""

import asyncio
import errno
import logging
import os
import socket
from collections.abc import Awaitable, Callable

from aiohttp import web

from whystop.config.address import Address, binding, is_loopback
from whystop.proxy import background, descriptors
from whystop.proxy.opening import Opening
from whystop.proxy.routing import HostGuard

_BACKLOG = 4096
_ACCEPTS_IN_A_TURN = 64
_RETRY_SECONDS = 0.02

_log = logging.getLogger(__name__)


class Listener:
    """Calls `serve` with each new connection, and closes the connection if that raises.

    It accepts them itself, because the event loop hangs up on callers in silence when descriptors run out. We keep one
    descriptor back for that case, so that callers are let in one at a time and told what is wrong.
    """

    def __init__(
        self, serve: Callable[[Opening], Awaitable[None]], address: Address, allowed_hosts: tuple[str, ...]
    ) -> None:
        self.address = address
        self._serve = serve
        self._allowed_hosts = allowed_hosts
        self._guard: HostGuard | None = None
        self._sockets: list[socket.socket] = []
        self._spare_descriptor: int | None = None

    async def open(self, flag: str) -> None:
        with binding(self.address, flag):
            found = await asyncio.get_running_loop().getaddrinfo(*self.address, type=socket.SOCK_STREAM)
            for family, _, _, _, (host, *_) in dict.fromkeys(found):
                self._bind(family, str(host), is_only_address=len(found) == 1)
        self._spare_descriptor = descriptors.reserve()
        if is_loopback(self._sockets[0].getsockname()[0]) or self._allowed_hosts:
            self._guard = HostGuard((self.address.host, *self._allowed_hosts))
        self._start_accepting()

    def allows(self, request: web.BaseRequest) -> bool:
        return self._guard is None or self._guard.allows(request.headers.get("host", ""))

    def close(self) -> None:
        """Connections that were accepted stay open."""
        self._stop_accepting()
        while self._sockets:
            self._sockets.pop().close()
        self._release_spare()

    def _bind(self, family: socket.AddressFamily, host: str, *, is_only_address: bool) -> None:
        try:
            listening = socket.create_server((host, self.address.port), family=family, backlog=_BACKLOG)
        except OSError as error:
            # "localhost" also names ::1 on machines that have no IPv6.
            if is_only_address or family != socket.AF_INET6 or error.errno == errno.EADDRINUSE:
                raise
            return
        listening.setblocking(False)
        self._sockets.append(listening)
        self.address = self.address._replace(port=listening.getsockname()[1])

    def _start_accepting(self) -> None:
        for listening in self._sockets:
            asyncio.get_running_loop().add_reader(listening, self._accept, listening)

    def _stop_accepting(self) -> None:
        for listening in self._sockets:
            asyncio.get_running_loop().remove_reader(listening)

    def _accept(self, listening: socket.socket) -> None:
        for _ in range(_ACCEPTS_IN_A_TURN):
            try:
                sock, _ = listening.accept()
            except OSError as error:
                if not descriptors.is_shortage(error):
                    break  # nobody else is waiting, or a caller has already gone
                if not self._release_spare():
                    self._wait_for_descriptors()
                    return
            else:
                background.spawn(self._take(sock))
        if self._spare_descriptor is None:
            self._spare_descriptor = descriptors.reserve()

    def _release_spare(self) -> bool:
        spare, self._spare_descriptor = self._spare_descriptor, None
        if spare is not None:
            os.close(spare)
        return spare is not None

    def _wait_for_descriptors(self) -> None:
        _log.warning("no file descriptor is left, so new connections to %s wait. Raise the limit", self.address)
        self._stop_accepting()
        asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._start_accepting)

    async def _take(self, sock: socket.socket) -> None:
        opening = await Opening.of(sock)
        try:
            await self._serve(opening)
        except BaseException as error:
            opening.transport.abort()
            if not isinstance(error, OSError):  # such as a failed handshake, which is the caller's affair
                raise
