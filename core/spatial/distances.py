"""A table of distances or travel times between places, for use as ``COSTS``."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from .. import options
from ..data import TravelCosts, joined, name_fields, pair_frame
from ..errors import InputError
from ..inputs.keywords import GEOGRAPHY, given_among
from ..inputs.reading import read_locations
from ..runtime import log, parallel
from ..wording import counted
from .near_pairs import GEODESIC_MARGIN
from .roads import Roads
from .streets import Streets
from .within_radius import ball_pairs, runs

_BLOCK = 200_000  # pairs
_TIE_MARGIN = 1 + 1e-9


class _Block(NamedTuple):
    """Some pairs, in order of origin."""

    i: np.ndarray
    j: np.ndarray
    distance: np.ndarray


@options.checks_keywords
def distances(
    origins: pd.DataFrame,
    origin_id: str | Sequence[str],
    *,
    origin_name: str | None = None,
    origin_period: str | None = None,
    destinations: pd.DataFrame | None = None,
    destination_id: str | Sequence[str] | None = None,
    destination_name: str | None = None,
    destination_period: str | None = None,
    destination_remote: str | None = None,
    distance: str = "great_circle",
    max_distance: float | None = None,
    nearest: int | None = None,
    roads: Callable[[], Streets] | None = None,
    date_order: str = "auto",
    table_crs: str | int | None = None,
    trusted_places: str | int | Sequence[str | int] | None = None,
) -> pd.DataFrame:
    """The distance from each origin to each destination, as a table that ``FlowData`` takes as its ``costs``.

    Parameters
    ----------
    origins, destinations : DataFrame
        The places: a GeoDataFrame, or a table with ``lon`` and ``lat``. The destinations default to the origins.
    origin_id, destination_id : str or list of str
        The field or fields that name each place. The destinations' defaults to the origins'.
    origin_period, destination_period : str, optional
        Needed only if a table has a row for each place and period, and a place has moved. Its last position is used.
    destination_remote : str, optional
        A yes/no field for places that draw from anywhere. They get no rows.
    distance : {"great_circle", "geodesic", "planar"}
        How straight lines are measured: on a sphere, on the ellipsoid, or in the origins' projected CRS.
    max_distance : float, optional
        Pairs farther apart get no row.
    nearest : int, optional
        List only this many destinations for each origin, nearest first.
    roads : callable, optional
        A function that builds the road network, as the QGIS algorithm passes. Distances are then least costs on it.
    date_order : {"auto", "day_first", "month_first"}
        How to read a date such as 03/04/2018, where the other dates do not show it.
    origin_name, destination_name : str, optional
        The field with what outputs and messages call each place. By default ``name``, in any letter case.
    table_crs : str or int, optional
        The CRS of the fields ``X`` and ``Y``, such as "EPSG:27700". By default they must be WGS 84 degrees.
    trusted_places : id, list of ids or "all", optional
        Places whose positions are real, however far out. Without it, those that look wrong stop the run.

    Returns
    -------
    DataFrame
        ``origin``, ``destination`` and ``distance``, in km or the roads' unit. Where the origins are the destinations,
        there is no row from a place to itself. Where any road is one-way, a column ``directed`` of 1s says so, so that
        the table is never taken for half of a symmetric one.

    Examples
    --------
    A degree of the equator is 111 km long.

    >>> import pandas as pd
    >>> from flowsim.core import distances
    >>> zones = pd.DataFrame({"id": ["A", "B", "C"], "lon": [0, 1, 3], "lat": 0})
    >>> distances(zones, "id", nearest=1).round()
      origin destination  distance
    0      A           B     111.0
    1      B           A     111.0
    2      C           B     222.0
    """
    return joined(distance_blocks(nearest=nearest, roads=roads, **given_among(locals(), GEOGRAPHY)))


def distance_blocks(
    *, nearest: int | None = None, roads: Callable[[], Streets] | None = None, **keywords: Any
) -> Iterator[pd.DataFrame]:
    """The result of ``distances`` in parts, so that a long table can be written without being held in memory."""
    if nearest is not None and nearest < 1:
        raise InputError(f"NEAREST is {nearest}, but must be 1 or more. Leave it out for all destinations.")
    geography = read_locations(measured=True, **keywords)
    same, cutoff = geography.same_places, geography.cutoff
    starts, ends = geography.places_at(None)
    starts, ends = (starts.take(~ends.remote) if same else starts), ends.take(~ends.remote)
    if not len(ends):
        raise InputError("Every destination is remote, so there is no distance to measure. Check DESTINATION_REMOTE.")

    travel_costs = TravelCosts(starts, ends, same, geography.metric, None if roads else cutoff)
    count = min(travel_costs.reach(), len(starts) * (nearest or len(ends)))
    if count > options.MAX_PAIRS and not (roads and cutoff):
        raise InputError(
            f"{len(starts):,} origins and {len(ends):,} destinations make {count:,} pairs, and the limit is "
            f"{options.MAX_PAIRS:,}. Set or lower MAX_DISTANCE or NEAREST."
        )
    # Among the same places, each origin's nearest destination is itself, which gets no row.
    wanted = nearest + 1 if nearest and same else nearest
    marks = {}
    if roads is not None:
        streets = roads()
        blocks = _by_road(streets.tied(starts, ends), cutoff, wanted)
        marks = {options.DIRECTED_FIELD: 1} if streets.direction.any() else {}
    else:
        blocks = _straight(travel_costs) if wanted is None else _nearby(travel_costs, wanted)
    blocks = _wanted(blocks, travel_costs, cutoff, nearest, explain=roads is not None)
    return (
        pair_frame(starts.ids, ends.ids, i, j, {"distance": distance, **marks, **name_fields(starts, ends, i, j)})
        for i, j, distance in blocks
    )


def _straight(travel_costs: TravelCosts) -> Iterator[_Block]:
    """All pairs, or a shorter list that holds every pair within the cut-off."""
    height, width = travel_costs.shape
    codes = None if travel_costs.cutoff is None else travel_costs.candidates()
    step = _BLOCK if codes is not None else max(1, _BLOCK // width)

    def block(start: int) -> _Block:
        if codes is not None:
            i, j = np.divmod(codes[start : start + step], width)
            return _Block(i, j, travel_costs.geometry.between(i, j))
        i, j = np.arange(start, min(start + step, height)), np.arange(width)
        return _Block(np.repeat(i, width), np.tile(j, len(i)), travel_costs.geometry.between(i[:, None], j).ravel())

    return parallel(block, range(0, height if codes is None else max(len(codes), 1), step), progress=True)


def _nearby(travel_costs: TravelCosts, count: int) -> Iterator[_Block]:
    """Each origin's ``count`` nearest destinations, with all that may tie with the last or pass it on the ellipsoid."""
    geometry = travel_costs.geometry
    tree = KDTree(geometry.ends)
    last = tree.query(geometry.starts, k=[min(count, tree.n)])[0][:, 0]
    reach = last * (GEODESIC_MARGIN if geometry.metric == "geodesic" else _TIE_MARGIN)

    def block(part: slice) -> _Block:
        i, j = ball_pairs(tree, geometry.starts, reach, part)
        return _Block(i, j, geometry.between(i, j))

    sizes = tree.query_ball_point(geometry.starts, reach, return_length=True)
    return parallel(block, list(runs(sizes, _BLOCK)), progress=True)


