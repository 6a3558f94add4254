"""How places stand in for each other when one closes or opens."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from ..data import Places
from ..errors import InputError
from ..report.text import number
from ..stored import Stored, file_keys
from .spacing import spot_names

# Where a value came from, in the words of the log.
GIVEN, CROSS_SECTION, DEFAULT = "as given", "learned from the flows' cross-section", "the default"

STATION_REACH = 0.55  # in local spacings


@dataclass(eq=False)
class Substitution(Stored):
    """The settings of ``Neighbours``. With the defaults, flow is shared in proportion and none is new.

    Attributes
    ----------
    stations : bool
        Whether a place stands in for another at both ends of a trip. If not, the origins are homes.
    strength : float
        σ, from 0 where nearness plays no part, to 1 where flow is exchanged with the neighbours alone.
    reach : float
        s, the scale of distance in nearness. It is in local spacings, or in km with ``centres``.
    centres : dict of int
        If the cross-section found centres, the number of each destination's, by its name in ``spot_names``. So a
        place that moves leaves its centre.
    new_demand : float
        ν, the share of a new place's flow that is new, and of a closed one's that is lost.
    sources : dict of str
        Where ``strength``, ``reach`` and ``new_demand`` came from. One that is not listed is the default.
    """

    FILE_KEYS = file_keys("stations strength reach centres new_demand sources")

    stations: bool = False
    strength: float = 0.0
    reach: float = 1.0
    centres: dict[str, int] = field(default_factory=dict)
    new_demand: float = 0.0
    sources: dict[str, str] = field(default_factory=dict)

    @classmethod
    def default(cls, stations: bool) -> Substitution:
        """What applies where nothing was learned from the flows."""
        return cls(stations=True, strength=1.0, reach=STATION_REACH, new_demand=0.05) if stations else cls()

    @property
    def isolation_adds_demand(self) -> bool:
        """Whether a place with few neighbours has more new demand. A share that the user gives holds for all."""
        return self.stations and self.sources.get("new_demand") != GIVEN

    @property
    def has_nests(self) -> bool:
        """Whether a destination that grows or shrinks trades flow with its neighbours first.

        A station does not. Its mass tells of its surroundings, whose trips it does not take from other stations.
        """
        return self.strength > 0 and not self.stations

    def centre_of(self, places: Places) -> np.ndarray:
        """The number of each place's centre, or -1."""
        return np.array([self.centres.get(spot, -1) for spot in spot_names(places)])

    def with_given(self, strength: float | None, new_demand: float | None) -> Substitution:
        """A copy with the user's SUBSTITUTION and NEW_DEMAND, where those are not None."""
        for name, value in (("SUBSTITUTION", strength), ("NEW_DEMAND", new_demand)):
            if value is not None and not 0 <= value <= 1:
                raise InputError(f"{name} is {value:g}, but must be from 0 to 1.")
        values = {"strength": strength, "new_demand": new_demand}
        given: dict = {name: float(value) for name, value in values.items() if value is not None}
        return replace(self, **given, sources=self.sources | dict.fromkeys(given, GIVEN))

    def describe(self) -> str:
        """The values and their sources, as sentences."""
        strength, reach, new_demand = (self.sources.get(name, DEFAULT) for name in ("strength", "reach", "new_demand"))
        unit = "km" if self.centres else "× the local spacing of places"
        who = "places in one centre" if self.centres else "near places"
        reach_source = "" if reach == strength else f" ({reach})"
        effect = (
            f"{who} compete more, with a reach of {number(self.reach)} {unit}{reach_source}"
            if self.strength
            else "a closed or new place's neighbours get no extra share of the change"
        )
        isolated = ", and more for a place with few neighbours" if self.isolation_adds_demand else ""
        return (
            f"SUBSTITUTION is {self.strength:.2g} ({strength}), so {effect}. "
            f"NEW_DEMAND is {self.new_demand:.2g} ({new_demand}){isolated}."
        )
