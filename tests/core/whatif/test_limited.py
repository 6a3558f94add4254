"""Scenarios within capacities: what always holds, and agreement with an allocation of the edited places."""

from functools import cache

import markets
import numpy as np
import pandas as pd
import pytest
from markets import KM, edited, matrix

from flowsim.core import FlowData, InputError, allocate, compare, scenario
from flowsim.core.wording import amount

INPUTS = markets.market(towns=14, shops=9, years=1, decay=-2.5)
TOWNS, SHOPS = INPUTS["origins"], INPUTS["destinations"]
OBSERVED = INPUTS["flows"].groupby("destination")["flow"].sum().to_numpy(float)


@cache
def fitted(max_distance=None):
    return compare(FlowData(**INPUTS, max_distance=max_distance), ["gravity_production"])


def limited(seats, model=None, **edits):
    return scenario(model or fitted(), destinations=SHOPS.assign(seats=seats), destination_capacity="seats", **edits)


def random_case(seed):
    """Capacities that are ample, tight, or short already in the baseline, and the settings of a scenario."""
    random = np.random.default_rng(seed)
    seats = OBSERVED * random.uniform(*[(1, 1.6), (1, 1.1), (0.7, 1.6), (0.5, 1.1)][seed % 4], len(SHOPS))
    seats[random.random(len(SHOPS)) < 0.15 * (seed % 3 == 0)] = np.nan
    settings = {"model": fitted(9 if seed % 5 == 0 else None), "pivot": seed % 7 != 0, "substitution": random.random()}
    return random, seats, settings


def check_totals(result):
    shops, towns = result.destination_totals, result.origin_totals
    assert not (shops["predicted"] > shops["capacity"]).any() and not (shops["upper"] > shops["capacity"]).any()
    assert not (matrix(result).sum() > shops.set_index("id")["capacity"] * (1 + 1e-9)).any()
    assert (result.pairs["predicted"] >= 0).all()
    before = towns["baseline"] + towns["baseline_unserved"]
    np.testing.assert_allclose(towns["predicted"] + towns["unserved"], before, rtol=1e-8)
    assert shops["predicted"].sum() + towns["unserved"].sum() == pytest.approx(before.sum(), rel=1e-8)


@pytest.mark.parametrize("seed", range(16))
def test_what_always_holds(seed):
    random, seats, settings = random_case(seed)
    unedited = limited(seats, **settings)
    assert not unedited.differences and not unedited.pairs["change"].any()
    check_totals(unedited)

    closure = limited(seats, close=random.choice(SHOPS["id"], 2, replace=False).tolist(), **settings)
    check_totals(closure)
    others = closure.destination_totals.query("status == 'kept'")
    assert (others["change"] >= 0).all()
    if not closure.origin_totals["unserved"].any() or settings["model"] is fitted():
        assert others["full"].all() == closure.origin_totals["unserved"].any()

    point = tuple(random.uniform(0, 20 * KM, 2))
    check_totals(limited(seats, open_at=point, open_mass=300, open_capacity=200, close=1, **settings))


def test_flow_that_fits_starts_as_observed_and_what_does_not_is_named():
    exact = limited(scenario(fitted()).destination_totals["baseline"].to_numpy())
    assert exact.destination_totals["full"].all() and not [each for each in exact.warnings if "capacity" in each]
    seats = np.where(SHOPS["id"] == 3, 0.8 * OBSERVED, np.nan)
    result = limited(seats)
    shop = result.destination_totals.set_index("id").loc[3]
    assert shop["observed"] == pytest.approx(OBSERVED[2], rel=0.01) and shop["baseline"] == pytest.approx(seats[2])
    assert [each for each in result.warnings if "capacity is exceeded at 1 destination: 3." in each]


@pytest.mark.parametrize("room", [1.4, 1.1, 0.9])
@pytest.mark.parametrize("edit", ["close", "open", "grow", "raise", "lower"])
def test_a_huff_scenario_equals_a_huff_model_of_the_edited_places(edit, room):
    def huff(shops):
        places = markets.places_of(INPUTS) | {"destinations": shops}
        return allocate(**places, destination_capacity="seats", decay_value=2)

    shops = SHOPS.assign(seats=room * TOWNS["size"].sum() / len(SHOPS))
    after = {
        "close": shops.drop(index=2),
        "open": markets.with_shop(shops, seats=1200),
        "grow": edited(shops, 1, size=900),
        "raise": edited(shops, 2, seats=np.nan),
        "lower": edited(shops, 2, seats=10),
    }[edit]
    result, direct = scenario(huff(shops), destinations=after), huff(after)
    totals = result.destination_totals.query("status != 'closed'")
    np.testing.assert_allclose(totals["predicted"], direct.destination_totals["predicted"], rtol=1e-7)
    assert result.origin_totals["unserved"].sum() == pytest.approx(direct.origin_totals["unserved"].sum())
    if room > 1.2:
        np.testing.assert_allclose(matrix(result)[totals["id"]], matrix(direct), rtol=1e-6)
    if edit == "lower":
        assert result.differences[0].startswith("1 destination with another capacity: 3 (")


