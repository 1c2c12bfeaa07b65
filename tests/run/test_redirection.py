"""Where calls would go. These tests open no socket."""

import pytest
from yarl import URL

from whystop.config.settings import load_settings
from whystop.proxy.routing import Router
from whystop.run.redirection import Redirection
from whystop.run.watch_list import WatchList


def redirection(environment=(), *, base_urls=True, watch=(), no_watch=(), **given):
    routes = load_settings({"listen": "127.0.0.1:0", **given}).routes if given else ()
    watch_list = WatchList(routes, dict(environment), watch, no_watch)
    return Redirection(routes, dict(environment), watch_list, base_urls=base_urls)


def resolved(found, path):
    destination = Router(found.routes).resolve("POST", path)
    return f"{destination.route.url.origin()}{destination.target}"


def destination(found, variable, path="/x"):
    return resolved(found, found.paths[variable] + path) if variable in found.paths else None


def test_no_variable_is_invented():
    assert not redirection().paths
    assert not redirection({"OPENAI_BASE_URL": "https://set.test"}, base_urls=False, watch=["api.anthropic.com"]).paths
    assert not redirection({"OPENAI_BASE_URL": "https://set.test"}, no_watch=["set.test"]).paths


@pytest.mark.parametrize(
    ("host", "variable", "base"),
    [
        ("api.openai.com", "OPENAI_BASE_URL", "https://api.openai.com/v1"),
        ("eu.api.openai.com", "OPENAI_API_BASE", "https://eu.api.openai.com/v1"),
        ("api.anthropic.com", "ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
        ("localhost:11434", "OLLAMA_HOST", "http://localhost:11434"),
        ("us-east5-aiplatform.googleapis.com", "GOOGLE_VERTEX_BASE_URL", "https://us-east5-aiplatform.googleapis.com"),
    ],
)
def test_with_base_urls_a_watched_provider_gets_its_variable_alone(host, variable, base):
    found = redirection(watch=[host])
    assert destination(found, variable) == f"{base}/x"
    assert len(found.paths) == (2 if "openai" in host else 1)


def test_a_value_that_is_set_outranks_a_watched_provider():
    found = redirection({"OPENAI_BASE_URL": "http://box.test/v1"}, watch=["api.openai.com"])
    assert destination(found, "OPENAI_BASE_URL") == destination(found, "OPENAI_API_BASE") == "http://box.test/v1/x"


@pytest.mark.parametrize(
    ("given", "url", "goes_to"),
    [
        ({"upstream": "http://box.test"}, "https://api.openai.com/v1/x?a=b", "http://box.test/v1/x?a=b"),
        ({"upstream": "http://box.test/v1"}, "https://api.anthropic.com/v1/messages", "http://box.test/v1/messages"),
        ({"upstream": "http://box.test"}, "https://openrouter.ai/api/v1/x", "http://box.test/v1/x"),
        ({"upstream": "http://box.test"}, "https://a.openai.azure.com/openai/x", "http://box.test/openai/x"),
        ({"upstream": "http://box.test:11434"}, "http://localhost:11434/api/chat", "http://box.test:11434/api/chat"),
        ({"upstream": "http://box.test"}, "http://localhost:8000/v1/x", None),
        ({"upstream": "http://box.test"}, "https://other.test/v1/x", None),
        ({"upstream": "https://openrouter.ai"}, "https://api.openai.com/v1/x", "https://openrouter.ai/api/v1/x"),
        ({"upstream": "https://openrouter.ai"}, "https://api.anthropic.com/v1/messages", None),
        ({"routes": {"together": "http://box.test"}}, "https://api.together.xyz/v1/x", "http://box.test/v1/x"),
        ({"routes": {"together": "http://box.test"}}, "https://api.openai.com/v1/x", None),
        ({"routes": {"azure": "https://a.openai.azure.com"}}, "https://b.openai.azure.com/openai/x", None),
    ],
)
def test_a_host_in_code_is_caught_by_the_option_that_names_its_provider(given, url, goes_to):
    found, url = redirection(base_urls=False, **given), URL(url)
    caught = found.catches(url.origin())
    assert (resolved(found, found.path_for(url.origin(), url.raw_path_qs)) if caught else None) == goes_to


@pytest.mark.parametrize(
    ("variable", "value", "base"),
    [
        ("OPENAI_BASE_URL", "https://gateway.test/team/v1/", "https://gateway.test/team/v1"),
        ("OPENAI_BASE_URL", "http://gateway.test:81", "http://gateway.test:81"),
        ("OPENAI_API_BASE", "https://gateway.test/v1", "https://gateway.test/v1"),
        ("ANTHROPIC_BASE_URL", "https://gateway.test/a%20b/v1", "https://gateway.test/a%20b/v1"),
        ("AZURE_OPENAI_ENDPOINT", "https://mine.openai.azure.com/", "https://mine.openai.azure.com"),
        ("OLLAMA_HOST", "0.0.0.0", "http://0.0.0.0:11434"),
        ("OLLAMA_HOST", ":81", "http://127.0.0.1:81"),
        ("OLLAMA_HOST", "[::1]", "http://[::1]:11434"),
        ("OLLAMA_HOST", "box.test/path", "http://box.test:11434/path"),
        ("OLLAMA_HOST", "https://box.test", "https://box.test"),
    ],
)
def test_a_call_goes_where_it_would_have_gone(variable, value, base):
    assert destination(redirection({variable: value}), variable) == f"{base}/x"


@pytest.mark.parametrize(
    ("upstream", "openai", "anthropic"),
    [
        ("http://box.test", "http://box.test/v1", "http://box.test"),
        ("http://box.test/v1/", "http://box.test/v1", "http://box.test"),
        ("http://box.test/api/v1", "http://box.test/api/v1", "http://box.test/api"),
        ("http://[::1]:81", "http://[::1]:81/v1", "http://[::1]:81"),
        ("http://box.test:11434", "http://box.test:11434/v1", "http://box.test:11434"),
        ("https://api.openai.com", "https://api.openai.com/v1", None),
        ("https://openrouter.ai", "https://openrouter.ai/api/v1", None),
        ("https://api.groq.com/openai/v1", "https://api.groq.com/openai/v1", None),
        ("https://api.anthropic.com/v1", "https://set.test", "https://api.anthropic.com"),
    ],
)
def test_upstream_takes_the_sdks_that_it_can_serve(upstream, openai, anthropic):
    found = redirection({"OPENAI_BASE_URL": "https://set.test"}, upstream=upstream)
    assert destination(found, "OPENAI_BASE_URL") == destination(found, "OPENAI_API_BASE") == f"{openai}/x"
    assert destination(found, "ANTHROPIC_BASE_URL") == (anthropic and f"{anthropic}/x")


def test_a_route_outranks_the_upstream():
    found = redirection(upstream="http://rest.test", routes={"anthropic": "http://own.test/v1"})
    assert destination(found, "ANTHROPIC_BASE_URL", "/v1/messages") == "http://own.test/v1/messages"
    assert destination(found, "OPENAI_BASE_URL") == "http://rest.test/v1/x"


def test_azure_paths_do_not_stray_to_the_openai_route():
    found = redirection(upstream="https://mine.openai.azure.com")
    assert destination(found, "AZURE_OPENAI_ENDPOINT", "/openai/x") == "https://mine.openai.azure.com/openai/x"
    assert "OPENAI_API_BASE" not in found.paths
    assert "AZURE_OPENAI_ENDPOINT" not in redirection(upstream="http://box.test").paths


def test_the_two_openai_variables_share_a_value_unless_both_are_set():
    old = {"OPENAI_API_BASE": "http://old.test/v1"}
    assert destination(redirection(old), "OPENAI_BASE_URL") == "http://old.test/v1/x"
    both = redirection({**old, "OPENAI_BASE_URL": "http://new.test/v1"})
    assert destination(both, "OPENAI_API_BASE") == "http://old.test/v1/x"
    assert destination(both, "OPENAI_BASE_URL") == "http://new.test/v1/x"


def test_a_value_that_is_no_url_is_left_alone_and_not_repeated():
    found = redirection({"AZURE_OPENAI_ENDPOINT": "secret"})
    [warning] = found.warnings
    assert warning.startswith("AZURE_OPENAI_ENDPOINT is not a valid")
    assert "secret" not in warning
    assert not found.paths
