"""A client that says exactly the bytes that a test gives it."""

import socket

from tests.rig.upstream import CHAT

STREAM_REQUEST = b'{"model":"m","stream":true}'


def head(method="GET", path="/", extra=b"", version=b"1.1"):
    return b"%s %s HTTP/%s\r\nHost: localhost\r\n%s\r\n" % (method.encode(), path.encode(), version, extra)


def post(body=STREAM_REQUEST, path=CHAT, extra=b"", version=b"1.1"):
    return head("POST", path, extra + b"Content-Length: %d\r\n" % len(body), version) + body


def upload_head(size, path="/upload"):
    return head("POST", path, b"Content-Length: %d\r\n" % size)


def chunked_head(path=CHAT):
    return head("POST", path, b"Transfer-Encoding: chunked\r\n")


def handshake(path="/socket"):
    return head("GET", path, b"Connection: Upgrade\r\nUpgrade: websocket\r\n")


def connect(sidecar, data=b""):
    sock = socket.create_connection(sidecar.address, timeout=60)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.sendall(data)
    return sock


def read_until(sock, ending):
    data = b""
    while ending not in data:
        piece = sock.recv(65536)
        assert piece, f"closed after {data[-200:]!r}"
        data += piece
    return data


def read_to_close(sock):
    pieces = []
    with sock:
        while piece := sock.recv(1 << 20):
            pieces.append(piece)
    return b"".join(pieces)


def fill(sock, piece, most):
    """Send until the other side takes no more, and return how many bytes it took."""
    sent, rest = 0, b""
    sock.settimeout(1)
    try:
        while sent < most:
            count = sock.send(rest := rest or piece)
            sent, rest = sent + count, rest[count:]
    except TimeoutError:
        pass
    sock.settimeout(60)
    return sent
