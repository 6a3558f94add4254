"""The pairs that learners train on: the flows, and a weighted sample of the zeros.

Each pair is drawn by itself with its own chance (Poisson sampling), and weighted by the inverse of that chance. So a
weighted sum over the sample is an unbiased estimate of the sum over all pairs (Horvitz and Thompson 1952, Journal of
the American Statistical Association 47).
"""

from collections.abc import Sequence
from typing import NamedTuple, Self, cast

import numpy as np
from numpy.random import Generator, default_rng

from ...data import Pairs
from ...fitting import Model
from ...inputs.flowdata import FlowData
from ...runtime import in_steps
from ..features.recency import recency

MAX_FLOWS = 100_000  # About this many pairs with a positive flow are drawn at most, over all periods.
ZEROS_PER_FLOW = 3
MIN_ZEROS = 40_000  # so that small data is taken whole
UNIFORM_SHARE = 0.2  # of the zeros. The rest follow gravity, since a zero tells most where a flow was expected.
_CHECK_RATE = 0.5  # Where zeros are sampled, the check sample takes this many for each one of the fit sample.


class SampledPairs(NamedTuple):
    """Pairs from origins ``i`` to destinations ``j``. ``weight`` is the inverse of the chance of being drawn."""

    i: np.ndarray
    j: np.ndarray
    flow: np.ndarray
    weight: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The pairs of several parts, one after another."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class TrainingSample(NamedTuple):
    """Two independent samples of each period: one to ``fit`` on, and one to ``check`` a fit's total on."""

    fit: list[SampledPairs]
    check: list[SampledPairs]
    recency: np.ndarray  # how much each period counts


def draw_sample(train: FlowData, gravity: Model) -> TrainingSample:
    """Sample every period, and recent ones most. ``gravity`` is a fitted model that says where flows are expected."""
    weights = recency(train)
    # Old periods get more rows than their weight would give them, so that their totals can still be estimated.
    shares = np.sqrt(weights) / np.sqrt(weights).sum()
    samples = in_steps(lambda k: _sample_period(train, k, gravity, shares[k]), range(len(shares)))
    return TrainingSample([fit for fit, _ in samples], [check for _, check in samples], weights)


def _sample_period(train: FlowData, index: int, gravity: Model, share: float) -> list[SampledPairs]:
    """The fit sample and the check sample of the period ``index``, which gets a ``share`` of all rows.

    With g the gravity prediction, half of the flows are drawn in proportion to flow + g, and half uniformly. A zero is
    drawn with the chance floor + slope · g.
    """
    observed, seed = train.observed[index], train.seed
    snapshot, flows = observed.snapshot, observed.flows
    gravity_of, positive = gravity.predictor(snapshot), snapshot.pairs(flows)
    expected = gravity_of(positive)
    trips = flows.values.sum() if train.has_spread_counts else np.inf  # Their shares tell no more than they did.
    wanted_flows = max(min(len(flows), trips, MAX_FLOWS * share), 1)
    chance = np.ones(len(flows))
    if wanted_flows < len(flows):
        size = flows.values + expected
        chance = np.minimum(1.0, wanted_flows / 2 * (size / size.sum() + 1 / len(flows)))
    rng = default_rng([seed, snapshot.step])
    drawn = [(_draw(positive, flows.values, chance, rng), _draw(positive, flows.values, chance, rng))]

    zeros, wanted_zeros = observed.usable_count - len(flows), max(ZEROS_PER_FLOW * wanted_flows, MIN_ZEROS * share)
    floor, slope, check_rate = 1.0, 0.0, 1.0
    if wanted_zeros < zeros:
        # A Poisson fit matches the total, so this is about what gravity expects on the zeros.
        on_zeros = max(flows.values.sum() - expected.sum(), 0.01 * flows.values.sum(), 1e-300)
        floor, slope = UNIFORM_SHARE * wanted_zeros / zeros, (1 - UNIFORM_SHARE) * wanted_zeros / on_zeros
        check_rate = _CHECK_RATE

    def draw_zeros(block: Pairs) -> tuple[SampledPairs, SampledPairs]:
        values = block.lookup(flows)
        chance = (floor + slope * gravity_of(block)) * (observed.usable(block) & (values == 0))
        rng = default_rng([seed, snapshot.step, cast(slice, block.rows).start + 1])
        return _draw(block, values, chance, rng), _draw(block, values, chance, rng, check_rate)

    if zeros:
        drawn += snapshot.map(draw_zeros, progress=True)
    return [SampledPairs.joined(parts) for parts in zip(*drawn, strict=True)]


def _draw(pairs: Pairs, flows: np.ndarray, chance: np.ndarray, rng: Generator, rate: float = 1.0) -> SampledPairs:
    """Draw each pair with ``rate`` times its ``chance``."""
    at = np.flatnonzero(rng.random(chance.shape, np.float32) / np.float32(rate) < chance)
    return SampledPairs(*pairs.ends(at), flows.take(at), 1 / np.minimum(rate * chance.take(at), 1.0))


def has_zeros(train: FlowData) -> bool:
    """Whether some pair that a fit may use has no flow."""
    return any(observed.usable_count > len(observed.flows) for observed in train.observed)
