"""Loading, unloading and reloading the plugin."""

import subprocess
import sys

import pytest

import flowsim

RELOAD = """
import os, sys
from qgis import utils
from qgis.core import QgsApplication, QgsProcessingContext, QgsProcessingFeedback

app = QgsApplication([], False, sys.argv[1])
app.initQgis()
registry = app.processingRegistry()
utils.plugin_paths = [os.environ["QGIS_PLUGINPATH"]]
utils.updateAvailablePlugins()
for _ in range(2):
    assert utils.loadPlugin("flowsim") and utils.startPlugin("flowsim")
    algorithm = registry.createAlgorithmById("flowsim:sampledata")
    results, succeeded = algorithm.run({"OUTPUT": "TEMPORARY_OUTPUT"}, QgsProcessingContext(), QgsProcessingFeedback())
    assert succeeded and os.path.exists(results["OUTPUT"])
    assert utils.unloadPlugin("flowsim") and registry.providerById("flowsim") is None
os._exit(0)
"""


def test_the_plugin_works_after_it_is_unloaded_and_loaded_again(tmp_path):
    done = subprocess.run([sys.executable, "-c", RELOAD, tmp_path], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def test_loading_the_plugin_imports_no_numerical_library():
    script = """
import sys
from pkgutil import iter_modules
from qgis.core import QgsApplication
app = QgsApplication([], False)
before = set(sys.modules)
import flowsim
flowsim.classFactory(None).initProcessing()
print(*{name.split(".")[0] for name in set(sys.modules) - before}, flush=True)
__import__("os")._exit(0)
"""
    loaded = set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split())
    assert "flowsim" in loaded
    assert not loaded & {"numpy", "pandas", "scipy", "pyarrow", "xgboost", "jinja2", "matplotlib", "osgeo"}


def test_an_older_python_is_refused_by_name(monkeypatch):
    """QGIS's installers for macOS had Python 3.9 up to QGIS 3.42."""
    monkeypatch.setattr(sys, "version_info", (3, 9, 5))
    with pytest.raises(RuntimeError, match="Python 3.11 or later"):
        flowsim.classFactory(None)
