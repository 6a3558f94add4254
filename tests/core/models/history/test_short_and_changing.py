"""``History`` with one or two periods behind it, and with places that open, close or grow."""

import numpy as np
import pandas as pd
import pytest
from panels import panel
from towns import FIELDS

from flowsim.core import FlowData, History

pytestmark = [pytest.mark.usefixtures("frugal"), pytest.mark.filterwarnings("error::RuntimeWarning")]

ZONES = 30
KEYWORDS = {name: value for name, value in FIELDS.items() if name.startswith("flow_")} | {"flow_period": "period"}
KEYWORDS |= {"origin_id": "id", "origin_mass": "size"}


def zones(random):
    """Some zones, and the mean flows of a gravity law between them."""
    east, north, size = random.rand(ZONES), random.rand(ZONES), random.lognormal(8, 0.6, ZONES)
    table = pd.DataFrame({"id": range(ZONES), "lon": 5 + 0.6 * east, "lat": 52 + 0.36 * north, "size": size})
    km = 40 * np.hypot(east[:, None] - east, north[:, None] - north)
    mean = np.outer(size, size) * (km + 2) ** -2 * ~np.eye(ZONES, dtype=bool)
    return table, 12 * mean / mean.mean()


def forecast(data, period=None):
    """The next period's flows as a matrix, from a fit on all of ``data``."""
    table = History().fit(data).predict(data, period or data.periods[-1] + 1)
    return table.pivot(index="origin", columns="destination", values="predicted").fillna(0)


def error_ratios(table, counts):
    """The error of a forecast of the last of ``counts`` over persistence's: on pairs, and on both sides' totals."""
    index = pd.MultiIndex.from_product([range(2001, 2000 + len(counts)), *[table["id"]] * 2])
    flows = pd.DataFrame({"flow": np.ravel(counts[:-1])}, index).reset_index(names=["period", "origin", "destination"])
    predicted = forecast(FlowData(origins=table, flows=flows, intrazonal="exclude", **KEYWORDS)).to_numpy()
    misses = predicted - counts[-1], counts[-2] - counts[-1]
    own, repeated = ([np.abs(part).sum() for part in (miss, miss.sum(axis=0), miss.sum(axis=1))] for miss in misses)
    return np.divide(own, repeated)


@pytest.mark.parametrize("periods", [1, 2])
@pytest.mark.parametrize("turnover", [0.02, 0.2])
def test_commuters_are_forecast_as_well_as_by_repeating(periods, turnover):
    random = np.random.RandomState(periods)
    table, mean = zones(random)
    mean = mean * random.lognormal(0, 0.4, mean.shape)
    counts = [random.poisson(mean)]
    for _ in range(periods):
        counts.append(random.binomial(counts[-1], 1 - turnover) + random.poisson(turnover * mean))
    assert error_ratios(table, counts).max() < 1.005


@pytest.mark.parametrize(("periods", "on_pairs", "on_totals"), [(1, 0.95, 1.001), (2, 0.92, 1.0)])
def test_moves_are_forecast_better_than_by_repeating(periods, on_pairs, on_totals):
    random = np.random.RandomState(0)
    table, mean = zones(random)
    ties = random.lognormal(0, 0.5, mean.shape)
    pairs, *totals = error_ratios(table, random.poisson(mean * ties * ties.T, (periods + 1, *mean.shape)))
    assert pairs < on_pairs and np.mean(totals) < on_totals


@pytest.mark.parametrize("last_year", [2018, 2019])
def test_chicago_s_schools_are_forecast_as_well_as_by_repeating(real_data, last_year):
    areas, schools, pupils = (
        pd.read_csv(real_data / "chicago_high_schools" / f"{name}.csv") for name in ("origins", "destinations", "flows")
    )
    places = {"origins": areas[areas["period"] == 2019], "destinations": schools, "destination_id": "id"}
    places |= {"origin_mass": "resident_students", "destination_mass": "enrolment_2017"}
    predicted = forecast(FlowData(**KEYWORDS | places, flows=pupils, last_period=last_year)).stack()
    before, after = (
        pupils[pupils["period"] == year].set_index(["origin", "destination"])["flow"]
        for year in (last_year, last_year + 1)
    )
    # One area was drawn in 2019, so a fit on 2018 has no flows from it.
    misses = [each.sub(after, fill_value=0).drop(610592, errors="ignore") for each in (predicted, before)]
    for level in (["origin", "destination"], "destination"):
        own, repeated = (miss.groupby(level).sum().abs().sum() for miss in misses)
        assert own < 1.002 * repeated


