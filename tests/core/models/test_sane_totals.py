"""On random small and awkward worlds, no model's held-out predictions are off in their total by a factor of 3."""

import numpy as np
import pandas as pd
import pytest
import worlds
from markets import KM

from flowsim.core import FlowData, compare
from flowsim.core.data import Holdout
from flowsim.core.fitting import Validation
from flowsim.core.models.lookup import as_model
from flowsim.core.models.registry import MODELS

pytestmark = pytest.mark.usefixtures("frugal")

FACTOR = 3
PLAIN_MODELS = [name for name in MODELS if name.startswith(("gravity", "radiation"))]


def random_world(seed, misplaced):
    """A world of 3 to 9 places a side, and a kind of validation. It may have coincident places and an empty period.

    A ``misplaced`` place is moved beside another after its flows were drawn, as by a wrong address.
    """
    random = np.random.RandomState(seed)
    scheme = worlds.SCHEMES[seed % len(worlds.SCHEMES)]
    origins, destinations = random.randint(3, 10, 2)
    periods = 4 if scheme == "temporal" else random.choice([1, 1, 3])
    has_empty_period, has_one_layer = periods > 1 and random.random() < 0.5, random.random() < 0.3
    empty = random.randint(periods) if has_empty_period else None
    beside = random.choice([0, 1e-5, 1e-4]) if random.random() < 0.6 else None
    keywords = {"level": 30, "empty": empty, "beside": None if misplaced else beside}
    inputs = worlds.world(seed, origins, None if has_one_layer else destinations, periods, **keywords)
    if misplaced and beside is not None:
        moved = inputs.get("destinations", inputs["origins"])
        moved.loc[1, ["lon", "lat"]] = inputs["origins"].loc[0, ["lon", "lat"]] + beside
    return FlowData(**inputs), {"validation": scheme, "folds": int(random.choice([2, 5]))}


def total_ratios(data, models, **validation):
    """By model, the predicted total of all held-out pairs over the observed one."""
    result = compare(data, models, **validation)
    names = [name for name in result.evaluation.names if name in models]
    return result.predictions[names].sum() / result.predictions["observed"].sum()


def oracle_error(data, validation, folds):
    """By what factor the formula that made the flows misses the folds' totals, with only its level left to fit.

    That is the sum of the greater of each fold's predicted and observed total, over the sum of the lesser.
    """

    def sums(observed, holdout=None):
        snapshot = observed.snapshot
        pairs = snapshot.block(slice(0, snapshot.shape[0]))
        mean = worlds.mean_flow(snapshot.origins.mass, snapshot.destinations.mass, pairs.raw_distance)
        chosen = observed.usable(pairs) & (holdout.covers(pairs) if holdout else True)
        return np.array([mean[chosen].sum(), pairs.lookup(observed.flows)[chosen].sum()])

    totals = []
    for fold in Validation(validation, folds=folds).split(data):
        expected, known = sum(map(sums, fold.train.observed))
        totals.append(sum(sums(test.observed, test.holdout) for test in fold.tests) * [known / expected, 1])
    return np.max(totals, axis=1).sum() / np.min(totals, axis=1).sum()


def market(seed, size, metres=None, periods=1):
    """Flows and their means, where each origin shares about 1,200 among destinations by mass × (km + 0.5)⁻².

    Destination 0 is ``metres`` from origin 0, if that is given.
    """
    random = np.random.default_rng(seed)
    starts, ends = random.uniform(0, random.choice([5, 10, 20]), (2, size, 2))
    if metres is not None:
        ends[0] = starts[0] + [0, metres / 1000]
    people, floor_area = random.uniform(800, 1600, size), random.uniform(50, 500, size)
    pull = floor_area / (np.linalg.norm(starts[:, None] - ends, axis=2) + 0.5) ** 2
    mean = people[:, None] * pull / pull.sum(axis=1, keepdims=True)
    period, i, j = np.indices((periods, size, size)).reshape(3, -1)
    flows = pd.DataFrame({"period": 2001 + period, "from": i, "to": j, "flow": random.poisson(mean[i, j])})
    origins, destinations = (
        pd.DataFrame({"id": range(size), "mass": mass, "lon": points[:, 0] * KM, "lat": points[:, 1] * KM})
        for points, mass in ((starts, people), (ends, floor_area))
    )
    places = {"origins": origins, "destinations": destinations, "origin_id": "id", "origin_mass": "mass"}
    fields = {"flow_origin": "from", "flow_destination": "to", "flow_value": "flow", "flow_period": "period"}
    return FlowData(flows=flows, **places, **fields), mean


def models_for(seed):
    """The quick models, and one of the slow ones until each has had two turns."""
    slow = [name for name in MODELS if name not in PLAIN_MODELS]
    return [*PLAIN_MODELS, *(2 * slow)[seed : seed + 1]]


@pytest.mark.parametrize("seed", range(30))
def test_no_model_is_off_by_a_factor_of_three(seed):
    """Where even the oracle is off by that factor, chance has hidden the truth. Models then have twice the room."""
    data, validation = random_world(seed, misplaced=seed % 2)
    factor = FACTOR if oracle_error(data, **validation) < FACTOR else 2 * FACTOR
    ratios = total_ratios(data, models_for(seed), **validation)
    assert ratios.between(1 / factor, factor).all(), ratios.to_dict()


@pytest.mark.parametrize("seed", range(15))
def test_no_model_is_off_by_a_factor_of_three_on_tiny_folds(seed):
    scheme = worlds.SCHEMES[seed % len(worlds.SCHEMES)]
    data, _ = market(seed, size=3, periods=3 if scheme == "temporal" else 1)
    ratios = total_ratios(data, models_for(seed), validation=scheme)
    assert ratios.between(1 / FACTOR, FACTOR).all(), ratios.to_dict()


@pytest.mark.parametrize("seed", range(8))
def test_a_held_out_place_next_door_draws_within_three_times_the_truth(seed):
    data, truth = market(seed, size=10, metres=(50, 10, 1, 0)[seed % 4])
    train = data.without(Holdout(destinations=np.arange(10) == 0))
    for name in PLAIN_MODELS:
        assert 1 / FACTOR < as_model(name).fit(train).predict(data)["predicted"][0] / truth[0, 0] < FACTOR, name


def test_effects_that_few_pairs_tie_together_do_not_run_away():
    ratios = total_ratios(worlds.data(99, destinations=None), ["gravity_doubly"], validation="pairs", folds=2)
    assert 1 / FACTOR < ratios["gravity_doubly"] < FACTOR


def test_a_place_whose_few_known_flows_are_zero_has_flow_on_its_other_pairs_alone():
    inputs = worlds.world(origins=3, destinations=3, periods=1, level=30)
    inputs["flows"]["flow"] = [0, np.nan, np.nan, *inputs["flows"]["flow"][3:]]
    data = FlowData(**inputs)
    predicted = as_model("gravity_production").fit(data).predict(data)["predicted"]
    assert (predicted[:3] > 0).tolist() == [False, True, True]
