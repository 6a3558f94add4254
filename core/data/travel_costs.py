"""How far apart places are: a distance or a cost table, a cut-off, and other attributes of pairs."""

from dataclasses import dataclass, field

import numpy as np

from ..memo import Memo
from ..stored import Stored, file_keys
from .geometry import SAME_SPOT, Geometry
from .pairtable import PairTable, pair_codes, union
from .places import Places

# With fewer pairs in reach than this share, listing them is quicker than computing the whole grid.
SPARSE_SHARE = 0.2


@dataclass(eq=False)
class TravelCosts(Stored, Memo):
    """The distance or cost of every pair. All periods with the same costs share one, since it caches search trees."""

    FILE_KEYS = file_keys("origins destinations same_places metric cutoff costs attributes unit")

    origins: Places  # of any period: only positions, areas and ``remote`` are read
    destinations: Places
    same_places: bool  # the origins are the destinations, so that a pair i -> i is intrazonal
    metric: str = "great_circle"
    cutoff: float | None = None
    costs: PairTable | None = None  # finite and not negative; replaces the metric; a pair with no entry is unreachable
    attributes: dict[str, PairTable] = field(default_factory=dict)  # finite; 0 where a pair has no entry
    unit: str = "km"

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of origins and destinations."""
        return len(self.origins), len(self.destinations)

    @property
    def geometry(self) -> Geometry:
        """Straight-line distances between these places."""
        return self.cached("geometry", lambda: Geometry(self.metric, self.origins, self.destinations))

    @property
    def zero(self) -> float:
        """The largest distance that counts as none."""
        return SAME_SPOT if self.costs is None else 0.0

    def stand_in(self) -> np.ndarray:
        """What replaces a zero distance from each origin: half its least positive one."""
        return self.cached("stand_in", self._stand_in)

    def _stand_in(self) -> np.ndarray:
        if self.costs is None:
            nearest = self.geometry.nearest()
        else:
            i, j = self.costs.i, self.costs.j
            usable = (self.costs.values > 0) & ~self.destinations.remote[j] & ((i != j) | (not self.same_places))
            nearest = np.full(self.shape[0], np.inf)
            np.minimum.at(nearest, i[usable], self.costs.values[usable])
        found = np.isfinite(nearest)
        return np.where(found, nearest, np.median(nearest[found]) if found.any() else 2.0) / 2

    def intrazonal(self) -> np.ndarray:
        """Each place's distance to itself: its cost if positive; else, with no cost table, 2/3 of the radius of a
        circle of its area; else half the distance to the nearest place.
        """
        return self.cached("intrazonal", self._intrazonal)

    def _intrazonal(self) -> np.ndarray:
        each = np.arange(self.shape[0])
        if self.costs is None:
            own = 2 / 3 * np.sqrt(self.origins.area / np.pi)
        else:
            own = self.costs.at(pair_codes(each, each, self.shape[1]))
        return np.where(own > 0, own, self.stand_in())

    def reach(self) -> int:
        """About how many pairs are in reach, found without listing them."""
        return self.cached("reach", self._reach)

    def _reach(self) -> int:
        if self.costs is not None:
            return len(self.costs) if self.cutoff is None else int((self.costs.values <= self.cutoff).sum())
        return self.shape[0] * self.shape[1] if self.cutoff is None else self.geometry.count_within(self.cutoff)

    def candidates(self) -> np.ndarray | None:
        """The codes of a short list that holds every pair in reach, or None where most pairs are."""
        return self.cached("candidates", self._candidates)

    def _candidates(self) -> np.ndarray | None:
        height, width = self.shape
        if self.reach() > SPARSE_SHARE * height * width:
            return None
        if self.costs is not None:
            near = self.costs.codes if self.cutoff is None else self.costs.codes[self.costs.values <= self.cutoff]
        else:
            near = pair_codes(*self.geometry.within(self.cutoff or 0.0), width)
        each = np.arange(height)
        remote = pair_codes(each[:, None], np.flatnonzero(self.destinations.remote), width).ravel()
        own = pair_codes(each, each, width) if self.same_places else near[:0]
        return union([near, remote, own])
