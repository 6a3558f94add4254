"""Ids in several fields. The places are synthetic, and each flow is made from its ends, so a wrong match shows."""

import numpy as np
import pandas as pd
import pytest

from flowsim.core import FlowData, InputError, catchments, compare, distances, flow_lines, predict
from flowsim.core.inputs.flow_list import read_flow_list

CODES = [(4, 13), (4, 21), (1, 11), (11, 1), (35, 101), (40, 13)]
# The ways to write an id: in two fields, or in one.
SPELLINGS = {
    "numbers": lambda state, county: (state, county),
    "floats": lambda state, county: (float(state), float(county)),
    "padded": lambda state, county: (f"{state:02}", f"{county:03}"),
    "whole text": lambda state, county: (f"{state:02}{county:03}",),
    "whole number": lambda state, county: (1000 * state + county,),
    "with a dash": lambda state, county: (f"{state:02}-{county:03}",),
}


def id_columns(prefix, codes, spelling):
    return pd.DataFrame([SPELLINGS[spelling](*each) for each in codes]).add_prefix(prefix)


def zones(spelling, codes=CODES):
    at = np.arange(len(codes))
    ids = id_columns("id", codes, spelling)
    return {"origins": ids.assign(lon=5 + at / 10, lat=52 + at % 3 / 10), "origin_id": list(ids)}


def pairs(spelling, kind="flow", codes=CODES):
    ends = [(i, j) for i in range(len(codes)) for j in range(len(codes))]
    starts, stops = (id_columns(name, [codes[pair[at]] for pair in ends], spelling) for at, name in enumerate("od"))
    table = pd.concat([starts, stops], axis=1).assign(n=[10 * i + j + 1 for i, j in ends])
    return {f"{kind}s": table, f"{kind}_origin": list(starts), f"{kind}_destination": list(stops), f"{kind}_value": "n"}


def assert_matched(lines):
    i, j = (((lines[end] - 5) * 10).round() for end in ("_lon0", "_lon1"))
    assert len(lines) == len(CODES) ** 2
    assert (lines["flow"] == 10 * i + j + 1).all()


@pytest.mark.parametrize("of_places", SPELLINGS)
@pytest.mark.parametrize("of_flows", ["numbers", "floats", "padded"])
def test_parts_match_however_either_side_spells_them(of_places, of_flows):
    for places, flows in ((zones(of_places), pairs(of_flows)), (zones(of_flows), pairs(of_places))):
        before = flows["flows"].copy()
        lines = flow_lines(**places, **flows)
        assert_matched(lines)
        ids = places["origins"][places["origin_id"]].astype(str).replace(r"\.0$", "", regex=True)
        assert set(map(str, lines["origin"])) == set(ids.agg("_".join, axis=1))
        assert flows["flows"].equals(before)
        assert_matched(flow_lines(lines, **places))


def test_parts_that_could_be_two_places_stop_the_run():
    places = zones("whole text", [(4, 13), (4, 21), (40, 13), (40, 21)])
    with pytest.raises(InputError, match="'4' and '13' could be the id '04013' or '40013'"):
        flow_lines(**places, **pairs("numbers", codes=CODES[:2]))
    assert set(flow_lines(**places, **pairs("padded", codes=CODES[:2]))["origin"]) == {"04013", "04021"}
    run_together = {"origins": places["origins"].assign(id0=[111, 12, 13, 14]), "origin_id": "id0"}
    with pytest.raises(InputError, match="'111' could be '1' and '11', or '11' and '1'"):
        flow_lines(**run_together, **pairs("numbers", codes=[(1, 11), (11, 1), (1, 2), (1, 3)]), unmatched="skip")


def test_text_parts_totals_and_unknown_parts():
    places = pd.DataFrame({"id": ["Cook, IL", "Cook, GA"], "lon": [-87.8, -83.4], "lat": [41.8, 31.2]})
    rows = [("Cook", "IL", "Cook", "GA", 5), ("Cook", "GA", "Cook", "IL", 2), ("Cook", "IL", "Total", "GA", 5)]
    fields = {"flow_origin": ["a", "b"], "flow_destination": ("c", "d")}
    flows = pd.DataFrame(rows, columns=[*"abcd", "flow"])
    lines = flow_lines(flows, places, **fields)
    assert dict(zip(lines["origin"], lines["flow"], strict=True)) == {"Cook, IL": 5, "Cook, GA": 2}
    with pytest.raises(InputError, match="field 'c \\+ d' holds 'Lake_GA'"):
        flow_lines(flows.replace("Total", "Lake"), places, **fields)


def test_two_layers_that_spell_their_parts_differently_are_the_same_places():
    for spelling in ("padded", "whole number"):
        other = zones(spelling)
        sides = zones("numbers") | {"destinations": other["origins"], "destination_id": other["origin_id"]}
        assert FlowData(**sides, **pairs("numbers")).geography.same_places
        assert_matched(flow_lines(**sides, **pairs("numbers")))


def test_with_no_places_both_ends_are_spelt_alike():
    flows = pd.DataFrame([("04", "013", 4, 21), ("04", "021", 4, 13)], columns=list("abcd"))
    found = read_flow_list(flows, flow_origin=["a", "b"], flow_destination=["c", "d"])
    assert found.destinations.values.tolist() == found.origins.values.tolist() == ["04_013", "04_021"]


def test_catchments_know_a_place_s_own_flow():
    leaders = catchments(**zones("whole text"), **pairs("numbers"), exclude_own=True).set_index("id")["destination"]
    assert (leaders["04013"], leaders["40013"]) == ("40013", "35101")


def test_a_saved_model_remembers_the_fields_of_places_and_costs(tmp_path):
    whole = FlowData(**zones("whole number"), **pairs("whole number"), **pairs("whole number", "cost"))
    expected = np.sort(predict(compare(whole, models=["gravity"], validation="none")).pairs["predicted"])
    data = FlowData(**zones("numbers"), **pairs("padded"), **pairs("numbers", "cost"))
    compare(data, models=["gravity"], validation="none").save(path := tmp_path / "m.flowsim", keep_small_counts=True)
    again = {"origins": zones("padded")["origins"], "costs": pairs("floats", "cost")["costs"]}
    for tables, first in (({}, "4_13"), (again, "04_013"), (zones("whole text"), "04013")):
        forecast = predict(path, **tables).pairs
        np.testing.assert_allclose(np.sort(forecast["predicted"]), expected, rtol=1e-6)
        assert first in set(forecast["origin"])
    assert FlowData(**zones("padded"), **pairs("numbers"), costs=distances(**zones("padded"))).total == whole.total


@pytest.mark.parametrize("code", [-1, -9, -99, "-999", -9998, -666666666.0])
def test_a_negative_code_is_a_withheld_count(code):
    flows = pairs("numbers")
    values = flows["flows"]["n"].tolist()
    coded, empty = (flows | {"flows": flows["flows"].assign(n=[1, each, *values[2:]])} for each in (code, None))
    data = FlowData(**zones("numbers"), **coded)
    assert data.total == sum(values) - 2
    assert data.summary == FlowData(**zones("numbers"), **empty).summary
    assert len(flow_lines(**zones("numbers"), **coded)) == len(values) - 1
    changes = coded | {"flows": coded["flows"].rename(columns={"n": "net_moves"}), "flow_value": "net_moves"}
    assert flow_lines(**zones("numbers"), **changes)["flow"].min() == float(code)
