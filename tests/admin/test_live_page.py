import json
import os
import pty
import subprocess
import urllib.error
from functools import partial

import pytest

from tests.admin.browser import chromium
from tests.rig.client import connect, post
from tests.rig.process import WHYSTOP, patched, serve
from tests.rig.programs import eventually
from tests.rig.upstream import CHAT, answer, response, scripted
from tests.run.running import ENVIRONMENT
from tools.ports import reserved_port
from whystop.admin.recent import PAGE
from whystop.stops.guidance import MEANINGS, REMEDIES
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


def end(sidecar, upstream, raw, model="m", request_id="req-1", path=CHAT, headers=(), usage=None, limit=None):
    message = {"content": "secret output"}
    if raw == "tool_calls":
        message["tool_calls"] = [{"function": {"name": "f", "arguments": "{}"}}]
    body = json.dumps({"model": model, "choices": [{"message": message, "finish_reason": raw}], "usage": usage})
    upstream.script = answer(response(body.encode(), headers={"x-request-id": request_id}))
    request = {"model": model, "messages": [{"role": "user", "content": "secret prompt"}], "stop": ["secret stop"]}
    with sidecar.recording():
        sidecar.call(
            f"{path}?key=secret", {**request, "max_tokens": limit}, {"Authorization": "Bearer secret", **dict(headers)}
        )


@pytest.fixture(scope="module")
def hostile():
    with scripted() as upstream, serve(upstream.url, "--label-header", "team=x-team") as sidecar:
        for text in HOSTILE:
            end(sidecar, upstream, text, model=text, request_id=HOSTILE[0], headers={"x-team": HOSTILE[0]})
        yield sidecar


@pytest.fixture(scope="module")
def agent():
    """Two sessions whose steps are interleaved."""
    with scripted() as upstream, serve(upstream.url, "--label-header", "team=x-team") as sidecar:
        for number, (session, model, raw) in enumerate(
            [
                ("s1", "gpt-5", "tool_calls"),
                ("s2", "small", "stop"),
                ("s1", "gpt-5", "length"),
                ("s1", "small", "stop"),
            ],
            1,
        ):
            headers = {"baggage": f"session.id={session}", "x-team": f"team-{session}"}
            usage = {"prompt_tokens": 1000, "completion_tokens": 64}
            end(sidecar, upstream, raw, model, f"req-{number}", headers=headers, usage=usage)
        yield sidecar


@pytest.fixture
def fresh():
    """A sidecar, and a way to end a call through it."""
    with scripted() as upstream, serve(upstream.url) as sidecar:
        yield sidecar, partial(end, sidecar, upstream)


def shows(browser, selector, texts):
    eventually(lambda: browser.texts(selector) == texts)


