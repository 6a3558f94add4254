"""The Processing models that come with the plugin."""

import os
import runpy
import shutil
import subprocess

import pytest
from probe import frame
from qgis.core import QgsApplication, QgsProcessingContext, QgsProcessingFeedback, QgsProject, QgsVectorLayer

from flowsim.flowsim_qgis.workflows import FILES

IDS = [f"flowsim:{file.stem}" for file in FILES]


@pytest.mark.parametrize("name", IDS)
def test_a_model_is_whole_and_needs_only_the_sample_in_the_project(name, job):
    registry = QgsApplication.processingRegistry()
    listed, model = registry.algorithmById(name), registry.createAlgorithmById(name)
    assert (model.id(), model.group(), model.validate()) == (name, "Examples", (True, []))
    assert listed.canExecute()[0] and len(listed.destinationParameterDefinitions()) > 3

    project, context = QgsProject(), QgsProcessingContext()
    context.setProject(project)
    for layer in ("practices", "pharmacies", "population", "prescriptions"):
        project.addMapLayer(QgsVectorLayer(job["ORIGINS"].replace("=practices", f"={layer}"), layer))
    defaults = {each.name(): each.defaultValue() or "TEMPORARY_OUTPUT" for each in model.parameterDefinitions()}
    assert model.checkParameterValues(defaults, context) == (True, "")


@pytest.mark.parametrize("name", IDS)
def test_a_second_run_does_not_load_into_the_group_of_the_first(name):
    model = QgsApplication.processingRegistry().createAlgorithmById(name)
    project, context = QgsProject(), QgsProcessingContext()
    context.setProject(project)
    project.layerTreeRoot().addGroup(model.displayName())
    assert model.prepare({}, context, QgsProcessingFeedback())
    assert model.outputGroup() == f"{model.displayName()} (2)"


def test_the_plugin_in_the_zip_offers_the_models(checkout, tmp_path):
    shutil.unpack_archive(runpy.run_path(checkout / "scripts/plugin_zip.py")["build"](tmp_path), tmp_path / "plugins")
    settings = tmp_path / "profiles" / "default" / "QGIS" / "QGIS3.ini"
    settings.parent.mkdir(parents=True)
    settings.write_text("[PythonPlugins]\nflowsim=true\n", encoding="utf-8")
    env = os.environ | {"QGIS_CUSTOM_CONFIG_PATH": str(tmp_path), "QGIS_PLUGINPATH": str(tmp_path / "plugins")}
    env["PYTHONPATH"] = os.pathsep.join([env["QGIS_PLUGINPATH"], env["PYTHONPATH"]])
    program = os.path.join(
        env["QGIS_PREFIX_PATH"], "bin", "qgis_process"
    )  # The launcher would set the checkout's paths.
    listed = subprocess.run([program, "list", "--json"], env=env, capture_output=True, text=True, timeout=300).stdout
    assert len(IDS) == 2 and all(f'"{name}"' in listed for name in IDS)
    assert (tmp_path / "plugins/flowsim/docs/tutorial.html").as_uri() in listed


def test_the_story_runs_as_one_model(qgis_process, job, tmp_path):
    layers = {"PRACTICES": job["ORIGINS"], "PHARMACIES": job["DESTINATIONS"], "PRESCRIPTIONS": job["FLOWS"]}
    maps = {name: f"{name}.gpkg" for name in ("flow_changes", "practice_changes", "pharmacy_changes", "new_site")}
    reports = {name: f"{name}.html" for name in ("model_report", "closure_report", "site_report")}
    qgis_process("close-and-choose", CLOSE="F13", **layers, **maps, **reports)

    pharmacies = frame(tmp_path / "pharmacy_changes.gpkg").set_index("id")
    assert pharmacies.query("status != 'kept'")["status"].to_dict() == {"F13": "closed"}
    displaced = frame(tmp_path / "practice_changes.gpkg")["displaced"].sum()
    assert displaced == pytest.approx(pharmacies.loc["F13", "baseline"], rel=0.01)
    # F13 is a busy pharmacy beside the practice P13, so closing it leaves the widest gap there.
    assert frame(tmp_path / "new_site.gpkg")["id"].tolist() == ["P13"]
    assert all("items" in (tmp_path / report).read_text(encoding="utf-8") for report in reports.values())
