"""Pairs as DataFrames, for results. Every such table is built by ``pair_frame``."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from ..options import TIME_FIELDS
from .calendar import as_datetime
from .places import Places
from .snapshot import Snapshot


def pair_frame(
    origins: np.ndarray,
    destinations: np.ndarray,
    i: np.ndarray,
    j: np.ndarray,
    fields: Mapping[str, object],
    *,
    categories: bool = True,
) -> pd.DataFrame:
    """The ids ``origins[i]`` and ``destinations[j]`` as the columns ``origin`` and ``destination``, and ``fields``.

    With ``categories``, text ids are categorical, which is quicker for a long table that is written in parts.
    """
    ends = {}
    for side, ids, at in (("origin", origins, i), ("destination", destinations, j)):
        if categories and ids.dtype.kind == "U":
            ends[side] = pd.Categorical.from_codes(at, pd.Index(ids, dtype=object))
        else:
            ends[side] = pd.Index(ids).take(at)
    return pd.DataFrame({**ends, **fields}, copy=False)


def name_fields(origins: Places, destinations: Places, i: np.ndarray, j: np.ndarray) -> dict[str, pd.Index]:
    """``origin_name`` and ``destination_name`` of some pairs, for each side that has names. They go last in a table."""

    def names(places: Places) -> pd.Index:
        return places.cached("names", lambda: pd.Index(places.name_or_id))

    ends = (("origin", origins, i), ("destination", destinations, j))
    return {f"{side}_name": names(places).take(at) for side, places, at in ends if places.has_names}


def line_frame(
    origins: Places, destinations: Places, i: np.ndarray, j: np.ndarray, fields: Mapping[str, object]
) -> pd.DataFrame:
    """A ``pair_frame`` with the positions of each pair's ends, from which the plugin draws a line."""
    ends = {
        "_lon0": origins.lon[i],
        "_lat0": origins.lat[i],
        "_lon1": destinations.lon[j],
        "_lat1": destinations.lat[j],
    }
    names = name_fields(origins, destinations, i, j)
    return pair_frame(origins.ids, destinations.ids, i, j, {**fields, **ends, **names}, categories=False)


def line_table(snapshot: Snapshot, i: np.ndarray, j: np.ndarray, fields: Mapping[str, object]) -> pd.DataFrame:
    """The ``line_frame`` of some of a snapshot's pairs, with its period."""
    times = {} if snapshot.is_average else time_fields(snapshot.start, snapshot.end)
    return line_frame(snapshot.origins, snapshot.destinations, i, j, {"period": snapshot.period, **fields, **times})


def time_fields(start: float, end: float) -> dict[str, np.datetime64]:
    """A period's moments as the fields by which a map can step through time. There are none if it has no moments."""
    return {
        name: np.datetime64(as_datetime(at), "ms") for name, at in zip(TIME_FIELDS, (start, end), strict=True) if at
    }


def joined(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One table from its parts, with categories turned back into text."""
    table = pd.concat(parts, ignore_index=True)
    return table.astype({name: str for name, kind in table.dtypes.items() if isinstance(kind, pd.CategoricalDtype)})
