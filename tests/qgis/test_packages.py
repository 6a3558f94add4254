"""Missing packages, and their installation by the real pip from wheels made here."""

import os
import subprocess
import sys
import zipfile

import numpy as np
import processing
import pytest
from qgis.core import QgsProcessingException

from flowsim.core import runtime
from flowsim.core.errors import CancelledError, InputError
from flowsim.flowsim_qgis import packages


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Offer pip a wheel. It sees no others, and FlowSim needs one more package, ``flowsim_test_a``."""
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", tmp_path.as_uri())
    monkeypatch.setitem(packages.REQUIREMENTS, "flowsim_test_a", "1.0")
    monkeypatch.setattr(packages, "folder", lambda: tmp_path / "a profile" / "packages")
    monkeypatch.setattr(sys, "path", list(sys.path))

    def wheel(name, version, *needs):
        info = f"{name}-{version}.dist-info"
        requires = "".join(f"Requires-Dist: {need}\n" for need in needs)
        with zipfile.ZipFile(tmp_path / f"{name}-{version}-py3-none-any.whl", "w") as archive:
            archive.writestr(f"{name}/__init__.py", "")
            archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}")
            archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            archive.writestr(f"{info}/RECORD", "")

    return wheel


def test_only_what_is_missing_is_installed_and_behind_the_numpy_of_qgis(publish, monkeypatch):
    publish("numpy", "99.0")
    publish("flowsim_test_a", "2.0", "numpy>=99")
    publish("flowsim_test_a", "1.0", f"numpy=={np.__version__}", "flowsim_test_b")
    publish("flowsim_test_b", "1.0")
    monkeypatch.setattr(sys, "executable", os.path.join(sys.prefix, "bin", "qgis"))

    installed = processing.run("flowsim:installpackages", {})["INSTALLED"]

    assert installed == "flowsim_test_a==1.0, flowsim_test_b==1.0"
    assert {item.name.split("-")[0] for item in packages.folder().iterdir()} == {"flowsim_test_a", "flowsim_test_b"}
    assert sys.path[-1] == str(packages.folder())
    assert processing.run("flowsim:installpackages", {})["INSTALLED"] == ""


def test_a_package_that_would_replace_one_of_qgis_is_refused(publish):
    publish("pytest", "999.0")
    publish("flowsim_test_a", "1.0", "pytest>=999")
    with pytest.raises(QgsProcessingException, match="would replace QGIS's own pytest"):
        processing.run("flowsim:installpackages", {})
    assert not list(packages.folder().iterdir())


def test_a_failed_download_gives_the_reason(publish):
    with pytest.raises(QgsProcessingException, match=r"(?s)Nothing was installed.*flowsim_test_a"):
        processing.run("flowsim:installpackages", {})


def test_cancel_leaves_nothing_behind(publish):
    publish("flowsim_test_a", "1.0")
    answers = iter([False, False])
    with runtime.monitored(runtime.Monitor(cancelled=lambda: next(answers, True))), pytest.raises(CancelledError):
        packages.install(["flowsim_test_a"])
    assert list(packages.folder().parent.rglob("*")) == [packages.folder()]


def test_a_package_that_is_too_old_is_named(monkeypatch):
    assert packages.outdated() == []
    monkeypatch.setitem(packages.REQUIREMENTS, "numpy", "99.1")
    assert packages.outdated() == [f"numpy is at {np.__version__}, and FlowSim needs 99.1."]


def test_without_its_packages_the_provider_loads_and_an_algorithm_names_the_fix(tmp_path, monkeypatch, qgis_process):
    hidden = set(packages.REQUIREMENTS) - {"numpy"}  # QGIS itself does not start without numpy.
    hide = f"import sys; sys.modules.update(dict.fromkeys({[*hidden, 'sklearn', 'statsmodels']}))"
    (tmp_path / "sitecustomize.py").write_text(hide)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    listed = subprocess.run(["qgis_process", "list"], capture_output=True, text=True, check=True).stdout
    refused = qgis_process("sampledata", OUTPUT="sample.gpkg", check=False)

    assert "flowsim:compare" in listed and "flowsim:installpackages" in listed
    assert refused.returncode == 1
    assert "lacks the Python package pandas" in refused.stderr and "flowsim:installpackages" in refused.stderr
    assert "Traceback" not in refused.stderr


def test_on_osgeo4w_h5py_is_never_taken_from_pip(monkeypatch):
    monkeypatch.setenv("OSGEO4W_ROOT", "C:/OSGeo4W")
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match="python3-h5py"):
        packages.install(["openmatrix"])
