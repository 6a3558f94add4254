"""What dialogs show and start with. ``test_desktop.py`` runs them in the desktop program."""

import gc
import shlex
import subprocess
import sys
from types import SimpleNamespace

import processing
import pytest
from qgis.core import QgsApplication, QgsProject, QgsVectorLayer
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QLabel

from flowsim.flowsim_qgis import dialog, suggestions
from flowsim.flowsim_qgis.algorithms.shared.places import places

_OPENED = []  # QGIS's dialog does not survive being collected while the project lives.


@pytest.fixture
def project(job):
    """The sample city's layers."""
    project = QgsProject.instance()
    for source in (job[name] for name in ("ORIGINS", "DESTINATIONS", "FLOWS")):
        project.addMapLayer(QgsVectorLayer(source, source.rpartition("=")[2]))
    yield project
    project.clear()


def opened(name):
    algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"flowsim:{name}")
    _OPENED.append(algorithm.createCustomParametersWidget(None))
    gc.collect()
    return _OPENED[-1]


def widget(window, name):
    return window.mainWidget().wrappers[name].wrappedWidget()


def test_choices_show_titles_and_give_a_command_that_runs(project, tmp_path):
    window = opened("compare")
    widget(window, "VALIDATION").setCurrentText("New destinations")
    for box in widget(window, "MODELS").findChildren(QCheckBox):
        box.setChecked(box.text() == "Radiation model")
    given = window.createProcessingParameters()
    assert (given["VALIDATION"], given["MODELS"]) == ("destinations", ["radiation"])
    command, is_possible = window.algorithm().asQgisProcessCommand(given, window.processingContext())
    done = subprocess.run(shlex.split(command), capture_output=True, text=True, cwd=tmp_path)
    assert is_possible and done.returncode == 0, done.stderr
    assert "radiation" in done.stdout and "DESTINATION_TOTALS" in done.stdout


def test_a_run_from_the_history_is_shown_as_it_was(project, job):
    window = opened("compare")
    assert {"ORIGIN_TOTALS", "DESTINATION_TOTALS", "MODEL"} <= set(window.createProcessingParameters())
    window.setParameters(job | {"VALIDATION": "spatial", "MODELS": ["gravity", "ridge"]})
    assert widget(window, "VALIDATION").currentText() == "New areas"
    given = window.createProcessingParameters()
    assert (given["VALIDATION"], given["MODELS"]) == ("spatial", ["gravity", "ridge"])
    assert not {"ORIGIN_TOTALS", "DESTINATION_TOTALS", "MODEL"} & set(given)


def test_what_is_folded_away_is_rare_or_is_told(project):
    window = opened("compare")
    window.show()
    outputs = [each.name() for each in window.algorithm().destinationParameterDefinitions()]
    shown = [name for name in outputs if widget(window, name).isVisible()]
    assert shown == ["OUTPUT", "REPORT", "ORIGIN_TOTALS", "DESTINATION_TOTALS", "MODEL"]
    (line,) = (each for each in window.findChildren(QLabel) if each.text().startswith("Set under Advanced"))
    assert line.isVisible() and "Origin period = year" in line.text()
    window.mainWidget().setParameters({"ORIGIN_PERIOD": None})
    assert "Origin period" not in line.text()


def test_the_list_of_models_is_one_column_so_that_it_fits_the_page(project):
    models = widget(opened("compare"), "MODELS")
    boxes = models.findChildren(QCheckBox)
    assert models.minimumSizeHint().width() < 1.2 * max(box.sizeHint().width() for box in boxes)


def test_the_unit_follows_the_field_of_flows_until_one_is_typed(project, job):
    window = opened("compare")
    field, unit = widget(window, "FLOW_VALUE"), widget(window, "FLOW_UNIT")
    assert window.createProcessingParameters()["FLOW_UNIT"] == "items"
    assert any("What the flows count = items" in each.text() for each in window.findChildren(QLabel))
    field.setField("year")
    assert unit.text() == ""
    unit.setText("boxes")
    field.setField("items")
    assert unit.text() == "boxes"
    window = opened("compare")
    window.setParameters({name: value for name, value in job.items() if name != "FLOW_UNIT"})
    assert not window.createProcessingParameters()["FLOW_UNIT"]


def test_picking_a_layer_to_close_takes_its_selection(project):
    (pharmacies,), (practices,) = map(project.mapLayersByName, ("pharmacies", "practices"))
    pharmacies.selectByIds([1])
    closing = widget(opened("scenario"), "CLOSE_FEATURES")
    layers = closing.findChild(QComboBox)
    for layer in (pharmacies, practices):
        layers.setLayer(layer)
        layers.activated.emit(layers.currentIndex())
        assert closing.findChild(QCheckBox).isChecked() == (layer is pharmacies)


