"""The chart, installed in a real API server."""

import json
from urllib.request import Request, urlopen

import pytest
import yaml

from tests.deploy.cluster import WITH_POLICIES, control_plane
from tests.deploy.containers import CHART, Network, documented
from tests.deploy.manifests import build, container_of, env_of, pod_of
from tests.rig.programs import eventually
from whystop.config.routes import base_urls
from whystop.config.settings import load_settings

LABEL = {"whystop": "enabled"}
GRACE = "terminationGracePeriodSeconds"
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
AWKWARD = 'a "quoted" <b>\\ é 🙂\nline'


def container(name="app", **more):
    return {"name": name, "image": "app", "securityContext": RESTRICTED, **more}


def pod(labels=LABEL, annotations=(), **spec):
    metadata = {"generateName": "app-", "namespace": "apps", "labels": labels, "annotations": dict(annotations)}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container()], **spec}}


def naming(providers, **spec):
    return pod(annotations={"whystop/providers": providers}, **spec)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    values = {
        "image": {"repository": "registry.test/whystop", "tag": 20270104, "pullSecrets": ["registry"]},
        "env": {"WHYSTOP_LOG_FORMAT": "json", "AWKWARD": AWKWARD},
        "shared": {"enabled": True, "config": "idle_timeout = 60\n"},
    }
    (folder / "values.yaml").write_text(yaml.safe_dump(values))
    with control_plane(folder, *WITH_POLICIES) as cluster:
        strictest = {"pod-security.kubernetes.io/enforce": "restricted"}
        cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "apps", "labels": strictest}})
        for namespace in ("apps", "default"):
            cluster.kubectl("create", "serviceaccount", "default", "-n", namespace).check_returncode()
        cluster.helm("install", "whystop", CHART, "-n", "whystop", "--create-namespace", "-f", folder / "values.yaml")
        # The server takes a moment to load each policy.
        eventually(lambda: "initContainers" in cluster.create(pod())["spec"])
        eventually(lambda: cluster.kubectl("create", "--filename=-", given=naming("nobody")).returncode)
        yield cluster


def test_a_labelled_pod_gets_the_sidecar_and_nothing_else_changes(cluster):
    own = {"initContainers": [container("migrate")], "imagePullSecrets": [{"name": "own"}]}
    plain, injected = (
        cluster.create(pod(labels, automountServiceAccountToken=False, **own))["spec"] for labels in ({}, LABEL)
    )

    sidecar = injected["initContainers"].pop(0)
    injected["imagePullSecrets"].remove({"name": "registry"})
    assert injected | {GRACE: plain[GRACE]} == plain
    assert (sidecar["name"], sidecar["restartPolicy"]) == ("whystop", "Always")
    assert sidecar["image"] == "registry.test/whystop:20270104"
    assert env_of(sidecar)["AWKWARD"] == AWKWARD


@pytest.mark.parametrize("labels", [{}, {"whystop": "disabled"}])
def test_an_unlabelled_pod_is_left_alone(cluster, labels):
    admitted = cluster.create(pod(labels, {"whystop/providers": "openai"}))["spec"]
    assert "initContainers" not in admitted
    assert "env" not in admitted["containers"][0]
    assert admitted[GRACE] == 30


def test_the_injected_container_is_the_one_that_kustomize_adds(cluster):
    from_kustomize = container_of(pod_of("example"))
    by_hand, injected = (
        container_of(cluster.create(pod(automountServiceAccountToken=False, **spec)))
        for spec in ({"initContainers": [from_kustomize]}, {})
    )
    from_values = {"image": None, "env": None}
    assert injected | from_values == by_hand | from_values


def test_no_base_url_is_set_unless_the_pod_names_its_provider(cluster):
    assert "env" not in container_of(cluster.create(pod()), "app")


@pytest.mark.parametrize("named", ["openai,anthropic", " OpenAI , anthropic,\n", "openai anthropic openai"])
def test_each_container_gets_the_named_base_urls_but_keeps_its_own(cluster, named):
    own = {"name": "OPENAI_BASE_URL", "value": "https://gateway.test/v1"}
    admitted = cluster.create(
        naming(named, initContainers=[container("migrate")], containers=[container(), container("other", env=[own])])
    )

    both = {
        "OPENAI_BASE_URL": "http://127.0.0.1:8484/openai/v1",
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:8484/anthropic",
    }
    assert env_of(container_of(admitted, "app")) == env_of(container_of(admitted, "migrate")) == both
    assert env_of(container_of(admitted, "other")) == both | {own["name"]: own["value"]}
    assert len(container_of(admitted, "app")["env"]) == len(container_of(admitted, "other")["env"]) == 2
    assert not both.keys() & env_of(container_of(admitted)).keys()


