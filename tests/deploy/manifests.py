"""Kubernetes objects, as kustomize builds them."""

from functools import cache

import yaml

from tests.deploy.containers import DEPLOY, output_of

KUBERNETES = DEPLOY / "kubernetes"


@cache
def build(folder):
    return list(yaml.safe_load_all(output_of("kustomize", "build", KUBERNETES / folder)))


def one(folder, kind):
    [found] = [item for item in build(folder) if item["kind"] == kind]
    return found


def pod_of(folder):
    return one(folder, "Deployment")["spec"]["template"]


def container_of(pod, name="whystop"):
    [found] = [c for c in pod["spec"].get("initContainers", []) + pod["spec"]["containers"] if c["name"] == name]
    return found


def env_of(container):
    return {variable["name"]: variable["value"] for variable in container.get("env", [])}


def port_of(container, name):
    return {port["name"]: port["containerPort"] for port in container["ports"]}[name]


def scrape_endpoint():
    [endpoint] = one("monitoring", "PodMonitor")["spec"]["podMetricsEndpoints"]
    return endpoint
