"""One period's flows, and the parts of them that are hidden from a fit."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..memo import Memo
from .hashing import hash_to_unit_interval
from .pairtable import PairTable
from .snapshot import SIDES, Pairs, Snapshot
from .withheld import Withheld


@dataclass(frozen=True, eq=False)
class Holdout:
    """Pairs to hide in every period: those of some ``origins``, of some ``destinations``, or a random ``band``."""

    origins: np.ndarray | None = None
    destinations: np.ndarray | None = None
    band: tuple[float, float] = (0.0, 0.0)  # the pairs whose hashed code falls in this range
    salt: int = 0  # of that hash

    def covers(self, pairs: Pairs) -> np.ndarray:
        """Which of ``pairs`` are hidden. The result broadcasts to their shape."""
        if self.origins is not None:
            return self.origins[pairs.i]
        if self.destinations is not None:
            return self.destinations[pairs.j]
        draw = hash_to_unit_interval(pairs.codes, self.salt)
        return (draw >= self.band[0]) & (draw < self.band[1])

    def key(self) -> Hashable:
        """Equal for holdouts that hide the same pairs."""
        masks = (None if mask is None else mask.tobytes() for mask in (self.origins, self.destinations))
        return *masks, self.band, self.salt


class _Coverage(NamedTuple):
    """How many ``pairs`` of a period are usable, and by side which ``places`` have one."""

    pairs: int
    places: dict[str, np.ndarray]


@dataclass(eq=False)
class PeriodFlows(Memo):
    """One period's observed flows.

    A valid pair with no entry in ``flows`` had a flow of zero, unless it is ``unknown``, one of its places is
    ``unobserved``, or ``holdouts`` hide it. Where some counts are ``withheld``, ``flows`` holds only what was
    published. A model is given a copy in which the rest is filled in.
    """

    snapshot: Snapshot
    flows: PairTable  # positive, on valid pairs alone
    unknown: PairTable  # 1 on pairs whose flow is not given, and has no known limit
    unreachable_flows: PairTable  # positive flows on unreachable pairs: in no fit, predicted 0, and scored
    holdouts: tuple[Holdout, ...] = ()
    # For a side that has any: the mask of the places whose flows are all missing from the table.
    unobserved: dict[str, np.ndarray] = field(default_factory=dict)
    segments: dict[str, PeriodFlows] = field(default_factory=dict)  # the parts of these flows. Use ``segment``.
    pooled: PeriodFlows | None = None  # of a segment: the flows of all segments together
    withheld: Withheld | None = None

    @property
    def is_whole(self) -> bool:
        """Whether every valid pair's flow is known."""
        return not (self.holdouts or self.unobserved or len(self.unknown))

    def all_segments(self) -> PeriodFlows:
        """The pooled flows, as if they had no segments."""
        return self.cached("pooled", lambda: replace(self, segments={})) if self.segments else self.pooled or self

    def segment(self, name: str) -> PeriodFlows:
        """One of the ``segments``. Whether a place is unobserved is for the pooled flows to say."""
        own, pooled = self.segments[name], self.all_segments()
        return self.cached(
            ("segment", name), lambda: replace(own, snapshot=self.snapshot, unobserved=self.unobserved, pooled=pooled)
        )

    def unobserved_places(self, side: str) -> np.ndarray:
        """The mask of one side's ``unobserved`` places."""
        return self.unobserved.get(side, np.zeros(len(self.snapshot.side(side)), bool))

    def usable(self, pairs: Pairs) -> np.ndarray:
        """Which of ``pairs`` a fit may use: valid, with a known flow, and not hidden."""
        usable = pairs.valid
        if len(self.unknown):
            usable = usable & (pairs.lookup(self.unknown) == 0)
        for side, unobserved in self.unobserved.items():
            usable = usable & ~unobserved[pairs.end(side)]
        for holdout in self.holdouts:
            usable = usable & ~holdout.covers(pairs)
        return usable

    @property
    def usable_count(self) -> int:
        """How many pairs are ``usable``."""
        return self._coverage().pairs

    def usable_from_other_period(self, pairs: Pairs) -> np.ndarray:
        """As ``usable``, for any pairs of the same places, such as those of another period."""
        snapshot = self.snapshot
        here = pairs.in_snapshot(snapshot)
        if snapshot.only_pairs is None:
            return self.usable(here)
        listed = PairTable(snapshot.shape, snapshot.only_pairs, np.broadcast_to(1.0, snapshot.only_pairs.shape))
        return self.usable(here) & (here.lookup(listed) > 0)

    def without(self, holdout: Holdout) -> PeriodFlows:
        """A copy from which the flows that ``holdout`` covers are gone."""
        tables = self.flows, self.unreachable_flows
        flows, unreachable = (table.select(~holdout.covers(self.snapshot.pairs(table))) for table in tables)
        kept = replace(self, flows=flows, unreachable_flows=unreachable, holdouts=(*self.holdouts, holdout))
        kept.segments = {name: segment.without(holdout) for name, segment in self.segments.items()}
        kept.pooled = self.pooled and self.pooled.without(holdout)
        if withheld := self.withheld:
            kept.withheld = withheld.select(~holdout.covers(self.snapshot.listed(withheld.codes)))
        return kept

    def has_withheld(self, side: str, *, above_zero: bool = False) -> np.ndarray:
        """Which places of a side list a withheld count, or only one that is known to be ``above_zero``."""
        size, withheld = len(self.snapshot.side(side)), self.withheld
        if withheld is None:
            return np.zeros(size, bool)
        codes = withheld.codes[withheld.is_withheld & ((withheld.low > 0) | (not above_zero))]
        return np.bincount(self.snapshot.listed(codes).end(side), minlength=size) > 0

    def places_with_data(self, side: str) -> np.ndarray:
        """Which places of the side ``origin`` or ``destination`` have a pair whose flow is known, zero or not."""
        return self._coverage().places[side]

    def usable_key(self) -> Hashable:
        """Equal for periods whose usable pairs differ only by the places that exist, for as long as they last."""
        snapshot = self.snapshot
        tables = id(snapshot.travel_costs), id(snapshot.only_pairs), id(self.unknown) if len(self.unknown) else None
        unobserved = tuple((side, places.tobytes()) for side, places in self.unobserved.items())
        hidden = tuple(holdout.key() for holdout in self.holdouts)
        return tables, snapshot.intrazonal, snapshot.destinations.remote.tobytes(), unobserved, hidden

    def _coverage(self) -> _Coverage:
        """It takes a pass over the pairs, which periods share unless they have lists of pairs of their own."""
        snapshot = self.snapshot
        if snapshot.only_pairs is not None or len(self.unknown):
            return self.cached("coverage", self._find_coverage)
        key = "coverage", self.usable_key(), *(snapshot.side(side).exists.tobytes() for side in SIDES)
        return snapshot.travel_costs.cached(key, self._find_coverage)

    def _find_coverage(self) -> _Coverage:
        origins, destinations = (np.zeros(size, bool) for size in self.snapshot.shape)

        def mark_and_count(pairs: Pairs) -> int:
            usable = self.usable(pairs)
            if pairs.is_grid:
                origins[pairs.rows] = usable.any(axis=1)
                destinations[usable.any(axis=0)] = True
            else:
                origins[pairs.i[usable]], destinations[pairs.j[usable]] = True, True
            return int(np.count_nonzero(usable))

        return _Coverage(sum(self.snapshot.map(mark_and_count)), {"origin": origins, "destination": destinations})

    def totals(self, side: str) -> np.ndarray:
        """Each place's sum of the flows that a fit may use."""
        return self.cached(("totals", side), lambda: self.flows.sum_by(side))