def test_the_page_goes_from_base_urls_to_live_traffic_to_gone_and_back(browser):
    with scripted() as upstream:
        route = ["--route", f"openai={upstream.url.replace('//', '//user:secret@')}"]
        same_address = ["--admin-listen", f"127.0.0.1:{reserved_port()}"]
        with serve(None, *route, *same_address) as sidecar:
            browser.open(sidecar.admin_url)
            assert browser.texts("#connect h2") == ["No calls yet"]
            assert browser.texts("#base-urls code") == [f"export OPENAI_BASE_URL={sidecar.url}/openai/v1"]
            assert not browser.texts("#traffic, #notice, #refused")

            for raw, model in (("stop", "big"), ("stop", "big"), ("length", "small"), ("stop", "big")):
                end(sidecar, upstream, raw, model, f"req-{raw}", f"/openai{CHAT}")
            shows(browser, "#totals b", ["4", "25.0%", "25.0%", "\N{EN DASH}"])
            assert browser.texts(".lane:has(.reason)") == [
                f"max_tokens {MEANINGS[Reason.MAX_TOKENS]} 1 25.0%",
                f"end_turn {MEANINGS[Reason.END_TURN]} 3 75.0%",
            ]
            for bar in (".lane .fill[data-reason=max_tokens]", ".trend .hatched"):
                assert browser.evaluate(f"document.querySelector('{bar}').offsetHeight") > 2
            assert browser.texts("#models tr") == [
                "small openai 100% 100% \N{EN DASH} 1",
                "big openai 0% 0% \N{EN DASH} 3",
            ]
            assert browser.texts("#mappings tr") == ["stop openai end_turn 3", "length openai max_tokens 1"]
            assert browser.texts("#calls .reason") == ["end_turn", "max_tokens", "end_turn", "end_turn"]
            assert "secret" not in sidecar.admin("/") + sidecar.admin("/live.json")
            browser.click("#calls .call")
            browser.evaluate("getSelection().selectAllChildren(document.querySelector('.fields code'))")

        [notice] = eventually(lambda: browser.texts("#notice"))
        assert notice.startswith("whystop is not answering.")
        assert browser.texts("#state") == ["Disconnected"]
        assert browser.texts("#totals b")[0] == "4"

        with serve(None, *route, *same_address) as sidecar:
            end(sidecar, upstream, "stop", "new", path=f"/openai{CHAT}")
            shows(browser, "#calls bdi", ["new"])
            assert not browser.texts("#notice, .held, .details")
    assert not browser.seen("Runtime.exceptionThrown")


def test_under_run_the_empty_page_asks_for_no_base_url(browser):
    screen, terminal = pty.openpty()  # only a terminal is told the page's address
    command = [*WHYSTOP, "run", "--", "cat"]
    with open(screen) as said, subprocess.Popen(command, stdin=subprocess.PIPE, stderr=terminal, env=ENVIRONMENT):
        browser.open(said.readline().split()[-1])
        shows(browser, "#connect", ["No calls yet Your command's LLM calls will appear here."])
    os.close(terminal)


def test_a_wrong_path_and_a_failed_first_call_leave_the_base_urls_on_top(browser):
    with (
        scripted(answer(response(b"{}", 404))) as upstream,
        serve(None, "--route", f"openai={upstream.url}") as sidecar,
    ):
        assert sidecar.call("/opneai" + CHAT, {"model": "m"}).status == 404
        browser.open(sidecar.admin_url)
        assert browser.texts("h2") == ["whystop refused 1 request", "Base URLs"]
        assert browser.texts("#refused p")[0].startswith("unknown_route (1) The path matches no route.")
        sidecar.call("/openai" + CHAT, {"model": "m"})
        shows(browser, "#calls .reason", ["error, http, request"])
        assert browser.texts("#base-urls code")
        assert browser.evaluate("connect.offsetTop < traffic.offsetTop")


def test_calls_in_flight_and_draining_are_told_apart_from_idle_and_live(browser):
    def stall(call):
        call.body()
        call.wait_for_hang_up()

    with (
        scripted(stall) as upstream,
        serve(upstream.url, "--shutdown-grace", "120") as sidecar,
        connect(sidecar, post()),
    ):
        browser.open(sidecar.admin_url)
        shows(browser, "h2", ["1 request in flight"])
        sidecar.process.terminate()
        shows(browser, "#in-flight, #state", ["1 in flight", "Shutting down"])


def test_filters_come_from_the_url_and_go_into_it(browser, agent):
    browser.open(f"{agent.admin_url}/?model=small")
    assert browser.texts(".position") == ["#4", "#2"]
    assert browser.evaluate("document.querySelector('[name=model]').value") == "small"
    assert "p50 64, p99 64, max 64. Suggested limit: cannot tell." in browser.texts("#found")[0]
    browser.type("[name=label]", "team=team-s2")
    shows(browser, ".position", ["#2"])
    assert browser.evaluate("location.search") == "?model=small&label=team%3Dteam-s2"
    browser.click("#found a")
    shows(browser, ".position", ["#4", "#3", "#2", "#1"])
    browser.focus("[name=reason]")
    browser.press("ArrowDown")
    shows(browser, ".position", ["#3"])
    assert browser.evaluate("location.search") == "?reason=truncated"
    browser.evaluate("history.back()")
    shows(browser, ".position", ["#2"])
    assert browser.evaluate("document.querySelector('[name=label]').value") == "team=team-s2"


