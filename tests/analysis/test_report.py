"""`whystop report`, as a process. records-version-1.jsonl is the output of `whystop demo` at commit c37e56f."""

import bz2
import gzip
import json
import subprocess
import time
from pathlib import Path

import pytest

from tests.analysis.calls import NORMAL, NOW, THROTTLED, TRUNCATED, call
from tests.rig.process import WHYSTOP, patched, serve
from tests.rig.programs import shown_on_a_terminal
from tests.rig.upstream import CHAT, answer, chat_body, response, scripted
from whystop.saved.log_files import MAX_LINE
from whystop.saved.log_lines import is_log_line
from whystop.stops.guidance import guidance
from whystop.telemetry.logs import json_line, log_fields

VERSION_1 = Path(__file__).with_name("records-version-1.jsonl")
LINES = VERSION_1.read_bytes().splitlines()


def report(*arguments, data=b"", command=WHYSTOP):
    done = subprocess.run([*command, "report", *map(str, arguments)], input=data, capture_output=True, timeout=120)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def figures(*arguments, data=b""):
    status, out, err = report("--json", *arguments, data=data)
    assert (status, err) == (0, "")
    return json.loads(out)


def log_of(*calls):
    return b"".join(json_line(log_fields(each)) + b"\n" for each in calls)


def each_line(change):
    return b"".join(change(line) + b"\n" for line in LINES)


@pytest.fixture(scope="module")
def plain():
    return figures(VERSION_1)


def test_version_1_is_read_whole_and_judged_by_its_stops_and_not_its_levels(plain):
    records = [json.loads(line) for line in LINES]
    assert sum(record["level"] == "warning" for record in records) == 21
    # Four lines at level info are abnormal today, and one warning has two choices.
    assert [plain[name] for name in ("calls", "choices", "abnormal", "truncated")] == [47, 49, 26, 9]
    assert plain["left_out"] == {"bad": 0, "other": 0, "earlier": 0}
    assert plain["cost_usd"] == pytest.approx(sum(record.get("estimated_cost_usd", 0) for record in records))
    assert plain["output_tokens"]["max"] == max(record.get("output_tokens", 0) for record in records)
    assert {group["by"]["model"] for group in plain["groups"]} == {record["model"] for record in records}


def test_a_reason_and_detail_that_only_version_1_could_pair():
    status, out, _ = report("-", data=b'{"event":"generation","reason":"cut_off","detail":null}')
    assert (status, out.splitlines()[0]) == (0, "1 call, 1 abnormal (100%)")


def test_the_text_goes_from_totals_to_groups_to_calls():
    log = log_of(
        *[call(NORMAL, model="fine", output_tokens=800, estimated_cost_usd=0.1)] * 20,
        call(NORMAL, model="cut", output_tokens=40, estimated_cost_usd=0.25),
        call(TRUNCATED, model="cut", output_tokens=64, estimated_cost_usd=0.5, session_id="s-1", request_id="req-1"),
        call(THROTTLED, model="cut", ended_at=NOW + 90),
    )
    status, out, err = report("-", data=log)
    assert (status, err) == (0, "")
    opening, table, _, reasons, advice, calls = [part.splitlines() for part in out.split("\n\n")]
    assert opening == [
        "23 calls, 2 abnormal (8.7%), 1 truncated (4.3%)",
        "From 2027-01-15 08:00:00 to 2027-01-15 08:01:30 UTC.",
        "Estimated cost $2.75, of which $0.5000 went on abnormal calls.",
        "That leaves out 1 call with no price or no token count.",
    ]
    assert table == [
        "model  calls  truncated  abnormal     cost  abnormal cost  p50  p99  max  suggested limit",
        "cut        3      33.3%     66.7%  $0.7500        $0.5000   40   64   64  cannot tell, at least 65",
        "fine      20         0%        0%    $2.00          $0.00  800  800  800  1,024",
    ]
    assert reasons[2].split() == ["!", "max_tokens", "1", "4.3%", "length"]
    assert advice[2:] == ["max_tokens (1)", f"  {guidance(TRUNCATED)}"]
    assert " ".join(calls[2].split()) == "stdin:22 2027-01-15 08:00:00 max_tokens cut s-1 req-1"


