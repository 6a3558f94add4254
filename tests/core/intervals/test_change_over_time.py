"""Intervals allow for common shocks, drift and unknown masses, but not for places that opened or closed."""

from itertools import combinations, product

import changing
import markets
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from flowsim.core import FlowData, compare, predict
from flowsim.core.intervals.changes import Change, Outcomes
from flowsim.core.intervals.overall import OverallTotal
from flowsim.core.intervals.shock import CommonError, CommonShock


def series(log_totals, seasons=1):
    """The overall total of a single place."""
    totals = np.exp(log_totals)[:, None]
    steps = [dict.fromkeys(("origin", "destination"), Outcomes(*pair)) for pair in zip(totals, totals[1:])]
    return OverallTotal([Change(time, time + 1, step) for time, step in enumerate(steps)], seasons)


def saved(inputs, **more):
    return compare(FlowData(**inputs, **more), ["gravity_doubly"]).saved


def width(table):
    return (table["upper"] - table["lower"]).sum() / table["predicted"].sum()


def share_held(forecast, flows):
    observed = flows[flows["year"] == forecast.period].groupby("destination")["flow"].sum()
    totals = forecast.destination_totals.join(observed, on="id")
    return totals["flow"].between(totals["lower"], totals["upper"]).mean()


@pytest.mark.parametrize(("trend", "sd"), [(0, 0.05), (0.04, 0.03), (0, 0.15)])
def test_the_shock_holds_its_level_for_a_random_walk_with_drift(trend, sd):
    """The model repeats the last total, so its error is the total's change."""
    held, margins = [], []
    for walk in np.random.RandomState(0).normal(trend, sd, (30, 15)).cumsum(axis=1):
        tests = [CommonError(at, end - at, walk[end] - walk[at]) for at in (6, 7, 8) for end in range(at + 1, 10)]
        shock = CommonShock.of(series(walk[:10]), tests, knows_masses=False)
        margins.append([shock.margin(0.9, lead) for lead in (1, 3, 5)])
        held.append(np.abs(walk[[10, 12, 14]] - walk[9]) <= margins[-1])
    leads = np.array([1, 3, 5])
    assert np.mean(held, axis=0).min() >= 0.8
    assert (np.median(margins, axis=0) < 2 * 1.645 * np.hypot(trend * leads, sd * leads**0.5)).all()


@pytest.mark.parametrize("periods", [1, 2, 3])
def test_the_shock_holds_its_level_for_a_short_and_volatile_series(periods):
    """The total takes steps with an sd of 15%, so the chance that the next lies within a margin is known."""
    sd, margins = 0.15, []
    for steps in product(norm.ppf((np.arange(8) + 0.5) / 8, scale=sd), repeat=periods - 1):
        walk = np.cumsum([0, *steps])
        tests = [CommonError(at, end - at, walk[end] - walk[at]) for at, end in combinations(range(periods), 2)]
        margins.append(CommonShock.of(series(walk), tests, knows_masses=False).margin(0.9, 1))
    assert 0.87 <= np.mean(2 * norm.cdf(margins, scale=sd) - 1) <= 0.96


def test_a_few_winter_months_leave_room_for_a_summer():
    """Flows are 2.7 times as large in July as in January. The months from November to February show little of it."""
    noise = np.random.RandomState(0).normal(0, 0.08, 4)
    winter = -0.5 * np.cos(2 * np.pi * np.arange(-2, 2) / 12) + noise
    assert CommonShock.of(series(winter, seasons=12), [], knows_masses=False).margin(0.9, 5) > 0.5 - winter[-1]


def test_a_few_steady_months_show_that_there_is_no_yearly_wave():
    months = np.random.RandomState(0).normal(0, 0.005, 6)
    assert CommonShock.of(series(months, seasons=12), [], knows_masses=False).margin(0.9, 6) < 0.1


def test_a_season_that_returns_each_year_is_no_shock():
    random = np.random.RandomState(0)
    months = np.tile(random.normal(0, 0.2, 12), 3) + random.normal(0, 0.005, 36)
    assert CommonShock.of(series(months, seasons=12), [], knows_masses=False).margin(0.9, 3) < 0.05


def test_only_new_masses_can_make_a_model_surer_than_the_series():
    total = series(np.random.RandomState(2).normal(0, 0.1, 10).cumsum())
    exact = [CommonError(at, end - at, 1e-4) for at in (6, 7, 8) for end in range(at + 1, 10)]
    untested, lucky, informed = (
        CommonShock.of(total, tests, knows).margin(0.9, 1)
        for tests, knows in (([], False), (exact, False), (exact, True))
    )
    assert lucky == untested > 5 * informed


def test_totals_that_grow_together_stay_in_their_intervals():
    inputs = changing.world(11, trend=0.04, common=0.02, own=0.03)
    model = saved(inputs, last_period=2005)
    for year in (2006, 2008, 2010):
        assert share_held(predict(model, period=year, pivot=True), inputs["flows"]) >= 0.85


def test_steady_totals_have_narrow_intervals_at_a_long_lead():
    """Their Poisson error alone gives a width of about 0.04."""
    inputs = changing.world(11)
    forecast = predict(saved(inputs, last_period=2005), period=2010)
    assert width(forecast.destination_totals) < 0.1 and share_held(forecast, inputs["flows"]) >= 0.8


def test_one_period_allows_for_change_over_time_unless_totals_are_given():
    inputs = changing.world(1)
    model = saved(inputs)
    near, far = (width(predict(model, period=year).destination_totals) for year in (2001, 2005))
    given = predict(model, period=2005, origins=inputs["origins"].assign(trips=20_000), origin_total="trips")
    assert width(given.destination_totals) < near < far / 2


