"""HTTPS under `run`: what is read, and that the rest works as it does without whystop."""

import base64
import hashlib
import select
import shutil
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.rig.programs import require
from tests.rig.upstream import CHAT, answer, chat_body, response, scripted
from tests.run.running import python, records_in, run
from tools.ports import reserved_port

# Prints who signed the certificate that the client is shown.
ISSUER = """
import http.client, ssl, urllib.parse, base64
def issuer(host, port, context=None):
    proxy = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"])
    connection = http.client.HTTPSConnection(proxy.hostname, proxy.port, context=context)
    password = base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
    connection.set_tunnel(host, port, {"Proxy-Authorization": f"Basic {password}"})
    try:
        connection.request("POST", "/v1/chat/completions", json.dumps({"model": "m"}))
        print("whystop" if "whystop" in str(connection.sock.getpeercert()["issuer"]) else "server")
        assert connection.getresponse().status == 200
    except ssl.SSLCertVerificationError:
        print("rejected")
"""


@pytest.fixture
def server(authority):
    with scripted(tls=authority.server()) as upstream:
        upstream.named = f"https://localhost:{upstream.port}"
        yield upstream


@pytest.mark.parametrize(
    "client",
    [
        "call('m', URL + '/v1')",
        "import requests; requests.post(URL + '/v1/chat/completions', json={'model': 'm'}).raise_for_status()",
        "import httpx; httpx.post(URL + '/v1/chat/completions', json={'model': 'm'}).raise_for_status()",
        "import subprocess; subprocess.run(['curl', '-fs', URL + '/v1/chat/completions', '-d{}'], check=True)",
    ],
    ids=["urllib", "requests", "httpx", "curl"],
)
def test_a_watched_host_is_read(server, authority, client):
    flags = ["--watch", "localhost", "--ca-file", authority.file, "--min-calls", 1]
    result = run(*flags, *python(f"URL = {server.named!r}\n{client}"))
    assert result.returncode == 0, result.stderr
    [call] = server.calls
    assert (call.target, call.headers["host"]) == (CHAT, f"localhost:{server.port}")
    assert not [name for name in call.headers if name.startswith("proxy")]


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_a_base_url_variable_puts_its_host_on_the_list_and_stays_as_it_is(server, authority, host):
    url = f"https://{host}:{server.port}/v1"
    env = {"OPENAI_BASE_URL": url, "SSL_CERT_FILE": authority.file}
    result = run("--min-calls", 1, *python("call('m'); print(os.environ['OPENAI_BASE_URL'])"), env=env)
    assert (result.returncode, result.stdout) == (0, url + "\n"), result.stderr


@pytest.mark.parametrize("flags", [[], ["--watch", "localhost", "--no-watch", "localhost"]])
def test_any_other_host_is_tunnelled_and_named_when_no_call_came(server, authority, flags):
    code = f"{ISSUER}issuer('localhost', {server.port})"
    result = run(*flags, "--fail-on", "abnormal", *python(code), env={"SSL_CERT_FILE": authority.file})
    assert (result.returncode, result.stdout) == (1, "server\n")
    assert f"tunnelled unread: localhost:{server.port}." in result.stderr
    assert "--watch HOST" in result.stderr