def two_towns(years=4):
    """Six homes and four shops in each of two towns that are far apart. Each shop gets 100 from each home near it."""

    def places(count):
        lon = np.r_[5 + 0.01 * np.arange(count), 6 + 0.01 * np.arange(count)]
        table = pd.DataFrame({"id": range(2 * count), "lon": lon, "lat": 52 + 0.01 * count, "size": 100.0})
        return table.merge(pd.DataFrame({"year": range(2001, 2002 + years)}), how="cross")

    inputs = KEYWORDS | {"origins": places(6), "destinations": places(4), "destination_id": "id"}
    inputs |= {"origin_period": "year", "destination_period": "year", "destination_mass": "size"}
    return inputs, np.tile(np.kron([[100.0, 1], [1, 100]], np.ones((6, 4))), (years, 1, 1))


def without(inputs, side, query):
    return inputs | {side: inputs[side].query(f"not ({query})")}


def test_a_new_shop_draws_from_its_own_town():
    inputs, counts = two_towns()
    counts[:, :, 3] = 0
    totals = forecast(panel(without(inputs, "destinations", "id == 3 and year < 2005"), counts)).sum()
    assert totals[3] == pytest.approx(606, rel=0.3)
    assert totals.sum() == pytest.approx(counts[-1].sum(), rel=1e-3)
    assert totals[4:].to_numpy() == pytest.approx(606, rel=0.01)


def test_a_closed_shop_s_flow_stays_in_its_own_town():
    inputs, counts = two_towns()
    totals = forecast(panel(without(inputs, "destinations", "id == 3 and year == 2005"), counts)).sum()
    assert totals.to_numpy() == pytest.approx([808] * 3 + [606] * 4, rel=0.01)


def test_shops_grow_with_their_own_town():
    inputs, counts = two_towns()
    inputs["origins"].loc[lambda homes: (homes["id"] < 6) & (homes["year"] == 2005), "size"] = 150
    flows = forecast(panel(inputs, counts))
    assert flows.to_numpy()[:6].sum() > 1.2 * counts[-1, :6].sum()
    assert flows.sum()[4:].to_numpy() == pytest.approx(606, rel=0.02)


@pytest.mark.parametrize("stray", [0, 1])
def test_homes_that_open_in_the_last_period_start_no_trend(stray):
    inputs, counts = two_towns()
    counts[:-1, :2] = 0
    counts[:-1, :2, 0] = stray
    totals = forecast(panel(inputs, counts)).sum(axis=1)
    assert totals.to_numpy() == pytest.approx(404, rel=0.01)


def test_a_shop_that_opens_in_the_last_period_starts_no_trend_in_its_rivals():
    inputs, counts = two_towns()
    counts[:-1, :, :3] *= 4 / 3
    counts[:-1, :, 3] = 0
    totals = forecast(panel(without(inputs, "destinations", "id == 3 and year < 2004"), counts)).sum()
    assert totals.to_numpy() == pytest.approx(606, rel=0.005)


@pytest.mark.parametrize("still_listed", [False, True])
def test_a_closure_in_the_last_period_is_counted_once(still_listed):
    inputs, counts = two_towns()
    counts[-1, :, :3] *= 4 / 3
    counts[-1, :, 3] = 0
    inputs = inputs if still_listed else without(inputs, "destinations", "id == 3 and year >= 2004")
    totals = forecast(panel(inputs, counts)).sum().drop(3, errors="ignore")
    assert totals.to_numpy() == pytest.approx([808] * 3 + [606] * 4, rel=0.002)
