import pytest

from tests.rig.process import serve
from tests.rig.upstream import scripted


@pytest.fixture(scope="module")
def upstream():
    with scripted() as server:
        yield server


@pytest.fixture(scope="module")
def sidecar(upstream):
    with serve(upstream.url) as process:
        yield process