@pytest.mark.parametrize("fault", ["unknown authority", "another name"])
def test_a_bad_certificate_still_fails_in_the_client(authority, fault):
    tls = authority.server("other.test")
    if fault == "unknown authority":
        trustme.CA().issue_cert("localhost").configure_cert(tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    with scripted(tls=tls) as bad:
        code = f"{ISSUER}issuer('localhost', {bad.port})"
        result = run("--watch", "localhost", *python(code), env={"SSL_CERT_FILE": authority.file})
    assert (result.stdout, bad.calls) == ("rejected\n", [])
    assert f"localhost:{bad.port} went unread: whystop could not verify it" in result.stderr


def test_a_client_with_its_own_authority_judges_a_host_that_we_cannot_verify(server, authority):
    code = f"{ISSUER}issuer('localhost', {server.port}, ssl.create_default_context(cafile={authority.file!r}))"
    result = run("--watch", "localhost", *python(code))
    assert (result.returncode, result.stdout) == (0, "server\n")


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize("mode", [ssl.CERT_NONE, ssl.CERT_OPTIONAL, ssl.CERT_REQUIRED])
def test_a_host_that_asks_for_a_client_certificate_gets_it(authority, tmp_path, version, mode):
    tls, shown = authority.server(), []
    tls.maximum_version, tls.verify_mode = version, mode
    authority.issuer.configure_trust(tls)
    authority.issuer.issue_cert("client.test").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")

    def script(call):
        shown.append(bool(call.sock.getpeercert()))
        answer(response(chat_body()))(call)

    with scripted(script, tls=tls) as upstream:
        code = "context = ssl.create_default_context(); context.load_cert_chain('own.pem')\n"
        code += f"issuer('localhost', {upstream.port}, context)"
        result = run(
            "--watch", "localhost", *python(ISSUER + code), env={"SSL_CERT_FILE": authority.file}, cwd=tmp_path
        )
    asks = mode != ssl.CERT_NONE
    assert (result.stdout, shown) == ("server\n" if asks else "whystop\n", [asks])
    assert ("went unread: it asks for a client certificate" in result.stderr) == asks


def test_a_client_that_pins_its_authority_loses_one_connection_and_hides_no_other_client(server, authority):
    code = f"""{ISSUER}
pinned = ssl.create_default_context(cafile={authority.file!r})
pinned.set_ciphers("ECDHE+AESGCM")
for context in pinned, pinned, None:
    issuer("localhost", {server.port}, context)
"""
    result = run("--watch", "localhost", "--ca-file", authority.file, *python(code))
    assert result.stdout.split() == ["rejected", "server", "whystop"]
    assert "whystop: 1 call," in result.stderr
    assert f"localhost:{server.port} went unread: a client rejected this run's certificate" in result.stderr


@pytest.mark.parametrize("waits", [True, False], ids=["after our answer", "before it"])
def test_calls_that_time_out_in_their_handshakes_hide_no_later_call(server, authority, waits):
    code = f"""{ISSUER}
class GivesUp(ssl.SSLSocket):
    def do_handshake(self):
        hello = ssl.MemoryBIO()
        try:
            self.context.wrap_bio(ssl.MemoryBIO(), hello, server_hostname="localhost").do_handshake()
        except ssl.SSLWantReadError:
            os.write(self.fileno(), hello.read())
            import select; select.select([self], [], [], {60 if waits else 0})
        raise ssl.SSLCertVerificationError
impatient = ssl.create_default_context()
impatient.sslsocket_class = GivesUp
for context in impatient, None, *[impatient] * 3, None:
    issuer("localhost", {server.port}, context)
"""
    result = run("--watch", "localhost", "--ca-file", authority.file, *python(code))
    assert result.stdout.split() == ["rejected", "whystop", *["rejected"] * 3, "whystop"]
    assert "unread" not in result.stderr


def test_a_client_that_rejects_us_in_silence_gets_through_beside_a_like_one_that_trusts_us(server, authority):
    code = f"""import asyncio, httpx, ssl
async def post(cafile):
    try:
        async with httpx.AsyncClient(verify=ssl.create_default_context(cafile=cafile)) as client:
            print((await client.post({server.named + CHAT!r})).status_code)
    except httpx.ConnectError:
        print("rejected")
for cafile in None, *[{authority.file!r}] * 4:
    asyncio.run(post(cafile))"""
    result = run("--watch", "localhost", "--ca-file", authority.file, *python(code))
    statuses = result.stdout.split()
    assert (statuses[:2], statuses[-1]) == (["200", "rejected"], "200")


def test_a_client_that_checks_a_pin_after_the_handshake_is_tunnelled(authority):
    certificate, tls = authority.issuer.issue_cert("localhost"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(tls)
    pin = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate.cert_chain_pems[0].bytes().decode())).hexdigest()
    with scripted(tls=tls) as upstream:
        code = f"""import urllib3
proxy = urllib3.util.parse_url(os.environ["HTTPS_PROXY"])
password = urllib3.make_headers(proxy_basic_auth=proxy.auth)
pool = urllib3.ProxyManager(proxy.url, proxy_headers=password, assert_fingerprint={pin!r}, retries=False)
for _ in range(5):
    try: print(pool.request("POST", "https://localhost:{upstream.port}{CHAT}").status)
    except urllib3.exceptions.HTTPError: print("rejected")"""
        result = run("--watch", "localhost", *python(code), env={"SSL_CERT_FILE": authority.file})
    statuses = result.stdout.split()
    assert (statuses[0], statuses[-1]) == ("rejected", "200"), result.stderr
    assert "went unread: a client rejected this run's certificate" in result.stderr


