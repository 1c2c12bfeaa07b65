import pytest

from tests.rig import tls
from tests.rig.process import serve
from tests.rig.upstream import scripted


@pytest.fixture(scope="module")
def scheme():
    """Of the upstream. Modules override it."""
    return "http"


@pytest.fixture(scope="module")
def upstream(scheme):
    with scripted(tls=tls.server_context() if scheme == "https" else None) as server:
        yield server


@pytest.fixture(scope="module")
def sidecar(upstream):
    with serve(upstream.url, *tls.trusting()) as process:
        yield process
