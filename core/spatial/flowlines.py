"""Lines for any table of flows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .. import options
from ..data import PairTable, largest, line_frame, time_fields
from ..errors import InputError
from ..inputs.flow_list import is_all_periods, read_flow_lists
from ..inputs.keywords import FLOW_LIST, GEOGRAPHY, given_among
from ..inputs.parsing import Timeline
from ..inputs.reading import read_locations
from ..runtime import log
from ..wording import counted, flow_amount


@options.checks_keywords
def flow_lines(
    flows: pd.DataFrame,
    origins: pd.DataFrame,
    origin_id: str | Sequence[str] = "id",
    *,
    origin_name: str | None = None,
    origin_period: str | None = None,
    destinations: pd.DataFrame | None = None,
    destination_id: str | Sequence[str] | None = None,
    destination_name: str | None = None,
    destination_period: str | None = None,
    direction: str = "directed",
    intrazonal: str = "auto",
    max_lines: int = options.MAX_LINES,
    flow_origin: str | Sequence[str] = "origin",
    flow_destination: str | Sequence[str] = "destination",
    flow_value: str | None = None,
    flow_period: str | None = None,
    period: str | float | None = None,
    flow_unit: str | None = None,
    decimal_mark: str = "auto",
    date_order: str = "auto",
    table_crs: str | int | None = None,
    trusted_places: str | int | Sequence[str | int] | None = None,
    unmatched: str = "error",
) -> pd.DataFrame:
    """The largest flows of a table, with the positions of their ends, ready to be drawn as lines.

    Parameters
    ----------
    flows : DataFrame
        A row for each pair, or the pairs of a forecast or a scenario. Flows may be negative, as changes are.
    origins, destinations : DataFrame
        The places: a GeoDataFrame, or a table with ``lon`` and ``lat``. The destinations default to the origins.
    origin_id, destination_id : str or list of str
        The field or fields that name each place. The destinations' defaults to the origins'.
    origin_period, destination_period : str, optional
        Needed only if a table has a row for each place and period, and a place has moved.
    direction : {"directed", "two_way", "net"}
        "two_way" gives each two places one line with the sum of both directions, and "net" one with their difference.
        Both need the origins to be the destinations.
    intrazonal : {"auto", "include", "exclude"}
        "exclude" leaves out the flows within a place.
    max_lines : int
        Past this number, the largest flows are kept.
    flow_origin, flow_destination : str or list of str
        The fields with the ids of each flow's ends. An id in several fields takes a list.
    flow_value : str, optional
        The field with the flow. By default ``predicted`` or ``flow``. With neither, each row is one trip.
    flow_period : str, optional
        The field with each flow's period. Without it, all rows of a pair are summed.
    period : str or number, optional
        The period to use. By default the last. "all" draws each, with the fields ``period``, ``start_time`` and
        ``end_time``.
    origin_name, destination_name : str, optional
        The field with what outputs and messages call each place. By default ``name``, in any letter case.
    flow_unit : str, optional
        What the flows count, such as "patients", for the log.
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
        ``origin``, ``destination``, ``flow``, and the ends in ``_lon0``, ``_lat0``, ``_lon1`` and ``_lat1``. A two-way
        or net line runs the way of the larger flow, which is in ``forward``. The smaller is in ``backward``.

    Examples
    --------
    >>> import pandas as pd
    >>> from flowsim.core import flow_lines
    >>> zones = pd.DataFrame({"id": ["A", "B"], "lon": [4.9, 5.1], "lat": [52.4, 52.1]})
    >>> flows = pd.DataFrame({"origin": ["A", "B"], "destination": ["B", "A"], "flow": [30, 10]})
    >>> flow_lines(flows, zones, direction="net")
      origin destination  flow  forward  backward  _lon0  _lat0  _lon1  _lat1
    0      A           B  20.0     30.0      10.0    4.9   52.4    5.1   52.1
    """
    options.check_choice("direction", direction, options.DIRECTION)
    options.check_whole("max_lines", max_lines, 1)
    geography = read_locations(**given_among(locals(), GEOGRAPHY))
    if direction != "directed" and not geography.same_places:
        raise InputError(f"DIRECTION is {direction}, which needs flows both ways within one layer of places.")
    places = {"origin": geography.origins, "destination": geography.destinations}
    lists = read_flow_lists(flows, places, **given_among(locals(), FLOW_LIST))
    without_loops = geography.same_places and intrazonal == "exclude"
    chunks = [_lines(each.pairs, direction, without_loops, at) for at, each in enumerate(lists)]
    count, flow = sum(len(chunk["size"]) for chunk in chunks), sum(chunk["size"].sum() for chunk in chunks)
    if not count:
        kind = "net flow" if direction == "net" else "flow"
        raise InputError(f"{lists[0].name} has no {kind} to draw. Check FLOW_VALUE.")
    lines = largest(chunks, max_lines)
    i, j, steps, kept = lines.pop("i"), lines.pop("j"), lines.pop("step"), lines.pop("size").sum()
    cut = f": the largest of {count:,}, with {kept / flow:.1%} of it all" if len(i) < count else ""
    log(f"{counted(len(i), 'line')} with {flow_amount(kept, geography.flow_unit)}{cut}.")
    starts, ends = geography.places_at(lists[-1].period)
    for side, used in [(starts, np.r_[i, j])] if geography.same_places else [(starts, i), (ends, j)]:
        if (unplaced := np.isnan(side.lon) & np.isin(np.arange(len(side)), used)).any():
            log(f"The flows of {side.names(unplaced)} have a row but no line, for want of a position.")
    if is_all_periods(period):
        timeline = Timeline([each.period for each in lists if each.period])
        periods = pd.DataFrame(
            {"period": each.label} | time_fields(*timeline.moments(each)) for each in timeline.periods
        )
        lines |= {name: periods[name].to_numpy()[steps] for name in periods}
    return line_frame(starts, ends, i, j, lines | ({options.CUT_FIELD: count} if cut else {}))


def _lines(pairs: PairTable, direction: str, without_loops: bool, step: int) -> dict[str, np.ndarray]:
    """The lines of one period's flows that are neither zero nor unknown."""
    pairs = pairs.select((np.abs(pairs.values) > 0) & ((pairs.i != pairs.j) | (not without_loops)))
    lines = {"i": pairs.i, "j": pairs.j, "flow": pairs.values} if direction == "directed" else _merge(pairs, direction)
    return lines | {"size": np.abs(lines["flow"]), "step": np.full(len(lines["flow"]), step)}


def _merge(pairs: PairTable, direction: str) -> dict[str, np.ndarray]:
    """A two-way or net line for each two places that have such a flow. It starts at the one that sends more."""
    size = pairs.shape[0]
    low, high = np.divmod(np.unique(np.minimum(pairs.i, pairs.j) * size + np.maximum(pairs.i, pairs.j)), size)
    up, down = pairs.at(low * size + high), pairs.at(high * size + low)
    forward, backward = np.maximum(up, down), np.minimum(up, down)
    if direction == "two_way":
        backward[low == high] = 0  # A flow within a place counts once.
    flow = forward + backward if direction == "two_way" else forward - backward
    i, j = np.where(up >= down, low, high), np.where(up >= down, high, low)
    lines = {"i": i, "j": j, "flow": flow, "forward": forward, "backward": backward}
    return {name: values[flow != 0] for name, values in lines.items()}
