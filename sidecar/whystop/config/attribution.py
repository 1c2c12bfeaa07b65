"""The names under which telemetry says who made a call."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from whystop.config.errors import UserError, require_one_of
from whystop.text import clip

MAX_LABEL = 64  # characters of a value
_MAX_LABEL_HEADERS = 4
_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_]*")
_HEADER = re.compile(r"[A-Za-z0-9_.-]+")
_SECRET_HEADER = re.compile(
    r"auth\b|authoriz|authentic|cookie|apikey|\bkey\b|token|secret|password|signature|credential"
)
# The list is closed, so that a stored configuration stays valid. A label takes the place of any other field in the log,
# and gives way on a metric that has a label of that name.
_OWN_NAMES = frozenset(
    """
    event timestamp level provider dialect model stream status choices reason raw_reason detail advice native_reason
    error_type stop_sequence refusal_category response_model max_tokens input_tokens output_tokens cache_read_tokens
    cache_write_tokens reasoning_tokens estimated_cost_usd duration_seconds first_output_seconds trace_id span_id
    request_id response_id reader_fault skipped_events type outcome limit le job instance
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Attribution:
    """A label that has both a header and a fixed value takes the fixed one where the header is missing."""

    labels: Mapping[str, str] = field(default_factory=dict)  # fixed values
    label_headers: Mapping[str, str] = field(default_factory=dict)
    tag_headers: Mapping[str, str] = field(default_factory=dict)  # for logs and spans, and never for metrics
    no_histogram_labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, value in self.labels.items():
            _check_name("--label", name)
            if "=" in value:
                raise UserError(f"--label: the value of '{name}' holds '='. Give each label by itself")
        if len(self.label_headers) > _MAX_LABEL_HEADERS:
            raise UserError(f"at most {_MAX_LABEL_HEADERS} labels can come from headers. --tag-header takes more")
        for name, header in self.label_headers.items():
            _check_header("--label-header", name, header)
        for name, header in self.tag_headers.items():
            _check_header("--tag-header", name, header)
            if name in self.fixed_values:
                raise UserError(f"--tag-header: '{name}' is already a label. Choose another name")
        for name in self.no_histogram_labels:
            require_one_of(name, ("model", *self.fixed_values), "--no-histogram-label: unknown label")

    @property
    def fixed_values(self) -> dict[str, str | None]:
        """Every label's value before any header is read."""
        names = (*self.labels, *self.label_headers)
        return {name: clip(self.labels.get(name, "").strip(), MAX_LABEL) or None for name in names}


def _check_name(flag: str, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise UserError(f"{flag}: a name starts with a letter and holds only letters, digits and '_', unlike '{name}'")
    if name in _OWN_NAMES:
        raise UserError(f"{flag}: '{name}' is already a label or a log field. Choose another name")


def _check_header(flag: str, name: str, header: str) -> None:
    _check_name(flag, name)
    if not _HEADER.fullmatch(header):
        raise UserError(f"{flag} takes a name and a header's name, as in team=x-team")
    if _SECRET_HEADER.search(header.lower().replace("_", "-")):
        raise UserError(f"{flag}: '{header}' looks like a credential, and telemetry holds no secrets")
