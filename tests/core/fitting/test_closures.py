"""Stops in a place's flow that must not be taken as closures. The tests of ``History`` show those that are."""

import numpy as np
import pytest
from panels import appeal, events, panel

from flowsim.core.fitting.closures import Closures

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def random():
    return np.random.RandomState(0)


def closed(flows):
    found = Closures.find(flows.observed)
    return [*found.origins, *found.destinations]


def test_small_places_that_stop_by_chance_stay_open(random):
    inputs, mean = appeal(1, 30, 40, level=0.1)
    stops = 0
    for _ in range(5):
        counts = events(mean, 2, random)
        stops += (counts[0].any(axis=0) & ~counts[1].any(axis=0)).sum()
        assert not closed(panel(inputs, counts))
    assert stops > 10


@pytest.mark.parametrize(
    ("where", "value"),
    [(np.s_[-1], 0), (np.s_[-1, :, 4], np.nan), (np.s_[1::2, :, 4], 0), (np.s_[1:3, :, 4], 0)],
    ids=["all stop", "unknown", "stopped before", "came back"],
)
def test_other_stops_are_no_closures(random, where, value):
    inputs, mean = appeal(0)
    counts = events(mean, 4, random)
    counts[where] = value
    assert not closed(panel(inputs, counts))


def test_a_stop_is_no_closure_where_the_earlier_flows_became_unknown(random):
    inputs, mean = appeal(0)
    counts = events(mean, 3, random)
    counts[1, :, 4], counts[2, :, 4] = np.nan, 0
    assert not closed(panel(inputs, counts))
