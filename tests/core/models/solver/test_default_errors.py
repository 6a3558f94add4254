"""The default 95% intervals hold their level when places differ beyond their mass."""

import numpy as np
import pandas as pd
import pytest
from markets import km
from short_trips import town

from flowsim.core import FlowData, Gravity

pytestmark = pytest.mark.usefixtures("frugal")

TRUTH = pd.Series({"origin:mass": 1.0, "destination:mass": 0.8, "log_distance": -1.0})


def uneven_places(seed, size, periods):
    """Flows of ``TRUTH``, times a lasting factor for each place and each pair."""
    inputs, random = town(seed, size)[0], np.random.RandomState(seed + 1000)
    origins, destinations = inputs["origins"], inputs["destinations"]
    sent, drawn = random.lognormal(0, 0.3, (2, size))
    mean = np.outer(origins["mass"] * sent, destinations["mass"] ** 0.8 * drawn) / km(origins, destinations)
    mean *= 30 / mean.mean() * random.lognormal(0, 0.2, mean.shape)
    flows = pd.concat(inputs["flows"].assign(flow=random.poisson(mean).ravel(), year=year) for year in range(periods))
    return FlowData(**inputs | {"flows": flows, "flow_period": "year"})


@pytest.mark.parametrize(
    ("constraint", "size", "periods"),
    [("none", 50, 1), ("none", 6, 1), ("production", 20, 3), ("attraction", 8, 1), ("doubly", 20, 2)],
)
def test_intervals_hold_the_truth(constraint, size, periods):
    fits = pd.concat(Gravity(constraint).fit(uneven_places(seed, size, periods)).coefficients_ for seed in range(40))
    fits = fits.drop("intercept", errors="ignore")
    truth = TRUTH[fits.index]
    assert ((fits["ci_low"] < truth) & (truth < fits["ci_high"])).mean() >= 0.88
    spread = np.sqrt(np.square(fits["estimate"] - truth).groupby(level=0).mean())
    assert (fits["std_error"].groupby(level=0).median() < 2 * spread).all()  # Width alone does not do it.


def test_errors_exist_where_the_two_way_variance_is_negative():
    worlds = [uneven_places(seed, 4, 1) for seed in range(8)]
    assert any(Gravity(std_errors="both").fit(each).coefficients_.isna().any(axis=None) for each in worlds)
    assert all((Gravity().fit(each).coefficients_["std_error"] > 0).all() for each in worlds)
