"""``History`` measures time by the calendar, however the observed periods are spaced."""

import numpy as np
import pandas as pd
import pytest
from panels import appeal, panel

from flowsim.core import History

pytestmark = [pytest.mark.usefixtures("frugal"), pytest.mark.filterwarnings("error::RuntimeWarning")]

YEARLY_GROWTH = 1.03


def forecaster(periods, factors):
    """The total that ``History`` gives a period, where each observed period's flows are one table times a factor."""
    inputs, mean = appeal(0, 8, 6, level=1000)
    data = panel(inputs, np.round(mean * np.array(factors)[:, None, None]), periods)
    model = History().fit(data)
    return lambda period: model.predict(data, period)["predicted"].sum() / mean.sum()


def test_a_year_after_five_yearly_flows_is_a_fifth_of_a_step():
    years = np.arange(2005, 2021, 5)
    total = forecaster(years, YEARLY_GROWTH ** (years - 2020))
    assert total(2021) == pytest.approx(YEARLY_GROWTH, abs=0.002)
    assert total(2025) == pytest.approx(YEARLY_GROWTH**5, abs=0.005)
    assert total(2017) == pytest.approx(YEARLY_GROWTH**-3, abs=0.005)


@pytest.mark.parametrize("years", [[2010, 2011, 2015, 2020], [2009, 2017, 2018, 2019, 2020], [2005, 2006, 2007, 2020]])
def test_a_trend_is_a_rate_over_uneven_gaps(years):
    total = forecaster(years, YEARLY_GROWTH ** (np.array(years) - 2020))
    assert total(2021) == pytest.approx(YEARLY_GROWTH, abs=0.003)


@pytest.mark.parametrize("missing", [[20], [5, 6, 7], [28], [3, 15, 27]])
def test_missing_months_do_not_shift_the_seasons(missing):
    months = pd.period_range("2018-01", periods=42, freq="M").astype(str)
    swing = 1 + 0.4 * np.sin(2 * np.pi * np.arange(42) / 12)
    observed = np.delete(np.arange(30), missing)
    total = forecaster(months[observed], swing[observed])
    for later in (30, 32, 35, 38, 40):
        assert total(months[later]) == pytest.approx(swing[later], rel=0.02)
