"""The certificates that the command trusts, and the files that add the run's own to them."""

import os
import re
import ssl
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import certifi

from whystop.config.errors import UserError
from whystop.proxy.certificates import client_context

# Each of these replaces SSL_CERT_FILE or REQUESTS_CA_BUNDLE for some client, so it needs our certificate if it is set.
_OVERRIDES = ("CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE", "CODEX_CA_CERTIFICATE")
_CERTIFICATE = re.compile(rb"-----BEGIN [A-Z0-9 ]*CERTIFICATE-----[^-]*-----END [A-Z0-9 ]*CERTIFICATE-----")


@contextmanager
def trusting(certificate: bytes, environment: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """The variables that make clients trust `certificate` too. Their files last as long as the block."""
    with _shared_folder() as folder:
        variables = {}
        for variable, sources in _sources(environment).items():
            bundle = folder / f"{variable.lower()}.pem"
            with _writing():
                bundle.write_bytes(_bundle(sources) + certificate)
                bundle.chmod(0o644)
            variables[variable] = str(bundle)
        yield variables


def upstream_trust(ca_file: str | None, environment: Mapping[str, str]) -> ssl.SSLContext:
    """We judge a watched host in the command's place, so we trust the authorities that it was told to."""
    context = client_context(ca_file)
    named = [environment.get(name, "") for name in ("REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", *_OVERRIDES)]
    for source in (*named, "" if environment.get("SSL_CERT_FILE") else certifi.where()):
        with suppress(ssl.SSLError, ValueError):  # it is unset, or holds no certificate
            context.load_verify_locations(cadata=_bundle([source]).decode("ascii"))
    return context


def _sources(environment: Mapping[str, str]) -> dict[str, list[str]]:
    """For each variable that we set, the files and folders that its readers would have trusted."""
    paths = ssl.get_default_verify_paths()
    system = paths.openssl_cafile if os.path.isfile(paths.openssl_cafile) else paths.openssl_capath
    usual = [system, certifi.where()]

    def value_of(*variables: str) -> list[str]:
        return [environment[name] for name in variables if environment.get(name)][:1]

    return {
        # httpx stops reading SSL_CERT_DIR when this is set.
        "SSL_CERT_FILE": value_of("SSL_CERT_FILE") or [*usual, *environment.get("SSL_CERT_DIR", "").split(os.pathsep)],
        # requests and botocore read no other. In pip it overrides PIP_CERT.
        "REQUESTS_CA_BUNDLE": value_of("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE") or [*usual, *value_of("PIP_CERT")],
        "NODE_EXTRA_CA_CERTS": value_of("NODE_EXTRA_CA_CERTS"),
        **{variable: sources for variable in _OVERRIDES if (sources := value_of(variable))},
    }


def _bundle(sources: Iterable[str]) -> bytes:
    """Certificates alone, since a file may hold a key too, and each one once, since every client parses them all."""
    found: dict[bytes, bytes] = {}
    for source in map(Path, filter(None, sources)):
        for file in source.glob("*.[0-9]") if os.path.isdir(source) else [source]:  # OpenSSL's names in a folder
            with suppress(OSError):
                found |= {b"".join(block.split()): block for block in _CERTIFICATE.findall(file.read_bytes())}
    return b"".join(block + b"\n" for block in found.values())


@contextmanager
def _shared_folder() -> Iterator[Path]:
    """Readable by all, as the command may change its user. A shell removes it when our pipe ends, also if we die."""
    with _writing():
        folder = Path(tempfile.mkdtemp(prefix="whystop-"))
        folder.chmod(0o755)
        remove = ["/bin/sh", "-c", 'read _; command -p rm -rf -- "$0"', str(folder)]
        quiet = subprocess.DEVNULL
        remover = subprocess.Popen(remove, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
    try:
        yield folder
    finally:
        remover.communicate(b"\n")


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cure = "Set TMPDIR to a folder that can be written, or use --base-urls"
        raise UserError(f"cannot write the command's trusted certificates: {error.strerror}. {cure}") from None
