"""botocore, which needs more than a base URL."""

import hashlib
import hmac
import re
from urllib.parse import quote

import botocore.config
import botocore.session
import pytest
from aiohttp import web
from botocore.exceptions import ClientError

from tests.mock import sdk_calls
from tests.mock.serving import serving
from tests.rig.process import serve
from tests.rig.tls import ca_file
from tests.rig.upstream import scripted
from whystop.mock.server import make_app

SECRET = "test-secret"
ARN = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/mock-truncated"
REQUEST = {"modelId": ARN, "messages": [{"role": "user", "content": [{"text": "Hello"}]}]}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@web.middleware
async def check_signature(request, handler):
    """Signature Version 4, worked out from the request as it arrived."""
    pattern = r"Credential=[^/]+/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    scope, names, signature = re.search(pattern, request.headers["authorization"]).groups()
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    canonical = "\n".join([request.method, quote(request.raw_path), "", headers, names, sha256(await request.read())])
    text = "\n".join(["AWS4-HMAC-SHA256", request.headers["x-amz-date"], scope, sha256(canonical.encode())])
    digest = f"AWS4{SECRET}".encode()
    for part in (*scope.split("/"), text):
        digest = hmac.digest(digest, part.encode(), "sha256")
    if digest.hex() != signature:
        return web.json_response({}, status=403, headers={"x-amzn-errortype": "InvalidSignatureException"})
    return await handler(request)


@pytest.fixture(scope="module")
def strict():
    """A mock that checks signatures, and a sidecar in front of it."""
    app = make_app(pace=0)
    app.middlewares.append(check_signature)
    with serving(app) as url, serve(None, "--route", f"bedrock={url}") as sidecar:
        yield url, sidecar


def signing_client(endpoint_url, proxy=None):
    return botocore.session.Session().create_client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=endpoint_url,
        aws_access_key_id="test-key",
        aws_secret_access_key=SECRET,
        aws_session_token="test-token",
        config=botocore.config.Config(
            proxies={"http": proxy} if proxy else {}, retries={"total_max_attempts": 1}, signature_version="v4"
        ),
    )


def test_a_signature_survives_when_the_sidecar_is_the_http_proxy(strict):
    url, sidecar = strict
    client = signing_client(url, sidecar.url)
    with sidecar.recording(2) as records:
        assert client.converse(**REQUEST)["stopReason"] == "max_tokens"
        assert {"messageStop": {"stopReason": "max_tokens"}} in list(client.converse_stream(**REQUEST)["stream"])
    expected = ("bedrock", ARN.replace("123456789012", ""), "max_tokens")
    assert [(record["provider"], record["model"], record["reason"]) for record in records] == [expected] * 2


def test_a_signature_for_the_sidecars_own_address_does_not(strict):
    _, sidecar = strict
    with sidecar.recording() as records, pytest.raises(ClientError, match="InvalidSignatureException"):
        signing_client(f"{sidecar.url}/bedrock").converse(**REQUEST)
    assert [record["error_type"] for record in records] == ["InvalidSignatureException"]


def test_any_other_host_is_refused_before_any_connection(strict):
    with scripted() as other, pytest.raises(ClientError) as raised:
        signing_client(other.url, strict[1].url).converse(**REQUEST)
    metadata = raised.value.response["ResponseMetadata"]
    assert (metadata["HTTPStatusCode"], metadata["HTTPHeaders"]["x-whystop-error"]) == (403, "unknown_upstream")
    assert other.connections == []


@pytest.mark.parametrize("call", [sdk_calls.bedrock_converse, sdk_calls.bedrock_invoke_claude])
@pytest.mark.parametrize("stream", [False, True], ids=["unary", "streamed"])
def test_a_bearer_key_over_tls(tls_sidecar, call, stream):
    with tls_sidecar.recording() as records:
        assert call(tls_sidecar.url, "truncated", stream, ca_file=ca_file()) == "max_tokens"
    assert [record["reason"] for record in records] == ["max_tokens"]
