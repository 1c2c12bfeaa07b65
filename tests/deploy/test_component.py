"""The kustomize component, used as the docs show."""

import os

import pytest
import yaml

from tests.deploy.containers import documented
from tests.deploy.manifests import KUBERNETES, OLDEST, build, env_of, pod_of, validate

KINDS = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob"]
GRACE = "terminationGracePeriodSeconds"


def workload(kind, name, labels, **more):
    """An application with an init container of its own."""
    pod = {"initContainers": [{"name": "migrate", "image": "app"}], "containers": [{"name": "app", "image": "app"}]}
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod | more},
    }
    if kind == "StatefulSet":
        spec["serviceName"] = name
    if kind == "CronJob":
        spec = {"schedule": "@daily", "jobTemplate": {"spec": spec}}
    return {
        "apiVersion": "batch/v1" if kind.endswith("Job") else "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "labels": labels},
        "spec": spec,
    }


def pod_spec(item):
    return item["spec"].get("jobTemplate", item)["spec"]["template"]["spec"]


def with_component(folder, workloads):
    example = documented("kustomization.yaml")
    if workloads[0]["kind"] == "CronJob":
        example = example.replace("path: /spec/", "path: /spec/jobTemplate/spec/")
    component = os.path.relpath(KUBERNETES / "sidecar", folder)
    (folder / "kustomization.yaml").write_text(example.replace("../whystop/deploy/kubernetes/sidecar", component))
    (folder / "app.yaml").write_text(yaml.safe_dump_all(workloads))
    validate(build(folder), OLDEST)
    return {item["metadata"]["name"]: item for item in build(folder)}


@pytest.mark.parametrize("kind", KINDS)
def test_only_labelled_workloads_get_the_sidecar(kind, tmp_path):
    labelled, other = workload(kind, "labelled", {"whystop": "enabled"}), workload(kind, "other", {"team": "a"})

    built = with_component(tmp_path, [labelled, other])

    assert built["other"] == other
    assert built["labelled"]["metadata"] == labelled["metadata"]
    pod, before = pod_spec(built["labelled"]), pod_spec(labelled)
    whystop, *own = pod["initContainers"]
    assert (own, pod["containers"]) == (before["initContainers"], before["containers"])
    assert (whystop["restartPolicy"], whystop["image"]) == ("Always", "REGISTRY/whystop:TAG")
    assert env_of(whystop)["WHYSTOP_LISTEN"].startswith("127.0.0.1:")
    assert env_of(whystop)["WHYSTOP_LABEL_HEADER"] == "team=x-team"


@pytest.mark.parametrize("kind", ["Deployment", "CronJob"])
def test_a_grace_period_is_raised_but_never_cut(kind, tmp_path):
    least = pod_of("example")["spec"][GRACE]
    own = [0, 30, least - 1, least, least + 1, 1800]
    workloads = [workload(kind, f"after-{seconds}", {"whystop": "enabled"}, **{GRACE: seconds}) for seconds in own]

    built = with_component(tmp_path, [*workloads, workload(kind, "unset", {"whystop": "enabled"})])

    expected = {f"after-{seconds}": max(seconds, least) for seconds in own} | {"unset": least}
    assert {name: pod_spec(item)[GRACE] for name, item in built.items()} == expected


@pytest.mark.parametrize("kind", ["Deployment", "CronJob"])
def test_the_sidecar_never_inherits_root(kind, tmp_path):
    contexts = {"root": {"runAsUser": 0}, "user": {"runAsUser": 1000}, "group": {"fsGroup": 0}}
    labels = {"whystop": "enabled"}
    workloads = [workload(kind, name, labels, securityContext=context) for name, context in contexts.items()]

    built = with_component(tmp_path, [*workloads, workload(kind, "unset", labels)])

    pods = {name: pod_spec(item) for name, item in built.items()}
    users = {name: pod["initContainers"][0]["securityContext"].get("runAsUser") for name, pod in pods.items()}
    assert users == {"root": 65532, "user": None, "group": None, "unset": None}
    assert {name: pods[name]["securityContext"] for name in contexts} == contexts