@pytest.mark.parametrize("models", [["gravity", "radiation"], ["history"]], ids=["last flows", "history"])
def test_with_one_period_a_known_total_is_surer_than_a_new_one(models, frugal):
    inputs = changing.world(2, common=0.05, own=0.08)
    flows = inputs["flows"]
    flows["flow"] *= np.random.RandomState(0).randint(1, 6, 31)[flows["destination"]]  # which no mass explains
    model = compare(FlowData(**inputs, last_period=2000), models, folds=2).saved
    known = predict(model)
    assert width(known.destination_totals) < 0.75 and share_held(known, flows) >= 0.87
    totals = predict(model, destinations=markets.with_shop(inputs["destinations"])).destination_totals
    assert width(totals.query("id == 99")) > 2 * width(known.destination_totals)


def test_the_counts_of_one_period_may_differ_by_chance_in_the_next():
    inputs = markets.market(towns=30, shops=20, years=2)
    flows = inputs["flows"].assign(flow=np.random.RandomState(0).poisson(1.5, 1200))
    pairs = predict(saved(inputs | {"flows": flows}, last_period=2020), pivot=True).pairs
    pairs = pairs.merge(flows.query("year == 2021"))
    assert pairs["flow"].between(pairs["lower"], pairs["upper"]).mean() >= 0.87
    assert (pairs.query("predicted == 0")["upper"] > 1).all()


@pytest.mark.parametrize("unit", [1, 0.37], ids=["counts", "money"])
def test_a_pair_that_was_unlucky_in_its_one_period_may_have_its_usual_flow_in_the_next(unit):
    """Flows come in lumps, as households do, so a pair that is due 12 often has none or few."""
    inputs = markets.market(towns=30, shops=20, years=2)
    flows = inputs["flows"].assign(flow=unit * np.random.RandomState(0).negative_binomial(2, 1 / 7, 1200))
    pairs = predict(saved(inputs | {"flows": flows}, last_period=2020), pivot=True).pairs
    unlucky = pairs.merge(flows.query("year == 2021")).query("predicted < 5 * @unit")
    assert len(unlucky) > 50 and unlucky["flow"].between(unlucky["lower"], unlucky["upper"]).mean() >= 0.87


def test_a_part_of_a_step_has_a_narrower_interval():
    inputs = changing.world(4, trend=0.15, own=0.03)
    inputs["flows"]["year"] = 2005 + 5 * (inputs["flows"]["year"] - 2000)
    model = saved(inputs)
    widths = [width(predict(model, period=year, pivot=True).destination_totals) for year in (2021, 2025, 2027)]
    assert np.diff(np.log(widths)).min() > 0.1


def test_a_place_that_has_varied_more_gets_a_wider_interval():
    inputs = changing.world(10, own=0.02)
    flows = inputs["flows"]
    flows["flow"] = flows["flow"] * np.where(flows["destination"] <= 8, 1 + 0.3 * (flows["year"] % 2), 1)
    totals = predict(saved(inputs), pivot=True).destination_totals
    assert width(totals[totals["id"] <= 8]) > 1.3 * width(totals[totals["id"] > 8])


def test_a_forecast_without_the_new_masses_allows_for_their_change():
    inputs = changing.world(6, own=0.2)
    flows = inputs["flows"]
    sizes = flows.groupby(["destination", "year"])["flow"].sum().rename("size").reset_index()
    shops = inputs["destinations"].drop(columns="size").merge(sizes.rename(columns={"destination": "id"}))
    data = FlowData(**inputs | {"destinations": shops}, destination_period="year", last_period=2004)
    model = compare(data, ["gravity"]).saved
    informed, uninformed = predict(model), predict(model, destinations=shops[shops["year"] <= 2004])
    assert width(uninformed.destination_totals) > 1.5 * width(informed.destination_totals)
    assert share_held(uninformed, flows) >= 0.8


@pytest.mark.parametrize(
    "shut",
    [
        "(destination <= 3 and year >= 2003) or (4 <= destination <= 6 and year == 2004)",
        "(destination <= 3 and year < 2003) or (4 <= destination <= 6 and year == 2002)",
    ],
    ids=["closures", "openings and pauses"],
)
def test_openings_and_closures_do_not_widen_the_intervals_of_other_places(shut):
    inputs = changing.world(5)
    flows = inputs["flows"]
    steady, changed = (
        predict(saved(inputs | {"flows": each}), pivot=True).destination_totals.query("id > 6")
        for each in (flows, flows[~flows.eval(shut)])
    )
    assert width(changed) < 1.3 * width(steady)


def test_no_large_school_that_is_open_may_be_empty(real_data):
    forecast = predict(compare(FlowData(**markets.real(real_data, "chicago_high_schools")), ["history"]), period=2021)
    large = forecast.destination_totals.query("predicted >= 200")
    assert len(large) > 100 and (large["lower"] > 0.4 * large["predicted"]).all()


def test_dutch_totals_hold_through_a_boom_that_the_first_years_did_not_show(real_data):
    inputs = markets.real(real_data, "nl_regional_migration")
    flows = inputs["flows"].rename(columns={"period": "year"})
    model = compare(FlowData(**inputs, last_period=2013), ["history"]).saved
    held = pd.Series({year: share_held(predict(model, period=year), flows) for year in (2014, 2016, 2018)})
    assert held.min() >= 0.6 and held.mean() >= 0.8
