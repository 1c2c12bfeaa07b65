import ssl

import pytest
import trustme

from tests.mock.serving import serving
from whystop.mock.server import make_app


@pytest.fixture(scope="session")
def mock_url():
    with serving(make_app(pace=0)) as url:
        yield url


@pytest.fixture(scope="session")
def tls_mock():
    """The base URL of a mock behind TLS, and the file of its certificate authority."""
    authority = trustme.CA()
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with authority.cert_pem.tempfile() as ca_file, serving(make_app(pace=0), tls) as url:
        yield url, ca_file
