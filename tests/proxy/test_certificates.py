"""The proxy port's own certificate is renewed with no restart."""

import os
import signal

import pytest

from tests.rig import tls
from tests.rig.client import connect, post, read_until
from tests.rig.programs import eventually
from tests.rig.upstream import chat_body


@pytest.fixture
def pem(tmp_path):
    return tmp_path / "both.pem"


@pytest.fixture
def sidecar(start_sidecar, pem):
    return start_sidecar(*tls.write_certificate(pem))


def connect_securely(sidecar):
    return tls.client_context().wrap_socket(connect(sidecar), server_hostname="127.0.0.1")


def serial_number(sock):
    """Of the certificate, on a connection that works."""
    sock.sendall(post())
    read_until(sock, chat_body())
    return sock.getpeercert()["serialNumber"]


def overwrite(sidecar, pem):
    tls.write_certificate(pem)


def overwrite_and_signal(sidecar, pem):
    tls.write_certificate(pem)
    sidecar.process.send_signal(signal.SIGHUP)


def swap_a_link(sidecar, pem):
    """As Kubernetes does."""
    tls.write_certificate(pem.with_name("new.pem"))
    pem.with_name("link").symlink_to("new.pem")
    os.replace(pem.with_name("link"), pem)


@pytest.mark.parametrize("renew", [overwrite, overwrite_and_signal, swap_a_link])
def test_new_connections_get_a_renewed_certificate_and_open_ones_go_on(sidecar, pem, renew):
    with connect_securely(sidecar) as old:
        first = serial_number(old)
        renew(sidecar, pem)
        with connect_securely(sidecar) as new:
            assert serial_number(new) != first
        assert serial_number(old) == first


@pytest.mark.parametrize("spoil", [lambda pem: pem.write_text("half a certificate"), lambda pem: pem.unlink()])
def test_a_renewal_that_goes_wrong_leaves_the_last_certificate_in_use(sidecar, pem, spoil):
    with connect_securely(sidecar) as before:
        spoil(pem)
        with connect_securely(sidecar) as meanwhile:
            assert serial_number(meanwhile) == serial_number(before)
        eventually(lambda: "The previous certificate stays in use" in sidecar.stderr())
        tls.write_certificate(pem)
        with connect_securely(sidecar) as after:
            assert serial_number(after) != serial_number(before)


def test_a_client_that_fails_the_handshake_troubles_nobody(sidecar):
    with connect(sidecar, post()) as plain:
        assert not plain.recv(100).startswith(b"HTTP")
    connect(sidecar).close()
    with connect_securely(sidecar) as sock:
        assert serial_number(sock)
    assert sidecar.stop() == 0
    assert sidecar.stderr().count("whystop: ") == 1  # that it is finishing
