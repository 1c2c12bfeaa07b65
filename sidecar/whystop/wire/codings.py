"""Content codings. Each decoder turns a piece into slices of bounded size, so a bomb costs no memory."""

import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import brotli

from whystop.wire.limits import KB, MAX_INFLATED, MB, STEP, WINDOWS, Claim, Fault, Room, UnreadableError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Stage = Callable[[bytes], Iterator[bytes]]

_MAX_STACKED = 3
_ZSTD_WINDOW_LOG = 25  # four times what RFC 9659 allows in HTTP


def slices(data: bytes) -> Iterator[bytes]:
    for start in range(0, len(data), STEP):
        yield data[start : start + STEP]


def inflate(inflater: Any, data: bytes) -> Iterator[bytes]:
    while True:
        piece = inflater.decompress(data, STEP)
        yield piece
        data = inflater.unconsumed_tail
        if inflater.eof or not (data or len(piece) == STEP):
            return


class _Coding:
    window = 32 * KB  # the most history that the decoder keeps

    def __init__(self, room: Room) -> None:
        self._decoder: Any = None
        self._inflated = 0
        self._claim = Claim(room)

    def __call__(self, data: bytes) -> Iterator[bytes]:
        try:
            for piece in self._decode(data):
                self._inflated += len(piece)
                # Ordinary answers stay below one step, and are read even when there is no room left to claim.
                held = max(0, min(self._inflated, self.window) - STEP)
                if self._inflated > MAX_INFLATED or not self._claim.resize(held):
                    raise UnreadableError(Fault.TOO_LARGE)
                yield piece
        except (zlib.error, brotli.error, zstd.ZstdError):
            raise UnreadableError(Fault.ENCODING) from None

    def _decode(self, data: bytes) -> Iterator[bytes]:
        raise NotImplementedError


class _Zlib(_Coding):
    def _decode(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._decoder is None or self._decoder.eof:
                # Some servers send `deflate` without its zlib header.
                has_header = data[0] == 0x1F or data[0] & 0x0F == zlib.DEFLATED
                self._decoder = zlib.decompressobj(32 + zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
            yield from inflate(self._decoder, data)
            data = self._decoder.unused_data


class _Brotli(_Coding):
    window = 16 * MB

    def _decode(self, data: bytes) -> Iterator[bytes]:
        decoder = self._decoder = self._decoder or brotli.Decompressor()
        while True:
            piece = decoder.process(data, output_buffer_limit=STEP)
            yield piece
            if decoder.is_finished() or (not piece and decoder.can_accept_more_data()):
                return
            data = b""


class _Zstd(_Coding):
    window = 2**_ZSTD_WINDOW_LOG

    def _decode(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._decoder is None or self._decoder.eof:
                options = {int(zstd.DecompressionParameter.window_log_max): _ZSTD_WINDOW_LOG}
                self._decoder = zstd.ZstdDecompressor(options=options)
            yield self._decoder.decompress(data, STEP)
            while not (self._decoder.needs_input or self._decoder.eof):
                yield self._decoder.decompress(b"", STEP)
            data = self._decoder.unused_data


_CODINGS = {"gzip": _Zlib, "x-gzip": _Zlib, "deflate": _Zlib, "br": _Brotli, "zstd": _Zstd}


def decoder_for(content_encoding: str, room: Room = WINDOWS) -> Stage | None:
    """The decoder for a Content-Encoding header, or None if the bytes are plain."""
    names = [name for name in content_encoding.lower().replace(",", " ").split() if name != "identity"]
    if len(names) > _MAX_STACKED or not _CODINGS.keys() >= set(names):
        return _refuse
    stage: Stage | None = None
    for name in reversed(names):
        stage = _CODINGS[name](room) if stage is None else _chain(stage, _CODINGS[name](room))
    return stage


def _chain(first: Stage, second: Stage) -> Stage:
    def decode(data: bytes) -> Iterator[bytes]:
        for piece in first(data):
            yield from second(piece) if piece else (piece,)

    return decode


def _refuse(data: bytes) -> Iterator[bytes]:
    raise UnreadableError(Fault.ENCODING)
