"""Cassettes as VCR.py really writes them, and the other recorders' layouts."""

import base64
import gzip
import json

import pytest
import requests
import vcr
import yaml

from tests.saved.samples import chat, findings, outcomes

URL = "https://api.openai.com/v1/chat/completions?key=s3cr3t"
BODY = json.dumps(chat("length"))


@pytest.mark.parametrize("serializer", ["yaml", "json"])
def test_every_call_that_vcr_recorded_is_read_with_its_request(tmp_path, mock_url, serializer):
    path = tmp_path / "cassette"
    with vcr.use_cassette(path, serializer=serializer):
        for ending, more in [
            ("normal", {"stream": True}),
            ("rate-limited", {}),
            ("truncated", {}),
            ("bad-json", {"response_format": {"type": "json_object"}}),
        ]:
            requests.post(f"{mock_url}/v1/chat/completions", json={"model": ending, **more}, timeout=30)
        requests.get(f"{mock_url}/elsewhere", timeout=30)
    stops = [
        (call.place, call.generation.stop.reason, call.generation.stop.detail) for call in findings(path.read_bytes())
    ]
    assert stops == [
        ("#1", "end_turn", None),
        ("#2", "error", "http"),
        ("#3", "max_tokens", None),
        ("#4", "end_turn", "bad_json"),
    ]


LAYOUTS = {
    "VCR.py with httpx": ("interactions", {"uri": URL}, {"content": BODY, "status_code": 200}),
    "compressed": (
        "interactions",
        {"uri": URL},
        {
            "body": {"string": gzip.compress(BODY.encode())},
            "headers": {"Content-Encoding": ["gzip"]},
            "status": {"code": 200},
        },
    ),
    "pydantic-ai": ("interactions", {"uri": URL}, {"parsed_body": json.loads(BODY), "status": {"code": 200}}),
    "go-vcr": ("interactions", {"url": URL}, {"body": BODY, "status": "200 OK", "code": 200, "headers": {}}),
    "Ruby": (
        "http_interactions",
        {"uri": URL, "method": "post"},
        {"body": {"base64_string": base64.b64encode(BODY.encode()).decode()}, "status": {"code": 200}},
    ),
}


@pytest.mark.parametrize(("key", "asked", "answered"), LAYOUTS.values(), ids=LAYOUTS)
def test_other_layouts(key, asked, answered):
    cassette = {"version": 2, key: [{"request": {"method": "POST", **asked}, "response": answered}]}
    assert outcomes(yaml.safe_dump(cassette, explicit_start=True, sort_keys=False)) == [("", "max_tokens")]


@pytest.mark.parametrize("explicit_start", [False, True])
def test_joined_cassettes_lose_no_call(explicit_start):
    def cassette(finish_reason):
        response = {"body": json.dumps(chat(finish_reason)), "code": 200}
        interactions = [{"request": {"method": "POST", "uri": URL}, "response": response}]
        return yaml.safe_dump({"interactions": interactions, "version": 1}, explicit_start=explicit_start)

    assert outcomes(cassette("length") + cassette("stop")) == [("#1", "max_tokens"), ("#2", "end_turn")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"interactions:\n- request:\n    uri: '{URL}\n", "not plain YAML at line 4"),
        ("interactions:\n- !!python/object/apply:os.getcwd []\n", "not plain YAML at line 2"),
        (f"interactions:\n- request: {{uri: '{URL}'}}\n", "not a valid interaction"),
        ("interactions: &loop [*loop]\n", "too large to read"),
        ("interactions: []\n", "holds no response"),
    ],
)
def test_a_damaged_cassette_gets_its_cause_and_is_not_quoted(text, cause):
    [(_, said)] = outcomes(text)
    assert cause in said
    assert "s3cr3t" not in said
