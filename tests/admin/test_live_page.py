import json
import urllib.error

import pytest

from tests.admin.browser import chromium
from tests.rig.process import serve
from tests.rig.programs import eventually
from tests.rig.upstream import CHAT, answer, chat_body, response, scripted
from whystop.stops.guidance import REMEDIES
from whystop.stops.vocabulary import Reason

HOSTILE = [
    '<img src=x onerror="window.hacked=1">',
    "</script><script>window.hacked=1</script>",
    "__proto__",
    "W" * 128,
    "right\u202eto left\x00",
]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def end(sidecar, upstream, raw, model="m", request_id="req-1", path=CHAT):
    upstream.script = answer(response(chat_body(raw, "secret output"), headers={"x-request-id": request_id}))
    request = {"model": model, "messages": [{"role": "user", "content": "secret prompt"}], "stop": ["secret stop"]}
    with sidecar.recording():
        sidecar.call(f"{path}?key=secret", request, {"Authorization": "Bearer secret"})


@pytest.fixture(scope="module")
def hostile():
    with scripted() as upstream, serve(upstream.url, "--label-header", "team=x-team") as sidecar:
        for text in HOSTILE:
            end(sidecar, upstream, text, model=text, request_id=HOSTILE[0])
        yield sidecar


def test_the_page_goes_from_base_urls_to_live_traffic_to_gone_and_back(browser):
    with scripted() as upstream:
        route = ["--route", f"openai={upstream.url.replace('//', '//user:secret@')}"]
        with serve(None, *route) as sidecar:
            browser.open(sidecar.admin_url)
            assert browser.texts("#base-urls code") == [f"export OPENAI_BASE_URL={sidecar.url}/openai/v1"]
            assert not browser.texts("#traffic, #gone")

            for raw, model in (("stop", "big"), ("stop", "big"), ("length", "big"), ("stop", "small")):
                end(sidecar, upstream, raw, model, f"req-{raw}", f"/openai{CHAT}")
            eventually(lambda: browser.texts("#totals b") == ["4", "25%", "25%", "max_tokens"])
            assert not browser.texts("#empty")
            assert browser.texts(".lane:has(.reason)") == ["max_tokens 1 25%", "end_turn 3 75%"]
            assert browser.evaluate("document.querySelector('.bars [data-reason=max_tokens]').offsetHeight") > 0
            assert browser.texts("#models tr") == [
                "big openai max_tokens 33% end_turn 67% 33% 3",
                "small openai end_turn 100% 0% 1",
            ]
            assert browser.texts("#mappings tr") == ["stop openai end_turn 3", "length openai max_tokens 1"]
            [call] = browser.texts("#latest li")
            for expected in (
                "max_tokens big",
                REMEDIES[Reason.MAX_TOKENS, None].text,
                "raw length",
                "request req-length",
            ):
                assert expected in call
            assert "secret" not in sidecar.admin("/") + sidecar.admin("/live.json")

            # An id that is being copied stays put while the rest moves on.
            browser.evaluate(
                "getSelection().selectAllChildren(document.querySelector('#latest small:last-child code'))"
            )
            end(sidecar, upstream, "length", path=f"/openai{CHAT}")
            eventually(lambda: browser.texts("#totals b")[0] == "5")
            assert browser.evaluate("getSelection().toString()") == "req-length"

            # What the provider calls normal counts as abnormal here too.
            upstream.script = answer(response(chat_body("stop", usage={"completion_tokens": 7})))
            sidecar.call(f"/openai{CHAT}", {"model": "m", "max_tokens": 7})
            eventually(lambda: browser.texts("#totals b")[:3] == ["6", "50%", "50%"])

        [notice] = eventually(lambda: browser.texts("#gone"))
        assert notice.startswith("whystop is not answering.")
        assert browser.texts("#state") == ["Disconnected"]
        assert browser.texts("#totals b")[0] == "6"

        with serve(None, *route, "--admin-listen", sidecar.admin_url.removeprefix("http://")):
            eventually(lambda: browser.texts("#empty h2") == ["No calls yet"])
            assert not browser.texts("#gone")


def test_wire_text_is_only_ever_text(browser, hostile):
    browser.open(hostile.admin_url)
    shown = [*HOSTILE[:-1], r"right\u202eto left\x00"]
    assert browser.texts("#models bdi") == browser.texts("#latest bdi")[::-1] == shown
    assert browser.texts("#mappings code") == ["__proto__"]  # the others are no codes
    assert all(f"request {HOSTILE[0]}" in call for call in browser.texts("#latest li"))
    assert browser.evaluate("[window.hacked ?? 0, document.images.length, document.scripts.length]") == [0, 0, 1]
    assert not browser.seen("Runtime.exceptionThrown", "Log.entryAdded")
    asked = {event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")}
    assert {url for url in asked if url.startswith("http")} == {f"{hostile.admin_url}/{p}" for p in ("", "live.json")}


def test_the_policy_forbids_markup_and_other_origins(browser, hostile):
    browser.open(hostile.admin_url)
    assert browser.evaluate("try { document.body.innerHTML = '<b>' } catch (error) { error.name }") == "TypeError"
    with scripted() as elsewhere:
        fetch = f"fetch({json.dumps(elsewhere.url)}, {{mode: 'no-cors'}}).then(() => 'sent', () => 'refused')"
        assert browser.evaluate(fetch) == "refused"
    assert not elsewhere.calls


@pytest.mark.parametrize("width", [320, 800, 1280])
def test_nothing_spills_sideways(browser, hostile, width):
    browser.open(hostile.admin_url, width=width)
    boxes = "[...document.querySelectorAll('html, .card, .scroll, #latest')]"
    assert browser.evaluate(f"{boxes}.filter(box => box.scrollWidth > box.clientWidth).length") == 0


def luminance(colour):
    channels = [int(part) / 255 for part in colour.removeprefix("rgb(").removesuffix(")").split(",")]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_both_schemes_are_legible_and_mark_the_abnormal_without_colour(browser, hostile, scheme):
    browser.open(hostile.admin_url, scheme=scheme)
    ground = luminance(browser.evaluate("getComputedStyle(document.querySelector('#abnormal')).backgroundColor"))
    assert (ground > 0.5) == (scheme == "light")
    for colour in set(browser.evaluate("[...document.querySelectorAll('main *')].map(n => getComputedStyle(n).color)")):
        darker, lighter = sorted([ground, luminance(colour)])
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, colour
    assert "▲" in browser.evaluate("getComputedStyle(document.querySelector('.reason.abnormal'), '::before').content")


def test_a_foreign_host_name_gets_no_figures(hostile):
    with pytest.raises(urllib.error.HTTPError, match="403"):
        hostile.admin("/live.json", {"Host": "rebound.test"})
