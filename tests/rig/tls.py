"""One certificate authority for all the tests of a process."""

import atexit
import ssl
import tempfile
from functools import cache

import trustme


@cache
def authority():
    return trustme.CA()


@cache
def ca_file():
    file = tempfile.NamedTemporaryFile(suffix=".pem")  # noqa: SIM115
    atexit.register(file.close)
    authority().cert_pem.write_to_path(file.name)
    return file.name


def trusting():
    """The flags that make whystop trust it."""
    return ["--ca-file", ca_file()]


def server_context(name="127.0.0.1"):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority().issue_cert(name).configure_cert(context)
    return context


def client_context():
    return ssl.create_default_context(cafile=ca_file())


def write_certificate(path, name="127.0.0.1"):
    """A new certificate with its key, and the flags that make whystop serve with them."""
    authority().issue_cert(name).private_key_and_cert_chain_pem.write_to_path(path)
    return ["--tls-cert", path, "--tls-key", path]
