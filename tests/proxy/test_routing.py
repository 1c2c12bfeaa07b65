"""Requests reach configured upstreams only."""

import base64
import json
import re

import pytest
from yarl import URL

from tests.rig.client import connect, read_until
from tests.rig.process import serve
from tests.rig.upstream import CHAT, scripted
from whystop.config.routes import base_urls, provider_of
from whystop.config.settings import load_settings


def status_of(sidecar, request_line, host="localhost"):
    with connect(sidecar, f"{request_line} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode()) as sock:
        return int(read_until(sock, b"\r\n\r\n").split()[1])


@pytest.fixture(scope="module")
def scheme():
    return "http"


@pytest.fixture(scope="module")
def mounted(upstream):
    with serve(None, "--route", f"plain={upstream.url}", "--route", f"based={upstream.url}/base/") as process:
        yield process


@pytest.mark.parametrize(
    ("path", "target"),
    [("/plain/a?b", "/a?b"), ("/plain", "/"), ("/plain?b", "/?b"), ("/based/a", "/base/a"), ("/based", "/base")],
)
def test_a_route_is_mounted_at_its_name(mounted, upstream, path, target):
    assert mounted.call(path).status == 200
    assert upstream.calls[-1].target == target


def test_the_provider_is_the_name_of_the_route(mounted):
    with mounted.recording() as records:
        mounted.call("/based" + CHAT, {})
    assert records[0]["provider"] == "based"


@pytest.mark.parametrize("path", ["/", "/plainer/a", "/metrics", "/healthz", "/readyz", CHAT])
def test_an_unknown_route_lists_the_routes(mounted, path):
    before = mounted.total("whystop_refused_requests_total", cause="unknown_route")
    result = mounted.call(path, method="GET")
    assert mounted.total("whystop_refused_requests_total", cause="unknown_route") == before + 1
    assert (result.status, result.headers["x-whystop-error"]) == (404, "unknown_route")
    assert "/plain/, /based/" in json.loads(result.body)["error"]["message"]


def test_the_proxy_port_relays_admin_paths_like_any_other(sidecar, upstream):
    sidecar.call("/metrics", method="GET")
    assert upstream.calls[-1].target == "/metrics"


@pytest.mark.parametrize("path", ["/../x", "/a/../../x", "/%2e%2E/x", "/..%2fx", "/..", "/..\\x", "/..;/x"])
def test_no_path_climbs_out_of_a_base_path(mounted, upstream, path):
    before = len(upstream.calls)
    assert status_of(mounted, f"GET /based{path}") == 400
    assert len(upstream.calls) == before


def test_no_target_leads_to_another_host(sidecar, upstream):
    with scripted() as other:
        there = f"127.0.0.1:{other.port}"
        assert status_of(sidecar, f"GET //{there}/x") == 200
        assert status_of(sidecar, "GET /x", host=there) == 200
        assert status_of(sidecar, f"GET http://{there}/x") == 403
        assert status_of(sidecar, f"GET http://127.0.0.1:{upstream.port}@{there}/x") == 403
        assert status_of(sidecar, f"CONNECT {there}") == 403
        assert status_of(sidecar, f"CONNECT 127.0.0.1:{upstream.port}") == 403
        assert status_of(sidecar, f"GET @{there}/x") == 400
        assert other.connections == []


def test_absolute_form_stays_under_the_base_path(upstream):
    with serve(upstream.url + "/base") as sidecar:
        assert status_of(sidecar, f"GET {upstream.url}/base/x?y") == 200
        assert upstream.calls[-1].target == "/base/x?y"
        assert status_of(sidecar, f"GET {upstream.url}/basement") == 403
        assert status_of(sidecar, f"GET {upstream.url}/base/../x") == 400


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:1", 200),
        ("LOCALHOST.", 200),
        ("app.localhost", 200),
        ("127.0.0.1:1", 200),
        ("[::1]:1", 200),
        ("[::1]", 200),
        ("rebound.example", 403),
        ("localhost.rebound.example", 403),
        ("127.0.0.1.rebound.example:8484", 403),
    ],
)
def test_loopback_refuses_unfamiliar_host_names(sidecar, host, status):
    assert status_of(sidecar, "GET /", host) == status


def test_a_host_name_can_be_allowed_on_both_ports(upstream):
    with serve(upstream.url, "--allow-host", "Llm.Internal") as sidecar:
        assert status_of(sidecar, "GET /", "llm.internal:8484") == 200
        assert sidecar.admin("/healthz", {"Host": "llm.internal"}) == "ok\n"
        with pytest.raises(OSError, match="403"):
            sidecar.admin("/metrics", {"Host": "rebound.example"})


