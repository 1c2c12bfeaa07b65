from contextlib import ExitStack

import pytest

from tests.rig import tls
from tests.rig.process import serve
from tests.rig.upstream import scripted


@pytest.fixture(scope="module")
def scheme():
    """Of the upstream. Modules may override it."""
    return "https"


@pytest.fixture(scope="module")
def upstream(scheme):
    with scripted(tls=tls.server_context() if scheme == "https" else None) as server:
        yield server


@pytest.fixture(scope="module")
def sidecar(upstream):
    with serve(upstream.url, *tls.trusting()) as process:
        yield process


@pytest.fixture
def start_sidecar(upstream):
    """Takes flags and options, and starts a sidecar for this test alone."""
    with ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(serve(upstream.url, *tls.trusting(), *flags, **options))