def test_the_log_of_a_real_sidecar_with_its_messages_grouped_by_a_label():
    with scripted() as upstream, serve(upstream.url, "--label-header", "team=x-team") as sidecar:
        for team, raw in (("a", "stop"), ("b", "length"), ("b", "stop"), (None, "stop")):
            upstream.script = answer(response(chat_body(raw)))
            sidecar.call(CHAT, {"model": "m"}, {"x-team": team} if team else {})
        sidecar.stop()
        found = figures("--by", "team,status", "-", data=(sidecar.stderr() + sidecar.stdout()).encode())
    assert [(group["by"], group["truncated_share"]) for group in found["groups"]] == [
        ({"team": "b", "status": 200}, 0.5),
        ({"team": "a", "status": 200}, 0),
        ({"team": None, "status": 200}, 0),
    ]
    assert found["left_out"]["other"] > 0


SAVED = {
    "gzip": gzip.compress(VERSION_1.read_bytes()),
    "joined gzip files": b"".join(gzip.compress(line + b"\n") for line in LINES),
    "kubectl": each_line(lambda line: b"[pod/app-7d9/whystop] 2027-01-02T16:50:58.430123456Z " + line),
    "compose in colour": each_line(lambda line: b"\x1b[36mwhystop-1  | \x1b[0m" + line + b"\x1b[0m"),
    "braces in the prefix": each_line(lambda line: b'{app="x"} {"pod":"y"} ' + line),
    "docker's file": each_line(lambda line: json.dumps({"log": line.decode() + "\n", "stream": "stdout"}).encode()),
    "a collector's object": each_line(lambda line: b'{"insertId":"1","jsonPayload":%s}' % line),
    "sorted and spaced": each_line(lambda line: json.dumps(json.loads(line), sort_keys=True).encode()),
    "numbers as floats": each_line(lambda line: json.dumps(json.loads(line, parse_int=float)).encode()),
    "PowerShell": VERSION_1.read_text().replace("\n", "\r\n").encode("utf-16"),
    "byte order mark, blank lines, no last break": b"\xef\xbb\xbf" + b"\n\n".join(LINES),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_log_reads_alike_however_it_was_saved(plain, form):
    assert figures("-", data=SAVED[form]) == plain


def test_what_explain_prints_can_be_reported_though_it_has_no_times():
    body = chat_body("length", object="chat.completion")
    records = subprocess.run([*WHYSTOP, "explain", "--json", "-"], input=body, capture_output=True, check=True).stdout
    assert report("-", data=records)[1].startswith("1 call, 1 abnormal (100%), 1 truncated (100%)\n\n")


def test_other_lines_are_counted_and_are_no_fault(plain):
    others = [b'{"event":"started","generation":3}', b"\xff\xfe next generation {", b"x" * 3 * MAX_LINE, b"[1]"]
    found = figures("-", data=b"\n".join([*LINES[:9], *others, *LINES[9:]]))
    assert found == {**plain, "left_out": {"bad": 0, "other": 4, "earlier": 0}}


def test_bad_lines_are_named_and_counted_and_the_rest_is_read(tmp_path):
    bad = [LINES[0][:90], LINES[0] + LINES[1], LINES[0][:90] + LINES[1], b'{"event":"generation","reason":"new"}']
    (log := tmp_path / "log").write_bytes(b"\n".join([LINES[0], *bad * 10, *LINES[1:]]))
    status, out, err = report(log)
    assert (status, out.split()[0]) == (1, "47")
    assert err.splitlines()[0] == f"whystop: {log}:2: the record is not one whole JSON object on one line"
    assert "'new'" in err.splitlines()[3]
    assert err.splitlines()[5:] == ["whystop: left out 40 bad lines."]


@pytest.mark.parametrize(
    ("data", "cause", "opening"),
    [
        (SAVED["gzip"][:-8], "stops short", "47 calls"),
        (SAVED["gzip"] + b"junk", "damaged", "47 calls"),
        (bz2.compress(LINES[0]), "bzip2", "No calls."),
        (b"12:00:01   end_turn   openai   gpt-5\n", "--log-format json", "No calls."),
        (json.dumps(json.loads(LINES[0]), indent=2).encode(), "jq -c", "No calls."),
        (chat_body(), "whystop explain", "No calls."),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(data, cause, opening):
    status, out, err = report("-", data=data)
    assert (status, cause in err, out.startswith(opening)) == (1, True, True), err


def test_a_missing_file_does_not_stop_the_others(tmp_path):
    status, out, err = report(tmp_path / "none", VERSION_1, VERSION_1)
    assert (status, out.split()[0]) == (1, "94")
    assert err == f"whystop: {tmp_path}/none: cannot read it: No such file or directory\n"


def test_an_empty_log():
    assert report("-") == (0, "No calls.\n", "")
    assert figures("-")["groups"] == []


@pytest.mark.parametrize(
    ("since", "calls"), [("2027-01-15", 3), ("2027-01-15T08:00", 2), ("2027-01-15 09:30+01:00", 1)]
)
def test_since_a_time(since, calls):
    log = log_of(*[call(NORMAL, ended_at=NOW + seconds) for seconds in (-1, 0, 1800)])
    found = figures("--since", since, "-", data=log)
    assert (found["calls"], found["left_out"]["earlier"]) == (calls, 3 - calls)


def test_since_an_age():
    log = log_of(*[call(NORMAL, ended_at=time.time() - hours * 3600) for hours in (1, 3)])
    assert figures("--since", "1h30m", "-", data=log)["calls"] == 1


@pytest.mark.parametrize("option", [("--since", "yesterday"), ("--since", "5"), ("--by", "choices"), ("--by", "")])
def test_a_bad_option_is_a_usage_error(option):
    status, out, err = report(*option, VERSION_1)
    assert (status, out, option[0] in err) == (2, "", True)


def test_a_misspelt_field_is_pointed_out():
    assert "no call has a value for 'taem'" in report("--by", "taem", VERSION_1)[2]


def test_too_many_groups_lose_no_call():
    few = patched("import whystop.analysis.report as report; report.MAX_GROUPS = 45")
    log = log_of(*[call(NORMAL, session_id=f"s{n}") for n in range(60)])
    groups = json.loads(report("--json", "--by", "session_id", "-", data=log, command=few)[1])["groups"]
    assert [(group["by"], group["calls"]) for group in groups[44:]] == [({"session_id": "s44"}, 1), (None, 15)]
    assert "the worst 40 of 45 groups" in " ".join(report("--by", "session_id", "-", data=log, command=few)[1].split())


def test_wire_text_stays_text():
    log = log_of(call(TRUNCATED, model="m\x1b[2J\u202e", request_id="a\nb"))
    for options in ((), ("--json",)):
        assert report(*options, "-", data=log)[1].replace("\n", "").isprintable()


def test_a_terminal_shows_progress(tmp_path):
    (tmp_path / "log").write_bytes(VERSION_1.read_bytes() * 40)
    assert b"#]  100%" in shown_on_a_terminal([*WHYSTOP, "report", "log"], cwd=tmp_path)


def test_our_lines_can_be_told_from_a_response():
    assert all(is_log_line(data.splitlines()[0]) for data in (LINES[0], SAVED["kubectl"], SAVED["docker's file"]))
    assert not is_log_line(chat_body(text="the next generation"))


@pytest.mark.parametrize(
    "figure",
    [
        {"estimated_cost_usd": "nan"},
        {"estimated_cost_usd": "inf"},
        {"output_tokens": -5},
        {"timestamp": "9999-12-31T23:59:59-10:00"},
    ],
)
def test_an_impossible_figure_makes_a_bad_line_and_spoils_no_sum(figure):
    good = log_of(call(NORMAL, output_tokens=7, estimated_cost_usd=0.5))
    status, out, _ = report("--json", "-", data=good + json.dumps(json.loads(good) | figure).encode())
    found = json.loads(out)
    assert (status, found["left_out"]["bad"], found["cost_usd"], found["output_tokens"]["p50"]) == (1, 1, 0.5, 7)


def test_a_compaction_does_not_lengthen_the_answers():
    found = figures("-", data=log_of(*[call(NORMAL, output_tokens=3100, other_runs_output_tokens=3000)] * 20))
    assert (found["output_tokens"]["max"], found["suggested_limit"]) == (100, 128)