def test_credentials_in_the_url_serve_callers_that_bring_none(upstream):
    with serve(upstream.url.replace("//", "//user:p%40ss@")) as sidecar:
        sidecar.call("/x")
        sidecar.call("/x", headers={"Authorization": "Bearer own"})
        sidecar.call("/x", headers={"Origin": "https://page.example"})
    basic = "Basic " + base64.b64encode(b"user:p@ss").decode()
    assert [call.headers.get("authorization") for call in upstream.calls[-3:]] == [basic, "Bearer own", None]


@pytest.fixture(scope="module")
def providers(upstream):
    names = ("anthropic", "gemini", "vertex", "other")
    with serve(None, *(word for name in names for word in ("--route", f"{name}={upstream.url}"))) as process:
        yield process


@pytest.mark.parametrize(
    ("path", "target"),
    [
        ("/anthropic/v1/messages?beta=true", "/v1/messages?beta=true"),
        ("/anthropic/messages", "/v1/messages"),
        ("/anthropic/files/1/content", "/v1/files/1/content"),
        ("/anthropic/api/hello", "/api/hello"),
        ("/other/messages", "/messages"),
        ("/upload/v1beta/files?upload_id=1", "/upload/v1beta/files?upload_id=1"),
        ("/vertex/aiplatform.googleapis.com/v1beta1/projects", "/v1beta1/projects"),
        ("/vertex/v1/projects", "/v1/projects"),
    ],
)
def test_each_clients_idea_of_a_base_url_leads_to_the_real_path(providers, upstream, path, target):
    assert providers.call(path).status == 200
    assert upstream.calls[-1].target == target


@pytest.mark.parametrize("base", ["/gateway", "/gateway/v1"])
def test_both_anthropic_clients_are_read_behind_a_gateway(upstream, base):
    with serve(None, "--route", f"anthropic={upstream.url}{base}") as sidecar:
        for path in ("/messages", "/v1/messages"):
            sidecar.call(f"/anthropic{path}", {})
        assert [record["dialect"] for record in sidecar.records(2)] == ["anthropic_messages"] * 2
    assert [call.target for call in upstream.calls[-2:]] == ["/gateway/v1/messages"] * 2


def test_a_gateway_with_a_version_of_its_own_gets_no_v1(upstream):
    with serve(None, "--route", f"anthropic={upstream.url}/api/v2") as sidecar:
        sidecar.call("/anthropic/messages", {})
    assert upstream.calls[-1].target == "/api/v2/messages"


def test_an_upload_at_the_root_needs_a_gemini_route(mounted):
    assert mounted.call("/upload/v1beta/files").status == 404


@pytest.mark.parametrize("base", ["", "/v1"])
def test_the_base_url_that_start_up_and_the_live_page_offer_reaches_the_api(upstream, base):
    with serve(upstream.url + base) as sidecar:
        offered = re.search(r"export OPENAI_BASE_URL=(\S+)", sidecar.stderr())[1]
        [shown] = json.loads(sidecar.admin("/live.json"))["base_urls"]
        assert (shown["variable"], shown["url"]) == ("OPENAI_BASE_URL", offered)
        sidecar.call(offered.removeprefix(sidecar.url) + "/chat/completions")
    assert upstream.calls[-1].target == CHAT


@pytest.mark.parametrize(
    ("given", "offers"),
    [
        ({"upstream": "https://openrouter.ai"}, [("OPENAI_BASE_URL", "/api/v1")]),
        ({"upstream": "https://api.anthropic.com"}, [("ANTHROPIC_BASE_URL", "")]),
        ({"routes": {"azure": "https://mine.openai.azure.com"}}, [("AZURE_OPENAI_ENDPOINT", "/azure")]),
        ({"routes": {"local": "http://box.test"}}, [(None, "/local/v1")]),
        (
            {"routes": {"openai": "https://api.openai.com"}, "upstream": "http://box.test"},
            [("OPENAI_BASE_URL", "/openai/v1"), (None, "/v1")],
        ),
    ],
)
def test_what_is_offered_for_other_routes(given, offers):
    assert [(variable, url) for _, variable, url in base_urls(load_settings(given).routes, "")] == offers


@pytest.mark.parametrize("host", ["api.together.ai", "api.together.xyz"])
def test_together_has_two_hosts(host):
    assert provider_of(URL(f"https://{host}")) == "together"


def test_the_operator_hears_once_of_each_kind_of_unknown_route(upstream):
    with serve(None, "--route", f"local={upstream.url}") as sidecar:
        for path in ("/v1/chat/completions", "/v1/models", "/openai/v1/models", "/secret-1/x", "/secret-2/x") * 2:
            assert sidecar.call(path).status == 404
        sidecar.stop()
        told = [line for line in sidecar.stderr().splitlines() if "a request got" in line]
    assert told == [
        f"whystop: a request got a 404: whystop has no route {rest} Its routes are /local/."
        for rest in (
            "/v1/. The base URL must start with a route's name.",
            "/openai/. Add it with --route openai=URL.",
            "for this path.",
        )
    ]
