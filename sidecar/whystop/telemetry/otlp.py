"""What the three signals share on their way out over OTLP: the SDK's exporter, and knowing why it failed."""

import logging
import os
import re
import threading
from collections.abc import Callable
from enum import Enum
from importlib import import_module
from typing import Any, TypeVar

import requests
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from whystop.config.errors import UserError
from whystop.config.routes import parse_url
from whystop.telemetry.backlog import Backlog
from whystop.telemetry.variables import Signal, number, otlp_setting
from whystop.version import __version__

T = TypeVar("T")

SCOPE = InstrumentationScope("whystop", __version__)

_EXPORTERS = {
    "TRACES": ("trace_exporter", "OTLPSpanExporter"),
    "METRICS": ("metric_exporter", "OTLPMetricExporter"),
    "LOGS": ("log_exporter", "OTLPLogExporter"),
}
_ORIGIN = re.compile(r"(\w+://)?(?:[^?]*@)?([^/?]*)")  # a key can be in the user, the path or the query

_log = logging.getLogger(__name__)
_exporting = threading.local()  # each destination exports from a thread of its own


class ExportError(Exception):
    pass


class _OnlyResource(Resource):
    """The exporter hashes the resource for every record, which the SDK does by writing it out as JSON."""

    __hash__ = object.__hash__


class Destination:
    """Where one signal goes. `options` are for the exporter."""

    def __init__(self, signal: Signal, **options: Any) -> None:
        attributes = dict(Resource.create().attributes)
        if str(attributes[SERVICE_NAME]).startswith("unknown_service"):
            attributes[SERVICE_NAME] = "whystop"
        self.resource: Resource = _OnlyResource(attributes)
        self._trouble: str | None = None

        transport = _transport_of(signal)
        endpoint = otlp_setting(signal, "ENDPOINT") or f"http://localhost:{4317 if transport == 'grpc' else 4318}"
        self._origin = "".join(_ORIGIN.findall(endpoint)[0])
        module, name = _EXPORTERS[signal]
        try:
            exporter = getattr(import_module(f"opentelemetry.exporter.otlp.proto.{transport}.{module}"), name)
        except ImportError:
            if transport == "http":
                raise
            raise UserError("OTLP over gRPC needs the 'grpc' extra: pip install '.[grpc]' in whystop's clone") from None
        if transport == "http":
            options["session"] = self._session_for(signal, endpoint)
        self._exporter = exporter(**options)

    def backlog(self, name: str, deliver: Callable[[list[T]], None], *more: Any, **options: Any) -> Backlog[T]:
        return Backlog(f"{name} to {self._origin}", deliver, *more, trouble=lambda: self._trouble, **options)

    def export(self, data: object) -> None:
        _exporting.on_trouble = self._note_trouble
        if self._exporter.export(data).name != "SUCCESS":
            raise ExportError
        self._trouble = None

    def _note_trouble(self, trouble: str) -> None:
        self._trouble = trouble

    def _session_for(self, signal: Signal, endpoint: str) -> requests.Session | None:
        url = parse_url(endpoint.partition("?")[0], "OTEL_EXPORTER_OTLP_ENDPOINT")
        if any(os.getenv(f"OTEL_PYTHON_EXPORTER_OTLP_HTTP{part}_CREDENTIAL_PROVIDER") for part in ("", f"_{signal}")):
            return None  # it supplies the session
        session = _Session()
        if otlp_setting(signal, "CERTIFICATE"):
            session.trust_env = False  # or REQUESTS_CA_BUNDLE would win over that certificate
            session.proxies = requests.utils.get_environ_proxies(str(url))
        return session


def batching(processor: str) -> dict[str, Any]:
    """A backlog's options, from the variables of the SDK's batch processor."""
    return {
        "capacity": number(f"OTEL_{processor}_MAX_QUEUE_SIZE", 10_000),
        "batch": number(f"OTEL_{processor}_MAX_EXPORT_BATCH_SIZE", 512),
        "linger": number(f"OTEL_{processor}_SCHEDULE_DELAY", 1000, least=0) / 1000,
    }


def _transport_of(signal: Signal) -> str:
    protocol = otlp_setting(signal, "PROTOCOL").lower() or "http/protobuf"
    if protocol not in ("grpc", "http/protobuf"):  # a collector takes this encoding wherever it takes http/json
        _log.warning("OTEL_EXPORTER_OTLP_PROTOCOL is neither http/protobuf nor grpc, so whystop uses http/protobuf")
    return "grpc" if protocol == "grpc" else "http"


# An exporter's result says only that it failed. These two find out why, in words that quote no request or answer.


class _Session(requests.Session):
    def request(self, *arguments: Any, **options: Any) -> requests.Response:
        try:
            response = super().request(*arguments, **options)
        except Exception as error:
            cause: BaseException = error
            while cause.__context__:
                cause = cause.__context__
            _exporting.on_trouble(getattr(cause, "strerror", None) or type(cause).__name__)
            raise
        if not response.ok:
            _exporting.on_trouble(f"HTTP status {response.status_code}")
        return response


def _is_anothers(record: logging.LogRecord) -> bool:
    """We report our own exporters' failures ourselves. Under pytest, the application's exporters log here too."""
    on_trouble = getattr(_exporting, "on_trouble", None)
    if on_trouble is None:
        return True
    for value in record.args or ():
        if isinstance(value, Enum):
            on_trouble(f"gRPC status {value.name}")
    return False


# Added before those modules are imported, so that it comes ahead of their own filter for repeated messages.
for _module in ("grpc.exporter", *(f"http.{module}" for module, _ in _EXPORTERS.values())):
    logging.getLogger(f"opentelemetry.exporter.otlp.proto.{_module}").addFilter(_is_anothers)