def test_a_connection_that_is_only_tested_hides_no_later_call(server, authority):
    code = f"""{ISSUER}
def leave(connection, *_):
    connection.connect()
    import select; select.select([connection.sock], [], [])  # for the session tickets, which end the handshake
    connection.close()
    raise ssl.SSLCertVerificationError
request = http.client.HTTPSConnection.request
for http.client.HTTPSConnection.request in leave, request, leave, request:
    issuer("localhost", {server.port})
"""
    result = run("--watch", "localhost", "--ca-file", authority.file, *python(code))
    assert result.stdout.split() == ["rejected", "whystop", "rejected", "whystop"]
    assert "unread" not in result.stderr


def test_grpc_works_on_a_watched_host(authority):
    pem = authority.issuer.issue_cert("localhost")
    credentials = grpc.ssl_server_credentials([(pem.private_key_pem.bytes(), pem.cert_chain_pems[0].bytes())])
    methods = {"Echo": grpc.unary_unary_rpc_method_handler(lambda request, context: request.upper())}
    service = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("test", methods)])
    port = service.add_secure_port("127.0.0.1:0", credentials)
    service.start()
    code = f"""import grpc
channel = grpc.secure_channel("localhost:{port}", grpc.ssl_channel_credentials(open({authority.file!r}, "rb").read()))
print(channel.unary_unary("/test/Echo")(b"hello", timeout=60))"""
    result = run("--watch", "localhost", "--ca-file", authority.file, *python(code))
    service.stop(0).wait()
    assert result.stdout == "b'HELLO'\n", result.stderr
    assert f"localhost:{port} went unread: a client did not offer HTTP/1.1" in result.stderr


def test_a_watched_host_that_is_down_is_a_connection_error_and_a_record(tmp_path):
    code = """import openai
try: openai.OpenAI(api_key="k", max_retries=0).chat.completions.create(model="m", messages=[])
except openai.APIError as error: print(type(error).__name__)"""
    env = {"OPENAI_BASE_URL": f"https://localhost:{reserved_port()}/v1"}
    result = run("--report", tmp_path / "report", *python(code), env=env)
    assert result.stdout == "APIConnectionError\n"
    [record] = records_in(tmp_path / "report")
    assert (record["model"], record["reason"], record["detail"]) == ("m", "error", "unreachable")


