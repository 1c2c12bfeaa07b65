"""The manifests' arguments and variables, given to real processes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from urllib.request import urlopen

import pytest

from tests.deploy.containers import Network
from tests.deploy.manifests import container_of, env_of, pod_of, port_of, scrape_endpoint
from tests.rig.programs import eventually
from tests.rig.upstream import CHAT, DONE, paused_stream, scripted

# What Kubernetes gives every pod in a namespace that has a Service named whystop.
SERVICE_LINKS = {
    "WHYSTOP_SERVICE_HOST": "127.0.0.2",
    "WHYSTOP_SERVICE_PORT": "8484",
    "WHYSTOP_SERVICE_PORT_PROXY": "8484",
    "WHYSTOP_PORT": "tcp://127.0.0.2:8484",
    "WHYSTOP_PORT_8484_TCP": "tcp://127.0.0.2:8484",
    "WHYSTOP_PORT_8484_TCP_ADDR": "127.0.0.2",
    "WHYSTOP_PORT_8484_TCP_PORT": "8484",
    "WHYSTOP_PORT_8484_TCP_PROTO": "tcp",
}


def get(network, container, target):
    with urlopen(network.url(port_of(container, target["port"])) + target["path"], timeout=30) as response:
        return response.status, response.read().decode()


@pytest.mark.parametrize("folder", ["example", "shared"])
def test_a_pod_passes_its_probes_finishes_its_stream_and_is_scraped_before_it_exits(folder):
    network, container, release = Network(), container_of(pod_of(folder)), threading.Event()

    with scripted(paused_stream(release, "length")) as upstream, ThreadPoolExecutor(1) as caller:
        # The upstream's own port stands in for the provider's, so that no call takes a built-in route.
        network.ports[upstream.port] = upstream.port
        env = SERVICE_LINKS | env_of(container) | {"WHYSTOP_ROUTE": f"openai={upstream.url}"}
        with network.whystop(container["args"], env) as whystop:
            for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
                assert get(network, container, container[probe]["httpGet"])[0] == 200
            answer = caller.submit(whystop.call, f"/openai{CHAT}", {"model": "m", "stream": True})
            eventually(lambda: upstream.calls)

            whystop.process.terminate()
            eventually(lambda: "finishing the calls" in whystop.stderr())
            assert get(network, container, container["livenessProbe"]["httpGet"])[0] == 200
            release.set()
            assert answer.result().clean
            assert answer.result().body.endswith(DONE)

            scrapes = []

            def scrape_until_exit():
                try:
                    scrapes.append(get(network, container, scrape_endpoint())[1])
                except (OSError, HTTPException):
                    return True

            whystop.records(1)
            eventually(scrape_until_exit)
            assert 'reason="max_tokens"' in scrapes[-1]
            assert whystop.process.wait(30) == 0


def test_the_example_application_is_recorded_and_stops_on_sigterm():
    network, pod = Network(), pod_of("example")
    sidecar, provider, application = (container_of(pod, name) for name in ("whystop", "provider", "application"))
    with (
        network.whystop(sidecar["args"], env_of(sidecar)) as whystop,
        network.process(["whystop", *provider["args"]], env_of(provider)),
        network.process(application["command"], env_of(application)) as calling,
    ):
        eventually(lambda: {"max_tokens", "refusal"} & {record["reason"] for record in whystop.records()})
        calling.terminate()
        assert calling.wait(30) == 0
