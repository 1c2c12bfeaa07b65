"""When the trouble is the sidecar's own, it says so and goes on."""

import json
import os
import resource
import sys

import pytest

from tests.rig import tls
from tests.rig.client import connect, post, read_to_close, read_until
from tests.rig.process import patched, serve
from tests.rig.programs import eventually
from tests.rig.upstream import CHAT, answer, chat_body, response

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it changes the limits of another process")


@pytest.fixture(autouse=True)
def normal_answers(upstream):
    upstream.script = answer(response(chat_body()))


@pytest.mark.parametrize(
    "malformed",
    [b"NOT HTTP\r\n\r\n", post(extra=b"Content-Length: 1\r\n"), post(extra=b"X: %b\r\n" % (b"x" * 70_000))],
    ids=["no request", "two lengths", "a long header"],
)
def test_a_malformed_request_is_counted(sidecar, malformed):
    def count():
        return sidecar.total("whystop_refused_requests_total", cause="malformed")

    before = count()
    with connect(sidecar, malformed) as sock:
        assert b" 400 " in read_until(sock, b"\r\n")
    assert eventually(lambda: count() - before) == 1
    eventually(lambda: "a request got a 400: it is not strict HTTP/1.1" in sidecar.stderr())
    assert "aiohttp" not in sidecar.stderr()


def test_other_400s_are_not_counted_as_malformed(upstream):
    upstream.script = answer(response(status=400))
    with serve(upstream.url + "/base", *tls.trusting()) as sidecar:
        assert [sidecar.call(path).status for path in ("/x", "/../x")] == [400, 400]
        refusals = sidecar.samples("whystop_refused_requests_total")
        assert {sample.labels["cause"]: sample.value for sample in refusals if sample.value} == {"bad_path": 1}


@linux_only
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_lack_of_descriptors_is_not_blamed_on_the_provider(upstream, host):
    with serve(upstream.url.replace("127.0.0.1", host), *tls.trusting()) as sidecar:
        pid = sidecar.process.pid
        limit = len(os.listdir(f"/proc/{pid}/fd")) + 10  # a scrape could free its descriptor after the rest are taken
        usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, usual[1]))
        callers = [connect(sidecar) for _ in range(30)]
        eventually(lambda: "no file descriptor is left" in sidecar.stderr())
        callers[0].sendall(post())
        head, _, body = read_to_close(callers[0]).partition(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 502")
        assert "whystop itself" in json.loads(body)["error"]["message"]
        assert {"error_type": "descriptors", "error_kind": "sidecar"}.items() <= sidecar.records(1)[0].items()
        for sock in callers:
            sock.close()
        eventually(lambda: sidecar.admin("/healthz"))


@linux_only
def test_a_full_disk_leaves_only_whole_log_lines(start_sidecar):
    def dropped():
        return sidecar.total("whystop_telemetry_dropped_total", signal="logs")

    sidecar = start_sidecar()
    with sidecar.recording(10):
        for _ in range(10):
            sidecar.call(CHAT, {})
    usual = resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE)
    room = len(sidecar.stdout()) * 125 // 100  # for two and a half more lines
    resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, (room, usual[1]))
    for _ in range(5):
        assert sidecar.call(CHAT, {}).status == 200
    eventually(lambda: dropped() == 3)
    assert sidecar.stdout().endswith("}\n")
    resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, usual)
    sidecar.call(CHAT, {"model": "after"})
    assert sidecar.stop() == 0
    assert [record["model"] for record in sidecar.records()][12:] == ["after"]


@pytest.mark.parametrize("victim", ["exchange.Exchange.check", "relay.Relay._check_exchanges"])
def test_an_exception_in_the_check_for_timeouts_does_not_end_them(upstream, victim):
    command = patched(f"""
from whystop.proxy import exchange, relay
sound, faults = {victim}, [KeyError] * 3
def faulty(*arguments):
    if faults: raise faults.pop()
    sound(*arguments)
{victim} = faulty
""")
    upstream.script = lambda call: call.wait_for_hang_up()
    with serve(upstream.url, *tls.trusting(), "--idle-timeout", "0.2", command=command) as sidecar:
        assert sidecar.call(CHAT, {}).status == 504
        eventually(lambda: "KeyError" in sidecar.stderr())


def test_a_call_whose_check_always_fails_keeps_no_other_from_timing_out(upstream):
    command = patched("""
from whystop.proxy.exchange import Exchange
sound = Exchange.check
def faulty(self, *arguments):
    if self.request.path == "/cursed": raise KeyError
    sound(self, *arguments)
Exchange.check = faulty
""")
    upstream.script = lambda call: call.wait_for_hang_up()
    with serve(upstream.url, *tls.trusting(), "--idle-timeout", "0.2", command=command) as sidecar:
        cursed = [connect(sidecar, post(path="/cursed")) for _ in range(20)]
        assert [sidecar.call(CHAT, {}).status for _ in range(2)] == [504, 504]
        for sock in cursed:
            sock.close()
