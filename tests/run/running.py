"""`whystop run` around a small program."""

import json
import os
import subprocess
import sys

from tests.rig.process import WHYSTOP

ENVIRONMENT = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"}  # nothing that could name a real host

_CALL = """
import json, os, urllib.request
def call(model, base=None, **fields):
    url = (base or os.environ["OPENAI_BASE_URL"]) + "/chat/completions"
    return urllib.request.urlopen(url, json.dumps({"model": model, **fields}).encode()).read()
"""


def python(code):
    return ["--", sys.executable, "-c", _CALL + code]


def run(*arguments, env=(), before=(), **options):
    command = [*before, *WHYSTOP, "run", *map(str, arguments)]
    environment = {**ENVIRONMENT, **dict(env)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, **options)


def records_in(report):
    return [json.loads(line) for line in report.read_text().splitlines()]
