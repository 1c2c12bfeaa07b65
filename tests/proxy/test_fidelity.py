"""What goes in comes out."""

import gzip
import threading
import time

import pytest

from tests.rig.client import chunked_head, connect, fill, head, post, read_to_close, read_until, upload_head
from tests.rig.programs import eventually
from tests.rig.upstream import CHAT, DONE, LAST_CHUNK, STREAM_HEAD, answer, chat_body, chat_event, chunk, response

MB = 1 << 20


@pytest.fixture(scope="module", params=["http", "https"])
def scheme(request):
    return request.param


@pytest.mark.parametrize(
    "target", ["/", "/a%2Fb%3Ac%7E?x=%2F&y", "/a/../b", "//other.invalid/a", "/a?", "/line%0Abreak", "/a;b=c?d=e?f"]
)
@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
def test_method_and_target_pass_unchanged(sidecar, upstream, method, target):
    upstream.script = answer(response(b"ok"))
    with connect(sidecar, head(method, target)) as sock:
        read_until(sock, b"ok")
    assert upstream.calls[-1].head == f"{method} {target} HTTP/1.1\r\nHost: 127.0.0.1:{upstream.port}\r\n\r\n".encode()


def test_end_to_end_headers_pass_byte_for_byte_and_hop_by_hop_ones_do_not(sidecar, upstream):
    kept = b"X-Dup: 1\r\nx-dup: 2\r\nX-Latin: caf\xe9\r\nX-Empty: \r\nX-Long: " + b"a" * 20_000 + b"\r\n"
    kept += b"".join(b"X-%d: v\r\n" % n for n in range(150))
    hop = b"Connection: keep-alive, X-Private\r\nX-Private: 1\r\nKeep-Alive: timeout=5\r\nProxy-Authorization: x\r\n"
    upstream.script = answer(b"HTTP/1.1 299 Odd Reason\r\n" + hop + kept + b"Content-Length: 2\r\n\r\nok")
    with connect(sidecar, post(b"hi", extra=hop + kept)) as sock:
        received = read_until(sock, b"\r\n\r\nok")
    assert received == b"HTTP/1.1 299 Odd Reason\r\n" + kept + b"Content-Length: 2\r\n\r\nok"
    assert upstream.calls[-1].head.split(b"\r\n", 2)[2] == kept + b"Content-Length: 2\r\n\r\n"


@pytest.mark.parametrize("lengths", [b"2\r\nContent-Length: 2", b"2, 2", b"2\r\ncontent-length:  2 "])
def test_a_repeated_content_length_becomes_one(sidecar, upstream, lengths):
    upstream.script = answer(b"HTTP/1.1 200 OK\r\nContent-Length: %b\r\n\r\nok" % lengths)
    with connect(sidecar, post()) as sock:
        assert read_until(sock, b"ok") == b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def test_a_response_that_comes_byte_by_byte(sidecar, upstream):
    def script(call):
        call.body()
        for byte in b"HTTP/1.1 100 Continue\r\n\r\n" + STREAM_HEAD + b"2;x=y\r\nok\r\n0\r\nTrailer: t\r\n\r\n":
            call.send(bytes([byte]))
            time.sleep(0.001)

    upstream.script = script
    result = sidecar.call("/x")
    assert (result.status, result.body, result.clean) == (200, b"ok", True)


def test_naming_content_length_in_connection_smuggles_no_request(sidecar, upstream):
    upstream.script = answer(response(b"ok"))
    inner = b"GET /smuggled HTTP/1.1\r\nHost: x\r\n\r\n"
    with connect(sidecar, post(inner, extra=b"Connection: content-length\r\n")) as sock:
        read_until(sock, b"ok")
    assert upstream.calls[-1].received == inner


def test_compressed_bodies_stay_compressed(sidecar, upstream):
    asked, answered = gzip.compress(b'{"model":"zipped"}'), gzip.compress(chat_body("length"))
    upstream.script = answer(response(answered, headers={"Content-Encoding": "gzip"}))
    with sidecar.recording() as records:
        assert sidecar.call(CHAT, asked, {"Content-Encoding": "gzip"}).body == answered
    assert upstream.calls[-1].received == asked
    assert (records[-1]["model"], records[-1]["reason"]) == ("zipped", "max_tokens")


def test_redirects_and_cookies_are_left_to_the_client(sidecar, upstream):
    upstream.script = answer(response(status=307, headers={"Location": "/elsewhere", "Set-Cookie": "a=b"}))
    before = len(upstream.calls)
    first, _ = sidecar.call("/x"), sidecar.call("/x")
    assert (first.status, first.headers["Location"], first.headers["Set-Cookie"]) == (307, "/elsewhere", "a=b")
    assert [(call.target, "cookie" in call.headers) for call in upstream.calls[before:]] == [("/x", False)] * 2


