"""``flowsim:compare``: real data, and which of the chosen models are fitted."""

from pathlib import Path

import pandas as pd
import processing
import pytest
from probe import column
from qgis.core import QgsApplication, QgsProcessingFeedback, QgsVectorLayer

from flowsim.core.models.registry import MODELS
from flowsim.core.options import DEFAULT_MODELS


def test_dutch_migration(real_data, qgis_process, tmp_path):
    folder = real_data / "nl_municipal_migration"
    done = qgis_process(
        "compare",
        **{"ORIGINS": folder / "zones.csv", "ORIGIN_ID": "id", "ORIGIN_MASS": "population", "ORIGIN_PERIOD": "period"},
        **{f"FLOW_{name.upper()}": name for name in ("origin", "destination", "period")},
        **{"FLOWS": folder / "flows.csv.gz", "FLOW_VALUE": "flow", "MODELS": "gravity,xgboost,hurdle"},
        **{"OUTPUT": "flows.gpkg", "REPORT": "report.html", "SKILL": "skill.csv"},
    )
    cpc = pd.read_csv(tmp_path / "skill.csv").query("sample == 'held_out'").set_index("model")["cpc"]
    assert cpc["persistence"] == pytest.approx(0.815, abs=0.001)
    assert cpc["gravity"] == pytest.approx(0.61, abs=0.01)
    assert min(cpc["xgboost"], cpc["hurdle"]) >= 0.68
    assert done.results["CPC"] == pytest.approx(cpc[done.results["BEST_MODEL"]])
    assert "No model beat the baseline: Last observed flows (persistence)." in done.log
    lines = QgsVectorLayer(done.results["OUTPUT"])
    names = ["origin", "destination", "period", "distance", "observed", "predicted", "error", "sample"]
    assert lines.fields().names()[1:9] == names
    assert lines.renderer().type() == "RuleRenderer"


def test_chicago_schools(real_data):
    """Two layers with equal ids, distances of zero and a mass of zero."""
    folder = real_data / "chicago_high_schools"
    results = processing.run(
        "flowsim:compare",
        {name.upper(): str(folder / f"{name}.csv") for name in ("origins", "destinations", "flows")}
        | {f"FLOW_{name.upper()}": name for name in ("origin", "destination", "period")}
        | {
            "ORIGIN_ID": "id",
            "ORIGIN_PERIOD": "period",
            "ORIGIN_MASS": "resident_students",
            "DESTINATION_MASS": "enrolment_2017",
        }
        | {"FLOW_VALUE": "flow", "MODELS": "gravity,xgboost,hurdle", "SKILL": "memory:"},
    )
    skill = {row["model"]: row["cpc"] for row in results["SKILL"].getFeatures() if row["sample"] == "held_out"}
    assert skill["persistence"] == pytest.approx(0.93, abs=0.005)
    assert skill["persistence"] > results["CPC"] > skill["gravity"] > skill["mean"]


@pytest.mark.parametrize(
    ("chosen", "validation", "fitted"),
    [
        (None, "auto", ["gravity", "xgboost", "boosted_gravity"]),
        ([*DEFAULT_MODELS, "ridge"], "none", ["gravity", "xgboost", "boosted_gravity", "ridge"]),
        (["history", "gravity"], "auto", ["gravity", "history"]),
        (["history"], "none", ["history"]),
    ],
)
def test_without_a_forecast_history_is_left_out_beside_boosted_gravity_and_the_log_says_so(
    small, chosen, validation, fitted
):
    """The hurdle is never fitted here, since no flow is zero."""
    feedback = QgsProcessingFeedback()
    settings = {"MODELS": chosen, "VALIDATION": validation, "FOLDS": 2, "SKILL": "memory:"}
    results = processing.run("flowsim:compare", small | settings, feedback=feedback)
    assert set(column(results["SKILL"], "model")) == {*fitted, "mean"}
    assert ("history is left out" in feedback.textLog()) == ("history" not in fitted)


def test_history_is_fitted_for_a_forecast(job):
    feedback = QgsProcessingFeedback()
    results = processing.run("flowsim:compare", job | {"MODELS": "gravity,history"}, feedback=feedback)
    assert results["BEST_MODEL"] == "history" and "history is left out" not in feedback.textLog()


def test_the_help_describes_every_model_of_the_registry():
    help = QgsApplication.processingRegistry().algorithmById("flowsim:compare").parameterDefinition("MODELS").help()
    assert [name for name, spec in MODELS.items() if f"{spec.title}: {spec.summary}." not in help] == []


@pytest.mark.parametrize("mass", [None, "floor_area"])
def test_the_log_and_the_report_say_when_destinations_have_no_mass(job, mass):
    feedback = QgsProcessingFeedback()
    given = job | {"DESTINATION_MASS": mass, "MODELS": "gravity"}
    report = Path(processing.run("flowsim:compare", given, feedback=feedback)["REPORT"]).read_text(encoding="utf-8")
    assert ["destinations have no mass" in text for text in (feedback.textLog(), report)] == [mass is None] * 2
