import pytest

from tests.rig import tls
from tests.rig.process import serve


@pytest.fixture(scope="session")
def sidecar(mock_url):
    with serve(mock_url) as process:
        yield process


@pytest.fixture(scope="session")
def tls_sidecar(mock_url, tmp_path_factory):
    """A sidecar that listens with TLS."""
    with serve(mock_url, *tls.write_certificate(tmp_path_factory.mktemp("tls") / "both.pem")) as process:
        yield process
