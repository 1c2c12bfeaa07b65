import json
import os
import pty
import re
import signal
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.rig.process import WHYSTOP, serve
from tests.rig.programs import eventually
from tests.rig.upstream import CHAT, answer, chat_body, response, scripted
from tests.run.running import ENVIRONMENT, python, records_in, run

SDK_CALLS = """
import anthropic, cohere, groq, ollama, openai
from google import genai
ask = {"model": "mock-truncated", "messages": [{"role": "user", "content": "Hello"}]}
print(openai.OpenAI(api_key="k").chat.completions.create(**ask).choices[0].finish_reason)
print(openai.AzureOpenAI(api_key="k", api_version="1").chat.completions.create(**ask).choices[0].finish_reason)
print(anthropic.Anthropic(api_key="k").messages.create(**ask, max_tokens=9).stop_reason)
gemini = genai.Client(api_key="k")
print(gemini.models.generate_content(model=ask["model"], contents="Hello").candidates[0].finish_reason.value)
print(ollama.chat(**ask).done_reason)
print(groq.Groq(api_key="k").chat.completions.create(**ask).choices[0].finish_reason)
print(cohere.ClientV2(api_key="k").chat(**ask).finish_reason)
"""

# Prints each signal that it gets, and leaves on SIGTERM.
LISTEN_FOR_SIGNALS = """
import os, signal
heard = {signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, heard)
print("ready", flush=True)
while (got := signal.sigtimedwait(heard, 60)).si_signo != signal.SIGTERM:
    print(signal.Signals(got.si_signo).name, "from", "whystop" if got.si_pid == os.getppid() else "tty", flush=True)
call("mock-truncated")
raise SystemExit(7)
"""


