import pytest
import trustme

from tests.mock.serving import serving
from tests.rig.process import serve
from whystop.mock.server import make_app


@pytest.fixture(scope="session")
def mock_url():
    with serving(make_app(pace=0)) as url:
        yield url


@pytest.fixture(scope="session")
def sidecar(mock_url):
    with serve(mock_url) as process:
        yield process


@pytest.fixture(scope="session")
def tls_sidecar(mock_url):
    """A sidecar that listens with TLS, and the file of its certificate authority."""
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    with (
        authority.cert_pem.tempfile() as ca_file,
        certificate.cert_chain_pems[0].tempfile() as cert_file,
        certificate.private_key_pem.tempfile() as key_file,
        serve(mock_url, "--tls-cert", cert_file, "--tls-key", key_file) as process,
    ):
        yield process, ca_file
