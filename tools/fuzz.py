"""Coverage-guided fuzzing of everything from the bytes to the log line: python -m tools.fuzz --seconds 600

It needs `pip install atheris`. A failing input is saved in the folder that start-up names; give its path to run it
again. An input is four bytes of settings, then a request and a response with a line of `--` between them.
"""

import argparse
import base64
import json
import logging
import random
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

atheris = import_module("atheris")

with atheris.instrument_imports(include=["whystop"]):
    from tools.playback import Playback, in_pieces, socket_frame

from tools.samples import CODINGS, HTTP_PATHS, SOCKET_PATHS, http_samples, socket_samples  # noqa: E402
from whystop.mock.framing import aws_frame, dump  # noqa: E402
from whystop.stops.facts import Ending  # noqa: E402
from whystop.stops.guidance import REMEDIES  # noqa: E402
from whystop.wire.document import ABRIDGED  # noqa: E402

_TARGETS = [
    *(("POST", path) for path in dict.fromkeys([*HTTP_PATHS, *HTTP_PATHS.values()])),
    ("GET", "/v1/responses/job"),
    ("POST", "/v1/interactions/job/cancel"),
    *(("SOCKET", path) for path in SOCKET_PATHS),
]
_STATUSES = (200, 200, 200, 200, 302, 400, 429, 500)
_DIVIDER = b"\n--\n"
_SETTINGS = 4  # bytes: the target, the status with the ending, the form, the size of a piece
_LARGEST_INPUT = 6000
_ASKS_FOR_EVERY_CHECK = dump(
    {
        "tools": [{"type": "function"}],
        "tool_choice": "required",
        **{name: {"type": "json_object"} for name in ("response_format", "format")},
        **{name: {"format": {"type": "json_schema"}} for name in ("text", "output_config")},
        "generationConfig": {"responseMimeType": "application/json"},
    }
)
_ODD_VALUES: list[Any] = [None, True, 0, -1, 1.5, 10**30, float("-inf"), "", "\ud83d", ABRIDGED, [], [None], {}]


class _Raise(logging.Handler):
    """The observer survives a bug and logs it. Here it must stop the run."""

    def emit(self, record: logging.LogRecord) -> None:
        raise AssertionError(self.format(record))


def check(data: bytes) -> None:
    if len(data) < _SETTINGS:
        return
    whole, split = _play(data, sys.maxsize), _play(data, 7 + data[3])
    for generation in whole.generations:
        json.dumps(generation.fields(), ensure_ascii=False, allow_nan=False).encode()
        codes = (generation.stop.raw_reason, generation.stop.native_reason, generation.stop.error_type)
        assert all(code.isascii() and code.count(" ") <= 1 for code in codes if code), codes
        for stop in generation.stops:
            assert (stop.reason, stop.detail) in REMEDIES, stop
    # How much a decompressor gives out before it meets damage depends on the pieces.
    if not _is_raw(data):
        assert whole.records == split.records, (whole.records, split.records)


def _is_raw(data: bytes) -> bool:
    """Whether the response is taken to be compressed, or framed for a WebSocket, as it stands."""
    return data[2] >= 0xF0


