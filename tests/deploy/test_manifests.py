"""The manifests are valid, and agree with each other."""

import json

import pytest
import yaml

from tests.deploy.containers import IMAGE_ENV, ROOT
from tests.deploy.manifests import (
    NEWEST,
    OLDEST,
    build,
    container_of,
    env_of,
    one,
    pod_of,
    port_of,
    scrape_endpoint,
    validate,
)

FLUSH_SECONDS = 5
WORKLOADS = ["example", "shared"]


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
@pytest.mark.parametrize("folder", [*WORKLOADS, "monitoring"])
def test_manifests_fit_the_schemas(folder, version):
    validate(build(folder), version)


def test_monitoring_brings_the_rules_and_dashboards():
    rules = yaml.safe_load((ROOT / "dashboards/prometheus/rules.yaml").read_text())
    assert one("monitoring", "PrometheusRule")["spec"] == rules
    shipped = {text for item in build("monitoring") if item["kind"] == "ConfigMap" for text in item["data"].values()}
    assert shipped == {file.read_text() for file in (ROOT / "dashboards/grafana").glob("*.json")}


def test_each_object_fits_the_annotation_that_kubectl_apply_copies_it_to():
    assert max(len(json.dumps(item)) for item in build("monitoring")) < 256 * 1024


@pytest.mark.parametrize("folder", WORKLOADS)
def test_the_pod_monitor_reaches_the_admin_port(folder):
    pod = pod_of(folder)
    selector = one("monitoring", "PodMonitor")["spec"]["selector"]["matchLabels"]
    assert selector.items() <= pod["metadata"]["labels"].items()
    whystop = container_of(pod)
    assert env_of(whystop)["WHYSTOP_ADMIN_LISTEN"] == f"0.0.0.0:{port_of(whystop, scrape_endpoint()['port'])}"


@pytest.mark.parametrize("folder", WORKLOADS)
def test_the_grace_period_covers_the_whole_shutdown(folder):
    pod = pod_of(folder)
    whystop = container_of(pod)
    drain, final_scrape = (int(env_of(whystop)[f"WHYSTOP_{name}"]) for name in ("SHUTDOWN_GRACE", "FINAL_SCRAPE"))
    pause = whystop["lifecycle"]["preStop"]["sleep"]["seconds"] if folder == "shared" else 0
    assert pause + drain + FLUSH_SECONDS + final_scrape <= pod["spec"]["terminationGracePeriodSeconds"]
    assert final_scrape > 2 * int(scrape_endpoint()["interval"].removesuffix("s"))


def test_the_image_is_done_before_docker_kills_it():
    assert int(IMAGE_ENV["WHYSTOP_SHUTDOWN_GRACE"]) + FLUSH_SECONDS < 10


def test_the_service_and_the_budget_cover_the_shared_pods():
    pod, service = pod_of("shared"), one("shared", "Service")["spec"]
    budget = one("shared", "PodDisruptionBudget")["spec"]
    for selector in (service["selector"], budget["selector"]["matchLabels"]):
        assert selector.items() <= pod["metadata"]["labels"].items()
        assert not selector.items() <= pod_of("example")["metadata"]["labels"].items()
    [whystop], [port] = pod["spec"]["containers"], service["ports"]
    assert "restartPolicy" not in whystop
    assert env_of(whystop)["WHYSTOP_LISTEN"] == f"0.0.0.0:{port_of(whystop, port['targetPort'])}"
