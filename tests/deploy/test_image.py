"""The image's build steps, as far as they run without a builder."""

import os
import re
import subprocess
import sys

from tests.deploy.containers import ROOT
from tests.rig.programs import output_of


def test_bytecode_is_still_used_after_a_builder_changes_the_times_of_files(tmp_path):
    [flags] = re.findall(r"-m compileall (.*) /opt/whystop/lib", (ROOT / "Dockerfile").read_text())
    source = tmp_path / "price_list.py"
    source.write_text("PRICES = []\n")
    output_of(sys.executable, "-m", "compileall", *flags.split(), tmp_path)
    os.utime(source, (0, 0))

    command = [sys.executable, "-B", "-v", "-c", "import price_list"]
    loading = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr

    assert re.search(r"code object from .*price_list.*\.pyc", loading)
