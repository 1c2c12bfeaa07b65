import re
import subprocess

import pytest

from tests.rig.process import WHYSTOP


@pytest.fixture
def mock_url():
    command = [*WHYSTOP, "mock", "--listen", "127.0.0.1:0", "--pace", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as mock:
        try:
            yield re.search(r"http://[\d.:]+\d", mock.stdout.readline())[0]
        finally:
            mock.kill()
