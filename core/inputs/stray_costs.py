"""Costs that cannot be believed: a large number, or a 0, that a router wrote where it found no route.

Costs are compared with a sample of their table, so a sound table takes only two quick passes.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data import PairTable, Places
from ..data.geometry import great_circle
from ..errors import InputError

_SAMPLE = 100_000  # pairs
_CHUNK = 1 << 20  # pairs
_FAR_ABOVE = 50  # Any cost is suspect at this many times the next lower one,
_CODE_ABOVE = 1.5  # and a number such as 9999 at this many times,
_CODE_REPEATS = 10  # or if it is this many times as frequent as the costs next to it.
_CODE = re.compile(r"9{3,}(\.9+)?|10{6,}|32767|65535|2147483647|4294967295")
_HUGE = 1e15  # The largest values of floats and of 64-bit integers are codes too.
_SLOW = 10  # A large cost is real if it is at most this many times the usual cost of its pair's straight line.
_SAME_NODE = 1.0  # km. Places this close may join a network at one point, and so cost nothing.
_ROUNDED = 3  # A cost of up to this many times the least one may have been rounded to 0.


@dataclass
class CostCheck:
    """One period's costs, and what is known of their places."""

    where: str  # opens a message
    costs: PairTable
    origins: Places
    destinations: Places
    same_places: bool
    trusted: tuple[np.ndarray, np.ndarray]  # masks of the origins and of the destinations
    cutoff: float | None

    def run(self) -> None:
        """Refuse costs that seem to stand for no route."""
        if len(self._sample):
            self._check_large(self._sample.values)
            self._check_zeros(self._sample.values)

    @cached_property
    def _sample(self) -> PairTable:
        """Some of the used pairs that cost anything."""
        count = len(self.costs)
        drawn = np.random.default_rng(0).integers(count, size=_SAMPLE) if count > _SAMPLE else slice(None)
        sample = self._used(self.costs.select(drawn))
        return sample.select(sample.values > 0)

    @cached_property
    def _pace(self) -> float:
        """The usual cost of a km of straight line, or NaN if the places have no positions."""
        km = self._km(self._sample)
        return float(np.median(self._sample.values[km > 0] / km[km > 0])) if (km > 0).any() else np.nan

    def _check_large(self, sample: np.ndarray) -> None:
        above = self._used(self.costs.select(self.costs.values > sample.max())).values
        levels, counts = np.unique(np.r_[sample, above], return_counts=True)
        ratio = np.r_[1, levels[1:] / levels[:-1]]
        neighbours = np.maximum(np.r_[np.inf, counts[:-1]], np.r_[counts[1:], 1])
        for at in np.flatnonzero((ratio >= _CODE_ABOVE) | (counts >= _CODE_REPEATS * neighbours)).tolist():
            level, is_repeated = levels[at], counts[at] >= _CODE_REPEATS * neighbours[at]
            if _is_code(level) and (is_repeated or all(map(_is_code, levels[at:]))):
                self._refuse(self._between(level, level), f"{level:.15g}, a usual code for no route", level)
            # The costs above the gap must be the exception, or it is the gap above a few very short trips.
            elif ratio[at] >= _FAR_ABOVE and len(levels) - at < at:
                pairs = self._between(level, np.inf)
                pairs = pairs.select(~(pairs.values <= _SLOW * self._pace * self._km(pairs)))
                if len(pairs):
                    least = pairs.values.min()
                    self._refuse(pairs, f"{least:.15g} or more, while the others end at {levels[at - 1]:g}", least)

    def _check_zeros(self, sample: np.ndarray) -> None:
        if not len(pairs := self._between(0, 0)):
            return
        km = self._km(pairs)
        failed = (km > _SAME_NODE) & (km * self._pace >= min(_ROUNDED * sample.min(), np.median(sample)))
        if failed.any():
            cost = f"0, although the places are {km[failed].min():,.0f} km or more apart"
            self._refuse(pairs.select(failed), cost, 0)

    def _used(self, pairs: PairTable) -> PairTable:
        """The pairs of two places whose cost a model would use."""
        i, j = pairs.i, pairs.j
        is_used = ~self.destinations.remote[j] & ((i != j) | (not self.same_places))
        return pairs.select(is_used & (pairs.values <= (self.cutoff or np.inf)))

    def _between(self, low: float, high: float) -> PairTable:
        """The used pairs that cost from ``low`` to ``high`` and have no trusted end; of millions, only the first."""
        found = [PairTable.empty(self.costs.shape)]
        for chunk in self.costs.chunks(_CHUNK):
            part = self._used(chunk.select((chunk.values >= low) & (chunk.values <= high)))
            found.append(part.select(~(self.trusted[0][part.i] | self.trusted[1][part.j])))
            if sum(map(len, found)) > _CHUNK:
                break
        codes, values = np.concatenate([each.codes for each in found]), np.concatenate([each.values for each in found])
        return PairTable(self.costs.shape, codes, values)

    def _km(self, pairs: PairTable) -> np.ndarray:
        """The straight lines, NaN where a place has no position."""
        starts, ends, i, j = self.origins, self.destinations, pairs.i, pairs.j
        return great_circle(starts.lon[i], starts.lat[i], ends.lon[j], ends.lat[j])

    def _refuse(self, pairs: PairTable, cost: str, value: float) -> None:
        if not len(pairs):
            return
        first = pairs.select(slice(3))
        starts, ends = (
            [places.names(place, with_ids=True) for place in at[:, None]]
            for places, at in ((self.origins, first.i), (self.destinations, first.j))
        )
        names = ", ".join(f"{start} to {end}" for start, end in zip(starts, ends, strict=True))
        subject = f"{names}{' and more pairs' if len(pairs) > len(first) else ''}"
        raise InputError(
            f"{self.where}: the cost from {subject} is {cost}. If that means no route, add it to NO_ROUTE, as in "
            f"NO_ROUTE={value:.15g}. If it is real, list one end of each pair in TRUSTED_PLACES, or set that to all."
        )


def _is_code(cost: float) -> bool:
    return cost >= _HUGE or _CODE.fullmatch(f"{cost:.15g}") is not None
