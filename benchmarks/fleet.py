"""Made-up sidecars' series, as a scraper would have stored them, and the true totals behind them."""

import json
import random
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL, run

Labels = dict[str, str]

_SERVICES = 40
_MODELS = ("large", "small")
# Calls a minute for each pod and model.
_STOPS = {
    ("end_turn", "none"): 20,
    ("tool_use", "none"): 6,
    ("max_tokens", "none"): 0.5,
    ("error", "http"): 0.3,
    ("cancelled", "client_waiting"): 0.2,
    ("cut_off", "connection"): 0.05,
    ("refusal", "none"): 0.02,
    ("malformed_call", "in_text"): 0.02,
}
_SECONDS = ("0.05", "0.1", "0.25", "0.5", "1.0", "2.0", "4.0", "8.0", "15.0", "30.0", "60.0", "120.0", "300.0", "600.0")
_HISTOGRAMS = {
    "duration_seconds": (_SECONDS, {"outcome": "answered", "stream": "true"}),
    "first_output_seconds": (_SECONDS, {}),
    "output_limit_ratio": (("0.1", "0.25", "0.5", "0.75", "0.9", "0.95", "0.99", "1.0"), {}),
}
_GAUGES = ("whystop_requests_in_flight", "process_resident_memory_bytes", "process_open_fds", "process_max_fds")


@dataclass
class Fleet:
    pods: int
    times: range  # of the scrapes
    restarts: int = 0  # of each pod
    histograms: bool = True
    series: list[tuple[Labels, list[float | None]]] = field(default_factory=list)
    events: dict[str, dict[int, float]] = field(default_factory=dict)  # by metric, how much happened before each scrape

    def __post_init__(self) -> None:
        self._chance = random.Random(1)
        for pod in range(self.pods):
            target = {"job": "whystop", "namespace": "apps", "instance": f"pod-{pod}:9484"}
            self._add_gauge("up", target)
            self._add_pod(target | {"service": f"service-{pod % _SERVICES}"})

    def total(self, metric: str, seconds: int) -> float:
        return sum(amount for time, amount in self.events[metric].items() if time > self.times[-1] - seconds)

    def store_for_prometheus(self, folder: Path) -> None:
        text = folder / "fleet.txt"
        with text.open("w") as file:
            for labels, values in self.series:
                pairs = ",".join(f'{name}="{value}"' for name, value in labels.items() if name != "__name__")
                name = f"{labels['__name__']}{{{pairs}}}"
                file.writelines(f"{name} {value} {time}\n" for time, value in self._samples(values))
            file.write("# EOF\n")
        command = ["promtool", "tsdb", "create-blocks-from", "--max-block-duration=200h", "openmetrics"]
        run([*command, text, folder / "data"], check=True, stdout=DEVNULL)
        text.unlink()

    def send_to_victoria_metrics(self, url: str) -> None:
        def lines() -> Iterator[bytes]:
            for labels, values in self.series:
                times, present = zip(*self._samples(values), strict=True)
                line = {"metric": labels, "values": present, "timestamps": [time * 1000 for time in times]}
                yield f"{json.dumps(line)}\n".encode()

        urllib.request.urlopen(f"{url}/api/v1/import", lines()).close()
        urllib.request.urlopen(f"{url}/internal/force_flush").close()

    def _samples(self, values: list[float | None]) -> Iterator[tuple[int, float]]:
        return ((time, value) for time, value in zip(self.times, values, strict=True) if value is not None)

    def _add_pod(self, pod: Labels) -> None:
        self._restarts = set(self._chance.sample(self.times, self.restarts))
        self._add_gauge("whystop_build_info", pod | {"version": "1", "python_version": "3"})
        for gauge in _GAUGES:
            self._add_gauge(gauge, pod)
        for model in _MODELS:
            caller = pod | {"provider": "openai", "model": model}
            for (reason, detail), rate in _STOPS.items():
                calls, stop = self._calls(rate), caller | {"reason": reason, "detail": detail}
                self._add_counter("stop_reasons_total", stop | {"raw_reason": reason}, calls)
                self._add_counter("estimated_cost_usd_total", stop, calls, 0.002)
                if reason == "error":
                    self._add_counter("errors_total", caller | {"error_kind": "server", "error_type": "500"}, calls)
                    self._add_counter("requests_total", caller | {"status": "500"}, calls)
            calls = self._calls(sum(_STOPS.values()))
            self._add_counter("requests_total", caller | {"status": "200"}, calls)
            for kind in ("input", "cache_read", "output"):
                self._add_counter("tokens_total", caller | {"type": kind}, calls, 500)
            for name, (bounds, labels) in _HISTOGRAMS.items() if self.histograms else ():
                for rank, bound in enumerate((*bounds, "+Inf"), 1):
                    self._add_counter(f"{name}_bucket", caller | labels | {"le": bound}, calls, rank)
                self._add_counter(f"{name}_count", caller | labels, calls, len(bounds) + 1)

    def _calls(self, a_minute: float) -> list[int]:
        mean = a_minute * self.times.step / 60
        return [int(mean * self._chance.uniform(0, 2) + self._chance.random()) for _ in self.times]

    def _add_gauge(self, metric: str, labels: Labels) -> None:
        self.series.append(({"__name__": metric, **labels}, [1] * len(self.times)))

    def _add_counter(self, metric: str, labels: Labels, calls: list[int], each: float = 1) -> None:
        """A restart loses the calls since the last scrape, and a new series shows as zero once."""
        values: list[float | None] = []
        count, events = 0, self.events.setdefault(metric, defaultdict(float))
        for time, new in zip(self.times, calls, strict=True):
            events[time] += new * each
            was_shown = count > 0
            count = 0 if time in self._restarts else count + new
            values.append(None if not count else count * each if was_shown else 0)
        if any(value is not None for value in values):
            self.series.append(({"__name__": f"whystop_{metric}", **labels}, values))
