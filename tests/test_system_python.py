"""Reading gives the same results on the system's Python, which can be an early release.

Before 3.11.5, which Debian 12 does not have, `(?:...)*+` keeps part of a repeat that failed. Write `(?>...)*+`.
"""

import os
import sys
from pathlib import Path

import pytest

from tests.rig.programs import output_of

SYSTEM_PYTHON = f"/usr/bin/python{sys.version_info.major}.{sys.version_info.minor}"
WITH_POSSESSIVE_PATTERNS = ["wire/test_bodies.py", "stops/test_json_check.py", "stops/test_codes.py"]


@pytest.mark.parametrize("tests", WITH_POSSESSIVE_PATTERNS)
def test_patterns_match_as_they_do_here(tests):
    packages = [folder for folder in sys.path if not folder.startswith(sys.base_prefix) or "-packages" in folder]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(packages), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = "-m", "pytest", "-p", "no:cacheprovider", "-p", "pytest_timeout", Path(__file__).parent / tests
    assert " passed" in output_of(SYSTEM_PYTHON, *command, env=env)
