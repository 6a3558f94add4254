"""Pools each pair's past periods for the prediction of one period."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data import SIDES, Pairs, PairTable, Places, Snapshot, ratio
from ...fitting import Model
from .panel import Factors, Panel
from .shrinkage import Shrinkage

FALLBACK_PERIODS = 4  # This many of the latest periods with flow always get some weight.
FALLBACK_WEIGHT = 0.002  # That weight. It is just over the panel's NEGLIGIBLE_WEIGHT.


class Past(NamedTuple):
    """What the training periods say of the period to predict. Places are numbered as in that period's snapshot.

    The three tables hold the same pairs: those of the panel whose two ends the snapshot lists.
    """

    flows: PairTable  # Y, the weighted sum of the pair's past flows
    exposure: PairTable  # E / μ, the length of its past in periods like the one to predict
    scaled_means: PairTable  # its mean flow, scaled to the forecast totals
    presence: Factors  # Their product is the exposure of any other pair. Such a pair had no flow, so its Y is 0.

    @classmethod
    def of(
        cls,
        panel: Panel,
        weights: np.ndarray,
        last: Snapshot,
        snapshot: Snapshot,
        totals: list[np.ndarray],
        costs: np.ndarray | float,
    ) -> Past:
        """Pool the periods up to ``last`` for ``snapshot``, given its ``totals`` and the effect of its ``costs``.

        exposure = Σ weight * past level / (level now * effect of changed costs)

        A level is the product of the two ends' factors in a period (see ``Panel``). So a pair whose ends are busier
        now, or whose trip has become cheaper, was expected to carry less than μ, and its past flows count for more.
        """
        pooled = panel.pooled(weights)
        level_now = panel.fit_factors(*totals).product(panel.means.i, panel.means.j)
        exposure = pooled.levels / level_now.clip(1e-9) / costs
        positions = [snapshot.side(side).among(last.side(side).keys) for side in SIDES]

        def renumbered(values: np.ndarray) -> PairTable:
            return replace(panel.means, values=values).renumbered(*positions)

        presence = [np.where(at >= 0, factor[at], 0.0) for at, factor in zip(positions, panel.presence(weights))]
        scaled_means = renumbered(panel.means.values * level_now)
        return cls(renumbered(pooled.flows), renumbered(exposure), scaled_means, Factors(*presence))


def period_weights(panel: Panel, shrinkage: Shrinkage, snapshot: Snapshot) -> np.ndarray:
    """The weight of each of the panel's periods in a prediction of ``snapshot``.

    The shrinkage may put all weight on one period. A pair whose flow is unknown there would then have no past, so
    the latest periods always keep a little weight for it to fall back on.
    """
    weights = shrinkage.period_weights(panel, panel.has_flow, snapshot)
    latest = np.flatnonzero(panel.has_flow)[-FALLBACK_PERIODS:]
    weights[latest] = np.maximum(weights[latest], FALLBACK_WEIGHT)
    return weights


def cost_effect(gravity: Model, panel: Panel, last: Snapshot, snapshot: Snapshot) -> np.ndarray | float:
    """For each of the panel's pairs, gravity's flow with the costs of ``snapshot`` over that with the last costs.

    The places keep their last masses and attributes in both. It is 1 where either flow is 0, or a place is gone.
    """
    if snapshot.step <= last.step or snapshot.travel_costs is last.travel_costs:
        return 1.0
    origins, destinations = (_with_masses_of(last.side(side), snapshot.side(side)) for side in SIDES)
    new_costs = replace(snapshot, origins=origins, destinations=destinations, step=last.step, time=last.time)
    pairs = last.pairs(panel.means)
    i, j = (last.side(side).among(snapshot.side(side).keys)[pairs.end(side)] for side in SIDES)
    remains, after = (i >= 0) & (j >= 0), np.zeros(pairs.shape)
    after[remains] = gravity.predictor(new_costs)(Pairs(snapshot, i[remains], j[remains]))
    return np.where(after > 0, ratio(after, gravity.predictor(last)(pairs), otherwise=1), 1.0)


def _with_masses_of(before: Places, places: Places) -> Places:
    """``places`` with the masses and attributes that they had ``before``."""
    attributes = {name: places.align(before.keys, values, 0.0) for name, values in before.attributes.items()}
    return replace(places, mass=places.align(before.keys, before.mass, 1.0), attributes=attributes)
