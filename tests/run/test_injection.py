"""`run --inject`, the calls to look at, and the summary for GitHub."""

import re
import subprocess

import pytest

from tests.mock.serving import serving
from tests.rig.process import WHYSTOP
from tests.run.running import python, records_in, run
from whystop.mock.server import make_app

FOUR_CALLS = """
for _ in range(4):
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/models").read()
    try:
        print(json.loads(call("gpt-4.1"))["choices"][0]["finish_reason"])
    except urllib.error.HTTPError as error:
        print(error.code)
"""


def test_the_mock_answers_the_named_calls_in_place_of_an_https_provider(authority, tmp_path):
    report = tmp_path / "calls.jsonl"
    with serving(make_app(pace=0), authority.server()) as provider:
        environment = {"OPENAI_BASE_URL": f"{provider}/v1", "SSL_CERT_FILE": authority.file}
        done = run("--inject", "truncated@2,rate-limited@3-3", "--report", report, *python(FOUR_CALLS), env=environment)
    assert (done.returncode, done.stdout.split()) == (0, ["stop", "length", "429", "stop"])
    records = records_in(report)
    assert [record.get("injected") for record in records] == [None, True, True, None]
    assert "estimated_cost_usd" not in records[1]
    assert re.search(r"#2 .* max_tokens \(injected\)", done.stderr)
    assert "max_tokens (injected)" in subprocess.check_output([*WHYSTOP, "report", report], text=True)


def test_an_applications_own_chat_path_is_not_a_call(mock_url):
    program = f"""
urllib.request.urlopen("{mock_url}/api/chat", b"{{}}").read()
print(json.loads(call("mock-normal", "{mock_url}/v1"))["choices"][0]["finish_reason"])
"""
    done = run("--inject", "filtered@1", "--inject", "cut@2", *python(program))
    assert (done.returncode, done.stdout) == (1, "content_filter\n")
    assert "failed: --inject cut@2 found no such call: the command made 1." in done.stderr


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ("truncate@1", "Did you mean 'truncated'?"),
        ("truncated", "as in truncated@3"),
        ("truncated@0", "counting from 1"),
        ("truncated@3-2", "counting from 1"),
        ("cut@1-3,error@2", "name the same call"),
    ],
)
def test_a_mistake_runs_nothing(wanted, message):
    done = run("--inject", wanted, "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_the_calls_to_look_at_go_to_the_terminal_and_to_github(mock_url, tmp_path):
    (page := tmp_path / "summary.md").write_text("An earlier step.")
    program = python('call("a"); call("<b>-truncated"); call("c")')
    done = run("--upstream", mock_url, "--fail-on", "max_tokens", *program, env={"GITHUB_STEP_SUMMARY": str(page)})
    assert re.search(r"Calls to look at:\n.*\n +#2 +\d\d:\d\d:\d\d .*max_tokens +<b>-truncated +req_", done.stderr)
    text = page.read_text()
    assert text.startswith("An earlier step.\n    failed: --fail-on saw max_tokens (1).")
    assert "Calls to look at" in text
    assert text.count("<b>") == text.count("`<b>-truncated`") == 2


def test_a_summary_that_cannot_be_written_is_only_a_warning(tmp_path):
    done = run("--", "true", env={"GITHUB_STEP_SUMMARY": str(tmp_path)})
    assert done.returncode == 0
    assert "cannot write to GITHUB_STEP_SUMMARY" in done.stderr


def test_an_ending_that_the_call_cannot_have_fails_the_run(mock_url):
    done = run("--inject", "early-end@2", *python(FOUR_CALLS), env={"OPENAI_BASE_URL": f"{mock_url}/v1"})
    assert (done.returncode, done.stdout.split()) == (1, ["stop", "400", "stop", "stop"])
    assert "Unsupported parameter: OpenAI Chat (not streamed) has no ending 'early-end'." in done.stderr


def test_a_background_job_gets_its_ending_at_once(mock_url):
    code = """import openai
print(openai.OpenAI(api_key="k").responses.create(model="m", input="Go.", background=True).status)"""
    done = run("--inject", "truncated@1", *python(code), env={"OPENAI_BASE_URL": f"{mock_url}/v1"})
    assert (done.returncode, done.stdout) == (0, "incomplete\n")
    assert "max_tokens" in done.stderr
