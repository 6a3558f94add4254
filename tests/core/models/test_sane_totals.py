"""On random small and awkward worlds, no model's held-out predictions are off in their total by a factor of 3."""

import numpy as np
import pytest
import worlds
from short_trips import town

from flowsim.core import FlowData, compare
from flowsim.core.models.registry import MODELS

pytestmark = pytest.mark.usefixtures("frugal")

FACTOR = 3
PLAIN_MODELS = [name for name in MODELS if name.startswith(("gravity", "radiation"))]


def random_world(seed, misplaced=True):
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


def total_ratios(data, models=tuple(MODELS), **validation):
    """By model, the predicted total of all held-out pairs over the observed one."""
    result = compare(data, models, **validation)
    names = [name for name in result.evaluation.names if name in models]
    return result.predictions[names].sum() / result.predictions["observed"].sum()


@pytest.mark.parametrize("seed", range(10))
def test_no_model_is_off_by_a_factor_of_three(seed):
    data, validation = random_world(seed)
    ratios = total_ratios(data, tuple(MODELS) if seed in (1, 4, 5) else PLAIN_MODELS, **validation)
    assert ratios.between(1 / FACTOR, FACTOR).all(), ratios.to_dict()


@pytest.mark.parametrize("seed", range(45))
def test_no_plain_model_is_off_by_a_factor_of_three_where_flows_follow_the_positions(seed):
    data, validation = random_world(seed, misplaced=False)
    ratios = total_ratios(data, PLAIN_MODELS, **validation)
    assert ratios.between(1 / FACTOR, FACTOR).all(), ratios.to_dict()


def test_effects_that_few_pairs_tie_together_do_not_run_away():
    ratios = total_ratios(worlds.data(99, destinations=None), ["gravity_doubly"], validation="pairs", folds=2)
    assert 1 / FACTOR < ratios["gravity_doubly"] < FACTOR


@pytest.mark.parametrize("seed", range(30))
def test_no_plain_model_is_past_three_times_the_total_on_tiny_folds(seed):
    ratios = total_ratios(FlowData(**town(seed, size=3)[0]), PLAIN_MODELS[seed % 3 :: 3])
    assert ratios.max() < FACTOR, ratios.to_dict()
