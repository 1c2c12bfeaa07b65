"""Settings. Flags and WHYSTOP_* variables, which the command has already merged, take precedence over the file."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from whystop.config import defaults
from whystop.config.address import Address
from whystop.config.attribution import Attribution
from whystop.config.errors import UserError, require_one_of
from whystop.config.routes import Route, built_in_providers, parse_url, provider_of
from whystop.config.tables import ErrorOptions, tables_from
from whystop.dialects.registry import HTTP_DIALECTS
from whystop.stops.table import Table

_DAY = 86400
_PositiveSeconds = Annotated[float, msgspec.Meta(gt=0, le=7 * _DAY)]
_SecondsOrZero = Annotated[float, msgspec.Meta(ge=0, le=7 * _DAY)]
_FileName = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$")]
_Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e6)]


class _RouteOptions(msgspec.Struct, forbid_unknown_fields=True):
    url: str
    dialect: str | None = None
    paths: tuple[str, ...] = ()


class Price(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """US dollars for a million tokens."""

    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None


class Options(msgspec.Struct, forbid_unknown_fields=True):
    """The keys of the configuration file."""

    listen: str = defaults.LISTEN
    admin_listen: str = defaults.ADMIN_LISTEN
    upstream: str | _RouteOptions | None = None
    routes: dict[str, str | _RouteOptions] = {}
    allowed_hosts: tuple[str, ...] = ()
    tls_cert: _FileName | None = None
    tls_key: _FileName | None = None
    ca_file: _FileName | None = None
    connect_timeout: _PositiveSeconds = defaults.CONNECT_TIMEOUT
    idle_timeout: _PositiveSeconds = defaults.IDLE_TIMEOUT
    shutdown_grace: _SecondsOrZero = defaults.SHUTDOWN_GRACE
    final_scrape: _SecondsOrZero = defaults.FINAL_SCRAPE
    log_format: Literal["auto", "json", "text"] = defaults.LOG_FORMAT
    labels: dict[str, str] = {}
    label_headers: dict[str, str] = {}
    tag_headers: dict[str, str] = {}
    no_histogram_labels: tuple[str, ...] = ()
    reasons: dict[str, str | dict[str, str]] = {}
    errors: ErrorOptions = ErrorOptions()
    call_markers: tuple[str, ...] = ()
    prices: dict[str, Price] = {}


@dataclass(frozen=True)
class Settings:
    """The options, with those that need more than a type checked and put in the form in which they are used."""

    options: Options
    listen: Address
    admin_listen: Address
    routes: tuple[Route, ...]
    tables: Mapping[str, Table]  # by dialect
    attribution: Attribution


def load_settings(given: Mapping[str, Any], file: Path | None = None) -> Settings:
    """`given` has the keys of `Options`, with None or nothing where the user said nothing."""
    values = _read_file(file) if file else {}
    for key, value in given.items():
        if value is not None and value not in ((), {}):
            values[key] = {**values.get(key, {}), **value} if isinstance(value, dict) else value
    options = _convert(values, "")
    if bool(options.tls_cert) != bool(options.tls_key):
        raise UserError("--tls-cert and --tls-key go together")
    listen = Address.parse(options.listen, "--listen")
    return Settings(
        options,
        listen,
        Address.parse(options.admin_listen, "--admin-listen"),
        _routes(options, listen),
        tables_from(options.reasons, options.errors, options.call_markers),
        Attribution(options.labels, options.label_headers, options.tag_headers, options.no_histogram_labels),
    )


def _read_file(file: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text, as TOML must be. Save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{file} is not valid TOML: {error}") from None
    for key in values:
        require_one_of(key, Options.__struct_fields__, f"{file}: unknown key")
    _convert(values, f"{file}: ")
    for key in ("tls_cert", "tls_key", "ca_file"):
        if key in values:
            values[key] = str(file.parent / os.path.expanduser(values[key]))
    return values


def _convert(values: dict[str, Any], place: str) -> Options:
    try:
        return msgspec.convert(values, Options, strict=False)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        raise UserError(f"{place}{key.rstrip('`')}: {problem}") from None


def _routes(options: Options, listen: Address) -> tuple[Route, ...]:
    specs: dict[str | None, str | _RouteOptions] = dict(options.routes.items())
    if options.upstream is not None:
        specs[None] = options.upstream
    specs = specs or {name: provider.url for name, provider in built_in_providers().items()}
    return tuple(_route(name, spec, listen) for name, spec in specs.items())


def _route(name: str | None, spec: str | _RouteOptions, listen: Address) -> Route:
    if name is not None and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise UserError("a route's name may hold only letters, digits, '_', '.' and '-', as in --route local=URL")
    what = f"route '{name}'" if name else "--upstream"
    spec = _RouteOptions(spec) if isinstance(spec, str) else spec
    url = parse_url(spec.url, what)
    listens_on_loopback = listen.host in ("localhost", "127.0.0.1", "0.0.0.0", "::")
    same_host = url.host == listen.host or (listens_on_loopback and url.host in ("localhost", "127.0.0.1"))
    if url.port == listen.port and same_host:
        raise UserError(f"{what} is whystop's own address, {listen}")
    if spec.dialect is not None:
        require_one_of(spec.dialect, HTTP_DIALECTS, f"{what}: unknown HTTP dialect")
    elif spec.paths:
        raise UserError(f"{what}: 'paths' needs a 'dialect'")
    return Route(name or provider_of(url), url, name is not None, spec.dialect, spec.paths)
