import subprocess
import sys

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
