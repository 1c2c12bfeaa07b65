"""CPU for reading every dialect, framing and coding with no network, at the usual size and at ten times that."""

import base64
import json
import random
import re
import time
from collections.abc import Callable, Iterator
from functools import partial

from prometheus_client import generate_latest

import whystop
from tools.playback import Playback, in_pieces, socket_frame
from tools.samples import CODINGS, Sample, http_samples, socket_samples
from whystop.config.attribution import Attribution
from whystop.record import Origin, generation_of
from whystop.stops.facts import Facts
from whystop.stops.guidance import REMEDIES
from whystop.stops.vocabulary import Stop
from whystop.telemetry.exposition import Exposition
from whystop.telemetry.health import Health
from whystop.telemetry.labels import MAX_MODELS
from whystop.telemetry.metrics import Metrics
from whystop.telemetry.series import Registry

_EVENTS = 200
_Work = Callable[[int], Callable[[], object]]  # from the scale, what to time


def _grown(sample: Sample, scale: int) -> list[bytes]:
    if sample.stream:
        middle = sample.opening // 2 + 1
        return [*sample.pieces[:middle], *[sample.pieces[middle]] * _EVENTS * scale, *sample.pieces[middle:]]
    text = max(re.findall(rb'[^"]+', sample.pieces[0]), key=lambda part: part.count(b" "))
    return [sample.pieces[0].replace(text, text * (1000 * scale // len(text)))]


def _call(sample: Sample, coding: str, scale: int) -> Callable[[], object]:
    pieces = _grown(sample, scale)
    if coding != "identity":
        pieces = in_pieces(CODINGS[coding](b"".join(pieces)), 100)

    playback = Playback()

    def play() -> None:
        playback.call(sample.path, sample.request, pieces, headers={"content-encoding": coding})
        assert playback.generations.pop().stop.reason == "end_turn"

    return play


def _audio(path: str, messages: list[tuple[bool, bytes]], scale: int) -> Callable[[], object]:
    """A turn, amid 100 ms pieces of speech that the client sends."""
    sound = base64.b64encode(random.randbytes(4800)).decode()
    speech = {"realtimeInput": {"audio": {"data": sound}}, "type": "input_audio_buffer.append"}
    pieces = [*messages, *[(True, socket_frame(json.dumps(speech).encode(), mask=b"mask"))] * _EVENTS * scale]
    return partial(Playback().converse, path, pieces)


def _library(sample: Sample, scale: int) -> Callable[[], object]:
    return partial(whystop.explain, json.loads(_grown(sample, scale)[0]))


def _scrape(scale: int) -> Callable[[], object]:
    registry = Registry({})
    metrics = Metrics(registry, Health(registry), Attribution())
    for model in range(MAX_MODELS * scale // 10):
        for number, (reason, detail) in enumerate(REMEDIES):
            facts = Facts()
            facts.model, facts.status, facts.stream, facts.max_tokens = f"model-{model}", 200, bool(number % 2), 100
            facts.count(10, 10, 1, 1, 1)
            metrics.generation(generation_of(Origin("p", "openai_chat"), facts, (Stop(reason, None, detail),)))
    return partial(generate_latest, Exposition(registry))


def _works() -> Iterator[tuple[str, _Work]]:
    samples = [sample for sample in http_samples() if sample.ending == "normal"]
    for sample in samples:
        yield f"`{sample.path}`, {'stream' if sample.stream else 'whole'}", partial(_call, sample, "identity")
    for coding in list(CODINGS)[1:]:
        yield f"Chat stream, {coding}", partial(_call, samples[1], coding)
    for path, said in dict(reversed(list(socket_samples()))).items():
        messages = [
            (client, socket_frame(json.dumps(message).encode(), mask=b"mask" * client)) for client, message in said
        ]
        if "responses" not in path:
            yield f"`{path}`, 20 s of audio", partial(_audio, path, messages)
    yield "`whystop.explain(dict)`", partial(_library, samples[0])
    yield "A scrape, 20 models ending in every way", _scrape


def _microseconds(work: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 3 or (len(times) < 200 and sum(times) < 0.2):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times) * 1e6


def main() -> None:
    print(f"| 1 KB whole, or {_EVENTS} events | µs | Ten times as much | Growth |\n|---|--:|--:|--:|")
    for title, work in _works():
        usual, large = _microseconds(work(1)), _microseconds(work(10))
        print(f"| {title} | {usual:,.0f} | {large:,.0f} | {large / usual:.1f} |", flush=True)


if __name__ == "__main__":
    main()
