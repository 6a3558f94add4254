"""Each origin's leading destination, and one destination's share everywhere."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..data import pair_codes, ratio
from ..errors import InputError
from ..inputs.flow_list import read_flow_list
from ..inputs.keywords import FLOW_LIST, GEOGRAPHY, given_among
from ..inputs.reading import read_locations
from ..inputs.subtotals import find_subtotals
from ..options import CUT_FIELD, checks_keywords
from ..runtime import log
from ..wording import counted, listing


@checks_keywords
def catchments(
    flows: pd.DataFrame,
    origins: pd.DataFrame,
    origin_id: str | Sequence[str] = "id",
    *,
    origin_name: str | None = None,
    origin_period: str | None = None,
    destination: str | float | None = None,
    exclude_own: bool = False,
    flow_origin: str | Sequence[str] = "origin",
    flow_destination: str | Sequence[str] = "destination",
    flow_value: str | None = None,
    flow_period: str | None = None,
    period: str | float | None = None,
    decimal_mark: str = "auto",
    date_order: str = "auto",
    table_crs: str | int | None = None,
    trusted_places: str | int | Sequence[str | int] | None = None,
    unmatched: str = "error",
) -> pd.DataFrame:
    """Assign each origin to the destination that takes most of its flow. The lower id wins a tie.

    Parameters
    ----------
    flows : DataFrame
        A row for each pair, or the pairs of a forecast, a scenario or an allocation.
    origins : DataFrame
        The origins: a GeoDataFrame, or a table with ``lon`` and ``lat``.
    origin_id : str or list of str
        The field or fields that name each origin.
    origin_period : str, optional
        The field with the period, if ``origins`` has a row for each place and period.
    destination : str or number, optional
        The id of a destination whose share of every origin is wanted.
    exclude_own : bool
        Leave out the flow to the destination that has the origin's own id.
    flow_origin, flow_destination : str or list of str
        The fields with the ids of each flow's ends. An id in several fields takes a list.
    flow_value : str, optional
        The field with the flow. By default ``predicted`` or ``flow``. With neither, each row is one trip.
    flow_period : str, optional
        The field with each flow's period. Without it, all rows of a pair are summed.
    period : str or number, optional
        The period to use. By default the last.
    origin_name : str, optional
        The field with what outputs and messages call each place. By default ``name``, in any letter case.
    table_crs : str or int, optional
        The CRS of the fields ``X`` and ``Y``, such as "EPSG:27700". By default they must be WGS 84 degrees.
    trusted_places : id, list of ids or "all", optional
        Places whose positions are real, however far out. Without it, those that look wrong stop the run.
    decimal_mark : {"auto", "point", "comma"}
        Needed only where the table leaves open whether 1.234 or 1,234 is about one or about a thousand.
    date_order : {"auto", "day_first", "month_first"}
        How to read a date such as 03/04/2018, where the other dates do not show it.
    unmatched : {"error", "skip"}
        What happens to a flow that names an unknown place.

    Returns
    -------
    DataFrame
        A row for each origin: its ``id`` and ``total``, the leading ``destination`` with its ``flow`` and ``share``,
        the ``runner_up`` with ``runner_up_share``, and the position in ``_lon`` and ``_lat``. Given a ``destination``,
        ``chosen_flow`` and ``chosen_share`` are that one's.

    Examples
    --------
    >>> import pandas as pd
    >>> from flowsim.core import catchments
    >>> zones = pd.DataFrame({"id": ["A", "B"], "lon": [4.9, 5.1], "lat": [52.4, 52.1]})
    >>> flows = pd.DataFrame({"origin": ["A", "A", "B"], "destination": ["X", "Y", "Y"], "flow": [30, 10, 5]})
    >>> catchments(flows, zones)[["id", "destination", "total", "share"]]
      id destination  total  share
    0  A           X   40.0   0.75
    1  B           Y    5.0   1.00
    """
    table = read_locations(**given_among(locals(), GEOGRAPHY)).origins
    found = read_flow_list(flows, {"origin": table}, **given_among(locals(), FLOW_LIST))
    places, targets, pairs = table.at(found.period), found.destinations, found.pairs
    if found.is_cut:
        raise InputError(
            f"{found.name} holds only the largest lines (MAX_LINES), as its field '{CUT_FIELD}' shows, so the shares "
            "would be wrong. Give a table of all pairs as FLOWS, such as the output PAIRS, or raise MAX_LINES."
        )
    if (pairs.values < 0).any():
        raise InputError(
            f"{found.name}, field '{found.field}' has negative values, which have no share. Choose another."
        )
    pairs = pairs.select(pairs.values > 0)
    if (is_sum := find_subtotals(pairs, found.listed)).any():
        log(f"{found.name}: left out {listing(targets.values[is_sum].tolist())}, whose flows are the sums of others.")
        pairs = pairs.select(~is_sum[pairs.j])
    if exclude_own:
        pairs = pairs.select(pairs.j != targets.find(places.ids.tolist())[pairs.i])
    if not len(pairs):
        raise InputError(f"{found.name} has no flow above 0. Check FLOW_VALUE.")
    total = pairs.by_origin()
    i, j, values = pairs.i, pairs.j, pairs.values.copy()
    leader, flow = _take_largest(i, j, values, len(places))
    second, second_flow = _take_largest(i, j, values, len(places))
    ids = pd.array(targets.values.tolist())
    columns = {"id": places.ids, "destination": ids.take(leader, allow_fill=True), "flow": flow, "total": total}
    columns |= {"share": ratio(flow, total), "runner_up": ids.take(second, allow_fill=True)}
    columns["runner_up_share"] = ratio(second_flow, total)
    if destination is not None:
        chosen = targets.find([destination])[0]
        if chosen < 0:
            raise InputError(
                f"DESTINATION is '{destination}', but the destinations of {found.name} are "
                f"{listing(targets.values.tolist())}."
            )
        columns["chosen_flow"] = pairs.at(pair_codes(np.arange(len(places)), chosen, len(targets)))
        columns["chosen_share"] = ratio(columns["chosen_flow"], total)
        log(
            f"{destination} takes {columns['chosen_flow'].sum() / total.sum():.1%} of all flow, and leads in "
            f"{counted(int((leader == chosen).sum()), 'origin')}."
        )
    leaders = len(np.unique(leader[leader >= 0]))
    log(f"{counted(int((total > 0).sum()), 'origin')} fall into {counted(leaders, 'catchment')}.")
    for which, fact in ((total == 0, "No flow leaves"), ((flow == second_flow) & (total > 0), "The lead is tied in")):
        if (which := which & places.exists).any():
            log(f"{fact} {places.names(which)}.")
    result = pd.DataFrame(columns | {"_lon": places.lon, "_lat": places.lat} | places.name_field())
    return result[places.exists | (total > 0)].reset_index(drop=True)


def _take_largest(i: np.ndarray, j: np.ndarray, values: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The destination and the size of each origin's largest flow, or -1 and 0. It is then set to 0 in ``values``."""
    most, where = np.zeros(size), np.full(size, -1)
    np.maximum.at(most, i, values)
    at = np.flatnonzero((values == most[i]) & (values > 0))
    at = at[np.diff(i[at], prepend=-1) > 0]
    where[i[at]], values[at] = j[at], 0
    return where, most
