"""`whystop.explain` and `Stream`, with what the official SDKs and plain HTTP clients raise."""

import asyncio
import urllib.request

import aiohttp
import httpx
import openai
import pytest
import requests
from pydantic import BaseModel

import whystop
from tests.mock import sdk_calls
from tests.mock.sdk_calls import KEY, MESSAGES
from tests.sdks.promises import promised
from tests.test_library import every_sdk, openai_chat
from tools.ports import reserved_port

pytestmark = pytest.mark.filterwarnings("ignore:The `__fields__` attribute is deprecated")

KINDS = {"rate-limited": "rate_limit", "quota-spent": "quota", "bad-key": "auth", "prompt-too-long": None}


@pytest.fixture
def closed_port():
    return f"http://127.0.0.1:{reserved_port()}"


@pytest.fixture(autouse=True)
def no_pause_between_retries(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)


def raised(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except Exception as error:
        return error
    raise AssertionError("nothing was raised")


def verdict(error):
    result = whystop.explain(error)
    return result.reason, result.detail, result.error_kind


def followed(call, url, model):
    stream = whystop.Stream()
    try:
        for event in call(url, model, True):
            stream.feed(event)
    except Exception as error:
        stream.feed(error)
    result = stream.finish()
    return result.reason, result.detail


@every_sdk
def test_http_errors(mock_url, call):
    verdicts = {ending: verdict(raised(call, mock_url, ending, False)) for ending in KINDS}
    assert verdicts == {ending: (*promised("Chat", ending), kind) for ending, kind in KINDS.items()}


@every_sdk
def test_connection_errors(mock_url, closed_port, call):
    assert verdict(raised(call, closed_port, "normal", False)) == ("error", "unreachable", "network")
    assert verdict(raised(call, mock_url, "cut", False)) == ("cut_off", "connection", None)


@every_sdk
def test_a_stream_takes_the_exception_that_ended_it(mock_url, closed_port, call):
    verdicts = {ending: followed(call, mock_url, ending) for ending in ("error", "cut", "bad-key")}
    assert verdicts == {ending: promised("Chat", ending) for ending in verdicts}
    assert followed(call, closed_port, "normal") == ("error", "unreachable")


def test_timeouts(mock_url):
    def impatient(url, model, stream):
        client = sdk_calls.openai_client(url).with_options(timeout=0.2)
        return client.chat.completions.create(model=model, messages=MESSAGES, stream=stream)

    error = raised(impatient, mock_url, "stall", False)
    assert verdict(error) == ("error", "timeout", "timeout")
    stream = whystop.Stream()
    for piece in (next(openai_chat(mock_url, "normal", True)), error):
        stream.feed(piece)
    assert (stream.finish().reason, stream.finish().detail) == ("cut_off", "timeout")


def with_aiohttp(url):
    async def post():
        async with aiohttp.request("POST", url, data="{}", raise_for_status=True) as response:
            await response.read()

    asyncio.run(post())


@pytest.mark.parametrize(
    "post",
    [
        lambda url: httpx.post(url, content="{}").raise_for_status(),
        lambda url: requests.post(url, data="{}").raise_for_status(),
        lambda url: urllib.request.urlopen(url, b"{}").read(),
        with_aiohttp,
    ],
    ids=["httpx", "requests", "urllib", "aiohttp"],
)
def test_plain_http_clients(mock_url, closed_port, post):
    assert verdict(raised(post, f"{mock_url}/model/bad-key/converse")) == ("error", "http", "auth")
    assert verdict(raised(post, f"{mock_url}/model/cut/converse")) == ("cut_off", "connection", None)
    assert verdict(raised(post, closed_port)) == ("error", "unreachable", "network")


def test_a_failed_handshake_is_named(mock_url):
    assert whystop.explain(raised(openai_chat, mock_url.replace("http", "https"), "normal", False)).error_type == "tls"


def test_parse_raises_with_the_response_inside(mock_url):
    class Story(BaseModel):
        title: str

    parse = openai.OpenAI(base_url=f"{mock_url}/v1", api_key=KEY).chat.completions.parse
    for ending, reason in (("truncated", "max_tokens"), ("filtered", "content_filter")):
        assert whystop.explain(raised(parse, model=ending, messages=MESSAGES, response_format=Story)).reason == reason


def test_a_cause_is_followed_and_an_earlier_failure_is_not(mock_url, closed_port):
    def after_a_rate_limit(act):
        try:
            openai_chat(mock_url, "rate-limited", False)
        except openai.APIError as error:
            act(error)

    def wrap(error):
        raise RuntimeError("no story") from error

    assert verdict(raised(after_a_rate_limit, wrap))[2] == "rate_limit"
    assert verdict(raised(after_a_rate_limit, lambda _: openai_chat(closed_port, "m", False)))[2] == "network"
    with pytest.raises(whystop.NotAResponseError, match="this KeyError holds no response"):
        whystop.explain(raised(after_a_rate_limit, lambda _: {}["story"]))