def corporate_proxy(port):
    """Sends every tunnel to one loopback port, and answers plain requests itself."""

    def script(call):
        if call.method != "CONNECT":
            answer(response(chat_body()))(call)
            return
        with socket.create_connection(("127.0.0.1", port)) as server:
            call.send(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {server: call.sock, call.sock: server}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
        call.close()

    return scripted(script)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_corporate_proxy_and_its_authority_serve_watched_and_other_hosts(authority, variable):
    library = "httpx" if variable == "SSL_CERT_FILE" else "requests"
    code = f"""import {library}
for base in "https://llm.test", "https://other.test", "http://llm.test":
    {library}.post(base + "/v1/chat/completions", json={{"model": "m"}}).raise_for_status()"""
    with scripted(tls=authority.server("llm.test", "other.test")) as server, corporate_proxy(server.port) as proxy:
        url = proxy.url.replace("//", "//me:secret@")
        result = run("--watch", "llm.test", *python(code), env={"ALL_PROXY": url, variable: authority.file})
    assert result.returncode == 0, result.stderr
    assert "whystop: 2 calls," in result.stderr
    assert [call.headers["host"] for call in server.calls] == ["llm.test", "other.test"]
    assert {call.target for call in proxy.calls} == {"llm.test:443", "other.test:443", f"http://llm.test{CHAT}"}
    assert {call.headers["proxy-authorization"] for call in proxy.calls} == {"Basic bWU6c2VjcmV0"}


@pytest.mark.parametrize("url", ["http://shop.test", "https://shop.test", "https://llm.test"])
def test_chromium_loads_its_page(authority, tmp_path, url):
    """The corporate proxy keeps whatever else Chromium asks for on this machine."""
    certificate, tls = authority.issuer.issue_cert("shop.test", "llm.test"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(tls)
    key = x509.load_pem_x509_certificate(certificate.cert_chain_pems[0].bytes()).public_key()
    pin = base64.b64encode(hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest())
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    flags += [f"--user-data-dir={tmp_path}", f"--ignore-certificate-errors-spki-list={pin.decode()}", "--dump-dom"]
    with scripted(tls=tls) as server, corporate_proxy(server.port) as proxy:
        env = {"HTTP_PROXY": proxy.url, "HTTPS_PROXY": proxy.url, "SSL_CERT_FILE": authority.file, "HOME": tmp_path}
        result = run("--watch", "llm.test", "--", require("chromium"), *flags, url, env=env)
    assert "finish_reason" in result.stdout, result.stderr
    assert ("llm.test went unread: a client was Chromium" in result.stderr) == ("llm" in url)
    assert "password" not in result.stderr


def test_a_socks_proxy_is_not_passed_by_in_silence():
    result = run("echo", "ran", env={"ALL_PROXY": "socks5://127.0.0.1:9"})
    assert (result.returncode, result.stdout) == (2, "")
    assert "ALL_PROXY" in result.stderr
    assert "SOCKS" in result.stderr


def test_pip_and_git_work_with_their_own_authority(authority, tmp_path):
    require("git")
    commit = "1" * 40

    def script(call):
        page = b'<a href="/thing-1.2.tar.gz">thing-1.2.tar.gz</a>'
        body = f"{commit}\trefs/heads/main\n".encode() if "info/refs" in call.target else page
        call.send(response(body, 404 if call.target.endswith("HEAD") else 200, {"Content-Type": "text/html"}))

    with scripted(script, tls=authority.server()) as server:
        env = {"PIP_CERT": authority.file, "GIT_SSL_CAINFO": authority.file, "PIP_CONFIG_FILE": "/dev/null"}
        pip = ["-m", "pip", "index", "versions", "thing", "--disable-pip-version-check", "--no-cache-dir", "-i"]
        versions = run(sys.executable, *pip, server.url, env=env)
        heads = run("git", "ls-remote", f"{server.url}/repository", env=env, cwd=tmp_path)
    assert versions.stdout.startswith("thing (1.2)"), versions.stderr
    assert heads.stdout.startswith(commit), heads.stderr
    for result in (versions, heads):
        assert f"tunnelled unread: 127.0.0.1:{server.port}" in result.stderr
        assert "password" not in result.stderr


def test_a_folder_of_authorities_stays_trusted(server, authority, tmp_path):
    shutil.copy(authority.file, tmp_path)
    subprocess.run([require("openssl"), "rehash", tmp_path], check=True)
    result = run(*python(f"import httpx; httpx.get({server.url!r})"), env={"SSL_CERT_DIR": str(tmp_path)})
    assert result.returncode == 0, result.stderr


def test_a_key_beside_the_users_certificates_is_not_copied(authority, tmp_path):
    certificate = Path(authority.file).read_text()
    (tmp_path / "both.pem").write_text(authority.issuer.private_key_pem.bytes().decode() + certificate)
    result = run("sh", "-c", 'cat "$NODE_EXTRA_CA_CERTS"', env={"NODE_EXTRA_CA_CERTS": "both.pem"}, cwd=tmp_path)
    assert result.stdout.startswith(certificate)
    assert result.stdout.count("BEGIN") == 2
