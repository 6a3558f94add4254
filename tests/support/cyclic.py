"""Synthetic flows between homes and workplaces that follow the clock and the calendar, with their true means."""

import numpy as np
import pandas as pd

from flowsim.core import FlowData

PLACES = 10
_RNG = np.random.default_rng(1)
ZONES = pd.DataFrame(
    {
        "id": np.arange(PLACES),
        "lon": _RNG.uniform(5, 5.2, PLACES),
        "lat": _RNG.uniform(52, 52.1, PLACES),
        "size": _RNG.uniform(1, 3, PLACES),
    }
)
IS_WORK = np.arange(PLACES) < 4
_USUAL = 60 * np.outer(ZONES["size"], ZONES["size"]) * _RNG.gamma(8, 1 / 8, (PLACES, PLACES)) * (1 - np.eye(PLACES))


def steady(time):
    """No cycle."""
    return _USUAL


def weekly(time):
    """Weekends have 35% of the flow, and little of that goes to work."""
    if time.weekday() < 5:
        return _USUAL
    flows = _USUAL * np.where(IS_WORK, 0.3, 1)
    return 0.35 * flows * _USUAL.sum() / flows.sum()


def daily(time):
    """The morning goes to work and the evening home, and nothing moves at night."""
    to_work = np.outer(~IS_WORK, IS_WORK)
    peaks = 4 * to_work * (time.hour in (7, 8)) + 4 * to_work.T * (time.hour in (17, 18))
    return _USUAL * (0.2 + peaks) * (6 <= time.hour < 22)


def yearly(time):
    """Summer has more flow, above all to the places that are not workplaces."""
    summer = -np.cos(2 * np.pi * time.dayofyear / 365)
    return _USUAL * np.exp(summer * np.where(IS_WORK, 0.1, 0.6))


def flows_of(means, times, seed=0):
    """Poisson counts with the ``means`` of each time, times a little noise that all pairs share."""
    rng, (i, j) = np.random.default_rng(seed), np.divmod(np.arange(PLACES**2), PLACES)
    counts = (rng.poisson(means(time) * rng.lognormal(0, 0.015)).ravel() for time in times)
    tables = [pd.DataFrame({"o": i, "d": j, "when": time, "n": each}) for time, each in zip(times, counts)]
    return pd.concat(tables, ignore_index=True).query("n > 0")


def read(flows, **keywords):
    """A table of ``flows_of`` as data."""
    fields = {"flow_origin": "o", "flow_destination": "d", "flow_value": "n", "flow_period": "when"}
    return FlowData(origins=ZONES, origin_id="id", origin_mass="size", flows=flows, **fields, **keywords)


def matrix(pairs, column="predicted"):
    """A column of a table of pairs, by origin and destination."""
    values = np.zeros((PLACES, PLACES))
    values[pairs["origin"], pairs["destination"]] = pairs[column]
    return values
