"""Learned models measure time by the calendar, however the observed periods are spaced."""

import numpy as np
import pandas as pd
import pytest
from panels import appeal, panel

from flowsim.core import AdaSTEM, History, Ridge
from flowsim.core.data import Pairs
from flowsim.core.models.features.recency import recency

pytestmark = pytest.mark.usefixtures("frugal")

MONTHS = pd.period_range("2018-01", "2020-12", freq="M").astype(str)
SPACINGS = {
    "every month": MONTHS,
    "a missing month": MONTHS.delete(4),
    "a missing half-year": MONTHS.delete(range(26, 32)),
    "every third month": MONTHS[::3],
    "each March": MONTHS[2::12],
}


def data_of(periods, factors=1):
    inputs, mean = appeal(0, 8, 6, level=1000)
    return panel(inputs, np.round(mean * (np.ones(len(periods)) * factors)[:, None, None]), periods)


def months_before_last(periods):
    positions = MONTHS.get_indexer(periods)
    return positions[-1] - positions


def test_a_periods_weight_halves_with_each_year_of_its_age():
    assert recency(data_of([2015, 2018, 2019, 2020])) == pytest.approx([1 / 32, 1 / 4, 1 / 2, 1])
    for periods in SPACINGS.values():
        assert recency(data_of(periods)) == pytest.approx(0.5 ** (months_before_last(periods) / 12))


@pytest.mark.parametrize("spacing", SPACINGS)
def test_a_year_is_a_calendar_year(spacing):
    periods = SPACINGS[spacing]
    data = data_of(periods, np.linspace(1, 2, len(periods)))
    model = Ridge().fit(data)
    rows = [model.rows(Pairs(observed.snapshot, np.array([0]), np.array([0]))) for observed in data.observed]
    years = [row.features[0, row.names.index("time")] for row in rows]
    assert np.subtract(years, years[0]).tolist() == [int(period[:4]) - 2018 for period in periods]

    changed = Ridge().fit(data)
    changed.period_factors_[months_before_last(periods) >= 12] *= 100
    assert changed.predict(data, "2021-03").equals(model.predict(data, "2021-03"))


def test_a_window_does_not_reach_across_a_long_gap():
    years = [2000, 2001, 2002, 2019, 2020]
    model = AdaSTEM(ensembles=1, max_edge=10_000, min_pairs=1, window=3, window_step=3).fit(data_of(years))
    periods = model.tables()["stixels"].groupby("window")["pairs"].sum() / 48
    assert periods.to_dict() == {"1 to 3": 3, "19 to 21": 2}


def test_history_finds_the_same_season_where_every_third_month_is_observed():
    inputs, mean = appeal(0, 8, 6, level=1000)
    by_season = np.round(mean * np.random.RandomState(0).uniform(0.5, 1.5, (4, *mean.shape)))
    data = panel(inputs, np.tile(by_season, (3, 1, 1)), SPACINGS["every third month"])
    quarters = panel(inputs, np.tile(by_season, (3, 1, 1)), pd.period_range("2018Q1", "2020Q4", freq="Q").astype(str))
    found = History().fit(data).predict(data, "2021-01")
    expected = History().fit(quarters).predict(quarters, "2021Q1")
    assert found["predicted"].tolist() == pytest.approx(expected["predicted"].tolist(), rel=0.1)