def test_the_base_urls_are_those_that_whystop_serves(cluster):
    routes = load_settings({}, None).routes
    served = {route.name: (variable, url) for route, variable, url in base_urls(routes, "http://127.0.0.1:8484")}
    expected = {name: pair for name, pair in served.items() if pair[0] and name not in ("ollama", "vertex")}
    admitted = cluster.create(naming(",".join(expected)))
    assert env_of(container_of(admitted, "app")) == dict(expected.values())


def test_a_misspelt_provider_is_refused_with_the_choices(cluster):
    refused = cluster.kubectl("create", "--filename=-", given=naming("openai,antropic"))
    assert "whystop/providers takes anthropic, cohere, gemini, groq, openai" in refused.stderr


@pytest.mark.parametrize("seconds", [30, 1800])
def test_the_sidecar_gets_time_to_exit_after_the_application(cluster, seconds):
    admitted = cluster.create(pod(**{GRACE: seconds}))
    final_scrape = int(env_of(container_of(admitted))["WHYSTOP_FINAL_SCRAPE"])
    assert admitted["spec"][GRACE] == seconds + final_scrape + 10


@pytest.mark.parametrize(
    ("labels", "service"),
    [({"app.kubernetes.io/name": "cart", "app": "shop"}, "cart"), ({"app": "shop"}, "shop"), ({}, "app")],
)
def test_the_service_is_named_after_the_pod(cluster, labels, service):
    assert env_of(container_of(cluster.create(pod(LABEL | labels))))["WHYSTOP_LABEL"] == f"service={service}"


def test_annotations_set_the_variables_of_the_sidecar(cluster):
    own = {"WHYSTOP_LABEL": "service=$(POD_SERVICE) team=search", "AWS_REGION": "eu-west-1"}
    sidecar = container_of(cluster.create(pod(annotations={f"env.whystop/{name}": own[name] for name in own})))
    assert {"WHYSTOP_LABEL": "service=app team=search", "AWS_REGION": "eu-west-1"}.items() <= env_of(sidecar).items()
    assert len(sidecar["env"]) == len(env_of(sidecar))


def test_the_documented_pod_is_counted_under_its_service(cluster):
    metadata = yaml.safe_load(documented("spec.template of your Deployment"))["metadata"]
    annotations = metadata["annotations"] | {"env.whystop/WHYSTOP_ROUTE": "openai=http://127.0.0.1:8485"}
    admitted = cluster.create(pod(metadata["labels"] | {"app": "cart"}, annotations))
    network, sidecar = Network(), container_of(admitted)
    base_url = network.local(env_of(container_of(admitted, "app"))["OPENAI_BASE_URL"])

    with (
        network.process(["whystop", "mock", "--listen", "127.0.0.1:8485"], {}),
        network.whystop(sidecar["args"], env_of(sidecar)) as whystop,
    ):
        eventually(lambda: network.listens(8485))
        urlopen(Request(f"{base_url}/chat/completions", b'{"model": "m"}', {"x-team": "search"}), timeout=60).close()
        labels = {"service": "cart", "team": "search", "reason": "end_turn"}
        assert eventually(lambda: whystop.total("whystop_stop_reasons_total", **labels)) == 1


def test_a_pod_that_has_whystop_gets_no_second_one(cluster):
    shared = json.loads(cluster.kubectl("get", "deployment/whystop", "-n", "whystop", "--output=json").stdout)
    assert "initContainers" not in cluster.create(pod(**shared["spec"]["template"]["spec"]))["spec"]


@pytest.mark.parametrize(("user", "sidecar_user"), [(0, 65532), (1000, None)])
def test_the_sidecar_never_inherits_root(cluster, user, sidecar_user):
    privileged = pod(securityContext={"runAsUser": user}, hostNetwork=True)
    privileged["metadata"]["namespace"] = "default"
    assert container_of(cluster.create(privileged))["securityContext"].get("runAsUser") == sidecar_user


def test_a_pod_can_be_changed_after_it_was_admitted(cluster):
    before = cluster.create(naming("openai"))
    after = cluster.kubectl("label", "pod", before["metadata"]["name"], "new=label", "-n", "apps", "--output=json")
    assert json.loads(after.stdout)["spec"] == before["spec"]


def test_a_large_pod_stays_within_the_cost_limit_of_a_policy(cluster):
    env = [{"name": f"SETTING_{number}", "value": "x"} for number in range(300)]
    containers = [container(f"app-{number}", env=env) for number in range(20)]
    admitted = cluster.create(naming("openai,anthropic,gemini,groq,cohere", containers=containers))
    assert {len(each["env"]) for each in admitted["spec"]["containers"]} == {305}


@pytest.mark.parametrize("folder", ["example", "shared"])
def test_the_server_accepts_the_kustomize_manifests(cluster, folder):
    for item in build(folder):
        assert cluster.create(item, "--dry-run=server", "-n", "apps")["kind"] == item["kind"]
