import gzip
import json
import subprocess

import brotli
import pytest

from tests.mock.serving import serving
from tests.rig.programs import require
from tests.saved.samples import chat, fields, lines, outcomes
from whystop.mock.server import make_app

BODY = lines(chat("length", "It said HTTP/1.1 500 Oops\n\n")).strip().encode()


@pytest.mark.parametrize(
    "before",
    [
        b"HTTP/1.1 100 Continue\r\n\r\n",
        b"HTTP/1.1 200 Connection established\r\n\r\n",
        b"HTTP/1.1 407 Proxy Authentication Required\r\nVia: x\r\n\r\nHTTP/1.0 200 OK\r\n\r\n",
        b"HTTP/2 307 \r\nlocation: /v2\r\ncontent-length: 12\r\n\r\n",
    ],
)
def test_only_the_last_head_counts(before):
    record = fields(before + b"HTTP/2 200 \r\nX-Request-Id: req_7\r\n\r\n" + BODY)
    assert (record["reason"], record["status"], record["request_id"]) == ("max_tokens", 200, "req_7")


@pytest.mark.parametrize(("coding", "compress"), [(b"gzip", gzip.compress), (b"br", brotli.compress)])
@pytest.mark.parametrize("decompressed", [False, True])
def test_the_body_may_or_may_not_have_been_decompressed(coding, compress, decompressed):
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: %s\r\n\r\n" % coding
    assert outcomes(head + (BODY if decompressed else compress(BODY))) == [("", "max_tokens")]


@pytest.mark.parametrize("first", [b'HTTP/2 429\r\n\r\n{"message": "Slow down"}', b"HTTP/2 503\r\n\r\n"])
def test_responses_that_follow_one_another(first):
    output = first + b"HTTP/2 200\r\n\r\n" + BODY
    assert outcomes(output) == [("#1", "error"), ("#2", "max_tokens")]


@pytest.mark.parametrize(
    ("output", "error_type"),
    [
        (b"HTTP/1.1 502 Bad Gateway\r\n\r\n<html>", "502"),
        (b"HTTP/1.1 503 Service Unavailable\r\nVia: x", "503"),
        (b'HTTP/2 429\r\nx-amzn-ErrorType: ThrottlingException:http://x\r\n\r\n{"message":"a"}', "ThrottlingException"),
    ],
)
def test_the_status_makes_any_body_an_error(output, error_type):
    assert fields(output).items() >= {"reason": "error", "error_type": error_type, "advice": "retry"}.items()


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (b"HTTP/1.1 308 Permanent Redirect\r\n\r\n", "the response is a redirect, HTTP 308. Add -L to curl"),
        (b"HTTP/1.1 200 OK\r\n\r\n", "the body is empty"),
        (b"HTTP/1.1 200 OK\r\n\r\n" + BODY[:40], "the JSON stops short: the download or the copy was cut"),
        (
            b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n\x1f\x8b\x01\x02" + BODY,
            "the body cannot be decompressed",
        ),
    ],
)
def test_no_answer(output, cause):
    assert outcomes(output) == [("", cause)]


@pytest.mark.parametrize("flags", [[], ["-i"]])
@pytest.mark.parametrize("stream", [False, True])
def test_a_real_curl_with_its_progress_meter(flags, stream):
    with serving(make_app(pace=0.1)) as url:
        request = ["--noproxy", "*", "-N", "-d", json.dumps({"model": "truncated", "stream": stream})]
        command = [require("curl"), "-q", *flags, *request, f"{url}/v1/chat/completions"]
        output = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=True, timeout=60
        ).stdout
    assert b"% Total" in output
    assert (fields(output)["reason"], fields(output)["detail"]) == ("max_tokens", None)
