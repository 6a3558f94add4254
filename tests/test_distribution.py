"""The wheel and the plugin ZIP hold what they should, and the wheel runs the main job on its own."""

import configparser
import json
import os
import runpy
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest

MAIN_JOB = """
import sys
sys.modules.update(dict.fromkeys(["qgis", "PyQt5", "osgeo", "sklearn", "statsmodels", "geopandas", "pyproj"]))
import flowsim
from flowsim.core import FlowData, compare
from flowsim.core.sample import sample

result = compare(FlowData(**sample().inputs()), models=["gravity", "xgboost"])
print(flowsim.__file__, result.best)
"""


@pytest.fixture(scope="module")
def project(checkout):
    return tomllib.loads((checkout / "pyproject.toml").read_text())


def test_every_package_is_listed(checkout, project):
    files = [file for folder in ("core", "flowsim_qgis") for file in (checkout / folder).rglob("*.py")]
    found = {".".join(["flowsim", *file.parent.relative_to(checkout).parts]) for file in files}
    assert set(project["tool"]["setuptools"]["packages"]) == found | {"flowsim"}
    assert all((file.parent / "__init__.py").exists() for file in files)


@pytest.fixture(scope="module")
def build_zip(checkout):
    return runpy.run_path(checkout / "scripts/plugin_zip.py")["build"]


def test_the_zip_meets_the_rules_of_the_plugin_repository(build_zip, project, tmp_path):
    path = build_zip(tmp_path, repository="https://example.org/flow%20sim.git", email="contact@example.org")
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        metadata = configparser.ConfigParser()
        metadata.read_string(archive.read("flowsim/metadata.txt").decode())
    general = metadata["general"]

    required = "name description version qgisMinimumVersion author email about tracker repository homepage"
    assert all(general[key] for key in required.split()) and "/" not in general["author"]
    assert (general["homepage"], general["tracker"]) == tuple(general["repository"] + end for end in ("", "/issues"))
    assert (general["repository"], general["email"]) == ("https://example.org/flow%20sim", "contact@example.org")
    assert path.stat().st_size < 25e6 and len(names) == len(set(names))
    assert not [name for name in names if ".." in name or "/." in name or "__pycache__" in name]
    assert {name.split("/")[0] for name in names} == {"flowsim"}
    assert {
        "flowsim/LICENSE",
        "flowsim/__init__.py",
        "flowsim/docs/index.html",
        "flowsim/docs/tutorial.html",
        f"flowsim/{general['icon']}",
    } <= set(names)
    assert not [name for name in names if name.endswith(".pyc") or name.split("/")[1] in ("tests", "benchmarks")]
    assert general["version"] == project["project"]["version"]
    assert all(
        need.split(">")[0].removesuffix("-cpu") in general["about"] for need in project["project"]["dependencies"]
    )


@pytest.mark.parametrize(
    "addresses",
    [
        {"repository": "https://example.org/flowsim"},
        {"repository": "git@example.org:flowsim", "email": "contact@example.org"},
        {"repository": "https://user:secret@example.org/flowsim", "email": "contact@example.org"},
        {"repository": "https://example.org/flowsim", "email": "contact"},
    ],
)
def test_an_address_that_the_plugin_repository_would_refuse_is_refused(build_zip, addresses, tmp_path):
    with pytest.raises(ValueError, match="REPOSITORY|EMAIL"):
        build_zip(tmp_path, **addresses)


def test_no_rule_of_bandit_finds_anything_in_the_zip(build_zip, tmp_path):
    """The plugin repository blocks on findings of low severity too."""
    shutil.unpack_archive(build_zip(tmp_path), tmp_path)
    command = [sys.executable, "-m", "bandit", "-q", "-f", "json", "-r", "flowsim"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    found = json.loads(done.stdout)["results"]
    assert [f"{each['filename']}:{each['line_number']} {each['issue_text']}" for each in found] == []


def test_the_wheel_runs_the_main_job_outside_the_checkout_without_qgis(checkout, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(checkout, source, ignore=shutil.ignore_patterns(".*", "build", "dist", "__pycache__"))
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, source], check=True)
    shutil.rmtree(source)

    env = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run([sys.executable, "-c", MAIN_JOB], cwd=tmp_path, env=env, capture_output=True, text=True)

    assert done.stdout.strip() == f"{site / 'flowsim' / '__init__.py'} xgboost", done.stderr
    assert list((site / "flowsim/resources/report").iterdir())
