"""An upstream that says exactly the bytes that a test scripts. It shares no code with the product."""

import json
import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress

CHAT = "/v1/chat/completions"
STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
SWITCH = b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
LAST_CHUNK = b"0\r\n\r\n"
DONE = b"data: [DONE]\n\n"


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def chat_event(text="hi", finish_reason=None):
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish_reason}
    return b"data: %s\n\n" % json.dumps({"model": "m", "choices": [choice]}).encode()


def chat_body(finish_reason="stop", text="hi", **fields):
    choice = {"index": 0, "message": {"content": text}, "finish_reason": finish_reason}
    return json.dumps({"model": "m", "choices": [choice], **fields}).encode()


def response(body=b"", status=200, headers=()):
    lines = "".join(f"{name}: {value}\r\n" for name, value in dict(headers).items())
    return f"HTTP/1.1 {status} Scripted\r\n{lines}Content-Length: {len(body)}\r\n\r\n".encode() + body


def reset_on_close(sock):
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


class Call:
    """One request, with its head read and its body still to read."""

    def __init__(self, sock, reader, head):
        self.sock, self.reader, self.head = sock, reader, head
        line, *fields = head.decode("latin-1").split("\r\n")[:-2]
        self.method, self.target, _ = line.split(" ")
        self.headers = {name.lower(): value for name, _, value in (field.partition(": ") for field in fields)}
        self.send = sock.sendall
        self.open = True

    def pieces(self):
        if self.headers.get("transfer-encoding") == "chunked":
            while size := int(self.reader.readline() or b"-1", 16):
                if size < 0:
                    raise ConnectionError
                yield self.reader.read(size + 2)[:-2]
            self.reader.readline()
        left = int(self.headers.get("content-length", 0))
        while left:
            if not (piece := self.reader.read1(min(left, 1 << 20))):
                raise ConnectionError
            left -= len(piece)
            yield piece

    def body(self):
        return b"".join(self.pieces())

    def wait_for_hang_up(self):
        with suppress(ConnectionError):
            while self.reader.read1():
                pass
        self.open = False

    def close(self):
        self.open = False

    def reset(self):
        reset_on_close(self.sock)
        self.open = False


class Upstream(socketserver.ThreadingTCPServer):
    """Calls `script(call)` for each request; a test may replace `script` as it goes."""

    daemon_threads = True
    request_queue_size = 4096

    def __init__(self, script, host, tls):
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, 0), None)
        self.script, self.tls = script, tls
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"
        self.connections = []
        self.calls = []

    def finish_request(self, sock, address):
        self.connections.append(address)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.settimeout(120)
        with (
            suppress(OSError),
            self.tls.wrap_socket(sock, server_side=True) if self.tls else sock as sock,
            sock.makefile("rb") as reader,
        ):
            while head := _read_head(reader):
                call = Call(sock, reader, head)
                self.calls.append(call)
                self.script(call)
                if not call.open:
                    break


def _read_head(reader):
    lines = []
    while line := reader.readline():
        lines.append(line)
        if line == b"\r\n":
            return b"".join(lines)
    return None


def answer(data):
    """A script that reads the request into `call.received` and sends `data`."""

    def script(call):
        call.received = call.body()
        call.send(data)

    return script


def paused_stream(go_on, finish_reason="stop"):
    """A script that starts a stream, and finishes it once the event `go_on` is set."""

    def script(call):
        call.body()
        call.send(STREAM_HEAD + chunk(chat_event()))
        go_on.wait(60)
        call.send(chunk(chat_event("", finish_reason) + DONE) + LAST_CHUNK)

    return script


@contextmanager
def scripted(script=None, *, host="127.0.0.1", tls=None):
    with Upstream(script or answer(response(chat_body())), host, tls) as upstream:
        threading.Thread(target=upstream.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield upstream
        finally:
            upstream.shutdown()
