"""The most flow that a place can be expected to have, which no prediction for it may dwarf.

A place's *ceiling* is ``MARGIN`` times its mass times a high flow for a unit of mass. Origins always have one, and
destinations if they are constrained and the fit has pairs to spare (see ``prior``). No single pair exceeds it, and nor
do a place's pairs with an unseen end together. It is raised in proportion where the places at their other ends outweigh
all those of the fit.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...data import SIDES, Pairs, Predictor, Snapshot, place_totals, ratio
from ...stored import Stored, file_keys

MARGIN = 2.0
# Some of a place's flow may be unknown, so its total may be as high, for its mass, as this quantile of all places'.
HIGH_RATE = 0.9


@dataclass(eq=False)
class Ceilings(Stored):
    """The ceilings of one side."""

    FILE_KEYS = file_keys("side keys rates other_mass")

    side: str
    keys: np.ndarray
    rates: np.ndarray  # each place's ceiling for a unit of its mass; an unseen place takes the greatest
    other_mass: float  # the total mass of the other side's places in the fit

    @classmethod
    def of(
        cls, side: str, keys: np.ndarray, rates: np.ndarray, fitted: np.ndarray, seen: np.ndarray, other_mass: float
    ) -> Ceilings:
        """The ceilings of places with observed and ``fitted`` rates by period and place. ``seen`` is by place."""
        high = np.fmax(rates, fitted).max(axis=0, initial=np.quantile(rates[rates > 0], HIGH_RATE, method="higher"))
        return cls(side, keys, MARGIN * np.where(seen, high, high.max()), other_mass)

    @property
    def other(self) -> str:
        """The other side."""
        return SIDES[1 - SIDES.index(self.side)]

    def of_places(self, snapshot: Snapshot) -> np.ndarray:
        """The ceiling of each of a snapshot's places."""
        places = snapshot.side(self.side)
        return places.align(self.keys, self.rates, self.rates.max()) * places.mass

    def log_of_pairs(self, snapshot: Snapshot) -> Predictor:
        """A function from pairs to the logarithm of their greatest flow."""
        own = np.log(self.of_places(snapshot))
        raised = np.log(np.maximum(snapshot.side(self.other).mass / self.other_mass, 1.0))
        if raised.any():
            return lambda pairs: own[pairs.end(self.side)] + raised[pairs.end(self.other)]
        return lambda pairs: own[pairs.end(self.side)]

    def of_unseen_pairs(self, snapshot: Snapshot, unseen: dict[str, np.ndarray]) -> np.ndarray:
        """By place, the greatest sum of its pairs that have an end which is ``unseen``."""
        others = snapshot.side(self.other)
        all_mass, unseen_mass = others.mass[others.exists].sum(), others.mass[unseen[self.other]].sum()
        return self.of_places(snapshot) * np.maximum(
            np.where(unseen[self.side], all_mass, unseen_mass) / self.other_mass, 1
        )


def held_under(
    ceilings: list[Ceilings], log_flow: Predictor, snapshot: Snapshot, unseen: dict[str, np.ndarray], level: float
) -> Predictor:
    """``log_flow``, which gives a new array of logarithms, lowered to ``ceilings``.

    ``unseen`` marks, by side, the existing places of ``snapshot`` that the fit had no data on. Their sums allow for
    the ``level`` that will be added to the result.
    """
    of_pairs = [each.log_of_pairs(snapshot) for each in ceilings]

    def capped(pairs: Pairs) -> np.ndarray:
        values = log_flow(pairs)
        for ceiling in of_pairs:
            np.minimum(values, ceiling(pairs), out=values)
        return values

    def has_unseen_end(pairs: Pairs) -> np.ndarray:
        return unseen["origin"][pairs.i] | unseen["destination"][pairs.j]

    def unseen_flows(pairs: Pairs) -> np.ndarray:
        flows, at = np.zeros(pairs.shape), np.flatnonzero(has_unseen_end(pairs) & pairs.valid)
        flows.ravel()[at] = np.exp(capped(pairs.select(at)) + level)
        return flows

    if not any(places.any() for places in unseen.values()):
        return capped
    sums = place_totals(snapshot, unseen_flows)
    excess = {side: np.zeros(len(unseen[side])) for side in SIDES}
    for each in ceilings:
        excess[each.side] = np.log(np.maximum(ratio(sums[each.side], each.of_unseen_pairs(snapshot, unseen)), 1.0))
    is_over = {side: values > 0 for side, values in excess.items()}

    def lowered(pairs: Pairs) -> np.ndarray:
        values = capped(pairs)
        at = np.flatnonzero((is_over["origin"][pairs.i] | is_over["destination"][pairs.j]) & has_unseen_end(pairs))
        i, j = pairs.ends(at)
        values.flat[at] -= np.maximum(excess["origin"][i], excess["destination"][j])
        return values

    return lowered if any(places.any() for places in is_over.values()) else capped
