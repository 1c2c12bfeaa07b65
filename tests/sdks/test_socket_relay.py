"""Any WebSocket passes unchanged, whether or not whystop can read it."""

import queue
import random
import threading

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync import client, server

from tests.rig.process import serve

REFUSAL = '{"error": {"code": "invalid_api_key", "message": "No."}}'
PATIENCE = 30

both_paths = pytest.mark.parametrize("path", ["/anything", "/v1/responses"])


@pytest.fixture(scope="module")
def closes():
    """The close frames that the upstream received, by the query of their socket."""
    return {name: queue.Queue() for name in ("/anything?close", "/v1/responses?close")}


@pytest.fixture(scope="module")
def relay(closes):
    def refuse(connection, request):
        return connection.respond(401, REFUSAL) if request.path.endswith("?refuse") else None

    def echo(connection):
        try:
            while True:
                match message := connection.recv():
                    case "close":
                        connection.close(4321, "done here")
                    case "ping":
                        connection.send(f"pong came: {connection.ping(b'up').wait(PATIENCE)}")
                    case _:
                        connection.send(message)
        except ConnectionClosed as closed:
            closes.get(connection.request.path, queue.Queue()).put(closed.rcvd)

    def last_offered(connection, offered):
        return offered[-1] if offered else None

    options = {"process_request": refuse, "select_subprotocol": last_offered, "max_size": None}
    with server.serve(echo, "127.0.0.1", 0, **options) as upstream:
        threading.Thread(target=upstream.serve_forever, daemon=True).start()
        with serve(f"http://127.0.0.1:{upstream.socket.getsockname()[1]}") as sidecar:
            yield sidecar


def connect(relay, path, **options):
    return client.connect(relay.url.replace("http", "ws", 1) + path, proxy=None, max_size=None, **options)


@both_paths
@pytest.mark.parametrize("compression", [None, "deflate"])
def test_messages(relay, path, compression):
    large = random.Random(0).randbytes(5_000_000)
    with connect(relay, path, compression=compression) as socket:
        assert ("Sec-WebSocket-Extensions" in socket.response.headers) == bool(compression)
        for message in ("héllo\n", "", b"\x00\xff", b"", large, '"' + "x" * 20_000_000):
            socket.send(message)
            unchanged = socket.recv(PATIENCE) == message
            assert unchanged
        socket.send(["frag", "ments"])
        assert "".join(socket.recv_streaming()) == "fragments"
    assert "fault" not in relay.stderr()


@both_paths
def test_pings_go_both_ways(relay, path):
    with connect(relay, path) as socket:
        assert socket.ping(b"down").wait(PATIENCE)
        socket.send("ping")
        assert socket.recv(PATIENCE) == "pong came: True"


@both_paths
def test_the_upstream_picks_the_subprotocol(relay, path):
    with connect(relay, path, subprotocols=["first", "second"]) as socket:
        assert socket.subprotocol == "second"


@both_paths
def test_close_codes_go_both_ways(relay, closes, path):
    with connect(relay, path) as socket:
        socket.send("close")
        with pytest.raises(ConnectionClosed) as raised:
            socket.recv(PATIENCE)
    assert (raised.value.rcvd.code, raised.value.rcvd.reason) == (4321, "done here")
    with connect(relay, f"{path}?close") as socket:
        socket.close(4001, "leaving")
    received = closes[f"{path}?close"].get(timeout=PATIENCE)
    assert (received.code, received.reason) == (4001, "leaving")


@pytest.mark.parametrize(("path", "recorded"), [("/anything", []), ("/v1/responses", ["invalid_api_key"])])
def test_a_refused_handshake_keeps_its_body(relay, path, recorded):
    with relay.recording(len(recorded)) as records, pytest.raises(InvalidStatus) as raised:
        connect(relay, f"{path}?refuse").close()
    assert (raised.value.response.status_code, raised.value.response.body) == (401, REFUSAL.encode())
    assert [record["error_type"] for record in records] == recorded