def test_a_session_reads_as_its_steps_in_order(browser, agent):
    browser.open(agent.admin_url)
    browser.click("#calls a[href*=session]")
    shows(browser, ".position", ["Step 1", "Step 2", "Step 3"])
    assert browser.texts("#calls .reason") == ["tool_use", "max_tokens", "end_turn"]
    assert browser.evaluate("location.search") == "?session=s1"
    browser.type("[name=id]", "req-3")
    shows(browser, ".position", ["Step 2"])


def test_a_model_leads_to_its_truncated_calls_and_the_table_sorts(browser, agent):
    browser.open(agent.admin_url)
    browser.click("#models .bad a")
    shows(browser, ".position", ["#3"])
    browser.click("[data-action=sort][value=cost]")
    shows(browser, "[aria-sort=descending]", ["Cost"])
    cost = sum(record["estimated_cost_usd"] for record in agent.records() if record["model"] == "gpt-5")
    assert browser.texts("#models tr")[0] == f"gpt-5 127.0.0.1 50.0% 50.0% ${cost:.4f} 2"


@pytest.mark.parametrize("secure_context", [True, False])
def test_a_call_opens_to_its_record_and_copies_by_keyboard(browser, agent, secure_context):
    record = agent.records()[2]
    browser.open(f"{agent.admin_url}/?reason=max_tokens")
    browser.allow_clipboard()
    browser.evaluate("window.board = navigator.clipboard; board.writeText('')")
    if not secure_context:
        browser.evaluate("delete Navigator.prototype.clipboard")

    def copies_next():
        before = browser.evaluate("board.readText()")
        eventually(lambda: browser.press("Tab") or browser.evaluate("document.activeElement.matches('.details *')"))
        browser.press("Enter")
        return eventually(lambda: (text := browser.evaluate("board.readText()")) != before and text)

    browser.focus("#calls .call")
    browser.press("Enter")
    assert browser.texts(".fields dt") == list(record)
    assert browser.texts(".details p")[1] == f"What to do: {REMEDIES[Reason.MAX_TOKENS, None].text}"
    assert json.loads(copies_next()) == record
    link = copies_next()
    assert copies_next() == "req-3"
    browser.open(link)
    assert browser.texts(".position") == ["#3"]
    assert browser.texts(".fields dt") == list(record)


def test_a_row_shows_whichever_of_tokens_and_limit_is_known(browser, fresh):
    sidecar, end_one = fresh
    for tokens, limit in ((7, 9), (7, None), (None, 9), (0, None)):
        end_one("length", usage={"completion_tokens": tokens}, limit=limit)
    browser.open(sidecar.admin_url)
    assert browser.texts(".facts > :first-child")[::-1] == ["7 of 9 tokens", "7 tokens", "limit 9", "0 tokens"]


def test_selected_text_and_the_focus_stay_while_the_page_moves_on(browser, fresh):
    sidecar, end_one = fresh
    end_one("stop", "first")
    end_one("stop", "second")
    browser.open(sidecar.admin_url)
    browser.focus("#models tr:last-child a")
    browser.evaluate("getSelection().selectAllChildren(document.querySelector('#calls bdi'))")
    end_one("length", "second")
    shows(browser, "#calls bdi", ["second", "second", "first"])
    assert browser.texts("#totals b")[0] == "3"
    assert browser.texts("#models bdi") == ["second", "first"]
    assert browser.evaluate("[`${getSelection()}`, document.activeElement.innerText]") == ["second", "second"]

    # Rather than drop the selected row, the list says that it holds still.
    for _ in range(PAGE):
        sidecar.call(CHAT, {"model": "m"})
    eventually(lambda: browser.texts("#totals b")[0] == f"{PAGE + 3}")
    assert browser.texts(".held")[0].startswith("Paused")
    assert browser.evaluate("`${getSelection()}`") == "second"
    browser.click("[data-action=resume]")
    shows(browser, "#older button", ["Show earlier calls (3)"])
    browser.click("#older button")
    shows(browser, ".position", ["#3", "#2", "#1"])


