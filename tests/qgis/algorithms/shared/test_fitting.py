"""What the algorithms that fit models share: outputs, errors, packages and progress."""

import re
import sys

import pandas as pd
import processing
import pytest
from probe import column
from qgis.core import QgsProcessingException, QgsProcessingFeedback

OUTPUTS = {
    "gravity": {"FIT": "aic", "ORIGIN_EFFECTS": "decay", "COEFFICIENTS": "std_error", "ORIGIN_TOTALS": "error"},
    "xgboost": {"IMPORTANCE": "feature", "ROUNDS_SCORES": "validation", "GRID_RESULTS": "chosen", "SKILL": "cpc"},
    "hurdle": {"OUTPUT": "probability", "PREDICTIONS": "hurdle", "DESTINATION_TOTALS": "observed"},
}
SETTINGS = {
    "gravity": {"CONSTRAINT": "production", "LOCAL_DECAY": "origin", "COMPETING_DESTINATIONS": True},
    "xgboost": {"GRID": '{"max_depth": [2, 3]}', "ROUNDS": 5, "DROP_FEATURES": True, "THRESHOLD": 100},
    "hurdle": {"ROUNDS": 5, "XGB_PARAMS": '{"subsample": 0.8}'},
}


@pytest.mark.parametrize("algorithm", OUTPUTS)
def test_each_family_writes_its_own_outputs(job, algorithm):
    parameters = job | SETTINGS[algorithm] | dict.fromkeys(OUTPUTS[algorithm], "TEMPORARY_OUTPUT")
    results = processing.run(f"flowsim:{algorithm}", parameters)
    assert results["BEST_MODEL"].startswith(algorithm)
    for output, field in OUTPUTS[algorithm].items():
        assert any(value is not None for value in column(results[output], field)), output


@pytest.mark.parametrize(
    ("change", "row", "message"),
    [
        ({"FLOW_VALUE": "trips"}, "", "no field 'trips'.*origin, destination, flow"),
        ({}, "1,UK,100\n", "UK.*UNMATCHED=skip"),
        ({}, "1,2,-5\n", "negative"),
    ],
)
def test_bad_input_fails_clearly_and_leaves_files_alone(small, qgis_process, tmp_path, change, row, message):
    with (tmp_path / "flows.csv").open("a") as file:
        file.write(row)
    for name in ("out.gpkg", "report.html"):
        (tmp_path / name).write_text("earlier")
    before = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    done = qgis_process("gravity", **small | change, OUTPUT="out.gpkg", REPORT="report.html", check=False)
    assert done.returncode != 0
    assert re.search(message, done.stderr) and "Traceback" not in done.stderr
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("algorithm", "settings", "package"),
    [
        ("compare", {}, "xgboost"),
        ("xgboost", {}, "xgboost"),
        ("hurdle", {}, "xgboost"),
        ("adastem", {"BASE": "xgboost"}, "xgboost"),
        ("ensemble", {}, "xgboost"),
        ("ensemble", {"MEMBERS": ["gravity", "history"]}, "xgboost"),
        ("ensemble", {"WEIGHTS": '{"gravity": 1, "hurdle": 1}'}, "xgboost"),
        ("gravity", {"DISTANCE": "geodesic"}, "pyproj"),
    ],
)
def test_a_missing_package_is_named_before_any_layer_is_read(small, monkeypatch, algorithm, settings, package):
    monkeypatch.setitem(sys.modules, package, None)
    feedback = QgsProcessingFeedback()
    with pytest.raises(QgsProcessingException, match=f"lacks the Python package {package}"):
        processing.run(f"flowsim:{algorithm}", small | settings, feedback=feedback)
    assert "Read " not in feedback.textLog()


def test_models_without_trees_need_no_xgboost(small, monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    settings = {"MEMBERS": ["gravity", "radiation", "ridge", "adastem"], "COMBINE": "mean", "VALIDATION": "none"}
    assert processing.run("flowsim:ensemble", small | settings)["BEST_MODEL"] == "ensemble"


def test_progress_rises_in_small_steps(job):
    feedback, steps = QgsProcessingFeedback(), [0.0]
    feedback.progressChanged.connect(steps.append)
    processing.run("flowsim:gravity", job | {"VALIDATION": "destinations"}, feedback=feedback)
    assert steps == sorted(steps) and steps[-1] >= 99
    assert pd.Series(steps).diff().max() < 15


@pytest.mark.parametrize("suffix", ["csv", "gpkg"])
@pytest.mark.parametrize("algorithm", ["gravity", "flowlines"])
def test_a_total_in_a_field_that_no_parameter_names_counts_once(small, tmp_path, algorithm, suffix):
    flows, path = pd.read_csv(small["FLOWS"]), tmp_path / "by_sex.csv"
    parts = {"Total": flows["flow"], "Men": flows["flow"] - 1, "Women": 1}
    pd.concat(flows.assign(sex=sex, flow=flow) for sex, flow in parts.items()).to_csv(path, index=False)
    path = processing.run("native:savefeatures", {"INPUT": str(path), "OUTPUT": str(tmp_path / f"copy.{suffix}")})
    inputs = {name: value for name, value in small.items() if name != "ORIGIN_MASS"}
    lines = processing.run(f"flowsim:{algorithm}", inputs | {"FLOWS": path["OUTPUT"], "OUTPUT": "memory:"})["OUTPUT"]
    assert sum(column(lines, "observed" if algorithm == "gravity" else "flow")) == flows["flow"].sum()


@pytest.mark.parametrize("keep", [False, True])
def test_the_saved_model_holds_a_small_count_only_on_request(small, tmp_path, keep):
    model, pairs = str(tmp_path / "model.flowsim"), str(tmp_path / "pairs.csv")
    processing.run("flowsim:gravity", small | {"MODEL": model, "KEEP_SMALL_COUNTS": keep})
    processing.run("flowsim:predict", {"MODEL": model, "PIVOT": True, "PAIRS": pairs})
    assert (pd.read_csv(pairs).query("origin == 1 and destination == 2")["predicted"].item() == 3) == keep
