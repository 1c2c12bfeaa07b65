"""Calls to the mock through a sidecar."""

import json
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.rig.upstream import CHAT
from whystop.mock.endings import ENDING_HEADER

READER_FAULT = {"content-encoding": "no-such-coding"}  # a request header that whystop cannot read past


def send(sidecar, endings, *, model="gpt-4.1", path=CHAT, stream=False, headers=()):
    """`endings` says how many calls end each way. Returns once all are recorded."""
    body = {"model": model, "max_tokens": 100, "stream": stream}
    with sidecar.recording(sum(endings.values())):
        for ending, count in endings.items():
            for _ in range(count):
                sidecar.call(path, body, {ENDING_HEADER: ending, **dict(headers)})


def send_what_the_demo_lacks(demo):
    """A reader fault, a misrouted call, and a caller who leaves before any output."""
    path = f"/openai{CHAT}"
    demo.call(path, {"model": "m"}, READER_FAULT)
    demo.call("/no-such-route")
    with closing(HTTPConnection(*demo.address, timeout=1)) as impatient:
        impatient.request("POST", path, json.dumps({"model": "mock-stall"}))
        with pytest.raises(TimeoutError):
            impatient.getresponse()
