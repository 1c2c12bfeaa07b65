"""Options that several commands share. Each has a WHYSTOP_* variable and, by its name, a key in the file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from whystop.config import defaults

F = TypeVar("F", bound=Callable[..., Any])


def setting(flag: str, metavar: str, text: str, key: str | None = None, **more: Any) -> Callable[[F], F]:
    name = flag.removeprefix("--").replace("-", "_")
    if (default := getattr(defaults, name.upper(), None)) is not None:
        text += f"  [default: {default}]"  # only shown: a default given to click would beat the file
    return click.option(flag, key or name, metavar=metavar, help=text, envvar=f"WHYSTOP_{name.upper()}", **more)


def _pairs(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for value in values:
        name, equals, rest = value.partition("=")
        if not equals or not name or "/" in name:
            raise click.BadParameter(f"it must be {option.metavar}")
        if pairs.setdefault(name, rest) != rest:
            raise click.BadParameter(f"'{name}' is given twice")
    return pairs


def _named(flag: str, metavar: str, text: str, key: str) -> Callable[[F], F]:
    return setting(flag, metavar, f"{text} Repeatable.", key, multiple=True, callback=_pairs)


def combine(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


config = setting("--config", "FILE", "A TOML file of settings.", type=click.Path(path_type=Path))
upstreams = combine(
    setting("--upstream", "URL", "Relay every path to this URL."),
    _named("--route", "NAME=URL", "Relay /NAME/ to this URL.", "routes"),
    setting("--ca-file", "FILE", "Also trust the certificates in this PEM file."),
)
listeners = combine(
    setting("--listen", "HOST:PORT", "The proxy's address."),
    setting("--admin-listen", "HOST:PORT", "The address of /metrics and the live page."),
    setting("--allow-host", "NAME", "Accept this Host name on loopback. Repeatable.", "allowed_hosts", multiple=True),
)
labels = combine(
    _named("--label", "NAME=VALUE", "Put this label on metrics, logs and spans.", "labels"),
    _named("--label-header", "NAME=HEADER", "Take such a label from a request header.", "label_headers"),
    _named("--tag-header", "NAME=HEADER", "Put a request header on logs and spans only.", "tag_headers"),
    setting(
        "--no-histogram-label",
        "NAME",
        "Keep this label off the histograms. Repeatable.",
        "no_histogram_labels",
        multiple=True,
    ),
)
log_format = setting(
    "--log-format",
    "auto|json|text",
    "How records are written. auto is text on a terminal, else json.",
    type=click.Choice(["auto", "json", "text"]),
)
