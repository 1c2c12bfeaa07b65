import json
import os
import subprocess

import pytest

from tests.rig.process import WHYSTOP
from tests.rig.programs import require, shown_on_a_terminal
from tests.saved.samples import chat, lines, openai_line
from whystop.cli.explain import MAX_MESSAGES


@pytest.fixture
def explain(tmp_path):
    """Runs the command in a folder that holds the files given by keyword."""

    def run(*arguments, stdin=b"", env=(), **files):
        for name, text in files.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        options = {"input": stdin, "cwd": tmp_path, "env": {**os.environ, **dict(env)}}
        done = subprocess.run([*WHYSTOP, "explain", *arguments], capture_output=True, timeout=60, **options)
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return run


def batch(count):
    return lines(*[openai_line(f"r{n}", chat("stop" if n % 4 else "length")) for n in range(1, count + 1)])


def test_one_response_is_explained_in_full(explain):
    assert explain("saved", saved=lines(chat("length"))) == (
        0,
        "saved: max_tokens\n"
        "  why          The output limit was hit.\n"
        "  what to do   The answer is truncated. Ask the model to continue, or raise the output limit.\n"
        "  advice       continue\n"
        "  raw value    length\n"
        "  call         openai_chat, gpt\n"
        "  tokens       9 in, 5 out\n",
        "",
    )


def test_json_has_the_fields_of_the_log_and_the_place(explain):
    status, out, _ = explain("--json", "results", "-", results=batch(4), stdin=lines(chat()).encode())
    records = [json.loads(line) for line in out.splitlines()]
    assert (status, [record["place"] for record in records]) == (0, [*(f"results:{n}" for n in range(1, 5)), "stdin"])
    assert records[3] == {
        "event": "generation",
        "level": "warning",
        "place": "results:4",
        "custom_id": "r4",
        "provider": None,
        "dialect": "openai_chat",
        "model": "gpt",
        "response_model": "gpt",
        "stream": False,
        "status": 200,
        "reason": "max_tokens",
        "raw_reason": "length",
        "detail": None,
        "advice": "continue",
        "input_tokens": 9,
        "output_tokens": 5,
        "request_id": "req_1",
        "response_id": "c1",
    }


def test_many_records_get_a_table_and_no_bar_off_a_terminal(explain):
    status, out, err = explain("results", results=batch(2000))
    assert (status, err) == (0, "")
    assert out.startswith("2,000 calls, 500 abnormal (25.0%)\n")
    assert "gpt    ! max_tokens        500   25.0%  length\n" in out
    assert "Calls to look at (10 of 500):" in out
    assert out.splitlines()[-1].split()[:3] == ["results:40", "(r40)", "max_tokens"]


def test_problems_are_named_and_the_rest_is_read(explain):
    status, out, err = explain("--json", "absent", ".", "page", "mixed", page="<html>", mixed=lines("oops", chat()))
    assert (status, json.loads(out)["place"]) == (1, "mixed:2")
    assert err.splitlines() == [
        "whystop: absent: cannot read it: No such file or directory",
        "whystop: .: cannot read it: Is a directory",
        "whystop: page: this is an HTML or XML page, perhaps from a gateway, and no response of a model",
        "whystop: mixed:1: not valid JSON: Expecting value at column 1",
    ]


def test_a_flood_of_problems_is_counted(explain):
    *named, last = explain("log", log=lines(*[{"level": "info"}] * (MAX_MESSAGES + 7)))[2].splitlines()
    assert (len(named), last) == (MAX_MESSAGES, "whystop: log: 7 more places could not be read")


def test_overrides_and_dialect(explain):
    files = {"saved": lines({"finish_reason": "ODD", "text": "Hi"}), "settings": '[reasons]\nodd = "refusal"\n'}
    _, out, _ = explain("--json", "--dialect", "cohere_chat", "--config", "settings", "saved", **files)
    assert json.loads(out)["reason"] == "refusal"
    status, _, err = explain("--dialect", "cohere", "saved")
    assert status == 2
    assert err.startswith("whystop: --dialect: unknown dialect 'cohere'. Choose from anthropic_messages")


@pytest.mark.parametrize("flags", [[], ["--json"]])
@pytest.mark.parametrize("count", [1, 10])
def test_wire_text_stays_text(explain, flags, count):
    hostile = "\x1b[2J\x9b\u202e\n☃"
    line = openai_line(hostile, chat(hostile, model=hostile))
    status, out, _ = explain(*flags, "saved", saved=lines(*[line] * count), env={"PYTHONIOENCODING": "ascii"})
    assert status == 0
    assert "[2J" in out
    assert out.replace("\n", "").isprintable()


def test_a_closed_pipe_is_no_crash(tmp_path):
    (tmp_path / "results").write_text(batch(5000), encoding="utf-8")
    command = [*WHYSTOP, "explain", "--json", tmp_path / "results"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["custom_id"] == "r1"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("flags", [[], ["--json"]])
@pytest.mark.parametrize(
    ("redirection", "status", "message"),
    [
        (">/dev/full", 1, "whystop: cannot write the output: No space left on device\n"),
        (">&-", 1, "whystop: cannot write the output: standard output is closed\n"),
        ("<&-", 1, "whystop: stdin: cannot read it: it is closed\n"),
        ("2>&-", 0, ""),
    ],
)
def test_a_standard_stream_that_cannot_be_used(flags, redirection, status, message):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *WHYSTOP, "explain", *flags, "-"]
    done = subprocess.run(command, input=batch(1).encode(), capture_output=True, timeout=60)
    assert (done.returncode, done.stderr.decode()) == (status, message)


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_a_bar_and_colour(tmp_path, no_colour):
    (tmp_path / "results").write_text(batch(2000), encoding="utf-8")
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": no_colour}
    screen = shown_on_a_terminal([*WHYSTOP, "explain", "results"], cwd=tmp_path, env=env)
    bar, _, table = screen.partition(b"2,000 calls")
    assert b"#]  100%" in bar
    assert (b"\x1b[33m" in table) == (not no_colour)


@pytest.mark.parametrize(
    ("path", "ending", "expected"),
    [
        ("/v1/messages", "truncated", ("max_tokens", 200)),
        ("/model/m/converse-stream", "filtered", ("content_filter", 200)),
        ("/v1/chat/completions", "cut", ("cut_off", 200)),
        ("/model/m/converse", "rate-limited", ("error", 429)),
    ],
)
def test_real_curl_output(explain, mock_url, path, ending, expected):
    headers = ["-H", f"x-mock-ending: {ending}", "-H", "Expect: 100-continue"]
    command = [require("curl"), "-qsi", *headers, "-d", '{"model": "m", "stream": true}', mock_url + path]
    output = subprocess.run(command, capture_output=True, timeout=60).stdout
    assert output.startswith(b"HTTP/1.1 100")
    record = json.loads(explain("--json", "-", stdin=output)[1])
    assert (record["reason"], record["status"]) == expected