def _by_road(roads: Roads, cutoff: float | None, count: int | None) -> Iterator[_Block]:
    """The pairs that have a route, or each origin's ``count`` cheapest with all that tie with the last."""
    for part, costs in roads.rows(cutoff or np.inf):
        wanted = np.isfinite(costs)
        if count is not None and count < costs.shape[1]:
            wanted &= costs <= np.partition(costs, count - 1, axis=1)[:, count - 1, None]
        i, j = np.nonzero(wanted)
        yield _Block(i + part.start, j, costs[wanted])


def _wanted(
    blocks: Iterator[_Block], travel_costs: TravelCosts, cutoff: float | None, nearest: int | None, *, explain: bool
) -> Iterator[_Block]:
    """Cut each block down to the wanted pairs, and log at the end which are missing."""
    starts, ends = travel_costs.origins, travel_costs.destinations
    sent, received = np.zeros(len(starts), int), np.zeros(len(ends), int)
    for i, j, distance in blocks:
        kept = np.flatnonzero((distance <= (cutoff or np.inf)) & ((i != j) | (not travel_costs.same_places)))
        if nearest is not None:
            kept = kept[np.lexsort((j[kept], distance[kept], i[kept]))]
            kept = kept[np.arange(len(kept)) - np.searchsorted(i[kept], i[kept]) < nearest]
        i, j = i[kept], j[kept]
        sent += np.bincount(i, minlength=len(sent))
        received += np.bincount(j, minlength=len(received))
        yield _Block(i, j, distance[kept])
    possible = len(starts) * (len(ends) - travel_costs.same_places)
    log(f"Listed {sent.sum():,} of {counted(possible, 'pair')}.")
    if not sent.all():
        log(f"No destination is in reach of {counted(int((sent == 0).sum()), 'origin')}: {starts.names(sent == 0)}.")
    if explain and cutoff is None and nearest is None and sent.sum() < possible:
        isolated = 2 * received < received.max()
        log(
            f"There is no route for {counted(possible - int(sent.sum()), 'pair')}"
            + (f", most of them to {ends.names(isolated)}" if isolated.any() else "")
            + ". Roads join only where they share a vertex: split them at junctions, or raise TOLERANCE."
        )