def test_an_open_call_holds_the_list_and_says_so(browser, fresh):
    sidecar, end_one = fresh
    end_one("stop")
    browser.open(sidecar.admin_url)
    browser.click("#calls .call")
    end_one("stop")
    shows(browser, ".held", ["Paused, with 1 newer call"])
    assert (browser.texts(".position"), browser.texts("#totals b")[0]) == (["#1"], "2")
    browser.click("#calls .call")
    shows(browser, ".position, .held", ["#2", "#1"])


def test_a_call_from_another_day_has_its_date(browser):
    earlier = patched("import whystop.record; whystop.record.time = lambda: 1_781_524_800")  # noon, 15 June 2026
    with scripted() as upstream, serve(upstream.url, command=earlier) as sidecar:
        end(sidecar, upstream, "stop")
        browser.open(sidecar.admin_url)
        assert "Jun 2026" in browser.texts("#calls time")[0]


def test_overflow_is_explained(browser):
    few = patched("import whystop.telemetry.labels as labels; labels.MAX_MODELS = 1")
    with scripted() as upstream, serve(upstream.url, command=few) as sidecar:
        for model in ("first", "second"):
            end(sidecar, upstream, "stop", model)
        browser.open(sidecar.admin_url)
        assert browser.texts("#models bdi") == ["first", "overflow"]
        assert "overflow stands for the models" in browser.texts("#model-notes")[0]


def test_wire_text_is_only_ever_text(browser, hostile):
    browser.open(hostile.admin_url)
    shown = [*HOSTILE[:-1], r"right\u202eto left\x00"]
    assert browser.texts("#models bdi") == browser.texts("#calls bdi")[::-1] == shown
    browser.click("#calls .call")
    assert browser.texts("#mappings code") == ["__proto__"]  # the others are no codes
    assert browser.texts(".fields code").count(HOSTILE[0]) == 2  # the request id and the label
    assert browser.evaluate("[window.hacked ?? 0, document.images.length, document.scripts.length]") == [0, 0, 1]
    assert not browser.seen("Runtime.exceptionThrown", "Log.entryAdded")
    asked = {event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")}
    assert {url.partition("?")[0] for url in asked if url.startswith("http")} == {
        f"{hostile.admin_url}/{p}" for p in ("", "live.json")
    }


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
    browser.click("#calls li:nth-child(2) .call")
    boxes = "[...document.querySelectorAll('html, header, .card, #totals > div, .details, th, td')]"
    assert browser.evaluate(f"{boxes}.filter(box => box.scrollWidth > box.clientWidth).length") == 0


def luminance(colour):
    channels = [int(part) / 255 for part in colour.removeprefix("rgb(").removesuffix(")").split(",")]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_both_schemes_are_legible_and_mark_the_abnormal_without_colour(browser, hostile, scheme):
    browser.open(hostile.admin_url, scheme=scheme)
    browser.click("#calls .call")
    ground = luminance(browser.evaluate("getComputedStyle(document.querySelector('#calls-card')).backgroundColor"))
    assert (ground > 0.5) == (scheme == "light")
    for colour in set(browser.evaluate("[...document.querySelectorAll('main *')].map(n => getComputedStyle(n).color)")):
        darker, lighter = sorted([ground, luminance(colour)])
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, colour
    assert "▲" in browser.evaluate(
        "getComputedStyle(document.querySelector('[data-abnormal=true] > .reason'), '::before').content"
    )


def test_a_foreign_host_name_gets_no_figures(hostile):
    with pytest.raises(urllib.error.HTTPError, match="403"):
        hostile.admin("/live.json", {"Host": "rebound.test"})
