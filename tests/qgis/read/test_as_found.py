"""Published files through ``qgis_process``, with no editing. The right readings are in ``as_found/README.md``.

Starting that program takes most of the time, so further checks of a file run in this process.
"""

import pandas as pd
import pytest
from probe import frame, run
from qgis.core import QgsVectorLayer

ARIZONA = {
    "FLOWS": "irs_arizona_outflow_2010_2011.xls",
    "FLOW_ORIGIN": "Origin from Arizona State Code;Origin from Arizona County Code",
    "FLOW_DESTINATION": ["Destination to State Code", "Destination to County Code"],
    "FLOW_VALUE": "Number of returns",
}
# As the dialog names the fields under a title.
VERMONT = {
    "FLOWS": "irs_vermont_inflow_2010_2011.xls",
    "FLOW_ORIGIN": "Field3;Field4",
    "FLOW_DESTINATION": "Field1;Field2",
    "FLOW_VALUE": "Field7",
}
NETHERLANDS = {
    "FLOWS": "cbs_regions_2016_2018.csv",
    "FLOW_ORIGIN": "RegioVanVertrek",
    "FLOW_DESTINATION": "RegioVanVestiging",
    "FLOW_VALUE": "TussenGemeentenVerhuisdePersonen_1",
}
CHICAGO = {
    "FLOWS": "chicago_charter_schools.xlsx",
    "FLOW_ORIGIN": "ZONESCH_ID",
    "FLOW_DESTINATION": "ATTSCH_ID",
    "FLOW_VALUE": "TOTAL_RESIDING",
}
ITALY = {"FLOWS": "italy_by_age.csv", "FLOW_ORIGIN": "orig", "FLOW_DESTINATION": "dest", "FLOW_VALUE": "flow"}


@pytest.fixture
def found(qgis_process, real_data, tmp_path):
    """Run an algorithm on one of the files, and give its output with the log in ``attrs``."""

    def read(algorithm, source="FLOWS", **parameters):
        parameters[source] = real_data / "as_found" / parameters[source]
        log = qgis_process(algorithm, **parameters, OUTPUT="out.csv").log
        table = pd.read_csv(tmp_path / "out.csv", dtype=str, na_values=[".."])
        index = table.columns[0] if algorithm == "exportmatrix" else ["origin", "destination"]
        table = table.set_index(index).apply(pd.to_numeric, errors="coerce")
        table.attrs["log"] = log
        return table

    return read


def drawn(real_data, **parameters):
    """The flow of each line that ``flowlines`` draws from one of the files."""
    parameters["FLOWS"] = real_data / "as_found" / parameters["FLOWS"]
    typed = {key: value if isinstance(value, list) else str(value) for key, value in parameters.items()}
    return frame(run("flowlines", **typed)).set_index(["origin", "destination"])["flow"]


@pytest.mark.parametrize(
    ("name", "settings", "pairs", "total", "pair", "flow"),
    [
        ("us_states_2016_matrix.xls", {"ORIGINS_IN": "columns"}, 2550, 7_552_536, ("California", "Texas"), 69_945),
        ("egypt_1960_matrix.csv", {"UNPAIRED": "in_order"}, 121, 25_772_042, ("Cairo", "Alexandria"), 31_049),
        ("us_divisions_matrix.csv", {}, 72, 10_122_578, ("New England", "Pacific"), 103_119),
    ],
)
def test_matrices(found, name, settings, pairs, total, pair, flow):
    flows = found("importmatrix", "INPUT", INPUT=name, **settings)["flow"]
    assert (len(flows), flows.sum(), flows[pair]) == (pairs, total, flow)


@pytest.mark.parametrize(
    ("inputs", "pairs", "total", "withheld", "pair", "flow"),
    [
        (ARIZONA, 1351, 96_433, "'-1' in 4 rows", ("04013", "04021"), 5360),
        (VERMONT, 214, 8668, "'d' in 8 rows", ("50011", "50007"), 330),
    ],
)
def test_irs_sheets(found, real_data, inputs, pairs, total, withheld, pair, flow):
    def county(text):
        state, number = map(int, text.split("_"))
        return f"{state:02}{number:03}" if state < 57 and number else None

    matrix = found("exportmatrix", **inputs)
    assert withheld in matrix.attrs["log"]
    cells = {(county(o), county(d)): value for (o, d), value in matrix.stack().items() if value > 0}
    moves = {(o, d): value for (o, d), value in cells.items() if o and d and o != d}
    assert (len(moves), sum(moves.values()), moves[pair]) == (pairs, total, flow)

    path = real_data / "us_county_migration" / "zones.csv"
    places = {"ORIGINS": path, "ORIGIN_ID": "id", "ORIGIN_PERIOD": "period"}
    lines = drawn(real_data, **inputs, **places, UNMATCHED="skip", INTRAZONAL="exclude")
    known = set(pd.read_csv(path, dtype=str)["id"])  # It lacks a few counties, such as Alaska's.
    assert lines.to_dict() == {ends: value for ends, value in moves.items() if known.issuperset(ends)}


