"""Tells stations, at which trips join a network, from zones in which people live, by their layout and their flows."""

from typing import NamedTuple

import numpy as np

from ..data import SIDES, PeriodFlows, pair_codes, ratio
from .spacing import SPACING_NEIGHBOURS, local_spacing, search_among
from .spells import grain_of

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

# Neighbours by rank, from 0 for the nearest.
NEXT_DOOR, NEARBY = slice(0, 2), slice(4, 12)
MAX_STATION_NEXT_DOOR_RATIO = 1.5  # the rate of flow next door, over that nearby. Real stations have 1 or less.
MIN_LINE_STRAIGHTNESS = 0.88  # A real metro has 0.96, places scattered at random 0.79, and zones about 0.7.
CLEAR_EVIDENCE = 2.0  # standard errors


class _Neighbours(NamedTuple):
    """A row for each of ``places``, with the nearest others in order, and the distance or cost to each."""

    places: np.ndarray
    others: np.ndarray
    distance: np.ndarray


class _NeighbourFlow(NamedTuple):
    """The flow from all places to some of their neighbours, and what it would be if distance played no part."""

    observed: float
    by_chance: float


def are_stations(observed: PeriodFlows) -> bool:
    """Whether the places are stations. Both stations and zones are the same places at both ends of a trip.

    A zone's flows come from its own population, so close places with no mass are taken for stations, unless their flows
    are plainly those of zones. Others must have a station's flows.
    """
    snapshot, flows = observed.snapshot, observed.flows
    places = snapshot.destinations
    if not snapshot.travel_costs.same_places or (places.area > 0).any() or _keep_flow_within(observed):
        return False
    neighbours = _neighbours(observed)
    if _cover_an_area(neighbours) and (_favour_next_door(observed, neighbours) or _run_to_centres(observed)):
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
        and (spacing <= WALKING_SPACING or _pass_neighbours_by(observed, neighbours))
    )


def _keep_flow_within(observed: PeriodFlows) -> bool:
    """Whether most flow stays within its place, or much does while the rest runs one way, as commuting does.

    Neither sign is enough alone: a metro's rush hour runs one way, and many hired bikes return to where they started.
    """
    flows = observed.flows
    sent, received = (observed.totals(side) for side in SIDES)
    total, within = sent.sum(), flows.values[flows.i == flows.j].sum()
    if within * total <= sent @ received:  # No more stays than if distance played no part.
        return False
    is_commuting = _run_to_centres(observed) or (_run_one_way(observed) and within > MAX_PEAK_ROUND_TRIPS * total)
    return bool(is_commuting or within > MAX_LEISURE_ROUND_TRIPS * total)


def _run_one_way(observed: PeriodFlows) -> bool:
    """Whether places send and receive very different totals, beyond what chance explains."""
    sent, received = (observed.totals(side) for side in SIDES)
    # Counts in units of g that are balanced on average differ by √(2 g (sent + received) / π), a half-normal's mean.
    by_chance = np.sqrt(2 / np.pi * grain_of(observed) * (sent + received))
    return bool((np.abs(sent - received) - by_chance).sum() > MAX_STATION_IMBALANCE * (sent + received).sum())


def _run_to_centres(observed: PeriodFlows) -> bool:
    """Whether flows run one way, from many places to a few, as they do from homes to jobs."""
    sent, received = (observed.totals(side) for side in SIDES)
    used = sent + received > 0
    return _run_one_way(observed) and bool(received[used].std() > MAX_PEAK_CONCENTRATION * sent[used].std())


def _cover_an_area(neighbours: _Neighbours) -> bool:
    """Whether the places are scattered, and do not lie along lines. Too few places to tell are not.

    A place forms a triangle with its nearest and its second nearest, and another with its nearest and its third. On a
    line both are straight, whereas on a grid at most one is.
    """
    if neighbours.others.shape[1] <= NEARBY.start:
        return False
    straightness = np.fmin(_straightness(neighbours, 1), _straightness(neighbours, 2))
    known = straightness[np.isfinite(straightness)]
    return len(known) > 0 and bool(np.median(known) < MIN_LINE_STRAIGHTNESS)


def _straightness(neighbours: _Neighbours, rank: int) -> np.ndarray:
    """The longest side over the sum of the others, in the triangle of each place, its nearest and that of ``rank``."""
    places, others, distance = neighbours
    nearest = np.searchsorted(places, others[:, 0])
    between_them = np.where(others[nearest] == others[:, [rank]], distance[nearest], np.inf).min(axis=1)
    short, middle, longest = np.sort([distance[:, 0], distance[:, rank], between_them], axis=0)
    is_triangle = np.isfinite(longest) & (short > 0)
    return np.divide(longest, short + middle, out=np.full(len(places), np.nan), where=is_triangle)


def _favour_next_door(observed: PeriodFlows, neighbours: _Neighbours) -> bool:
    """Whether flow is clearly strongest to the very nearest places. People walk to the next station instead."""
    next_door, nearby = (_flow_to(observed, neighbours, ranks) for ranks in (NEXT_DOOR, NEARBY))
    if not nearby.by_chance:
        return False
    # Given their sum, the flow next door is binomial, with this share if the places are only just stations.
    odds = MAX_STATION_NEXT_DOOR_RATIO * next_door.by_chance / nearby.by_chance
    share, both = odds / (1 + odds), next_door.observed + nearby.observed
    standard_error = np.sqrt(grain_of(observed) * both * share * (1 - share))
    return bool(next_door.observed > share * both + CLEAR_EVIDENCE * standard_error)


def _pass_neighbours_by(observed: PeriodFlows, neighbours: _Neighbours) -> bool:
    """Whether little flow goes to the nearest places, as on a railway. Most moves of home are to the next zones."""
    nearest = _flow_to(observed, neighbours, slice(SPACING_NEIGHBOURS))
    total = observed.flows.values.sum()
    return nearest.observed <= min(MAX_STATION_NEIGHBOUR_RATIO * nearest.by_chance, MAX_STATION_NEIGHBOUR_SHARE * total)


def _neighbours(observed: PeriodFlows) -> _Neighbours:
    """The neighbours of the places that have any flow."""
    places = observed.snapshot.destinations
    search = search_among(places, places, observed.snapshot.travel_costs)
    used = np.flatnonzero(search.placed & (observed.totals("origin") + observed.totals("destination") > 0))
    if not len(used):
        return _Neighbours(used, np.empty((0, 0), int), np.empty((0, 0)))
    distance, others = search.nearest(used, used, NEARBY.stop + 1)
    return _Neighbours(used, others[:, 1:], distance[:, 1:])


def _flow_to(observed: PeriodFlows, neighbours: _Neighbours, ranks: slice) -> _NeighbourFlow:
    sent, received = (observed.totals(side) for side in SIDES)
    row, rank = np.nonzero(np.isfinite(neighbours.distance[:, ranks]))
    i, j = neighbours.places[row], neighbours.others[:, ranks][row, rank]
    flow = observed.flows.at(pair_codes(i, j, len(sent))).sum()
    return _NeighbourFlow(float(flow), float(ratio((sent[i] * received[j]).sum(), sent.sum())))
