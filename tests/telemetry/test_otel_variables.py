"""Under `run`, the OTEL_* variables are the command's too, so no value of theirs may stop it."""

import subprocess
import sys

import pytest

from tests.rig.collector import collecting, spans_in
from tests.rig.process import WHYSTOP
from tests.rig.upstream import scripted

CALL = """
import os, urllib.request
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", b"{}").read()
print(os.environ[%r])
"""
WITHOUT_GRPC = "import sys, whystop.cli; sys.modules['grpc'] = None; whystop.cli.main()"


@pytest.mark.parametrize(
    ("variable", "value", "warning", "spans"),
    [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json", "so whystop uses http/protobuf", 1),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "needs the 'grpc' extra", 0),
        ("OTEL_BSP_SCHEDULE_DELAY", "0", None, 1),
        ("OTEL_BSP_SCHEDULE_DELAY", "9" * 30, "so whystop uses 1000", 1),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "x", "so whystop uses 10000", 1),
        ("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "0", "so whystop uses 512", 1),
        ("OTEL_ATTRIBUTE_COUNT_LIMIT", "many", "so every call gets a span", 1),
        ("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "many", "exports no spans", 0),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "collector:4317", "exports no spans", 0),
        ("OTEL_PYTHON_EXPORTER_OTLP_HTTP_CREDENTIAL_PROVIDER", "the-commands-own", "exports no spans", 0),
    ],
)
def test_the_command_runs_with_its_value(variable, value, warning, spans):
    whystop = [sys.executable, "-c", WITHOUT_GRPC] if value == "grpc" else WHYSTOP
    with collecting() as (env, exports), scripted() as upstream:
        command = [*whystop, "run", "--upstream", upstream.url, sys.executable, "-c", CALL % variable]
        env |= {"OTEL_TRACES_SAMPLER": "always_on", variable: value}
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout) == (0, value + "\n"), result.stderr
    assert (warning or "whystop: 1 call") in result.stderr.splitlines()[0]
    assert len(spans_in(exports)) == spans
