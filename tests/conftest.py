import os

import pytest
from hypothesis import settings

from tests.mock.serving import serving
from whystop.config.routes import sdk_variables
from whystop.mock.server import make_app

collect_ignore = ["frameworks"]  # they need packages of their own: `make frameworks`

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# Tests talk to loopback alone, whatever the machine's environment says.
PREFIXES = ("WHYSTOP_", "OTEL_", "AWS_ENDPOINT_URL", "AWS_PROFILE", *sdk_variables().values())
for name in list(os.environ):
    if name.upper().startswith(PREFIXES) or name.upper().endswith(("_PROXY", "_BASE_URL")):
        del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def mock_url():
    with serving(make_app(pace=0)) as url:
        yield url


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("REQUIRE_ALL_TESTS"):
        report.outcome = "failed"
        report.longrepr = f"REQUIRE_ALL_TESTS is set, and the test was skipped: {report.longrepr}"
    return report
