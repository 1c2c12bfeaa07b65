"""The Compose stack, as far as it can be run without a Docker engine."""

import json
import shutil
from functools import cache
from pathlib import Path

import yaml

from tests.deploy.containers import DEPLOY, IMAGE_ENV, Network
from tests.rig.programs import eventually, output_of
from tools.metric_stores import Prometheus


@cache
def services():
    config = output_of("docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--format", "json")
    return json.loads(config)["services"]


def mount(service, root):
    """Copies the service's volumes to where its container has them, under `root`."""
    for volume in services()[service]["volumes"]:
        source, target = Path(volume["source"]), Path(f"{root}{volume['target']}")
        target.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if source.is_dir() else shutil.copy)(source, target)


def test_ports_are_published_on_loopback_only():
    assert {port["host_ip"] for service in services().values() for port in service["ports"]} == {"127.0.0.1"}


def test_the_demo_is_built_from_the_dockerfile():
    build = services()["whystop"]["build"]
    assert Path(build["context"], build["dockerfile"]).is_file()


def test_grafana_is_pointed_at_prometheus_and_the_dashboards(tmp_path):
    mount("grafana", tmp_path)

    def provisioned(folder, key):
        [file] = (tmp_path / "etc/grafana/provisioning" / folder).iterdir()
        [entry] = yaml.safe_load(file.read_text())[key]
        return entry

    [port] = services()["prometheus"]["ports"]
    assert provisioned("datasources", "datasources")["url"] == f"http://prometheus:{port['target']}"
    folder = Path(f"{tmp_path}{provisioned('dashboards', 'providers')['options']['path']}")
    home = services()["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert Path(f"{tmp_path}{home}") in folder.glob("*.json")


def test_prometheus_scrapes_the_demo_with_exemplars_and_evaluates_the_rules(tmp_path):
    mount("prometheus", tmp_path)
    flags = [flag.replace("=/", f"={tmp_path}/") for flag in services()["prometheus"]["command"]]
    config = Path(dict(flag.split("=") for flag in flags)["--config.file"])
    assert "rules found" in output_of("promtool", "check", "config", config)

    network = Network()
    target = IMAGE_ENV["WHYSTOP_ADMIN_LISTEN"].replace("0.0.0.0", "whystop")
    assert target in config.read_text()
    config.write_text(config.read_text().replace(target, network.local(IMAGE_ENV["WHYSTOP_ADMIN_LISTEN"])))

    prometheus = Prometheus(network.url(9090))

    def rule_health():
        return {rule["health"] for group in prometheus.api("rules")["groups"] for rule in group["rules"]}

    with (
        network.whystop(services()["whystop"]["command"], {"WHYSTOP_MOCK_LISTEN": "127.0.0.1:8485"}),
        network.process(["prometheus", *flags, "--web.listen-address=127.0.0.1:9090"], {}),
    ):
        eventually(prometheus.is_ready)
        [series, *_] = eventually(lambda: prometheus.api("query_exemplars", query="whystop_stop_reasons_total"), 60)
        assert series["seriesLabels"]["job"] == "whystop"
        assert "trace_id" in series["exemplars"][0]["labels"]
        eventually(lambda: "unknown" not in rule_health(), 90)
        assert rule_health() == {"ok"}
