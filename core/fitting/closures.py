"""Places whose flow has stopped, which forecasts take as closed."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..data import SIDES, PairTable, PeriodFlows, Snapshot
from ..inputs.silence import unopened_destinations
from ..stored import Stored, file_keys

# The chance that any open place is taken as closed. It is divided among the places (a Bonferroni correction).
FALSE_ALARM_RATE = 0.01


@dataclass(eq=False)
class Closures(Stored):
    """The keys of the places that had stopped by the training period ``step``, and of those that never opened."""

    FILE_KEYS = file_keys("step origins destinations unopened")

    step: int
    origins: np.ndarray
    destinations: np.ndarray
    unopened: dict[str, np.ndarray] = field(default_factory=dict)  # by side: those that are closed in every period

    @classmethod
    def none(cls) -> Closures:
        """No place is closed."""
        return cls(0, np.empty(0, str), np.empty(0, str))

    @classmethod
    def find(cls, observed: list[PeriodFlows]) -> Closures:
        """Find the places whose flow stopped for the first time and stayed at zero, where chance cannot explain it.

        Destinations that are listed but have not opened count as closed too. A segment's places close when the pooled
        flows stop, since one segment's flow may well be absent from an open place.
        """
        observed = [period.all_segments() for period in observed]
        snapshot = observed[-1].snapshot
        unopened = {"destination": unopened_destinations(observed)}
        if snapshot.travel_costs.same_places:
            unopened["origin"] = unopened["destination"] & observed[-1].unobserved_places("origin")
        closed = (snapshot.side(side).keys[_stopped(observed, side) | unopened.get(side, False)] for side in SIDES)
        origins, destinations = closed
        keys = {side: snapshot.side(side).keys[which] for side, which in unopened.items()}
        return cls(snapshot.step, origins, destinations, keys)

    def apply(self, snapshot: Snapshot) -> Snapshot:
        """``snapshot`` without all these places if it is a forecast, and without the unopened ones if it is not."""
        is_forecast = snapshot.step > self.step
        closed = {"origin": self.origins, "destination": self.destinations} if is_forecast else self.unopened
        return snapshot.without(
            *(np.isin(snapshot.side(side).keys, closed.get(side, self.origins[:0])) for side in SIDES)
        )

    def stopped(self, snapshot: Snapshot) -> dict[str, np.ndarray]:
        """By side, which of a snapshot's places are taken as closed because their flow had stopped."""
        remaining = self.apply(snapshot)
        return {side: snapshot.side(side).exists & ~remaining.side(side).exists for side in SIDES}

    def notes(self, snapshot: Snapshot) -> list[str]:
        """A sentence for each side that has closed places."""
        notes = []
        for side, keys in (("origin", self.origins), ("destination", self.destinations)):
            if len(keys):
                names = snapshot.side(side).names(snapshot.side(side).among(keys) >= 0)
                notes.append(f"Flow stopped at {len(keys):,} {side}(s), which forecasts take as closed: {names}.")
        return notes


def _stopped(observed: list[PeriodFlows], side: str) -> np.ndarray:
    """Which of a side's places had one unbroken run of flow, which ended too abruptly to be chance."""
    active = np.array([(each.totals(side) > 0) | each.has_withheld(side, above_zero=True) for each in observed])
    runs = active[0] + (active[1:] & ~active[:-1]).sum(axis=0)
    suspect = ~active[-1] & (runs == 1)
    stopped = np.zeros_like(suspect)
    # When all flow stops at once, the cause lies with the period and not with the places.
    if not (suspect.any() and active[-1].any()):
        return stopped
    suspect &= observed[-1].places_with_data(side)
    last_active = len(observed) - 1 - active[::-1].argmax(axis=0)
    for index in np.unique(last_active[suspect]):
        log_chance = log_chance_of_stopping(observed[index].flows, observed[index + 1], side)
        stopped |= suspect & (last_active == index) & (log_chance < np.log(FALSE_ALARM_RATE / len(suspect)))
    return stopped


def log_chance_of_stopping(before: PairTable, after: PeriodFlows, side: str) -> np.ndarray:
    """For each place, the log of the chance that all its flows ``before`` would vanish ``after`` if it were still open.

    That is the product, over its flows, of the rate at which flows of that size vanished at the places that went on.
    Sizes are classed by powers of 2. The rate is (vanished + 1) / (flows + 2), which is Laplace's rule of succession.
    """
    pairs, went_on = after.snapshot.pairs(before), after.totals(side) > 0
    is_known = after.usable_from_other_period(pairs)
    place, flows = pairs.end(side)[is_known], before.values[is_known]
    vanished = after.flows.at(before.codes[is_known]) == 0
    size_class = np.log2(flows / flows.min(initial=np.inf)).astype(int)
    rate = (np.bincount(size_class, vanished & went_on[place]) + 1) / (np.bincount(size_class, went_on[place]) + 2)
    return np.bincount(place, np.log(rate[size_class]), len(went_on))