def test_one_site_is_suggested_until_a_target_is_set(project):
    window = opened("choosesites")
    assert window.createProcessingParameters()["SITES"] == 1
    window.setParameters({"SITES": 3, "TARGET": None})
    assert window.createProcessingParameters()["SITES"] == 3
    widget(window, "TARGET").setValue(2.0)
    assert not window.createProcessingParameters()["SITES"]


def test_the_model_last_saved_in_the_project_is_suggested(project, tmp_path):
    (path := tmp_path / "best.flowsim").touch()
    opened("compare").algorithmFinished.emit(True, {"MODEL": str(path)})
    assert opened("scenario").createProcessingParameters()["MODEL"] == str(path)
    assert opened("choosesites").createProcessingParameters()["MODEL"] == str(path)
    assert not opened("accessibility").createProcessingParameters()["MODEL"]  # There, it is under Advanced.


def test_sites_are_chosen_with_the_last_model_or_else_with_the_usual_layers(project, tmp_path):
    def filled(window):
        given = window.createProcessingParameters()
        return {name: value for name, value in given.items() if value and name.startswith(("ORIGIN", "DEST", "MODEL"))}

    plain = filled(opened("choosesites"))
    assert [project.mapLayer(plain[name]).name() for name in ("ORIGINS", "DESTINATIONS")] == ["practices", "pharmacies"]
    assert plain["ORIGIN_MASS"] == "patients"
    (path := tmp_path / "best.flowsim").touch()
    opened("compare").algorithmFinished.emit(True, {"MODEL": str(path)})
    window = opened("choosesites")
    assert filled(window) == {"MODEL": str(path)}
    widget(window, "MODEL").setFilePath("")
    assert filled(window) == plain
    for earlier_run in (plain, plain | {"MODEL": str(path)}, {"ORIGINS": plain["ORIGINS"]}):
        window = opened("choosesites")
        window.setParameters(earlier_run)
        assert filled(window) == earlier_run


def test_the_dialog_of_an_example_is_kept_alive_too(project):
    assert opened("close-and-choose") in dialog._ALIVE


def test_a_script_gets_no_output_that_it_did_not_ask_for(small):
    results = processing.run("flowsim:compare", small | {"MODELS": "gravity", "VALIDATION": "none"})
    assert not {"ORIGIN_TOTALS", "DESTINATION_TOTALS", "MODEL"} & set(results)


def test_a_choice_can_be_given_by_its_position(small, qgis_process):
    by_name = processing.run("flowsim:compare", small | {"MODELS": "gravity_production", "VALIDATION": "none"})
    assert processing.run("flowsim:compare", small | {"MODELS": [1], "VALIDATION": 6})["CPC"] == by_name["CPC"]
    results = qgis_process("compare", **small, MODELS=1, VALIDATION=6).results
    assert (results["BEST_MODEL"], results["CPC"]) == ("gravity_production", pytest.approx(by_name["CPC"]))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["id", "Beds", "total_staff"], ["Beds"]),
        (["id", "enrolment_2017", "governance"], ["enrolment_2017"]),
        (["id", "POP2021", "pop_density"], ["POP2021"]),
        (["id", "NetFloorArea"], ["NetFloorArea"]),
        (["id", "pop2011", "pop2021"], []),
        (["id", "size_band", "popular"], []),
    ],
)
def test_a_mass_is_suggested_by_a_word_in_its_name_unless_that_is_ambiguous(names, expected):
    (mass,) = (each for each in places() if each.name == "DESTINATION_MASS")
    assert suggestions.usual_fields(mass, names) == expected


def test_the_dialog_is_found_by_its_name_in_qgis_4_2(monkeypatch):
    """That QGIS cannot be installed beside this one, so an empty class stands in for its dialog."""
    renamed = type("AlgorithmWidget", (), {})
    monkeypatch.setitem(sys.modules, "processing.gui.algorithm_widget", SimpleNamespace(AlgorithmWidget=renamed))
    assert dialog._standard_dialog() is renamed


def test_qgis_makes_its_plain_dialog_if_neither_name_is_known(monkeypatch):
    for name in dialog.STANDARD_DIALOGS:
        monkeypatch.setitem(sys.modules, name.partition(":")[0], None)
    assert dialog.algorithm_dialog(None, [], None) is None
