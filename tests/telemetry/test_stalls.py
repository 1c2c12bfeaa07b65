import threading

from tests.rig.client import connect, handshake, post, read_until
from tests.rig.process import patched, serve
from tests.rig.programs import eventually
from tests.rig.upstream import STREAM_HEAD, SWITCH, chat_event, chunk, scripted

STALLED = "whystop_stalled_calls"
IMPATIENT = patched("from whystop.telemetry import metrics; metrics.STALL_SECONDS = 1")


def test_only_a_generation_that_is_waiting_for_output_is_stalled():
    done = threading.Event()

    def script(call):
        if call.method == "GET":
            call.send(SWITCH)
        elif (body := call.body()) and b"hung" not in body:
            call.send(STREAM_HEAD + chunk(chat_event()))
            while not done.wait(0.05):
                call.send(chunk(chat_event() if b"flowing" in body else b": keep-alive\n\n"))
        call.wait_for_hang_up()

    def stalled():
        return {(s.labels["model"], s.labels["stream"]): s.value for s in sidecar.samples(STALLED) if s.value}

    bodies = [b'{"model":"flowing","stream":true}', b'{"model":"pinging","stream":true}', *[b'{"model":"hung"}'] * 2]
    with scripted(script) as upstream, serve(upstream.url, command=IMPATIENT) as sidecar:
        sockets = [connect(sidecar, handshake("/v1/responses"))]
        read_until(sockets[0], b"\r\n\r\n")
        sockets += [connect(sidecar, post(body)) for body in bodies]
        eventually(lambda: stalled() == {("pinging", "true"): 1, ("hung", "false"): 2})
        for sock in sockets:
            sock.close()
        done.set()
        eventually(lambda: not stalled())
        assert [sample.value for sample in sidecar.samples(STALLED) if sample.labels["model"] == "hung"] == [0]
