"""Features of what lies around each end of a pair: how much is nearer, and how much is in reach."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from ...data import OTHER_SIDE, SIDES, Pairs, Snapshot
from ...data.snapshot import BLOCK
from ...inputs.flowdata import FlowData
from ...options import MAX_PAIRS
from ...spatial.access import Around, Bands, mass_around
from ...stored import file_keys
from .basic import Columns, Features

BANDS = 128  # of log distance. Counting places by band takes one pass, where ranking them would take a sort.
DECAYS = (1, 2, 3)  # the powers of distance in the accessibility features
MIN_DISTANCE = 0.1  # as a share of the median distance from an origin to its nearest destination
_MARGIN = 1e-5  # of the range. Without it, distances such as 1, 2 and 4 km would lie exactly on the edges of bands.


class _Profile(NamedTuple):
    """How the other side's places lie around each place of one side. A band counts up to its middle."""

    log_rank: np.ndarray  # by place and band: the log of the number of places that are nearer
    mass_nearer: np.ndarray  # by place and band: their mass
    log_accessibility: np.ndarray  # by decay and place


class _Profiles(dict[str, _Profile]):
    """By side. Unlike a plain dict, it can be held weakly."""


class SpatialFeatures(Features):
    """The plain features, the square of log distance, and these, seen from each end of a pair:

    - The other end's rank by distance, in logs.
    - The intervening opportunities: the mass that lies nearer than the other end, plus half its own, in logs (Stouffer
      1940, American Sociological Review 5).
    - This end's log mass times log distance, both centred.
    - The accessibility, log Σ mass / distance ** k over the other side's places, for each k of ``DECAYS`` (Hansen 1959,
      Journal of the American Institute of Planners 25).

    The bands divide the training data's range of log distance, from ``low`` to ``high``, into equal parts. The
    range starts no lower than ``MIN_DISTANCE``, so that one very close neighbour cannot swamp an accessibility.
    """

    FILE_KEYS = Features.FILE_KEYS | file_keys("low high", centres="mean_log_masses")

    def __init__(self, train: FlowData) -> None:
        super().__init__(train)
        snapshot = train.snapshot  # Folds of places or pairs share it.
        lows, highs = snapshot.cached("log_distance_ranges", lambda: _log_distance_ranges(snapshot))
        floor = np.log(MIN_DISTANCE * 2 * np.median(snapshot.travel_costs.stand_in()))
        self.low, self.high = float(max(min(lows), floor)), float(max(highs))
        if not self.low < self.high:
            self.low, self.high = 0.0, 1.0
        self.low -= _MARGIN * (self.high - self.low)
        self.mean_log_masses = [float(np.log(snapshot.side(side).mass).mean()) for side in SIDES]

    def bind(self, snapshot: Snapshot) -> Callable[[Pairs], Columns]:
        """As ``Features.bind``."""
        plain = super().bind(snapshot)
        key = SpatialFeatures, self.low, self.high, self.precision
        profiles = snapshot.cached(key, lambda: self._shared_profiles(_with_unlisted_pairs(snapshot), key))
        mass = {side: snapshot.side(side).mass.astype(self.precision) for side in SIDES}
        centred_mass = {side: np.log(mass[side]) - mean for side, mean in zip(SIDES, self.mean_log_masses, strict=True)}

        def columns(pairs: Pairs) -> Columns:
            found, band = plain(pairs), self._band(pairs)
            centred_distance = (pairs.log_distance - (self.low + self.high) / 2).astype(self.precision)
            on_map = ~pairs.remote if snapshot.destinations.remote.any() else 1  # No place is nearer than a remote one.
            found["log_distance_squared"] = centred_distance * centred_distance
            for side, other in OTHER_SIDE.items():
                profile, place = profiles[side], pairs.end(side)
                cell, other_mass = place * BANDS + band, mass[other][pairs.end(other)]
                found[f"rank_from_{side}"] = profile.log_rank.take(cell) * on_map
                found[f"mass_nearer_{side}"] = np.log(profile.mass_nearer.take(cell) * on_map + other_mass / 2)
                found[f"{side}_mass_by_distance"] = centred_mass[side][place] * centred_distance
                for decay, values in zip(DECAYS, profile.log_accessibility, strict=True):
                    found[f"{side}_accessibility_{decay}"] = values[place]
            return found

        return columns

    def _band(self, pairs: Pairs) -> np.ndarray:
        position = (pairs.log_distance - self.low) * (BANDS / (self.high - self.low))
        return np.clip(position, 0, BANDS - 1, out=position).astype(np.intp)

    def _shared_profiles(self, snapshot: Snapshot, settings: Hashable) -> _Profiles:
        """Periods with the same costs, places and masses share their profiles, for as long as one of them is in use."""
        if snapshot.only_pairs is not None:
            return self._profiles(snapshot)
        in_use: WeakValueDictionary = snapshot.travel_costs.cached(SpatialFeatures, WeakValueDictionary)
        arrays = (values for side in map(snapshot.side, SIDES) for values in (side.exists, side.mass, side.remote))
        key = settings, snapshot.intrazonal, *(values.tobytes() for values in arrays)
        return in_use.get(key) or in_use.setdefault(key, self._profiles(snapshot))

    def _profiles(self, snapshot: Snapshot) -> _Profiles:
        """Each side's profile, from one pass over the pairs."""
        sums = {side: np.zeros((2, len(snapshot.side(side)), BANDS)) for side in SIDES}
        size = max(BLOCK, snapshot.shape[1] * BANDS)  # Each block returns a histogram for every destination.
        for histograms in snapshot.map(self._histograms, progress=True, size=size):
            for side, (places, histogram) in histograms.items():
                sums[side][:, places] += histogram
        decay_by_band = np.exp(-np.outer(DECAYS, (np.arange(BANDS) + 0.5) * (self.high - self.low) / BANDS))
        profiles = _Profiles()
        for side, (count, mass) in sums.items():
            # The smallest mass in the farthest band keeps the logarithm finite where nothing is in reach.
            floor = decay_by_band[:, -1:] * snapshot.side(OTHER_SIDE[side]).mass.min()
            profiles[side] = _Profile(
                log_rank=np.log(count.cumsum(axis=1) - count / 2 + 0.5).astype(self.precision),
                mass_nearer=(mass.cumsum(axis=1) - mass / 2).astype(self.precision),
                log_accessibility=np.log(decay_by_band @ mass.T + floor).astype(self.precision),
            )
        return profiles

    def _histograms(self, block: Pairs) -> dict[str, Around]:
        """By side, the count and the mass of the other side's places in each band around the block's places."""
        bands, counted = Bands(self._band(block), BANDS), (block.valid & ~block.remote).astype(float)
        masses = {side: block.snapshot.side(other).mass for side, other in OTHER_SIDE.items()}
        return {
            side: mass_around(block, side, counted, [np.ones(len(mass)), mass], bands) for side, mass in masses.items()
        }


def _with_unlisted_pairs(snapshot: Snapshot) -> Snapshot:
    """``snapshot`` with all its pairs, unless they are too many. A place lies nearer whether or not it is listed."""
    if snapshot.only_pairs is None or snapshot.travel_costs.reach() > MAX_PAIRS:
        return snapshot
    return replace(snapshot, only_pairs=None)


def _log_distance_ranges(snapshot: Snapshot) -> np.ndarray:
    """Two rows: the least log distance in each block, and the greatest."""

    def extremes(pairs: Pairs) -> tuple[float, float]:
        values, on_map = pairs.log_distance, pairs.valid & ~pairs.remote
        return values.min(where=on_map, initial=np.inf), values.max(where=on_map, initial=-np.inf)

    return np.transpose(list(_with_unlisted_pairs(snapshot).map(extremes)))