def test_dutch_lines_that_are_wrapped_in_quotes(found, real_data):
    places = {"ORIGINS": real_data / "nl_regional_migration" / "zones.csv", "ORIGIN_ID": "id"}
    lines = found("gravity", **NETHERLANDS, FLOW_PERIOD="Perioden", **places, ORIGIN_PERIOD="period", VALIDATION="none")
    assert lines.loc[[("CR23", "CR40"), ("CR40", "CR23")], "observed"].tolist() == [4620, 2707]
    assert "4,800 rows" in lines.attrs["log"] and "2,322,382" in lines.attrs["log"]


def test_dutch_lines_in_a_layer_that_splits_them_at_the_quotes(real_data):
    path = real_data / "as_found" / NETHERLANDS["FLOWS"]
    uri = f"{path.as_uri()}?type=csv&geomType=none&delimiter=;%22&quote=&escape=&skipEmptyFields=yes"
    places = {"ORIGINS": str(real_data / "nl_regional_migration" / "zones.csv"), "ORIGIN_ID": "id"}
    flows = NETHERLANDS | {"FLOWS": QgsVectorLayer(uri, "cbs", "delimitedtext")}
    assert frame(run("flowlines", **flows, **places))["flow"].sum() == 2_322_382


def test_chicago_workbook_with_its_data_on_the_second_sheet(found, real_data):
    origins = real_data / "chicago_high_schools" / "origins.csv"
    matrix = found("exportmatrix", **CHICAGO)
    assert "Read 7,395 rows" in matrix.attrs["log"]
    assert matrix[matrix.index.isin(pd.read_csv(origins, dtype=str)["id"])].sum().sum() == 77_544
    places = {"ORIGINS": origins, "ORIGIN_ID": "id", "DESTINATIONS": origins.with_name("destinations.csv")}
    year = {"FLOW_PERIOD": "SCHOOL_YEAR", "PERIOD": "2018-2019", "ORIGIN_PERIOD": "period"}
    assert drawn(real_data, **CHICAGO, **places, **year, UNMATCHED="skip")["609756", "400085"] == 183


def test_italian_age_groups_are_summed(found, real_data, tmp_path):
    assert found("exportmatrix", **ITALY).sum().sum() == 2_120_516
    year = {"FLOWS": str(real_data / "as_found" / ITALY["FLOWS"]), "FLOW_PERIOD": "year", "PERIOD": "1970"}
    path = run("exportmatrix", **ITALY | year, OUTPUT=str(tmp_path / "1970.csv"))
    assert pd.read_csv(path, index_col=0).loc["South", "North-West"] == 101_519


def test_helsinki_travel_times_with_minus_one_for_no_route(found, real_data, tmp_path):
    times = pd.read_csv(real_data / "as_found" / "helsinki_travel_times.txt", sep=";")
    times[["from_id"]].assign(people=1).to_csv(tmp_path / "cells.csv", index=False)
    (tmp_path / "shop.csv").write_text("id\n5976964\n")
    places = {"ORIGINS": "cells.csv", "ORIGIN_ID": "from_id", "ORIGIN_MASS": "people"}
    places |= {"DESTINATIONS": "shop.csv", "DESTINATION_ID": "id"}
    costs = {"COSTS": "helsinki_travel_times.txt", "COST_ORIGIN": "from_id", "COST_DESTINATION": "to_id"}
    field = (times == -1).sum().idxmax()
    lines = found("allocate", "COSTS", **places, **costs, COST_VALUE=field, DECAY_VALUE=2)
    routes = times[times[field] != -1]
    assert 0 < len(routes) < len(times) == 450
    assert lines["distance"].droplevel(1).to_dict() == dict(zip(routes["from_id"].astype(str), routes[field]))
