import ssl

import pytest
import trustme


class PrivateAuthority:
    """Stands for the public authorities, or for a company's own."""

    def __init__(self, file):
        self.issuer, self.file = trustme.CA(), str(file)
        self.issuer.cert_pem.write_to_path(file)

    def server(self, *names):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.issuer.issue_cert(*names or ("localhost", "127.0.0.1")).configure_cert(context)
        return context


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return PrivateAuthority(tmp_path_factory.mktemp("authority") / "ca.pem")
