"""The outlines of a layer's polygons, in as little detail as the map of a report needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..stored import Stored, file_keys

MAX_RINGS = 50_000
MAX_VERTICES = 300_000  # beside the corners that every ring keeps
_CORNERS = 4
_STEPS_A_MAP = 1500  # The map is about 1,000 pixels high or wide, so the error is less than one of them.
_STEPS_A_POLYGON = 8  # A small polygon must not vanish, or a city of them would be a hole in the map.


def tolerances(bounds: np.ndarray) -> np.ndarray:
    """How far each polygon's outline may move when it is simplified. ``bounds`` has rows of west, south, east, north.

    The map's size is taken from south to north, which the antimeridian does not cut, and without far islands.
    """
    height = np.quantile(bounds[:, 3], 0.95) - np.quantile(bounds[:, 1], 0.05)
    return np.asarray(np.minimum(height / _STEPS_A_MAP, (bounds[:, 2:] - bounds[:, :2]).min(axis=1) / _STEPS_A_POLYGON))


@dataclass(eq=False)
class Outlines(Stored):
    """Rings, one after another in one array, since a model file with an array for each would be slow to read."""

    FILE_KEYS = file_keys("vertices ends")

    vertices: np.ndarray  # rows of WGS 84 longitude and latitude, in single precision
    ends: np.ndarray  # the row after each ring's last

    @classmethod
    def of(cls, rings: Sequence[np.ndarray]) -> Outlines | None:
        """Simplified ``rings``, largest first so that none hides another, and thinned to the limits. None for none."""
        rings = [ring for ring in rings if len(ring) >= _CORNERS and np.isfinite(ring).all()]
        rings = sorted(rings, key=lambda ring: -np.ptp(ring[:, 1]))[:MAX_RINGS]
        if not rings:
            return None
        if (share := MAX_VERTICES / sum(map(len, rings))) < 1:
            counts = (max(int(share * len(ring)), _CORNERS) for ring in rings)
            rings = [ring[np.arange(count) * len(ring) // count] for ring, count in zip(rings, counts, strict=True)]
        return cls(np.concatenate(rings).astype(np.float32), np.cumsum([len(ring) for ring in rings], dtype=np.int64))

    @property
    def rings(self) -> list[np.ndarray]:
        """Each ring, as rows of longitude and latitude."""
        return np.split(self.vertices, self.ends[:-1])

    def __deepcopy__(self, memo: dict[int, Any]) -> Outlines:
        """They never change, and pandas would copy them with a table's ``attrs`` at every step."""
        return self
