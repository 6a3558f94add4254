"""One period's places and costs (``Snapshot``), and the blocks of ``Pairs`` that it is cut into."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from ..memo import Memo
from ..runtime import parallel
from ..stored import Stored, file_keys
from .pairtable import PairTable, pair_codes, pair_ends
from .places import Places
from .travel_costs import TravelCosts

R = TypeVar("R")

SIDES = ("origin", "destination")
OTHER_SIDE = {"origin": "destination", "destination": "origin"}

# Pairs in a block: enough to hide Python's overhead, and few enough for its arrays to stay in the processor's cache.
BLOCK = 1 << 17


@dataclass(eq=False)
class Snapshot(Stored, Memo):
    """All that a model may know of a period when it predicts. It holds no flows."""

    FILE_KEYS = file_keys(
        "origins destinations intrazonal period step time season seasons start end pooled is_average flow_unit",
        separation="travel_costs",
        listed="only_pairs",
    )

    origins: Places
    destinations: Places
    travel_costs: TravelCosts
    intrazonal: bool = False  # whether pairs i -> i are modelled; only where the origins are the destinations
    period: int | float | str | None = None  # the label for outputs; None where the data has no periods
    step: int = 0  # position among the observed periods; later periods count on from there
    time: float = 0.0  # since the first observed period, in usual steps. Use it, not ``step``, for any length of time
    season: int = 0  # 0 to seasons - 1
    seasons: int = 1  # 12 for months, 4 for quarters, else 1
    only_pairs: np.ndarray | None = None  # ABSENT=unknown: the ascending codes of the only pairs to model
    start: float = 0.0  # This and ``end`` are moments (see ``calendar``). Both are 0 unless it is a part of a year.
    end: float = 0.0
    pooled: int = 1  # how many periods a step of ``time`` spans. It is 24 where a model sees hours summed into days.
    is_average: bool = False  # whether it stands for an average period of a cycle, and not for its own place in that
    flow_unit: str = ""  # FLOW_UNIT, such as "patients", for ``wording.flow_amount``

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of origins and destinations."""
        return self.travel_costs.shape

    @property
    def sparse_pairs(self) -> np.ndarray | None:
        """The codes of the pairs that blocks hold, or None where blocks are grids."""
        return self.travel_costs.candidates() if self.only_pairs is None else self.only_pairs

    @property
    def size(self) -> int:
        """How many pairs the blocks hold, valid or not."""
        sparse_pairs = self.sparse_pairs
        return self.shape[0] * self.shape[1] if sparse_pairs is None else len(sparse_pairs)

    def side(self, name: str) -> Places:
        """The places of the side ``origin`` or ``destination``."""
        return {"origin": self.origins, "destination": self.destinations}[name]

    def runs(self, size: int | None = None) -> list[slice]:
        """Runs of origins with about ``size`` pairs each, by default ``BLOCK``."""
        (height, width), size = self.shape, size or BLOCK
        codes = self.sparse_pairs
        starts = np.arange(0, height, max(1, size // width)) if codes is None else codes[size::size] // width
        return [slice(start, stop) for start, stop in pairwise(np.unique(np.r_[0, starts, height]).tolist())]

    def block(self, rows: slice) -> Pairs:
        """All pairs of a run of origins."""
        width = self.shape[1]
        sparse_pairs = self.sparse_pairs
        if sparse_pairs is None:
            every_destination = self.travel_costs.cached("every_destination", lambda: np.arange(width)[None, :])
            return Pairs(self, np.arange(rows.start, rows.stop)[:, None], every_destination, rows)
        first, last = np.searchsorted(sparse_pairs, pair_codes([rows.start, rows.stop], 0, width))
        return Pairs(self, *pair_ends(sparse_pairs[first:last], width), rows)

    def map(self, work: Callable[[Pairs], R], *, progress: bool = False, size: int | None = None) -> Iterator[R]:
        """``work`` on every block, in order, on threads."""
        return parallel(lambda rows: work(self.block(rows)), self.runs(size), progress=progress)

    def pairs(self, table: PairTable) -> Pairs:
        """The flat list of a table's pairs."""
        return self.listed(table.codes)

    def listed(self, codes: np.ndarray) -> Pairs:
        """The flat list of the pairs with some ``codes``."""
        return Pairs(self, *pair_ends(codes, self.shape[1]))

    def ends_exist(self, pairs: Pairs) -> np.ndarray:
        """Which of ``pairs``, which may be another snapshot's, have both of their places open in this one."""
        return self.origins.exists[pairs.i] & self.destinations.exists[pairs.j]

    def without(self, origins: np.ndarray, destinations: np.ndarray) -> Snapshot:
        """This snapshot with the places that two masks pick closed."""
        if not (origins.any() or destinations.any()):
            return self
        return replace(
            self,
            origins=replace(self.origins, exists=self.origins.exists & ~origins),
            destinations=replace(self.destinations, exists=self.destinations.exists & ~destinations),
        )


class Pairs(Memo):
    """Either a grid (a run of origins by every destination) or a flat list of pairs.

    ``i`` and ``j`` broadcast to ``shape`` in both cases, so ``a[pairs.i] + b[pairs.j] * pairs.distance`` serves both.
    Pairs that are not ``valid`` hold harmless finite values, and must be masked. Never write into an array from here.
    """

    def __init__(self, snapshot: Snapshot, i: np.ndarray, j: np.ndarray, rows: slice | None = None) -> None:
        self.snapshot = snapshot
        self.i, self.j = i, j
        self.rows = rows  # set where the block holds all pairs of this run of origins
        self.is_grid = i.ndim == 2
        self.shape = np.broadcast_shapes(i.shape, j.shape)

    @property
    def codes(self) -> np.ndarray:
        """Each pair's code in a ``PairTable``."""
        return self.cached("codes", lambda: pair_codes(self.i, self.j, self.snapshot.shape[1]))

    @property
    def raw_distance(self) -> np.ndarray:
        """The distance or cost as measured or given: it may be 0, or NaN where there is none."""
        travel_costs = self.snapshot.travel_costs
        if travel_costs.costs is not None:
            return self.lookup(travel_costs.costs, np.nan)
        if self.is_grid and self.rows is not None:
            return travel_costs.geometry.rows(self.rows)
        return travel_costs.geometry.between(self.i, self.j)

    @property
    def distance(self) -> np.ndarray:
        """The positive distance or cost that models use. It is 1 to a remote destination, so that nothing decays."""
        return self.cached("measured", self._measure)[0]

    @property
    def valid(self) -> np.ndarray:
        """Which pairs are modelled: both places exist, and the pair is in reach and not an excluded intrazonal one."""
        return self.cached("measured", self._measure)[1]

    @property
    def log_distance(self) -> np.ndarray:
        """The logarithm of ``distance``."""
        return self.cached("log_distance", lambda: np.log(self.distance))

    @property
    def intrazonal(self) -> np.ndarray:
        """Which pairs start and end in one place."""
        return self.i == self.j if self.snapshot.travel_costs.same_places else np.zeros(self.shape, bool)

    @property
    def remote(self) -> np.ndarray:
        """Which pairs end at a remote destination."""
        return np.broadcast_to(self.snapshot.destinations.remote[self.j], self.shape)

    @property
    def trip_length(self) -> np.ndarray:
        """``distance`` for outputs and means: NaN to a remote destination."""
        any_remote = self.snapshot.destinations.remote.any()
        return np.where(self.remote, np.nan, self.distance) if any_remote else self.distance

    def _measure(self) -> tuple[np.ndarray, np.ndarray]:
        """``distance`` and ``valid``. A zero or intrazonal distance is replaced, as ``TravelCosts`` describes."""
        snapshot, travel_costs = self.snapshot, self.snapshot.travel_costs
        distance = self.raw_distance
        valid = distance <= (np.inf if travel_costs.cutoff is None else travel_costs.cutoff)
        # Few pairs need a replacement, so find them once and work on that short list.
        to_replace = ~(distance > travel_costs.zero)
        if travel_costs.same_places:
            if self.is_grid:
                to_replace[np.arange(len(self.i)), self.i[:, 0]] = True
            else:
                to_replace |= self.i == self.j
        at = np.flatnonzero(to_replace)
        if len(at):
            i, j = self.ends(at)
            replacement = np.where(valid.flat[at], travel_costs.stand_in()[i], 1.0)
            if travel_costs.same_places:
                replacement = np.where(i == j, travel_costs.intrazonal()[i], replacement)
                valid.flat[at[i == j]] = True
            distance.flat[at] = replacement
        if snapshot.destinations.remote.any():
            remote = self.remote
            distance[remote], valid[remote] = 1.0, True
        if travel_costs.same_places and not snapshot.intrazonal and len(at):
            valid.flat[at[i == j]] = False
        for places, index in ((snapshot.origins, self.i), (snapshot.destinations, self.j)):
            if not places.exists.all():
                valid &= places.exists[index]
        return distance, valid

    def ends(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The origins and destinations of the pairs at flat positions ``at``."""
        if not self.is_grid:
            return self.i[at], self.j[at]
        row, j = pair_ends(at, self.shape[1])
        return self.i[:, 0].take(row), j

    def in_snapshot(self, snapshot: Snapshot) -> Pairs:
        """These pairs in another snapshot of the same places. They are not measured again if that changes nothing."""
        pairs, own = Pairs(snapshot, self.i, self.j, self.rows), self.snapshot
        same_open = (np.array_equal(own.side(side).exists, snapshot.side(side).exists) for side in SIDES)
        if own.travel_costs is snapshot.travel_costs and all(same_open):
            pairs.cached("measured", lambda: (self.distance, self.valid))
        return pairs

    def select(self, which: np.ndarray, snapshot: Snapshot | None = None) -> Pairs:
        """The flat list of the pairs that a mask picks, or of those at flat positions ``which``.

        ``snapshot`` makes them pairs of another snapshot with the same places and costs.
        """
        at = np.flatnonzero(which) if which.dtype == bool else which
        picked = Pairs(snapshot or self.snapshot, *self.ends(at))
        picked.cached("measured", lambda: (self.distance.take(at), self.valid.take(at)))
        return picked

    def lookup(self, table: PairTable, fill: float = 0.0) -> np.ndarray:
        """A new array of a table's values on these pairs, with ``fill`` where it has no entry."""
        if self.rows is None or not self.is_grid:
            return table.at(self.codes, fill)
        part = table.rows(self.rows)
        values = np.full(self.shape, fill, dtype=float)
        values.ravel()[part.codes - self.rows.start * self.shape[1]] = part.values
        return values

    def end(self, side: str) -> np.ndarray:
        """Each pair's place on the side ``origin`` or ``destination``: ``i`` or ``j``."""
        return self.i if side == "origin" else self.j

    def sum_by(self, side: str, values: np.ndarray) -> np.ndarray:
        """The sums of ``values`` for each of the snapshot's places on one side."""
        return self.by_origin(values) if side == "origin" else self.by_destination(values)

    def by_origin(self, values: np.ndarray) -> np.ndarray:
        """The sums of ``values`` for each of the snapshot's origins."""
        if self.is_grid:
            return np.bincount(self.i[:, 0], values.sum(axis=1, dtype=float), self.snapshot.shape[0])
        return np.bincount(self.i, values, self.snapshot.shape[0]).astype(float, copy=False)

    def by_destination(self, values: np.ndarray) -> np.ndarray:
        """The sums of ``values`` for each of the snapshot's destinations."""
        if self.is_grid:
            return values.sum(axis=0, dtype=float)
        return np.bincount(self.j, values, self.snapshot.shape[1]).astype(float, copy=False)


Predictor = Callable[[Pairs], np.ndarray]  # from a block of pairs to a value for each