def _play(data: bytes, size: int) -> Playback:
    method, path = _TARGETS[data[0] % len(_TARGETS)]
    ending = list(Ending)[data[1] // len(_STATUSES) % len(Ending)]
    request, _, response = data[_SETTINGS:].partition(_DIVIDER)
    playback = Playback()
    if method == "SOCKET":
        frames = [(True, request), (False, response)] if _is_raw(data) else _socket_frames(response, data[2])
        pieces = [(from_client, piece) for from_client, frame in frames for piece in in_pieces(frame, size)]
        playback.converse(path, pieces, ending)
        return playback
    if data[2] & 0x08:
        response = b"".join(map(_aws_frame, response.split(b"\n")))
    coding = list(CODINGS)[data[2] % 8 % len(CODINGS)]
    body = in_pieces(response if _is_raw(data) else CODINGS[coding](response), size)
    status, headers = _STATUSES[data[1] % len(_STATUSES)], {"content-encoding": coding}
    playback.call(path, request, body, method=method, status=status, headers=headers, ending=ending)
    return playback


def _aws_frame(line: bytes) -> bytes:
    """From `NAME PAYLOAD`, since no mutation would get the checksums or the base64 right."""
    raw_name, _, payload = line.partition(b" ")
    name = raw_name.decode("ascii", "ignore")
    if name.endswith("Exception"):
        return aws_frame({":message-type": "exception", ":exception-type": name}, payload)
    if name == "chunk":
        payload = dump({"bytes": base64.b64encode(payload).decode()})
    return aws_frame({":message-type": "event", ":event-type": name}, payload)


def _socket_frames(script: bytes, form: int) -> Iterator[tuple[bool, bytes]]:
    """From lines of `>` for the client or `<` for the server, a space, and a message. `!` for the space closes."""
    for line in script.split(b"\n"):
        from_client, first, payload = line[:1] == b">", 0x88 if line[1:2] == b"!" else 0x81, line[2:]
        if form & 1 and first == 0x81:
            deflater = zlib.compressobj(1, wbits=-9)
            first, payload = 0xC1, (deflater.compress(payload) + deflater.flush(zlib.Z_SYNC_FLUSH))[:-4]
        yield from_client, socket_frame(payload, first, b"mask" * from_client)


def _seeds() -> Iterator[bytes]:
    def seed(target: tuple[str, str], form: int, request: bytes, response: bytes) -> bytes:
        return bytes([_TARGETS.index(target), 0, form, 40]) + request + _DIVIDER + response

    for sample in http_samples():
        pieces = sample.pieces[:3] + sample.pieces[max(3, sample.opening - 1) :]  # one word of text is enough
        if sample.stream and sample.path.startswith("/model/"):
            yield seed(("POST", sample.path), 0x08, sample.request, b"\n".join(map(_aws_line, filter(None, pieces))))
        else:
            yield seed(("POST", sample.path), 0, sample.request, b"".join(pieces))
        if sample.ending in ("call-as-text", "bad-json", "loop", "only-thinking"):
            yield seed(("POST", sample.path), 0, _ASKS_FOR_EVERY_CHECK, b"".join(sample.pieces))
    for path, messages in socket_samples():
        lines = [
            (b"> " if from_client else b"< ") + dump(said) for from_client, said in messages[:6] + messages[6:][-3:]
        ]
        yield seed(("SOCKET", path), 0, b"", b"\n".join([*lines, b"<!\x03\xe8"]))
        yield seed(("SOCKET", path), 0xF0, socket_frame(dump(messages[0][1])), socket_frame(dump(messages[-1][1])))
    for form, compress in enumerate(CODINGS.values(), 0xF0):
        yield seed(_TARGETS[0], form, b"{}", compress(b'data: {"choices":[{"finish_reason":"stop"}]}\n\n'))


def _aws_line(frame: bytes) -> bytes:
    payload = frame[12 + int.from_bytes(frame[4:8]) : -4]
    _, _, header = frame.partition(b"-type\x07" if b":event-type" not in frame else b":event-type\x07")
    name = header[2 : 2 + header[1]]
    return name + b" " + (base64.b64decode(json.loads(payload)["bytes"]) if name == b"chunk" else payload)


def _field_names() -> list[str]:
    """Every field that a dialect reads, which a fuzzer cannot learn from a decoder written in C."""
    names, shapes = set(), [import_module("whystop.wire.decoding").Shape]
    while shapes:
        shape = shapes.pop()
        names.update(shape.__struct_encode_fields__)
        shapes += shape.__subclasses__()
    return sorted(names)


_FIELD_NAMES = _field_names()


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Half of the time, change one value and leave the JSON valid."""
    chance = random.Random(seed)
    lines = data.split(b"\n")
    position = chance.randrange(len(lines))
    prefix, brace, rest = lines[position].partition(b"{")
    if chance.random() < 0.5:
        with suppress(ValueError, RecursionError):
            lines[position] = prefix + dump(_changed(json.loads(brace + rest), chance))
            return b"\n".join(lines)[:max_size]
    return bytes(atheris.Mutate(data, max_size))


def _changed(value: Any, chance: random.Random) -> Any:
    if isinstance(value, list) and value and chance.random() < 0.8:
        return [*value[: chance.randrange(len(value) + 1)], _changed(chance.choice(value), chance)]
    if isinstance(value, dict) and chance.random() < 0.95:
        name = chance.choice(list(value) if value and chance.random() < 0.6 else _FIELD_NAMES)
        return {**value, name: _changed(value.get(name, chance.choice([None, {}, [{}]])), chance)}
    return chance.choice(_ODD_VALUES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("inputs", nargs="*", help="saved inputs to run again, in place of fuzzing")
    arguments = parser.parse_args()
    logging.getLogger("whystop").addHandler(_Raise())
    flags = arguments.inputs
    if not flags:
        folder = Path(tempfile.mkdtemp(prefix="whystop-fuzz-"))
        print(f"The corpus and any failing input go to {folder}", file=sys.stderr)
        for number, seed in enumerate(_seeds()):
            (folder / f"seed-{number}").write_bytes(seed)
        flags = [str(folder), f"-artifact_prefix={folder}/", f"-max_total_time={arguments.seconds}"]
    atheris.Setup([sys.argv[0], *flags, f"-max_len={_LARGEST_INPUT}", "-timeout=25"], check, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
