import os

import pytest
from hypothesis import settings

collect_ignore = ["frameworks"]  # they need packages of their own: `make frameworks`

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# Tests talk to loopback alone, whatever the machine's environment says.
for name in list(os.environ):
    if name.upper().startswith(("WHYSTOP_", "OTEL_")) or name.upper().endswith(("_PROXY", "_BASE_URL")):
        del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("REQUIRE_ALL_TESTS"):
        report.outcome = "failed"
        report.longrepr = f"REQUIRE_ALL_TESTS is set, and the test was skipped: {report.longrepr}"
    return report
