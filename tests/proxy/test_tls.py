"""How a TLS connection ends says whether a body with no length is whole."""

import os
import ssl
from contextlib import suppress

import pytest

from tests.rig import tls
from tests.rig.client import connect, post, read_to_close
from tests.rig.process import serve
from tests.rig.upstream import answer, response


def say_goodbye(call):
    """It waits for ours, and so leaves the TCP connection open."""
    with suppress(OSError):
        call.sock.unwrap()


def send_a_damaged_record(call):
    """The bytes behind it are never read, and must not reach the next connection through the buffer that they share."""
    os.write(call.sock.fileno(), b"\x17\x03\x03\x00\x20" + bytes(32) + b"left behind")
    call.wait_for_hang_up()


@pytest.mark.parametrize(("last_act", "clean"), [(say_goodbye, True), (send_a_damaged_record, False)])
def test_an_upstream_that_ends_its_answer_inside_tls(sidecar, upstream, last_act, clean):
    def script(call):
        call.body()
        call.send(b"HTTP/1.1 200 OK\r\n\r\n" + b"x" * 20_000)
        last_act(call)
        call.close()

    upstream.script = script
    for _ in range(20):  # so that the end sometimes arrives together with the body
        result = sidecar.call("/x")
        assert (result.body, result.clean) == (b"x" * 20_000, clean)


def test_we_say_goodbye_to_a_client(upstream, tmp_path):
    upstream.script = answer(response(b"ok"))
    with serve(upstream.url, *tls.trusting(), *tls.write_certificate(tmp_path / "both.pem")) as sidecar:
        context = tls.client_context()
        context.options &= ~getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
        sock = context.wrap_socket(connect(sidecar), server_hostname="127.0.0.1", suppress_ragged_eofs=False)
        sock.sendall(post(version=b"1.0"))
        assert read_to_close(sock).endswith(b"ok")
