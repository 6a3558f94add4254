"""GROUP: reading the groups, their statistics, and who bears the change of a scenario."""

import numpy as np
import pandas as pd
import pytest

from flowsim.core import FlowData, InputError, allocate, compare, scenario
from flowsim.core.jobs.shared.groups import gini

RNG = np.random.default_rng(5)
HOMES = pd.DataFrame({"zone": np.arange(30), "people": RNG.integers(50, 900, 30), "fifth": np.arange(30) % 3 * 4 + 2})
HOMES = HOMES.assign(lon=RNG.uniform(0, 0.2, 30), lat=RNG.uniform(0, 0.2, 30), kind=["town", "farm"] * 15)
SHOPS = pd.DataFrame({"zone": list("ABCD"), "floor": [3, 1, 2, 5], "lon": [0, 0.2, 0, 0.2], "lat": [0, 0, 0.2, 0.2]})
PLACES = {"origins": HOMES, "origin_id": "zone", "origin_mass": "people"}
PLACES |= {"destinations": SHOPS, "destination_mass": "floor"}


@pytest.fixture(scope="module")
def huff():
    return allocate(**PLACES, decay_value=2)


@pytest.mark.parametrize("seed", range(5))
def test_gini_is_half_the_relative_mean_difference(seed):
    rng = np.random.default_rng(seed)
    values, weights = rng.integers(0, 6, 20).astype(float), rng.integers(0, 4, 20)
    people = np.repeat(values, weights)
    assert gini(values, weights) == pytest.approx(np.abs(people[:, None] - people).mean() / (2 * people.mean()))


def test_a_scenarios_groups_are_the_sums_of_their_origins(huff, tmp_path):
    result = scenario(huff, close="A", group="fifth", group_layer=HOMES[::-1], within=12)
    table = result.groups.set_index("group")
    assert table.index.tolist() == ["2", "6", "10", "All origins"]
    for label, rows in result.origin_totals.groupby(HOMES["fifth"].astype(str)):
        before = np.average(rows["baseline_distance"], weights=rows["baseline"])
        after = np.average(rows["predicted_distance"], weights=rows["predicted"])
        expected = {"origins": 10, "demand": rows["predicted"].sum(), "unserved": 0}
        expected |= {"mean_before": before, "mean": after, "change": after - before}
        expected["displaced"] = rows["displaced"].sum() / rows["baseline"].sum()
        expected["beyond"] = np.average(rows["nearest"] > 12, weights=rows["predicted"])
        expected["beyond_before"] = np.average(rows["nearest"] - rows["nearest_change"] > 12, weights=rows["baseline"])
        assert table.loc[label, list(expected)].to_dict() == pytest.approx(expected)
    assert table.loc["All origins", "mean"] == pytest.approx(result.mean_distance())
    result.report(tmp_path / "report.html")
    assert f"group {table['change'].idxmax()} loses most" in (tmp_path / "report.html").read_text("utf-8")


def test_unserved_flow_counts_as_demand_and_as_beyond():
    result = scenario(allocate(**PLACES, decay_value=2, max_distance=16), close="A", group="kind", group_layer=HOMES)
    overall = result.groups.iloc[-1]
    assert overall["demand"] == pytest.approx(HOMES["people"].sum())
    assert overall["unserved"] == pytest.approx(result.unserved.sum() / overall["demand"]) and overall["unserved"] > 0


@pytest.mark.parametrize("field", ["fifth", "kind"])
def test_the_group_may_come_from_a_layer_the_edited_origins_or_the_model(huff, field):
    flows = huff.pairs.assign(flow=huff.pairs["predicted"].round())
    names = {"flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow"}
    fitted = compare(FlowData(**PLACES, origin_fields=field, flows=flows, **names), ["gravity"], validation="none")
    renamed = HOMES.assign(code=HOMES["zone"].map("{:03d}".format)).drop(columns="zone")
    own, *others = (
        scenario(fitted, close="B", group=field.upper(), **source).groups
        for source in ({}, {"origins": HOMES}, {"group_layer": renamed, "group_id": "code"})
    )
    assert len(own) == HOMES[field].nunique() + 1
    for other in others:
        pd.testing.assert_frame_equal(own, other)


def test_origins_without_a_group_and_deleted_ones_are_still_counted(huff):
    result = scenario(huff, origins=HOMES[1:], group="kind", group_layer=HOMES[:20])
    assert result.groups.set_index("group")["origins"].to_dict() == {
        "farm": 10,
        "town": 10,
        "No group": 10,
        "All origins": 30,
    }
    assert any("gives no group to the origin 20, 21" in note for note in result.notes)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"group": "fifth"}, "does not hold that field. Give GROUP_LAYER"),
        ({"group_layer": HOMES}, "GROUP is not"),
        ({"within": 3}, "Give GROUP too"),
        ({"group": "sixth", "group_layer": HOMES}, "has no field 'sixth'"),
        ({"group": "floor", "group_layer": SHOPS}, "holds no origin's id"),
        ({"group": "kind", "group_layer": HOMES.assign(kind=None)}, "0 different values"),
        (
            {"group": "kind", "group_layer": pd.concat([HOMES, HOMES[3:4].assign(kind="x")])},
            "origin 3 in more than",
        ),
    ],
)
def test_groups_that_cannot_be_read_are_refused(huff, keywords, message):
    with pytest.raises(InputError, match=message):
        scenario(huff, close="A", **keywords)
