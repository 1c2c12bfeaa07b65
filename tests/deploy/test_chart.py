"""What the Helm chart renders. test_injection.py installs it."""

import shutil
import subprocess

import pytest
import yaml

from tests.deploy.cluster import control_plane
from tests.deploy.containers import CHART, Network, documented
from tests.deploy.manifests import NEWEST, OLDEST, build, container_of, env_of, one, pod_of, port_of, validate
from tests.rig.programs import output_of, require
from tests.rig.upstream import CHAT

SHARED_ONLY = ["--set", "injection.enabled=false,shared.enabled=true"]


def render(*flags, chart=CHART):
    return [item for item in yaml.safe_load_all(output_of("helm", "template", "whystop", chart, *flags)) if item]


def by_kind(items):
    return {item["kind"]: item for item in items}


def refusal(*arguments):
    done = subprocess.run([require("helm"), *arguments], capture_output=True, text=True)
    assert done.returncode != 0
    return done.stderr


def comparable(container):
    """The order of variables matters only where one names another, and env_of() takes that into account."""
    return container | {"env": env_of(container, {"app.kubernetes.io/name": "app"})}


def test_the_chart_passes_helms_own_checks():
    assert "0 chart(s) failed" in output_of("helm", "lint", "--strict", CHART)


def test_the_chart_fits_the_schemas():
    validate(render(*SHARED_ONLY), OLDEST)
    validate(render("--set", "shared.enabled=true,monitoring.enabled=true"), NEWEST)


def test_the_shared_container_is_the_one_that_kustomize_builds():
    pod = by_kind(render(*SHARED_ONLY))["Deployment"]["spec"]["template"]
    assert comparable(container_of(pod)) == comparable(container_of(pod_of("shared")))


def test_the_service_the_budget_the_policy_and_the_monitor_cover_the_shared_pods():
    items = {kind: item.get("spec") for kind, item in by_kind(render(*SHARED_ONLY)).items()}
    pod, policy = items["Deployment"]["template"], items["NetworkPolicy"]
    for selector in (
        items["Service"]["selector"],
        items["PodDisruptionBudget"]["selector"]["matchLabels"],
        policy["podSelector"]["matchLabels"],
        one("monitoring", "PodMonitor")["spec"]["selector"]["matchLabels"],
    ):
        assert selector.items() <= pod["metadata"]["labels"].items()
    proxy = port_of(container_of(pod), items["Service"]["ports"][0]["targetPort"])
    assert policy["ingress"] == [
        {"ports": [{"port": proxy}], "from": [{"podSelector": {}}]},
        {"ports": [{"port": port_of(container_of(pod), "whystop-admin")}], "from": [{"namespaceSelector": {}}]},
    ]


def test_the_shared_grace_period_follows_a_longer_drain():
    usual, longer = (
        by_kind(render(*SHARED_ONLY, *flags))["Deployment"]["spec"]["template"]["spec"]["terminationGracePeriodSeconds"]
        for flags in ([], ["--set", "env.WHYSTOP_SHUTDOWN_GRACE=1800"])
    )
    assert longer - usual == 1800 - int(env_of(container_of(pod_of("shared")))["WHYSTOP_SHUTDOWN_GRACE"])
    assert longer > 1800


def test_the_shared_pod_reads_its_configuration_and_is_replaced_when_that_changes(tmp_path, mock_url):
    network, source = Network(), tmp_path / "given.toml"
    source.write_text(f'[routes]\ninhouse = "{mock_url}"\n')
    items = by_kind(render(*SHARED_ONLY, "--set-file", f"shared.config={source}"))
    pod = items["Deployment"]["spec"]["template"]
    container, [volume] = container_of(pod), pod["spec"]["volumes"]
    assert volume["configMap"]["name"] == items["ConfigMap"]["metadata"]["name"]
    for name, text in items["ConfigMap"]["data"].items():
        (tmp_path / name).write_text(text)

    arguments = [word.replace(container["volumeMounts"][0]["mountPath"], str(tmp_path)) for word in container["args"]]
    with network.whystop(arguments, env_of(container)) as whystop:
        assert whystop.call(f"/inhouse{CHAT}", {"model": "m"}).status == 200
        assert whystop.records(1)[0]["provider"] == "inhouse"

    changed = by_kind(render(*SHARED_ONLY, "--set", "shared.config=idle_timeout = 1"))["Deployment"]
    assert changed["spec"]["template"]["metadata"] != pod["metadata"]


