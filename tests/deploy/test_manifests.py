"""The manifests are valid, and agree with each other."""

import json
import os
import re

import kubernetes_validate
import pytest
import yaml

from tests.deploy.containers import IMAGE_ENV, ROOT
from tests.deploy.manifests import KUBERNETES, build, container_of, env_of, one, pod_of, port_of, scrape_endpoint

OLDEST, NEWEST = "1.30", "1.37"
FLUSH_SECONDS = 5
WORKLOADS = ["example", "shared"]


def validate(items, version):
    """Kubernetes has no schema for the Prometheus Operator's kinds."""
    built_in = [item for item in items if not item["apiVersion"].startswith("monitoring.coreos.com/")]
    assert {kubernetes_validate.validate(item, version, strict=True) for item in built_in} == {version}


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


def workload(kind, name, labels):
    """An application with an init container of its own."""
    pod = {"initContainers": [{"name": "migrate", "image": "app"}], "containers": [{"name": "app", "image": "app"}]}
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
    }
    return {
        "apiVersion": "batch/v1" if kind == "Job" else "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "labels": labels},
        "spec": spec | ({"serviceName": name} if kind == "StatefulSet" else {}),
    }


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "Job"])
def test_the_documented_kustomization_adds_the_sidecar_to_labelled_workloads(kind, tmp_path):
    [documented] = re.findall(r"```yaml\n(# kustomization.yaml.*?)```", (ROOT / "docs/deployment.md").read_text(), re.S)
    component = os.path.relpath(KUBERNETES / "sidecar", tmp_path)
    (tmp_path / "kustomization.yaml").write_text(documented.replace("../whystop/deploy/kubernetes/sidecar", component))
    labelled, other = workload(kind, "labelled", {"whystop": "enabled"}), workload(kind, "other", {"team": "a"})
    (tmp_path / "app.yaml").write_text(yaml.safe_dump_all([labelled, other]))

    built = {item["metadata"]["name"]: item for item in build(tmp_path)}

    validate(built.values(), OLDEST)
    assert built["other"] == other
    pod, before = (item["spec"]["template"]["spec"] for item in (built["labelled"], labelled))
    whystop, *own = pod["initContainers"]
    assert (own, pod["containers"]) == (before["initContainers"], before["containers"])
    assert (whystop["restartPolicy"], whystop["image"]) == ("Always", "REGISTRY/whystop:TAG")
    assert env_of(whystop)["WHYSTOP_LISTEN"].startswith("127.0.0.1:")
    assert env_of(whystop)["WHYSTOP_LABEL_HEADER"] == "team=x-team"
