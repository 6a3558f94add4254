"""FLOW_SEGMENT in the Toolbox."""

import pandas as pd
import processing
import pytest

from tests.support.modes import MODES, modes

WORLD = modes(10)


def run(algorithm, tmp_path, outputs, **inputs):
    paths = {name: str(tmp_path / f"{algorithm}_{name}.csv") for name in outputs}
    processing.run(f"flowsim:{algorithm}", inputs | paths | {"OUTPUT": "memory:"})
    return {name: pd.read_csv(path) for name, path in paths.items()}


def data(tmp_path, trips, **fields):
    WORLD.zones.to_csv(tmp_path / "zones.csv", index=False)
    trips.to_csv(tmp_path / "trips.csv", index=False)
    layers = {"ORIGINS": str(tmp_path / "zones.csv"), "FLOWS": str(tmp_path / "trips.csv")}
    ids = {"ORIGIN_ID": "id", "FLOW_ORIGIN": "from", "FLOW_DESTINATION": "to"}
    return layers | ids | {"ORIGIN_MASS": "people"} | fields


def test_from_a_fit_to_a_scenario_no_layer_counts_a_flow_twice(tmp_path):
    model, totals = str(tmp_path / "modes.flowsim"), ["ORIGIN_TOTALS", "ALL_SEGMENTS_ORIGINS"]
    inputs = data(tmp_path, WORLD.trips, FLOW_VALUE="trips", FLOW_SEGMENT="mode", CONSTRAINT="production", MODEL=model)
    fit = run("gravity", tmp_path, [*totals, "COEFFICIENTS", "FIT", "SKILL", "ORIGIN_EFFECTS"], **inputs)
    for name in ("COEFFICIENTS", "FIT", "SKILL", "ORIGIN_EFFECTS"):
        assert set(fit[name]["segment"]) == {*MODES, "all"}
    later = [run("predict", tmp_path, totals, MODEL=model), run("scenario", tmp_path, totals, MODEL=model, CLOSE="Z01")]
    for tables in (fit, *later):
        assert set(tables["ORIGIN_TOTALS"]["segment"]) == set(MODES)
        assert len(tables["ALL_SEGMENTS_ORIGINS"]) == len(WORLD.zones)
        for name in totals:
            assert tables[name]["predicted"].sum() == pytest.approx(WORLD.trips["trips"].sum(), rel=0.001)


def test_a_field_of_flows_for_each_segment_with_trees(tmp_path):
    wide = WORLD.trips.pivot_table("trips", ["from", "to"], "mode", "sum", 0).reset_index()
    inputs = data(tmp_path, wide, FLOW_SEGMENT_FIELDS="car;foot", VALIDATION="none")
    assert set(run("xgboost", tmp_path, ["IMPORTANCE"], **inputs)["IMPORTANCE"]["segment"]) == {"car", "foot", "all"}