@contextmanager
def started(*arguments, setup="", **options):
    """With default signals, which the test run itself lacks in the background or under nohup."""
    defaults = "import os, signal, sys\nfor n in (1, 2, 3): signal.signal(n, signal.SIG_DFL)"
    launch = f"{defaults}\n{setup}\nos.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", launch, *WHYSTOP, "run", *arguments]
    with subprocess.Popen(command, env=ENVIRONMENT, text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("flags", [[], ["--base-urls"]])
def test_official_sdks_keep_the_upstreams_that_their_variables_named(mock_url, tmp_path, flags):
    plain = ("AZURE_OPENAI_ENDPOINT", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "GROQ_BASE_URL", "CO_API_URL")
    env = {
        **dict.fromkeys(plain, mock_url),
        "OPENAI_BASE_URL": f"{mock_url}/v1",
        "OLLAMA_HOST": mock_url.removeprefix("http://"),
    }
    with scripted() as http_proxy:
        env |= {"HTTP_PROXY": http_proxy.url, "NO_PROXY": env["OLLAMA_HOST"]}
        result = run(*flags, "--report", tmp_path / "report", *python(SDK_CALLS), env=env)
    assert result.returncode == 0, result.stderr
    assert not http_proxy.connections
    records = records_in(tmp_path / "report")
    sdks = ["openai", "azure", "anthropic", "gemini", "ollama", "groq", "cohere"]
    assert [record["provider"] for record in records] == (sdks if flags else ["127.0.0.1"] * 7)
    assert [record["raw_reason"] for record in records] == result.stdout.split()
    assert re.search(r"mock-truncated +! max_tokens +7 ", result.stderr)


def test_a_listed_reason_fails_the_run_with_advice(mock_url):
    result = run(
        "--upstream", mock_url, "--fail-on", "cut_off, max_tokens", *python("call('a'); call('mock-truncated')")
    )
    assert (result.returncode, result.stdout) == (1, "")
    assert "2 calls, 1 abnormal" in result.stderr
    assert "The answer is truncated." in result.stderr
    assert result.stderr.endswith("--fail-on saw max_tokens (1).\n")
    assert "\x1b" not in result.stderr


@pytest.mark.parametrize(("reason", "own_status", "status"), [("refusal", 0, 0), ("max_tokens", 5, 5)])
def test_otherwise_the_status_is_the_commands(mock_url, reason, own_status, status):
    result = run("--upstream", mock_url, "--fail-on", reason, *python(f"call('mock-truncated'); exit({own_status})"))
    assert result.returncode == status


def test_the_gate_sees_every_choice_and_v1_is_not_doubled():
    choices = [{"index": index, "finish_reason": raw} for index, raw in enumerate(["content_filter", "length"])]
    with scripted(answer(response(chat_body(choices=choices)))) as upstream:
        result = run("--upstream", f"{upstream.url}/v1", "--fail-on", "max_tokens", *python("call('m')"))
    assert [call.target for call in upstream.calls] == [CHAT]
    assert result.returncode == 1


def test_routes_and_a_configuration_file(mock_url, tmp_path):
    config = tmp_path / "whystop.toml"
    taken = mock_url.removeprefix("http://")
    config.write_text(f'listen = "{taken}"\nfinal_scrape = 600\n[reasons]\nnever_seen_before = "refusal"\n')
    code = "call('mock-unmapped', os.environ['WHYSTOP_URL'] + '/local/v1')"
    result = run("--config", config, "--route", f"local={mock_url}", "--fail-on", "refusal", *python(code))
    assert result.stderr.endswith("--fail-on saw refusal (1).\n")


def test_the_report_replaces_an_old_one_with_every_record_as_the_log_has_it(mock_url, tmp_path):
    report = tmp_path / "report"
    report.write_text("old\n" * 100_000)
    run("--upstream", mock_url, "--report", report, *python("for n in range(300): call(f'{n}-truncated')"), check=True)
    with serve(mock_url) as sidecar:
        sidecar.call(CHAT, {"model": "0-truncated"})
        [logged] = sidecar.records(1)
    records = records_in(report)
    assert [record["model"] for record in records] == [f"{n}-truncated" for n in range(300)]
    assert list(records[0]) == list(logged)
    for field in ("event", "level", "provider", "reason", "advice"):
        assert records[0][field] == logged[field]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_reported(mock_url):
    result = run("--upstream", mock_url, "--report", "/dev/full", *python("call('m')"))
    assert result.returncode == 1
    assert "the report /dev/full is incomplete: No space left" in result.stderr


@pytest.mark.parametrize(
    ("report", "redirect"),
    [("/dev/stderr", "2>>"), ("/dev/stdout", ">>"), ("log", "2>>"), ("-", ">>"), ("/dev/fd/7", "7>>"), ("log", "2>")],
)
def test_a_report_to_an_open_log_adds_to_it(mock_url, tmp_path, report, redirect):
    shell = ["sh", "-c", f'exec {redirect}log; echo old >&{redirect.rstrip(">") or 1}; exec "$@"', "sh"]
    run("--upstream", mock_url, "--report", report, *python("call('m')"), before=shell, cwd=tmp_path, check=True)
    [log] = tmp_path.iterdir()
    old, record, *_ = log.read_text().splitlines()
    assert (old, json.loads(record)["model"]) == ("old", "m")


def test_the_working_directory_may_be_gone(mock_url, tmp_path):
    shell = ["sh", "-c", 'mkdir gone; cd gone; rmdir ../gone; exec "$@"', "sh"]
    result = run("--upstream", mock_url, "echo", "ran", before=shell, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "ran\n"), result.stderr


@pytest.mark.parametrize(
    ("names", "seen"),
    [
        ("at_limit,refusal,bad_arguments,no_output", "at_limit (1), bad_arguments (1), no_output (1)"),
        ("max_tokens", "max_tokens (2)"),
        ("truncated", "truncated (2)"),
        ("abnormal", "abnormal (4)"),
    ],
)
def test_the_gate_takes_reasons_details_and_groups(mock_url, names, seen):
    endings = "'normal', 'at-limit', 'bad-arguments', 'empty', 'truncated'"
    result = run("--upstream", mock_url, "--fail-on", names, *python(f"for e in {endings}: call(e, max_tokens=50)"))
    assert result.returncode == 1
    assert result.stderr.endswith(f"--fail-on saw {seen}.\n")


@pytest.mark.parametrize(
    ("flags", "calls", "failure"),
    [
        ([], 0, None),
        (["--fail-on", "abnormal"], 0, "0 calls came through, and --min-calls is 1."),
        (["--fail-on", "abnormal"], 1, None),
        (["--fail-on", "abnormal", "--min-calls", "0"], 0, None),
        (["--min-calls", "2"], 1, "1 call came through, and --min-calls is 2."),
    ],
)
def test_too_few_calls_fail_the_gate(mock_url, flags, calls, failure):
    result = run("--upstream", mock_url, *flags, *python(f"for _ in range({calls}): call('m')"))
    assert result.returncode == bool(failure)
    assert result.stderr.partition("whystop: failed: ")[2].strip() == (failure or "")


def test_a_header_labels_the_records(mock_url, tmp_path):
    flags = ["--label-header", "client=user-agent", "--report", tmp_path / "report"]
    run("--upstream", mock_url, *flags, *python("call('m')"), check=True)
    assert records_in(tmp_path / "report")[0]["client"].startswith("Python-urllib")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--fail-on", "max_token", "touch", "ran"], 2, "Did you mean 'max_tokens'?"),
        (["--watch", "*", "touch", "ran"], 2, "--watch takes a host"),
        (["--report", "nowhere/report", "touch", "ran"], 2, "cannot write the report nowhere/report: No such file"),
        (["--upstream", "localhost", "touch", "ran"], 2, "--upstream is not a valid"),
        (["--"], 2, "Missing argument 'COMMAND"),
        (["--", "./absent"], 127, "cannot run './absent': command not found"),
        (["--", "./report"], 126, "cannot run './report': Permission denied"),
    ],
)
def test_a_mistake_gets_one_line_and_costs_no_report(tmp_path, arguments, status, message):
    (tmp_path / "report").write_text("old\n")
    result = run("--report", "report", *arguments, cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert message in line
    assert result.returncode == status
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"report": "old\n"}


