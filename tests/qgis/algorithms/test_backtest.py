"""The backtest algorithm in QGIS."""

import pandas as pd
import processing
import pytest
from qgis.core import QgsProcessingException, QgsVectorLayer
from railway import FIELDS, railway


@pytest.fixture
def parameters(tmp_path):
    inputs = railway([3], months=6, lines=3)
    for name in ("origins", "flows"):
        inputs[name].to_csv(tmp_path / f"{name}.csv", index=False)
    files = {"ORIGINS": "origins.csv", "FLOWS": "flows.csv", "EVENTS": "events.gpkg", "REPORT": "report.html"}
    fields = {name.upper(): field for name, field in FIELDS.items()}
    return {name: str(tmp_path / file) for name, file in files.items()} | fields | {"ORIGIN_ID": "id"}


def test_events_effects_and_a_report_are_written(parameters, tmp_path):
    results = processing.run("flowsim:backtest", parameters | {"BANDS": "8,20", "EFFECTS": str(tmp_path / "bands.csv")})
    (event,) = QgsVectorLayer(results["EVENTS"]).getFeatures()
    assert (event["id"], event["kind"], event["period"], event["nearest_id"]) == ("A7", "opened", "2020-04", "A6")
    assert event.hasGeometry()
    assert results["ERROR_RATIO"] == pytest.approx(abs(event["nearest_predicted"] / event["nearest_observed"] - 1))
    assert pd.read_csv(results["EFFECTS"])["to_km"].tolist() == [8, 20]
    assert "qgis_process run flowsim:backtest" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_flows_without_an_event_write_nothing(parameters, tmp_path):
    with pytest.raises(QgsProcessingException, match="no opening or closure"):
        processing.run("flowsim:backtest", parameters | {"LAST_PERIOD": "2020-03"})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["flows.csv", "origins.csv"]
