"""The maps and tables of places that several reports share."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ...data import Places
from ...report.chart import Chart
from ...report.items import Table
from ...report.maps import Backdrop, place_map
from .names import labels_of

MAX_ROWS = 10


def backdrop_of(*sides: Places) -> Backdrop:
    """The outlines of the first of some ``sides`` that has polygons, or else the positions of all."""
    outlines = next((each.outlines for each in sides if each.outlines is not None), None)
    return Backdrop(
        np.concatenate([each.lon for each in sides]), np.concatenate([each.lat for each in sides]), outlines
    )


def map_of(
    places: pd.DataFrame,
    column: str,
    labels: tuple[str, str],
    colours: tuple[str, str],
    backdrop: Backdrop,
    named: Iterable[str] | None = None,
    focus: np.ndarray | None = None,
    unit: str = "",
) -> Chart | None:
    """A map of one column of a table of totals. ``labels`` and ``colours`` are for negative and positive values.

    It labels the places that are ``named``, or else the largest, and holds those that the mask ``focus`` picks, or all.
    """
    lon, lat, values = (places[name].to_numpy() for name in ("_lon", "_lat", column))
    ids = labels_of(places).to_numpy()
    at = None
    if named is not None:
        at = np.array([row for name in dict.fromkeys(named) for row in np.flatnonzero(ids == name)], int)
    return place_map(
        lon, lat, values, labels, ids=ids, labelled=at, focus=focus, colours=colours, backdrop=backdrop, unit=unit
    )


def largest_rows(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """The rows in which a column is farthest from zero, and not zero."""
    size = table[column].abs()
    return table.loc[size[size > 0].nlargest(MAX_ROWS).index]


def full_table(destinations: pd.DataFrame, title: str) -> Table:
    """The largest full destinations."""
    full = destinations.loc[destinations["full"], ["id", "capacity"]]
    return frame_table(largest_rows(full, "capacity"), title)


def unserved_table(origins: pd.DataFrame) -> Table:
    """The origins with the most unserved flow."""
    return frame_table(largest_rows(origins[["id", "predicted", "unserved"]], "unserved"), "Origins with unserved flow")


def frame_table(frame: pd.DataFrame, title: str, caption: str = "") -> Table:
    """A table for the page, with ids as text and with headings in words."""
    ids = {name: frame[name].astype(str) for name in ("id", "origin", "destination") if name in frame}
    named = frame.assign(**ids).rename(columns={"id": "place"})
    named = named.rename(
        columns=lambda name: name if name[0] == "_" else name.replace("_percent", " %").replace("_", " ")
    )
    return Table.of(named, title, caption, signed=["change", "change %", "error", "extra distance", "nearest change"])