def test_the_command_keeps_its_streams_and_options_and_hears_that_no_call_came(mock_url):
    script = 'cat; echo "$@" >&2'
    result = run("--upstream", mock_url, "sh", "-c", script, "sh", "--help", input="in")
    assert (result.returncode, result.stdout) == (0, "in")
    assert result.stderr.startswith("--help\nwhystop: no LLM call came through")
    assert "--watch HOST" in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_command_inherits_what_it_would_without_us(mock_url):
    shell = ["sh", "-c", 'ulimit -Sn 200; trap "" HUP; exec "$@" 7</dev/null', "sh"]
    look = ["/bin/sh", "-c", "ulimit -n; ls /proc/self/fd; exec grep -E 'Sig(Ign|Blk)' /proc/self/status"]
    alone = subprocess.check_output([*shell, *look], text=True, timeout=60)
    assert alone.startswith("200\n")
    assert run("--upstream", mock_url, *look, before=shell).stdout == alone


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_temporary_files_go_however_whystop_ends(number):
    script = 'echo "$SSL_CERT_FILE"; exec sleep 120'
    with started("sh", "-c", script, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        folder = Path(process.stdout.readline().strip()).parent
        assert b"PRIVATE KEY" not in b"".join(file.read_bytes() for file in folder.iterdir())
        os.killpg(process.pid, number)
        eventually(lambda: not folder.exists())


@pytest.mark.parametrize("command", ["true", "./absent"])
def test_temporary_files_are_gone_by_the_exit(tmp_path, command):
    run(command, env={"TMPDIR": str(tmp_path)})
    assert not list(tmp_path.iterdir())


def test_death_by_signal_is_reported_as_a_shell_does(mock_url):
    result = run("--upstream", mock_url, "sh", "-c", "kill -KILL $$")
    assert result.returncode == 128 + signal.SIGKILL
    assert "killed by signal 9" in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs sigtimedwait")
def test_signals_are_passed_on_and_the_sidecar_outlives_them(mock_url):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started("--upstream", mock_url, *python(LISTEN_FOR_SIGNALS), **pipes) as process:
        assert process.stdout.readline() == "ready\n"
        for number in (signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
            process.send_signal(number)
            assert process.stdout.readline() == f"{number.name} from whystop\n"
        process.terminate()
        assert "1 call, 1 abnormal" in process.communicate(timeout=60)[1]
        assert process.returncode == 7


@pytest.mark.skipif(sys.platform != "linux", reason="needs sigtimedwait")
def test_on_a_terminal_the_command_has_the_keyboard_and_gets_ctrl_c_once(mock_url):
    keyboard, terminal = pty.openpty()
    os.set_blocking(keyboard, False)
    screen = bytearray()

    def shows(text):
        with suppress(OSError):
            screen.extend(os.read(keyboard, 65536))
        return text.encode() in screen

    code = "print('typed', open('/dev/tty').readline().strip(), all(map(os.isatty, (0, 1, 2))))" + LISTEN_FOR_SIGNALS
    with started("--upstream", mock_url, *python(code), setup="os.login_tty(0)", stdin=terminal) as process:
        os.write(keyboard, b"hello\n")
        eventually(lambda: shows("ready"))
        with urllib.request.urlopen(re.search(r"live page at (\S+)", screen.decode())[1], timeout=60) as page:
            assert page.headers.get_content_type() == "text/html"
        for key, name in ((b"\x03", "SIGINT"), (b"\x1c", "SIGQUIT")):
            os.write(keyboard, key)
            eventually(lambda name=name: shows(f"{name} from tty"))
        process.terminate()
        eventually(lambda: shows("raise the output limit"))
        assert process.wait(60) == 7
    os.close(keyboard)
    os.close(terminal)
    assert b"typed hello True" in screen
    assert b"from whystop" not in screen
    assert b"\x1b[" in screen
