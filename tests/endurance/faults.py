"""A seeded run of faults at random points, which must keep the books: python -m tests.endurance.faults."""

import argparse
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.rig import tls
from tests.rig.client import connect, post
from tests.rig.process import serve
from tests.rig.programs import eventually
from tests.rig.upstream import (
    DONE,
    LAST_CHUNK,
    STREAM_HEAD,
    chat_body,
    chat_event,
    chunk,
    reset_on_close,
    response,
    scripted,
)

UPSTREAM_FAULTS = ["none"] * 4 + ["close", "reset", "stall", "garbage", "bad framing"]
CLIENT_FAULTS = ["none"] * 4 + ["slow", "close", "reset"]
IDLE_TIMEOUT = 2


@dataclass
class Plan:
    upstream_fault: str
    client_fault: str
    wire: bytes  # all that the upstream writes
    body: bytes  # the body of the response, had it gone on to its end
    splits: list
    leave_after: int
    reached_upstream: bool = False


def make_plan(chance):
    fault = chance.choice(UPSTREAM_FAULTS)
    events = [chat_event("x" * chance.choice([1, 50, 40_000])) for _ in range(chance.randrange(12))]
    events += [chat_event("", "stop"), DONE]
    if fault == "garbage":
        events[chance.randrange(len(events))] = chance.randbytes(chance.randrange(1, 500))
    body = b"".join(events)
    wire = STREAM_HEAD + b"".join(map(chunk, events)) + LAST_CHUNK
    if fault == "bad framing":
        wire = STREAM_HEAD + b"".join(map(chunk, events[: chance.randrange(len(events))])) + b"zz\r\n"
    elif fault != "garbage" and chance.random() < 0.3:
        wire = response(body := chat_body("stop", "x" * chance.choice([1, 300_000])))
    if fault in ("close", "reset", "stall"):
        wire = wire[: chance.randrange(min(len(wire), chance.choice([300, 10**9])))]
    splits = sorted(chance.randrange(len(wire) + 1) for _ in range(chance.randrange(6)))
    return Plan(fault, chance.choice(CLIENT_FAULTS), wire, body, splits, chance.randrange(len(wire) + 1))


def act_as_upstream(call, plan):
    call.body()
    plan.reached_upstream = True
    for start, end in zip([0, *plan.splits], [*plan.splits, None], strict=True):
        call.send(plan.wire[start:end])
        time.sleep(0.001)
    if plan.upstream_fault in ("stall", "bad framing"):
        call.wait_for_hang_up()
    elif plan.upstream_fault in ("close", "reset"):
        getattr(call, plan.upstream_fault)()


def act_as_client(sidecar, number, plan):
    """Returns the bytes received, up to the end of the connection or until the client vanishes."""
    extra = b"traceparent: 00-%032x-00f067aa0ba902b7-01\r\nx-plan: %d\r\n" % (number + 1, number)
    received, vanishes = bytearray(), plan.client_fault in ("close", "reset")
    with connect(sidecar, post(extra=extra + b"Connection: close\r\n")) as sock:
        eventually(lambda: plan.reached_upstream)
        while not (vanishes and len(received) >= plan.leave_after):
            if not (piece := sock.recv(8192 if plan.client_fault == "slow" else 1 << 20)):
                break
            received += piece
            time.sleep(0.001 * (plan.client_fault == "slow"))
        if plan.client_fault == "reset":
            reset_on_close(sock)
    return bytes(received)


def parse(received):
    """The head, the body so far, and whether the response ended properly."""
    head, _, rest = received.partition(b"\r\n\r\n")
    if b"chunked" not in head:
        return head, rest, b"Content-Length: %d\r\n" % len(rest) in head + b"\r\n" and bool(rest)
    body = b""
    while b"\r\n" in rest and rest != LAST_CHUNK:
        size, _, rest = rest.partition(b"\r\n")
        body, rest = body + rest[: int(size, 16)], rest[int(size, 16) + 2 :]
    return head, body, rest == LAST_CHUNK


def check(plan, received, record):
    head, body, clean = parse(received)
    upstream_was_clean = plan.upstream_fault in ("none", "garbage")
    client_stayed = plan.client_fault in ("none", "slow")
    if b"x-whystop-error" in head:
        assert b"\r\n\r\n" not in plan.wire or plan.upstream_fault == "reset"  # which may overtake earlier bytes
        assert record["reason"] == "error"
        return
    assert plan.body.startswith(body)
    assert not clean or (upstream_was_clean and body == plan.body)
    if client_stayed:
        assert clean == upstream_was_clean
        if plan.upstream_fault == "none":
            assert record["reason"] == "end_turn"
        elif not upstream_was_clean and b"[DONE]" not in body:
            assert (record["reason"], record["detail"] == "timeout") == ("cut_off", plan.upstream_fault == "stall")
            assert plan.upstream_fault == "reset" or body == parse(plan.wire.removesuffix(b"zz\r\n"))[1]
    if b'"stop"' not in plan.wire:
        assert record["level"] == "warning"


def run(seed, calls, plain):
    chance = random.Random(seed)
    plans = [make_plan(chance) for _ in range(calls)]
    with (
        scripted(
            lambda call: act_as_upstream(call, plans[int(call.headers["x-plan"])]),
            tls=None if plain else tls.server_context(),
        ) as upstream,
        serve(upstream.url, *tls.trusting(), "--idle-timeout", IDLE_TIMEOUT) as sidecar,
        ThreadPoolExecutor(48) as pool,
    ):
        results = list(pool.map(lambda n: act_as_client(sidecar, n, plans[n]), range(calls)))
        eventually(lambda: sidecar.total("whystop_requests_in_flight") == 0)
        assert sidecar.total("whystop_requests_total") == sidecar.total("whystop_stop_reasons_total") == calls
        assert sidecar.total("whystop_reader_faults_total", fault="bug") == 0
        assert sidecar.stop() == 0
        records = sidecar.records()
        assert len(upstream.calls) == calls
    assert sorted(int(record["trace_id"], 16) for record in records) == list(range(1, calls + 1))
    for record in records:
        number = int(record["trace_id"], 16) - 1
        try:
            check(plans[number], results[number], record)
        except AssertionError as error:
            plan = plans[number]
            error.add_note(f"seed {seed}, call {number}: {plan.upstream_fault}, client {plan.client_fault}: {record}")
            raise
    return Counter((record["reason"], record["detail"]) for record in records)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--calls", type=int, default=5000)
    parser.add_argument("--plain", action="store_true", help="reach the upstream over HTTP, not HTTPS")
    for (reason, detail), count in run(**vars(parser.parse_args())).most_common():
        print(f"{count:6} {reason} {detail or ''}")
    print("The books are kept.")
