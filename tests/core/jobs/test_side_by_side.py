"""``compare_scenarios``, against figures worked out by hand."""

import pandas as pd
import pytest
from centres import station_line
from markets import KM

from flowsim.core import FlowData, InputError, allocate, compare, compare_scenarios, scenario
from flowsim.core.jobs.scenario.story import Story


def options(capacity=None):
    """120 people share three shops 1, 2 and 2 minutes away as 60, 30 and 30. Each option closes one."""
    town = pd.DataFrame({"id": ["A"], "people": [120]})
    shops = pd.DataFrame({"id": [1, 2, 3], "name": ["Near <b>", "East", "West"], "room": capacity})
    costs = pd.DataFrame({"from": "A", "to": [1, 2, 3], "minutes": [1.0, 2.0, 2.0]})
    today = allocate(
        origins=town, origin_id="id", origin_mass="people", destinations=shops, decay_value=1, flow_unit="shoppers",
        costs=costs, cost_origin="from", cost_destination="to", cost_value="minutes", cost_unit="minutes",
        destination_capacity="room" if capacity else None,
    )  # fmt: skip
    return {f"Close {shop}": scenario(today, close=shop) for shop in (1, 2, 3)}


def text_of(result, folder):
    result.report(folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def test_each_option_has_its_figures(tmp_path):
    result = compare_scenarios(options())
    table = result.table.set_index("scenario")
    assert table["closed"].tolist() == ["Near <b>", "East", "West"]
    expected = {"moved": [60, 30, 30], "mean_distance": [2, 4 / 3, 4 / 3], "extra_distance": [1, -2 / 3, -2 / 3]}
    expected |= {"mean_distance_change": [0.5, -1 / 6, -1 / 6], "largest_gain": [30, 20, 20], "total_change": [0, 0, 0]}
    assert {field: table[field].tolist() for field in expected} == {k: pytest.approx(v) for k, v in expected.items()}
    assert table.loc["Close 2", "largest_gain_at"] == "Near <b>" and not result.warnings
    page = text_of(result, tmp_path)
    assert "“Close 2” and “Close 3” give the shortest trips" in page and "60 shoppers would move" in page
    assert "on trips 0.67 minutes shorter. The shorter trips are no gain" in page
    assert "Near <b>" not in page and "(minutes)" in page


def test_options_that_all_lengthen_trips_are_not_said_to_shorten_them():
    closure = options()["Close 1"]
    costs = pd.DataFrame({"from": "A", "to": [1, 2, 3], "minutes": [1.1, 2.0, 2.0]})
    page = compare_scenarios({"Close": closure, "Detour": scenario(closure.saved, costs=costs)})._page(None)
    assert page.headline == "“Detour” adds least to the average trip"


def test_an_option_does_not_win_by_turning_people_away(tmp_path):
    result = compare_scenarios(options(capacity=[60, 200, 30]))
    assert result.table["unserved"].tolist() == pytest.approx([0, 30, 0], abs=1e-6)
    assert result.table["mean_distance"].idxmin() == 1
    assert "turn the fewest away, “Close 3” gives" in text_of(result, tmp_path)


def test_flow_with_no_place_has_not_moved_and_a_place_that_was_full_does_not_fill_up():
    # East takes 30 more of Near's 60. West was full already, so the rest has nowhere to go.
    table = compare_scenarios(options(capacity=[60, 60, 30])).table
    assert table.loc[0, ["moved", "unserved", "filled"]].tolist() == pytest.approx([30, 30, 1])


@pytest.mark.parametrize("places_are", ["stations", "homes"])
def test_the_moved_flow_is_that_of_each_first_page(places_are):
    inputs = station_line()
    saved, stops = compare(FlowData(**inputs), ["gravity"], validation="none").saved, inputs["origins"]
    edits = {"close": {"close": 5}, "delete": {"origins": stops[stops["id"] != 5]}, "open": {"open_at": (80 * KM, 0)}}
    results = {name: scenario(saved, places_are=places_are, **edit) for name, edit in edits.items()}
    assert compare_scenarios(results).table["moved"].tolist() == pytest.approx(
        [Story(each).moved for each in results.values()]
    )


def test_units_come_from_the_tables_and_are_never_guessed(tmp_path):
    tables = {name: each.destination_totals for name, each in options().items()}
    assert "Mean trip (minutes)" in text_of(compare_scenarios({k: (v, None) for k, v in tables.items()}), tmp_path)
    bare = {name: (table.drop(columns=["flow_unit", "cost_unit"]), None) for name, table in tables.items()}
    assert "Mean trip<" in text_of(compare_scenarios(bare), tmp_path)
    with pytest.raises(InputError, match="differ in their cost_unit: minutes, km"):
        compare_scenarios({"a": (tables["Close 1"], None), "b": (tables["Close 2"].assign(cost_unit="km"), None)})


def test_segments_are_added_up_and_origins_are_optional(tmp_path):
    results = options()
    expected = compare_scenarios(results).table

    def halves(table):
        flows = [field for field in ("baseline", "predicted", "change", "displaced") if field in table]
        return pd.concat(table.assign(segment=name, **{field: table[field] / 2 for field in flows}) for name in "ab")

    tables = {name: (halves(each.destination_totals), halves(each.origin_totals)) for name, each in results.items()}
    pd.testing.assert_frame_equal(compare_scenarios(tables).table, expected)
    alone = compare_scenarios({name: (each.destination_totals, None) for name, each in results.items()})
    assert alone.table["moved"].isna().all() and alone.table["mean_distance"].equals(expected["mean_distance"])
    assert "With no origin totals" in text_of(alone, tmp_path)


def test_runs_on_other_baselines_get_a_warning():
    first, second, _ = options().values()
    doubled = second.destination_totals.assign(baseline=lambda table: 2 * table["baseline"])
    assert "baseline of b is not that of a" in compare_scenarios({"a": first, "b": (doubled, None)}).warnings[0]


def test_tables_that_do_not_belong_together_are_refused():
    first, second, _ = options().values()
    wrong = {
        "not the destination totals": (second.origin_totals, second.destination_totals),
        "not from the same run": (second.destination_totals, first.origin_totals),
        "more than once": (pd.concat([second.destination_totals] * 2), None),
    }
    for message, tables in wrong.items():
        with pytest.raises(InputError, match=message):
            compare_scenarios({"a": first, "b": tables})
    with pytest.raises(InputError, match="2 to 6 scenarios"):
        compare_scenarios({"a": first})
