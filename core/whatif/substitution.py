"""How places stand in for each other when one closes or opens, and whether they are homes or stations."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from ..data import SIDES, PeriodFlows, pair_codes
from ..errors import InputError
from ..report.text import number
from ..stored import Stored, file_keys
from .spacing import SPACING_NEIGHBOURS, local_spacing, nearest_others, points_of

# Where a value came from, in the words of the log.
GIVEN, CROSS_SECTION, DEFAULT = "as given", "learned from the flows' cross-section", "the default"

MAX_STATION_SPACING = 15.0  # km. Places that are farther apart are stations only if their flows say so.
MAX_RAILWAY_SPACING = 30.0  # km. Places that are farther apart share no catchment.
WALKING_SPACING = 3.0  # km
MAX_STATION_IMBALANCE = 0.2  # sum(|sent - received|) / sum(sent + received). Commuting has far more.
MAX_STATION_ROUND_TRIPS = 0.2  # as a share of all flow
MAX_STATION_NEIGHBOUR_SHARE = 0.2  # the flow to the nearest places, as a share of all flow
MAX_STATION_NEIGHBOUR_RATIO = 3.0  # the flow to the nearest places, over that if distance played no part
MAX_LEISURE_ROUND_TRIPS = 0.5  # as a share of all flow. Hire bikes on a holiday stay under this.
MAX_PEAK_ROUND_TRIPS = 0.05  # the same in a rush hour, when stations too send and receive very different totals
MAX_PEAK_CONCENTRATION = 2.0  # the standard deviation of what places receive, over that of what they send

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


def are_stations(observed: PeriodFlows) -> bool:
    """Whether the places are points at which trips join a network, and not zones in which people live.

    Both are the same places at both ends. A zone's flows come from its own population, so close places with no mass
    are taken for stations, unless their flows are plainly those of zones. Others must have a station's flows.
    """
    snapshot, flows = observed.snapshot, observed.flows
    places = snapshot.destinations
    if not snapshot.travel_costs.same_places or (places.area > 0).any() or _are_plainly_zones(observed):
        return False
    spacings = local_spacing(places)
    has_no_mass = snapshot.origins.mass_name is None
    if np.isnan(spacings).all():
        return has_no_mass
    spacing = np.nanmedian(spacings)
    if has_no_mass and spacing <= MAX_STATION_SPACING:
        return True
    sent, received = (observed.totals(side) for side in SIDES)
    return bool(
        np.abs(sent - received).sum() <= MAX_STATION_IMBALANCE * (sent + received).sum()
        and flows.values[flows.i == flows.j].sum() <= MAX_STATION_ROUND_TRIPS * sent.sum()
        and spacing <= MAX_RAILWAY_SPACING
        and (spacing <= WALKING_SPACING or _pass_neighbours_by(observed))
    )


def _are_plainly_zones(observed: PeriodFlows) -> bool:
    """Whether most flow stays within its place, or much does while places send and receive very different totals.

    Neither sign is enough alone: a metro's rush hour runs one way, and many hired bikes return to where they started.
    """
    flows = observed.flows
    sent, received = (observed.totals(side) for side in SIDES)
    total, within = sent.sum(), flows.values[flows.i == flows.j].sum()
    if within * total <= sent @ received:  # No more stays than if distance played no part.
        return False
    # Counts in units of g that are balanced on average differ by √(2 g (sent + received) / π), a half-normal's mean.
    by_chance = np.sqrt(2 / np.pi * flows.values.min() * (sent + received))
    is_one_way = (np.abs(sent - received) - by_chance).sum() > MAX_STATION_IMBALANCE * 2 * total
    used = sent + received > 0
    is_concentrated = received[used].std() > MAX_PEAK_CONCENTRATION * sent[used].std()  # as jobs are, beside homes
    is_commuting = is_one_way and (within > MAX_PEAK_ROUND_TRIPS * total or is_concentrated)
    return bool(is_commuting or within > MAX_LEISURE_ROUND_TRIPS * total)


def _pass_neighbours_by(observed: PeriodFlows) -> bool:
    """Whether little flow goes to the nearest places, as on a railway. Most moves of home are to the next zones."""
    points, placed = points_of(observed.snapshot.destinations)
    i = np.flatnonzero(placed)[:, None]
    j = i[nearest_others(points[placed], SPACING_NEIGHBOURS)[1], 0]
    sent, received = (observed.totals(side) for side in SIDES)
    to_nearest = observed.flows.at(pair_codes(i, j, len(points))).sum()
    by_chance = (sent[i] * received[j]).sum() / sent.sum()
    return bool(to_nearest <= min(MAX_STATION_NEIGHBOUR_RATIO * by_chance, MAX_STATION_NEIGHBOUR_SHARE * sent.sum()))
