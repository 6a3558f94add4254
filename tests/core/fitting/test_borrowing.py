"""Thin segments borrow from the pooled flows, and the others do not."""

import numpy as np
import pytest

from flowsim.core import Gravity
from flowsim.core.data import Pairs
from flowsim.core.fitting import Validation
from flowsim.core.fitting.borrowing import borrowed_weight, with_borrowed_flows
from flowsim.core.modelfile.disclosure import Protection
from tests.support.modes import modes

pytestmark = pytest.mark.usefixtures("frugal")


def decay(data):
    return (
        Gravity(std_errors="classical").fit(data.slice_periods(0, None)).coefficients_.loc["log_distance", "estimate"]
    )


def alone(world, mode):
    return world.data(world.trips[world.trips["mode"] == mode], flow_segment=None)


def test_borrowing_brings_a_thin_segment_nearer_to_its_true_decay():
    errors = []
    for seed in range(12):
        world = modes(14, seed=seed, sizes={"car": (5000, -1.0), "taxi": (15, -1.2)})
        errors.append([decay(world.data().segment("taxi")) + 1.2, decay(alone(world, "taxi")) + 1.2])
    borrowed, separate = np.nanmean(np.square(errors), axis=0)
    assert borrowed < separate / 2


def test_a_segment_borrows_less_with_more_trips_and_if_it_differs_but_not_in_another_unit():
    world = modes(sizes={"car": (9000, -1), "few": (20, -1), "more": (500, -1), "odd": (20, -4), "many": (1200, -1)})
    weights, in_tonnes = (
        {name: borrowed_weight(data.segment(name)) for name in data.segments}
        for data in (world.data(), world.data(world.trips.assign(trips=world.trips["trips"] * 37.5)))
    )
    assert weights["few"] > max(weights["more"], weights["odd"]) > weights["many"] == 0
    assert in_tonnes == pytest.approx(weights)


def test_a_thin_segment_borrows_for_a_model_file_too():
    data = modes().data()
    assert borrowed_weight(Protection(data).flows(data.segment("taxi"))) > 0.2  # Its 25 trips are on hundreds of pairs.


def test_a_large_segment_between_few_places_does_not_borrow():
    world = modes(6, sizes={"car": (90_000, -0.5), "bus": (20_000, -0.6)})
    assert world.trips["trips"].min() > 50  # which is no single trip
    assert borrowed_weight(world.data().segment("bus")) == 0


def test_a_segment_that_travels_off_peak_borrows_little():
    world = modes(10, years=3, sizes={"car": (3000, -1), "day": (60, -1), "night": (60, -1)})
    is_peak = (world.trips["year"] == 2021).to_numpy()
    factor = np.where(is_peak, np.where(world.trips["mode"] == "night", 0, 5), 1)
    data = world.data(world.trips.assign(trips=world.trips["trips"] * factor))
    assert borrowed_weight(data.segment("night")) < 0.05 < borrowed_weight(data.segment("day"))


@pytest.mark.parametrize("whole_trips", [False, True])
def test_borrowing_keeps_the_total(whole_trips):
    taxi = modes(years=2).data().segment("taxi")
    assert with_borrowed_flows(taxi, 0.4, whole_trips=whole_trips, kept_totals=()).total == pytest.approx(taxi.total)


def test_a_constrained_model_meets_a_thin_segments_own_totals():
    taxi = modes().data().segment("taxi")
    predicted = Gravity(constraint="doubly").fit(taxi).predict(taxi)
    for side in ("origin", "destination"):
        sums = predicted.groupby(side, observed=True)["predicted"].sum()[taxi.snapshot.side(side).ids]
        assert sums.to_numpy() == pytest.approx(taxi.observed[0].totals(side), abs=1e-5)


@pytest.mark.parametrize("scheme", ["destinations", "pairs", "temporal"])
@pytest.mark.parametrize("model", [Gravity(), Gravity(family="lognormal")])
def test_held_out_flows_of_no_segment_reach_a_fit(scheme, model):
    world = modes(12, years=2)
    data = world.data()
    (test, *_), trips = Validation(scheme).split(data)[0].tests, world.trips
    if scheme == "temporal":
        hidden = trips["year"] == 2021
    else:
        i, j = (trips[end].str[1:].astype(int).to_numpy() for end in ("from", "to"))
        hidden = test.holdout.covers(Pairs(data.snapshot, i, j))
    changed = world.data(trips.assign(trips=np.where(hidden, trips["trips"] ** 2 + 3, trips["trips"])))
    fits = [model.clone().fit(Validation(scheme).split(each)[0].train.segment("taxi")) for each in (data, changed)]
    assert changed.total > 2 * data.total
    assert np.array_equal(fits[0].theta_, fits[1].theta_)
