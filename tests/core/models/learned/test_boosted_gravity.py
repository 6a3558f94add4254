"""Boosted gravity where the origins are the destinations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from flowsim.core import BoostedGravity, FlowData
from flowsim.core.data import Pairs
from flowsim.core.models.features import nearby_flows, spatial

pytestmark = pytest.mark.usefixtures("frugal")

SIDE = 6
COUNT = SIDE * SIDE
FIELDS = {"origin_id": "id", "flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow"}


def grid():
    """Equal places on a grid, which is full of ties, and flows with a bond that holds in both directions."""
    random = np.random.RandomState(0)
    x, y = np.divmod(np.arange(COUNT), SIDE)
    places = pd.DataFrame({"id": range(COUNT), "lon": 0.02 * x, "lat": 0.02 * y, "mass": 777.0})
    bond = random.normal(0, 0.5, (COUNT, COUNT))
    flows = random.poisson(300 * np.exp(bond + bond.T) / (1 + np.hypot(x[:, None] - x, y[:, None] - y)) ** 2)
    np.fill_diagonal(flows, 0)
    return places, flows


def data_of(places, flows):
    i, j = np.nonzero(flows)
    table = pd.DataFrame({"origin": i, "destination": j, "flow": flows[i, j]})
    return FlowData(origins=places, origin_mass="mass", flows=table, intrazonal="exclude", **FIELDS)


def matrix(model, data):
    predicted, pairs = np.zeros((COUNT, COUNT)), model.predict(data)
    predicted[pairs["origin"], pairs["destination"]] = pairs["predicted"]
    return predicted


@pytest.mark.parametrize("scheme", ["destinations", "origins", "spatial"])
def test_a_test_of_places_does_without_the_reverse_flow_that_a_new_place_would_lack(scheme):
    data = data_of(*grid())

    def features(scheme):
        return BoostedGravity().fit(data.with_validation(scheme, 0)).tables()["importance"]["feature"].tolist()

    assert "ratio_in_reverse" in features("pairs")
    assert not [name for name in features(scheme) if "reverse" in name]


def test_a_place_with_no_flows_in_either_direction_gets_a_sound_total():
    places, flows = grid()
    known = np.arange(COUNT) != 15
    model = BoostedGravity().fit(data_of(places[known], flows * np.outer(known, known)))
    assert matrix(model, data_of(places, flows))[:, 15].sum() == pytest.approx(flows[:, 15].sum(), rel=0.35)


@pytest.mark.parametrize("scheme", ["destinations", "pairs"])
def test_another_systems_last_bits_change_no_feature(monkeypatch, scheme):
    places, flows = grid()
    model = BoostedGravity().fit(data_of(places, flows).with_validation(scheme, 0))

    def rows():
        snapshot = data_of(places, flows).snapshot
        return model.rows(Pairs(snapshot, *np.nonzero(flows)))

    def last_bit_changed(function):
        def changed(*arguments):
            values = function(*arguments)
            return np.nextafter(values, random.choice([-np.inf, np.inf], values.shape).astype(values.dtype))

        return changed

    class OtherNumpy:
        def __getattr__(self, name):
            return last_bit_changed(getattr(np, name)) if name in ("log", "exp") else getattr(np, name)

    here, random = rows(), np.random.RandomState(0)
    monkeypatch.setattr(nearby_flows, "unit_vectors", last_bit_changed(nearby_flows.unit_vectors))
    for module in (nearby_flows, spatial):
        monkeypatch.setattr(module, "np", OtherNumpy())
    there = rows()
    np.testing.assert_array_equal(there.features, here.features)
    np.testing.assert_allclose(there.offset, here.offset, atol=1e-12)


def test_what_is_remembered_shared_or_freed_changes_no_prediction():
    places, flows = grid()
    data = data_of(places, flows)
    model, closed = BoostedGravity().fit(data), np.arange(COUNT) == 15
    predict, whole = model.predictor(data.snapshot), slice(0, COUNT)
    predict(data.snapshot.without(closed, closed).block(whole))
    found = predict(data.snapshot.block(whole))
    model.free_memory()
    assert np.array_equal(predict(data.snapshot.block(whole)), found)
    assert np.array_equal(predict(Pairs(data.snapshot, *np.nonzero(flows))), found[flows > 0])

    # A period with the same costs and other masses must not take the first one's surroundings.
    heavier = data_of(places.assign(mass=np.where(closed, 9000, 777)), flows).snapshot
    same_costs = replace(heavier, travel_costs=data.snapshot.travel_costs)
    assert np.array_equal(*(model.predictor(each)(each.block(whole)) for each in (heavier, same_costs)))
