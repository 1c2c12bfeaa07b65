"""Follows a client's bytes beside aiohttp, for two things that aiohttp finds out and does not tell."""

import httptools


class _Position:
    """Takes httptools' callbacks."""

    __slots__ = ("in_body",)

    def __init__(self) -> None:
        self.in_body = False

    def on_headers_complete(self) -> None:
        self.in_body = True

    def on_message_complete(self) -> None:
        self.in_body = False


class RequestFraming:
    __slots__ = ("_after_upgrade", "_parser", "_position", "body_is_malformed")

    def __init__(self) -> None:
        self.body_is_malformed = False  # aiohttp leaves whoever reads that body waiting
        self._position = _Position()
        self._parser: httptools.HttpRequestParser | None = httptools.HttpRequestParser(self._position)
        self._after_upgrade: list[bytes] = []

    def follow(self, data: bytes) -> None:
        if self._parser is None:
            if self._after_upgrade:
                self._after_upgrade.append(data)
            return
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._parser = None
            self._after_upgrade.append(data[upgrade.args[0] :])
        except httptools.HttpParserError:
            self._parser = None
            self.body_is_malformed = self._position.in_body

    def take_early_frames(self) -> bytes:
        """What has followed a request for an upgrade. Call it for every request, so that no more is kept."""
        early = b"".join(self._after_upgrade)
        self._after_upgrade.clear()
        return early
