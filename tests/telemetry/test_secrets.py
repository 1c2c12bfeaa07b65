"""A marker planted wherever a secret can be appears nowhere in what we emit."""

import json
from contextlib import suppress

from tests.rig.client import connect, post
from tests.rig.collector import collecting, spans_in
from tests.rig.process import serve
from tests.rig.upstream import CHAT, DONE, STREAM_HEAD, answer, chat_body, chat_event, chunk, response, scripted
from tools.ports import reserved_port

MARKER = "s3cr3t-marker"
M = MARKER.encode()
TARGET = f"{CHAT}?key={MARKER}"
HEADERS = {
    **dict.fromkeys(("Authorization", "x-api-key", "api-key", "x-goog-api-key", "Cookie", "traceparent"), MARKER),
    "baggage": f"user={MARKER}",
}
PROMPT = {
    "model": "m",
    "messages": [{"content": MARKER * 200}],
    "user": MARKER,
    "tools": [{"function": {"name": MARKER}}],
    "response_format": {"type": "json_object"},
}
CALL = {"id": "t", "function": {"name": MARKER, "arguments": f'{{"a": "{MARKER}'}}

RESPONSES = [
    response(chat_body("stop", MARKER), headers={"Set-Cookie": MARKER}),
    response(chat_event(MARKER) + b"data: {%s\n\n" % M + DONE),
    response(json.dumps({"choices": [{"message": {"refusal": MARKER, "tool_calls": [CALL]}}]}).encode()),
    response(b'{"error": {"message": "Incorrect key %s", "param": "%s", "code": "invalid_api_key"}}' % (M, M), 401),
    response(b'{"error": "%s"}' % M, 500),
    response(b'{"error": {"code": "Incorrect API key provided: %s"}}' % M, 400),
    # Whatever the checks on errors and answers look at.
    *(response(chat_body("stop", text)) for text in (MARKER * 99, f"<think>{MARKER}", f"<tool_call>{{{MARKER}")),
    response(chat_body("stop", MARKER, system_fingerprint="fp_ollama", usage={"prompt_tokens": 5})),
    response(b'{"error": {"message": "prompt is too long: %s", "metadata": {"raw": "%s"}}}' % (M, M), 400),
    # A message or a key where a code belongs.
    response(chat_body(f"Incorrect API key provided: {MARKER}")),
    response(chat_body(choices=[{"finish_reason": "stop", "native_finish_reason": f"sk-{MARKER}"}])),
    response(b'{"error": {"type": "bad_key:sk-%s", "code": "%s%s"}}' % (M, "密钥无效".encode(), M), 401),
    response(b"event: error\ndata: %s\n\n" % M),
    response(M, 502),
    response(M, headers={"Content-Encoding": "gzip"}),
    response(status=302, headers={"Location": f"/?key={MARKER}"}),
    STREAM_HEAD + chunk(chat_event(MARKER)) + M + b"\r\n",
    b"HTTP/1.1 %s\r\n\r\n" % M,
]
MALFORMED_REQUESTS = [
    b"GET /?key=%s HTTP/9\r\n\r\n" % M,
    b"%s / HTTP/1.1\r\n\r\n" % M,
    b"GET / HTTP/1.1\r\nHost: localhost\r\nAuthorization %s\r\n\r\n" % M,
    b"GET / HTTP/1.1\r\nHost: localhost\r\nAuthorization: %s\r\n\r\n" % (M * 10_000),
    b"GET http://%s:%s@[/ HTTP/1.1\r\nHost: localhost\r\n\r\n" % (M, M),
    b"GET / HTTP/1.1\r\nHost: %s\r\n\r\n" % M,
    b"GET /v1/realtime?key=%s HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Protocol: key.%s\r\n\r\n" % (M, M),
    b"POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n%s\r\n" % M,
    post(b"{" + M),
    post(path=f"/{MARKER}"),
]


def test_no_secret_is_emitted():
    with collecting() as (env, exports), scripted() as upstream:
        url = upstream.url.replace("//", f"//{MARKER}:{MARKER}@")
        down = f"down=http://{MARKER}:{MARKER}@127.0.0.1:{reserved_port()}/{MARKER}"
        env |= {"OTEL_EXPORTER_OTLP_HEADERS": f"malformed {MARKER}", "PYTHONASYNCIODEBUG": "1"}
        with serve(url, "--route", down, env=env) as sidecar:
            for scripted_response in RESPONSES:
                upstream.script = answer(scripted_response)
                sidecar.call(TARGET, PROMPT, HEADERS)
            own_error = sidecar.call("/down" + TARGET, PROMPT, HEADERS)
            for request in MALFORMED_REQUESTS:
                with suppress(ConnectionError), connect(sidecar, request) as sock:
                    sock.recv(100)
            records = sidecar.records(len(RESPONSES))
            pages = [
                sidecar.admin("/metrics", {"Accept": "application/openmetrics-text"}),
                sidecar.admin("/"),
                sidecar.admin("/live.json"),
            ]
            assert sidecar.stop() == 0
            emitted = [sidecar.stdout(), sidecar.stderr(), own_error.body.decode(), *pages, *map(str, exports)]
    assert len(spans_in(exports)) >= len(records)
    assert "a request got a 400" in emitted[1]
    assert "warning in opentelemetry" in emitted[1]
    assert [text for text in emitted if MARKER in text] == []
