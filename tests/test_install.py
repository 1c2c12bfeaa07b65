"""whystop works when installed from a wheel or a git URL, away from the checkout, with only what it declares."""

import os
import sys
import sysconfig
import venv
from importlib.metadata import distribution, distributions
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement

from tests.rig.process import running_demo
from tests.rig.programs import eventually, output_of, require
from whystop.version import __version__

ROOT = Path(__file__).parents[1]


def pip(python, command, *arguments):
    """Borrows pip and the build backend from this environment, so that nothing is downloaded."""
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]
    env = os.environ | {"PYTHONPATH": sysconfig.get_path("purelib")}
    output_of(python, "-m", "pip", "--isolated", command, *offline, *arguments, env=env)


def link_dependencies(package, site, linked, extras=frozenset()):
    """Stands in for pip's downloads: an import that nothing declares fails, as it would for a user."""
    for requirement in map(Requirement, package.requires or []):
        if requirement.marker and not any(requirement.marker.evaluate({"extra": e}) for e in {"", *extras}):
            continue
        dependency = distribution(requirement.name)
        assert requirement.specifier.contains(dependency.version, prereleases=True), requirement
        if (key := (dependency.name, frozenset(requirement.extras))) in linked:
            continue
        linked.add(key)
        for file in dependency.files:
            if ".." not in file.parts and not (link := site / file).is_symlink():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file.locate())
        link_dependencies(dependency, site, linked, requirement.extras)


def wheel(folder):
    pip(sys.executable, "wheel", "--wheel-dir", folder, ROOT)
    [built] = folder.glob("whystop-*.whl")
    return built


def git_url(folder):
    require("git")
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


def test_the_wheel_holds_one_package_with_all_of_its_files(tmp_path):
    folder = ROOT / "sidecar"
    files = (file for file in folder.rglob("[!.]*") if file.is_file() and "__pycache__" not in file.parts)
    with ZipFile(wheel(tmp_path)) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {str(file.relative_to(folder)) for file in files}
    assert {name.partition("/")[0] for name in packed} == {"whystop"}
    assert "whystop/py.typed" in packed


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_whystop_runs_the_demo(source, tmp_path):
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    python, whystop = home / "bin/python", home / "bin/whystop"
    [site] = home.glob("lib/*/site-packages")
    pip(python, "install", "--ignore-installed", source(tmp_path))
    [installed] = distributions(path=[str(site)])
    link_dependencies(installed, site, set())

    away = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": ""}}
    (tmp_path / "sidecar.py").write_text("raise SystemExit('this module belongs to the user')")
    assert Path(output_of(python, "-c", "import whystop; print(whystop.__file__)", **away)).parents[1] == site
    assert __version__ in output_of(whystop, "--version", **away)
    assert __version__ in output_of(python, "-m", "whystop", "--version", **away)
    with running_demo(command=[whystop], **away) as demo:
        eventually(lambda: demo.total("whystop_stop_reasons_total", reason="end_turn"))
        eventually(lambda: demo.total("whystop_estimated_cost_usd_total"))
        assert demo.stop() == 0
