"""The base of every algorithm: the example that newcomers copy, threads and Cancel."""

import gc
import re
import textwrap
import threading

import processing
import pytest
from osgeo import gdal
from probe import column, probe
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop

from flowsim.core import runtime
from flowsim.flowsim_qgis import algorithm, algorithms
from flowsim.flowsim_qgis.declare import Value


def test_the_example_in_the_docstring_is_an_algorithm_once_it_is_a_file(tmp_path, monkeypatch):
    example = re.search(r"::\n\n(.*?)\n\n\S", algorithm.__doc__, re.DOTALL)[1]
    (tmp_path / "meanerror.py").write_text(textwrap.dedent(example))
    (tmp_path / "values.csv").write_text("seen,guess\n10,12\n20,16\n30,30\n")
    provider = QgsApplication.processingRegistry().providerById("flowsim")
    parameters = {"INPUT": str(tmp_path / "values.csv"), "OBSERVED": "seen", "PREDICTED": "guess", "SCORES": "memory:"}
    try:
        monkeypatch.setattr(algorithms, "__path__", [*algorithms.__path__, str(tmp_path)])
        provider.refreshAlgorithms()
        results = processing.run("flowsim:meanerror", parameters)
    finally:
        monkeypatch.undo()
        provider.refreshAlgorithms()
    assert results["MAE"] == pytest.approx((2 + 4 + 0) / 3)
    assert set(column(results["SCORES"], "model")) == {"guess", "mean"}


def test_the_thread_setting_of_qgis_is_honoured():
    context = QgsProcessingContext()
    context.setMaximumThreads(1)
    assert probe([Value("N", "")], lambda run: {"N": runtime.threads()}, {}, context=context) == {"N": 1}


@pytest.mark.parametrize("percent", [1, 30, 90, 99])
def test_cancel_stops_the_run_and_writes_nothing(small, tmp_path, percent):
    feedback, steps = QgsProcessingFeedback(), []
    feedback.progressChanged.connect(lambda done: done >= percent and (steps.append(done), feedback.cancel()))
    outputs = {"OUTPUT": str(tmp_path / "out.gpkg"), "REPORT": str(tmp_path / "report.html")}
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        processing.run("flowsim:gravity", small | outputs, feedback=feedback)
    assert len(steps) == 1
    assert {file.name for file in tmp_path.iterdir()} == {"zones.csv", "flows.csv"}


def test_only_the_main_thread_asks_the_projects_layers(small, tmp_path):
    asked = set()

    def watched(name):
        def method(self):
            asked.add(threading.current_thread())
            return getattr(QgsVectorLayer, name)(self)

        return method

    names = "providerType source name fields dataProvider storageType subsetString isModified isEditable editBuffer"
    watching = type("Watching", (QgsVectorLayer,), {name: watched(name) for name in names.split()})
    layers = {name: QgsProject.instance().addMapLayer(watching(small[name], name)) for name in ("ORIGINS", "FLOWS")}
    layers["FLOWS"].setSubsetString("origin != '9'")
    parameters = small | {name: each.id() for name, each in layers.items()} | {"OUTPUT": str(tmp_path / "lines.gpkg")}
    context, feedback, loop = QgsProcessingContext(), QgsProcessingFeedback(), QEventLoop()
    context.setProject(QgsProject.instance())
    algorithm = QgsApplication.processingRegistry().algorithmById("flowsim:gravity")
    gc.collect()  # Qt aborts if the task's thread frees the objects that earlier tests have left.
    task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
    task.executed.connect(loop.quit)
    QgsApplication.taskManager().addTask(task)
    loop.exec()
    QgsProject.instance().removeAllMapLayers()
    assert (tmp_path / "lines.gpkg").exists(), feedback.textLog()
    assert asked == {threading.main_thread()}


def test_a_gdal_that_is_too_old_is_named(monkeypatch):
    monkeypatch.setattr(gdal, "VersionInfo", lambda kind="": "3.6.2" if kind else "3060200")
    with pytest.raises(QgsProcessingException, match=r"needs GDAL 3.8 or later, and this QGIS has 3\.6\.2"):
        processing.run("flowsim:sampledata", {"OUTPUT": "TEMPORARY_OUTPUT"})
