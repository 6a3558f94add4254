"""The decay of commuting, from nothing but the size of the zones.

Across commuting surveys, the exponential decay that fits best is steeper where zones are smaller. With S the mean area
of a zone in km², flows fall as exp(-β × km), where::

    β = 0.303 × S ** -0.167

See Lenormand, Bassolas and Ramasco (2016), Journal of Transport Geography 51, doi:10.1016/j.jtrangeo.2015.12.008. The
constants are those of ``calib_param`` in the R package TDLM.
"""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...data import Places, Snapshot
from ...data.geometry import nearest_km
from ...errors import InputError
from ...inputs.geography import UNNAMED_UNIT
from ...wording import amount

DECAY_AT_1_KM2, AREA_EXPONENT = 0.303, -0.167
NEIGHBOURS = 4  # A circle out to a point's fourth nearest neighbour covers about four zones.
MAX_SPACING_QUANTILE = 0.95  # The gap around an island is sea, not zone, so wider spacings are cut to this quantile.


@dataclass(frozen=True)
class ZoneSize:
    """The mean ``area`` of the origins in km², and whether it was measured on polygons."""

    area: float
    is_measured: bool

    @classmethod
    def of(cls, snapshot: Snapshot, cost_field: str | None) -> Self:
        """Of a snapshot's origins. ``cost_field`` names its costs, if it has a table of them, which must be in km."""
        _check_km(snapshot.travel_costs.unit, cost_field or "")
        origins = snapshot.origins
        areas = origins.area[origins.exists & (origins.area > 0)]
        return cls(float(areas.mean()), True) if len(areas) else cls(_area_from_spacing(origins), False)

    @property
    def decay(self) -> float:
        """-β, per km."""
        return float(-DECAY_AT_1_KM2 * self.area**AREA_EXPONENT)

    def describe(self) -> str:
        """Where the decay came from, as the end of a sentence."""
        source = "" if self.is_measured else ", judged from the spacing of their points"
        return f"taken from a rule for commuting and the origins' mean area of {amount(self.area)} km²{source}"


def _check_km(unit: str, cost_field: str) -> None:
    """Refuse costs that neither their unit nor their field's name shows to be km."""
    words = re.findall("[a-z]+", (cost_field if unit == UNNAMED_UNIT else unit).lower())
    if not {"km", "kilometre", "kilometres", "kilometer", "kilometers"} & set(words):
        raise InputError(
            f"DECAY_FROM=zone_size gives a decay per km, and the costs are in {unit}. If they are km, set "
            "COST_UNIT=km. Otherwise leave out COSTS, or give MEAN_DISTANCE in their unit."
        )


def _area_from_spacing(origins: Places) -> float:
    """The mean of π r² / k, where r is the distance to a point's k-th nearest neighbour."""
    placed = origins.exists & np.isfinite(origins.lon)
    lon, lat = np.unique([origins.lon[placed], origins.lat[placed]], axis=1)  # Zones on one spot count once.
    if len(lon) < 2:
        raise InputError(
            "DECAY_FROM=zone_size needs the origins as polygons, or as two points or more. Give such a layer, or "
            "give DECAY_VALUE or MEAN_DISTANCE."
        )
    neighbours = min(NEIGHBOURS, len(lon) - 1)
    radii = nearest_km(lon, lat, lon, lat, rank=neighbours + 1)  # The nearest is the point itself.
    radii = np.minimum(radii, np.quantile(radii, MAX_SPACING_QUANTILE))
    return float(np.pi * np.mean(radii**2) / neighbours)