@pytest.mark.parametrize(
    ("method", "reply"),
    [
        ("HEAD", b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n"),
        ("HEAD", b"HTTP/1.1 200 OK\r\n\r\n"),
        ("GET", b"HTTP/1.1 204 No Content\r\n\r\n"),
        ("GET", b"HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n"),
        ("GET", b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"),
    ],
)
def test_responses_without_a_body_leave_the_connection_usable(sidecar, upstream, method, reply):
    upstream.script = answer(reply)
    with connect(sidecar) as sock:
        for _ in range(2):
            sock.sendall(head(method))
            assert read_until(sock, reply) == reply


def test_each_piece_passes_before_the_next_is_sent_in_both_directions(sidecar, upstream):
    def echo(call):
        call.send(STREAM_HEAD)
        for piece in call.pieces():
            call.send(chunk(piece))
        call.send(LAST_CHUNK)

    upstream.script = echo
    with connect(sidecar, chunked_head("/echo")) as sock:
        read_until(sock, b"\r\n\r\n")
        for piece in (b"one", b"two", b"three"):
            sock.sendall(chunk(piece))
            assert read_until(sock, piece + b"\r\n") == chunk(piece)
        sock.sendall(LAST_CHUNK)
        assert read_until(sock, LAST_CHUNK) == LAST_CHUNK


def test_another_transfer_coding_stays_declared(sidecar, upstream):
    coded = b"Transfer-Encoding: gzip, chunked\r\n\r\n" + chunk(gzip.compress(b"hi")) + LAST_CHUNK
    upstream.script = answer(b"HTTP/1.1 200 OK\r\n" + coded)
    with connect(sidecar, head()) as sock:
        assert read_until(sock, b"\r\n" + LAST_CHUNK) == b"HTTP/1.1 200 OK\r\n" + coded


def test_expect_is_answered_here(sidecar, upstream):
    upstream.script = answer(response(b"ok"))
    with connect(sidecar, post(b"body", extra=b"Expect: 100-continue\r\n")[:-4]) as sock:
        assert read_until(sock, b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
        sock.sendall(b"body")
        read_until(sock, b"ok")
    assert (upstream.calls[-1].received, "expect" in upstream.calls[-1].headers) == (b"body", False)


def test_an_offer_of_h2c_is_declined_and_the_body_passes(sidecar, upstream):
    upstream.script = answer(response(b"ok"))
    offer = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n"
    with connect(sidecar) as sock:
        for _ in range(2):
            sock.sendall(post(b"body", extra=offer))
            read_until(sock, b"ok")
            assert (upstream.calls[-1].received, set(upstream.calls[-1].headers)) == (
                b"body",
                {"host", "content-length"},
            )


def test_pipelined_requests_are_answered_in_order(sidecar, upstream):
    upstream.script = lambda call: call.send(response(call.body()))
    with connect(sidecar, post(b"<1>") + post(b"<2>") + post(b"<3>")) as sock:
        assert read_until(sock, b"<3>") == response(b"<1>") + response(b"<2>") + response(b"<3>")


def test_a_body_that_ends_with_the_connection_ends_cleanly(sidecar, upstream):
    def script(call):
        call.body()
        call.send(b"HTTP/1.0 200 OK\r\n\r\n" + chat_body())
        call.close()

    upstream.script = script
    result = sidecar.call(CHAT, {})
    assert (result.body, result.clean) == (chat_body(), True)


def test_an_http_1_0_client_gets_plain_bytes(sidecar, upstream):
    upstream.script = answer(STREAM_HEAD + chunk(chat_event()) + chunk(DONE) + LAST_CHUNK)
    received = read_to_close(connect(sidecar, post(extra=b"Connection: keep-alive\r\n", version=b"1.0")))
    assert received.partition(b"\r\n\r\n")[2] == chat_event() + DONE


def test_a_slow_reader_holds_the_upstream_back_and_loses_nothing(sidecar, upstream):
    taken = []

    def script(call):
        call.body()
        call.send(b"HTTP/1.1 200 OK\r\n\r\n")
        taken.append(fill(call.sock, b"x" * MB, 400 * MB))
        call.close()

    upstream.script = script
    sock = connect(sidecar, post(path="/download", version=b"1.0"))
    eventually(lambda: taken)
    assert taken[0] < 100 * MB
    body = read_to_close(sock).partition(b"\r\n\r\n")[2]
    # TLS does not count the part that it sent of its last write.
    assert (set(body), 0 <= len(body) - taken[0] <= MB * bool(upstream.tls)) == ({ord("x")}, True)


def test_a_slow_upstream_holds_the_upload_back(sidecar, upstream):
    go_on = threading.Event()

    def script(call):
        go_on.wait(60)
        call.send(response(b"got %d." % sum(map(len, call.pieces()))))

    upstream.script = script
    with connect(sidecar, upload_head(120 * MB)) as sock:
        taken = fill(sock, b"x" * MB, 120 * MB)
        assert taken < 100 * MB
        go_on.set()
        sock.sendall(b"x" * (120 * MB - taken))
        read_until(sock, b"got %d." % (120 * MB))
