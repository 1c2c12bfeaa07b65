import pytest

from tests.mock.serving import serving
from tests.rig import tls
from whystop.mock.server import make_app


@pytest.fixture(scope="session")
def tls_mock():
    """The base URL of a mock behind TLS, and the file of its certificate authority."""
    with serving(make_app(pace=0), tls.server_context()) as url:
        yield url, tls.ca_file()
