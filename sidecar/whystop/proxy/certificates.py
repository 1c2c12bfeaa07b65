"""Whom we trust as a TLS client, and what we show as a TLS server."""

import logging
import os
import ssl

from whystop.config.errors import UserError

_log = logging.getLogger(__name__)


def client_context(ca_file: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    if ca_file:
        try:
            context.load_verify_locations(ca_file)
        except OSError as error:
            cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise UserError(f"cannot use --ca-file {ca_file}: {cause}") from None
    return context


class ServerCertificate:
    """A certificate and key in files that may be replaced. Open connections keep the ones that they began with."""

    def __init__(self, cert: str, key: str) -> None:
        self._cert = cert
        self._key = key
        self._loaded_version = self._version()
        self._context = self._load()

    def current_context(self) -> ssl.SSLContext:
        """From the files as they are now. Looking at them costs little beside a handshake."""
        version = self._version()
        if version != self._loaded_version:
            try:
                self._context, self._loaded_version = self._load(), version
            except UserError as error:
                _log.warning("%s. The previous certificate stays in use", error)
        return self._context

    def _version(self) -> list[tuple[int, int, int]] | None:
        """Follows links, as Kubernetes renews a secret by changing one."""
        try:
            files = [os.stat(self._cert), os.stat(self._key)]
        except OSError:
            return None
        return [(file.st_ino, file.st_size, file.st_ctime_ns) for file in files]

    def _load(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.set_alpn_protocols(["http/1.1"])
        try:
            context.load_cert_chain(self._cert, self._key, password="")
        except OSError as error:
            unusable = "they are not a PEM certificate and its unencrypted key"
            cause = unusable if isinstance(error, ssl.SSLError) else error.strerror
            raise UserError(f"cannot use --tls-cert {self._cert} with --tls-key {self._key}: {cause}") from None
        return context
