"""Kubernetes objects, as kustomize builds them."""

import re
from functools import cache

import kubernetes_validate
import yaml

from tests.deploy.containers import DEPLOY
from tests.rig.programs import output_of

KUBERNETES = DEPLOY / "kubernetes"
OLDEST, NEWEST = "1.30", "1.37"


@cache
def build(folder):
    return list(yaml.safe_load_all(output_of("kustomize", "build", KUBERNETES / folder)))


def validate(items, version):
    """Kubernetes has no schema for the Prometheus Operator's kinds."""
    built_in = [item for item in items if not item["apiVersion"].startswith("monitoring.coreos.com/")]
    assert {kubernetes_validate.validate(item, version, strict=True) for item in built_in} == {version}


def one(folder, kind):
    [found] = [item for item in build(folder) if item["kind"] == kind]
    return found


def pod_of(folder):
    return one(folder, "Deployment")["spec"]["template"]


def container_of(pod, name="whystop"):
    [found] = [c for c in pod["spec"].get("initContainers", []) + pod["spec"]["containers"] if c["name"] == name]
    return found


def env_of(container, labels=()):
    """As the kubelet fills it in, for a pod with those labels."""
    env = {}
    for variable in container.get("env", []):
        if "valueFrom" in variable:
            label = re.fullmatch(r"metadata\.labels\['(.+)'\]", variable["valueFrom"]["fieldRef"]["fieldPath"])[1]
            env[variable["name"]] = dict(labels).get(label, "")
        else:
            env[variable["name"]] = re.sub(r"\$\((\w+)\)", lambda m: env.get(m[1], m[0]), variable.get("value", ""))
    return env


def port_of(container, name):
    return {port["name"]: port["containerPort"] for port in container["ports"]}[name]


def scrape_endpoint():
    [endpoint] = one("monitoring", "PodMonitor")["spec"]["podMetricsEndpoints"]
    return endpoint