def test_a_packaged_chart_has_the_same_monitoring_as_kustomize(tmp_path):
    def contents(items):
        return sorted(yaml.safe_dump(item | {"metadata": item["metadata"]["name"]}) for item in items)

    output_of("helm", "package", CHART, "--destination", tmp_path)
    [package] = tmp_path.glob("*.tgz")
    values = "injection.enabled=false,monitoring.enabled=true,monitoring.labels.release=prometheus"
    items = render("--set", values, chart=package)

    assert contents(items) == contents(build("monitoring"))
    for item in items:
        wanted = {"grafana_dashboard": "1"} if item["kind"] == "ConfigMap" else {"release": "prometheus"}
        assert wanted.items() <= item["metadata"]["labels"].items()


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ("shared.networkPolicy.callers=[]", "callers"),
        ("shared.networkPolicy.callers=null", "callers"),
        ('shared.enabled="false"', "enabled"),
        ("monitoring.enable=true", "enable"),
    ],
)
def test_a_value_that_would_mislead_is_refused(value, named):
    assert named in refusal("template", CHART, "--set-json", value)


def test_a_clone_without_symbolic_links_is_told_so(tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "whystop")
    (chart / "files/sidecar.yaml").write_text(str((CHART / "files/sidecar.yaml").readlink()))
    assert "core.symlinks=true" in refusal("template", chart)


@pytest.fixture
def application(tmp_path):
    """A chart that depends on ours, as the docs show."""
    dependency = documented("Chart.yaml").replace("../whystop/deploy/helm/whystop", str(CHART))
    (tmp_path / "Chart.yaml").write_text(f"apiVersion: v2\nname: app\nversion: 1.0.0\n{dependency}")
    (tmp_path / "templates").mkdir()
    template = documented("spec.template in your chart")
    (tmp_path / "templates/pod.yaml").write_text(f"apiVersion: v1\nkind: Pod\n{template}")
    output_of("helm", "dependency", "update", "--skip-refresh", tmp_path)
    return tmp_path


def test_another_chart_gets_the_sidecar_and_base_urls_and_no_policy(application):
    [pod] = render("--set", "whystop.image.tag=2", chart=application)

    from_kustomize = container_of(pod_of("example")) | {"image": "whystop:2"}
    from_kustomize["env"] = [variable for variable in from_kustomize["env"] if variable["name"] != "WHYSTOP_ROUTE"]
    from_kustomize["securityContext"] = from_kustomize["securityContext"] | {"runAsUser": 65532}  # not the pod's root
    assert comparable(container_of(pod)) == comparable(from_kustomize)
    assert env_of(container_of(pod, "app")) == {
        "OPENAI_BASE_URL": "http://127.0.0.1:8484/openai/v1",
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:8484/anthropic",
    }
    assert "MutatingAdmissionPolicy" in by_kind(render("--set", "whystop.injection.enabled=true", chart=application))


def test_another_chart_leaves_the_user_to_openshift(application):
    [pod] = render("--api-versions", "security.openshift.io/v1", chart=application)
    assert "runAsUser" not in container_of(pod)["securityContext"]


def test_another_chart_is_told_of_a_misspelt_provider(application):
    template = application / "templates/pod.yaml"
    template.write_text(template.read_text().replace('"anthropic"', '"antropic"'))
    assert 'no base URL for "antropic"' in refusal("template", application)


def test_a_cluster_without_the_policy_is_told_what_to_do_instead(tmp_path):
    with control_plane(tmp_path) as cluster:
        assert "injection.enabled=false" in refusal("--kubeconfig", cluster.kubeconfig, "install", "whystop", CHART)
        cluster.helm("install", "whystop", CHART, *SHARED_ONLY)
        assert cluster.kubectl("get", "networkpolicy/whystop").returncode == 0
