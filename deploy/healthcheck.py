"""The image's health check: the base image has no curl."""

import os
import sys
from urllib.request import ProxyHandler, build_opener

from whystop.config.address import Address

admin = Address.parse(os.environ["WHYSTOP_ADMIN_LISTEN"], "WHYSTOP_ADMIN_LISTEN")
try:
    # HTTP_PROXY is meant for the upstreams.
    build_opener(ProxyHandler({})).open(f"{admin.url()}/healthz", timeout=4).close()
except OSError as error:
    sys.exit(f"{admin.url()}/healthz: {error}")