def test_a_full_new_site_takes_and_adds_only_what_it_has_room_for(tmp_path):
    site = {"open_at": (10 * KM, 10 * KM), "open_mass": 2000, "substitution": 1, "new_demand": 0.25}
    assert scenario(fitted(), **site).destination_totals["predicted"].iloc[-1] > 1000
    result = scenario(fitted(), **site, open_capacity=100)
    change = result.destination_totals["change"]
    assert change.iloc[-1] == pytest.approx(100) and result.destination_totals["full"].iloc[-1]
    assert change.sum() == pytest.approx(25) and (change[:-1] <= 0).all()
    assert result.destination_totals["lower"].iloc[-1] == pytest.approx(100)
    result.report(tmp_path / "report.html")
    assert "would draw a flow of about 100<" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_overflow_goes_to_a_pair_that_had_none_before_it_is_unserved():
    flows = INPUTS["flows"].query("(origin == 'T0') == (destination == 1)")
    model = compare(FlowData(**INPUTS | {"flows": flows}), ["gravity_production"])
    result = limited(np.where(SHOPS["id"] == 1, 0, np.nan), model)
    town = result.origin_totals.set_index("id").loc["T0"]
    assert town["predicted"] == pytest.approx(town["observed"]) and town["unserved"] == 0


def test_an_origin_that_comes_into_reach_is_named_with_the_flow_that_it_adds():
    town = TOWNS.set_index("id").loc["T13"]
    result = scenario(fitted(9), open_at=(town["lon"], town["lat"]), open_mass=300, open_capacity=1e6)
    totals = result.origin_totals.set_index("id")
    assert totals["change"]["T13"] > 0 == totals["baseline"]["T13"] and not totals["change"].drop("T13").any()
    assert [each for each in result.notes if "T13 had no destination in reach" in each]


def test_a_keyword_of_the_first_release_says_what_to_do():
    with pytest.raises(InputError, match="'new_sites'. It was removed.* Leave it out"):
        scenario(fitted(), new_sites="pull")


def test_a_warning_tells_unserved_flow_from_that_of_the_baseline():
    result = limited(0.9 * OBSERVED, close=1)
    before = result.origin_totals["baseline_unserved"].sum()
    assert f"Before the edits, {amount(before)} was unserved." in result.warnings[0]


@pytest.mark.parametrize(("times", "is_warned"), [(1.9, False), (2.1, True)])
def test_a_place_far_larger_than_any_that_exists_gets_a_warning(times, is_warned):
    size = times * SHOPS["size"].max()
    for edits in ({"open_at": (KM, KM), "open_mass": size}, {"destinations": edited(SHOPS, 1, size=size)}):
        assert any("times the largest" in each for each in scenario(fitted(), **edits).warnings) == is_warned


def test_given_totals_are_met_within_the_capacities():
    shops = SHOPS.assign(seats=1.05 * OBSERVED, sales=[OBSERVED[0]] + [None] * 8)
    settings = {"destination_capacity": "seats", "destination_total": "sales", "close": 2}
    totals = scenario(fitted(), destinations=shops, **settings).destination_totals
    assert totals["predicted"][0] == pytest.approx(OBSERVED[0]) and not totals["full"][0]
    with pytest.raises(InputError, match="above the capacity of 1"):
        scenario(fitted(), destinations=shops.assign(sales=2 * shops["sales"]), **settings)


def test_the_report_says_what_fills_up(tmp_path):
    result = limited(1.1 * OBSERVED, close=int(SHOPS["id"][OBSERVED.argmax()]))
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "8 destinations fill up" in page and "SUBSTITUTION is" in page and "Origins with unserved flow" in page


def test_who_is_affected():
    town = pd.DataFrame({"id": ["A", "B"], "people": [120, 60], "lon": [0, 6 * KM], "lat": 0.0})
    shops = pd.DataFrame({"id": ["near", "far"], "lon": [KM, 4 * KM], "lat": 0.0})
    huff = allocate(origins=town, origin_id="id", origin_mass="people", destinations=shops, decay_value=1)
    towns = scenario(huff, close="near").origin_totals
    expected = {"displaced": [96, 60 * 2 / 7], "extra_distance": [3, -3], "nearest": [4, 2], "nearest_change": [3, 0]}
    np.testing.assert_allclose(towns[list(expected)], pd.DataFrame(expected), atol=1e-9)
    towns = scenario(huff, open_at=(0, 0)).origin_totals
    np.testing.assert_allclose(towns["nearest_change"], [-1, 0], atol=1e-9)
