"""The sum or mean of a layer within a distance of each place."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import options
from ..data import ratio
from ..data.geometry import EARTH_RADIUS
from ..errors import InputError
from ..inputs import Notation, Table
from ..inputs.parsing.positions import Placing, no_positions, read_positions, with_crs
from ..runtime import log
from ..wording import counted
from .rasters import Raster
from .within_radius import Polygons, earth_points, sum_points

LONGEST_EDGE = 5.0  # km. Up to this length, an edge that is straight in any CRS is straight on the ground.


@options.checks_keywords
def mass_in_radius(
    input: pd.DataFrame,
    *,
    source: pd.DataFrame | None = None,
    source_field: str | None = None,
    raster: str | Path | Raster | None = None,
    band: int = 1,
    radius: float = 1.0,
    statistic: str = "sum",
    field_name: str = "mass",
    decimal_mark: str = "auto",
    table_crs: str | int | None = None,
) -> pd.DataFrame:
    """Add to each place the sum or the mean of a layer within a distance, such as the people who live within 1 km.

    The sum is that of v * s over the features or cells, where v is the value and s the share of the area that lies in
    the circle. For a point, s is 0 or 1. The mean is weighted by the area in the circle.

    Parameters
    ----------
    input : DataFrame or GeoDataFrame
        The places, with a geometry or with the columns ``lon`` and ``lat``.
    source : DataFrame or GeoDataFrame, optional
        The points or polygons to add up. Polygons are a GeoDataFrame's, or are held in the column ``_shape`` as objects
        with a ``__geo_interface__`` in WGS 84. Give either ``source`` or ``raster``.
    source_field : str, optional
        The column of ``source`` that holds the values. Without it, every feature counts 1.
    raster : str or Path, optional
        A raster file that GDAL reads.
    band : int
        The band of the raster, counted from 1.
    radius : float
        In km on the WGS 84 ellipsoid, and at most 500.
    statistic : {"sum", "mean"}
        Sum counts, such as people per cell, and average rates, such as people per km².
    field_name : str
        The name of the new column.
    table_crs : str or int, optional
        The CRS of the fields ``X`` and ``Y``, such as "EPSG:27700". By default they must be WGS 84 degrees.
    decimal_mark : {"auto", "point", "comma"}
        The decimal mark of values that are given as text.

    Returns
    -------
    DataFrame
        ``input`` with one more column. With nothing in reach, a sum of ``source`` is 0. A mean is then NaN, and so is
        the sum of a raster, since nothing is known beyond its data.

    Examples
    --------
    A and B are 11 km apart, and C is 100 km from B.

    >>> import pandas as pd
    >>> from flowsim.core import mass_in_radius
    >>> towns = pd.DataFrame({"id": ["A", "B", "C"], "lon": [0, 0.1, 1], "lat": 0, "people": [900, 350, 40]})
    >>> mass_in_radius(towns, source=towns, source_field="people", radius=20)["mass"].tolist()
    [1250.0, 1250.0, 40.0]
    """
    options.check_choice("statistic", statistic, options.STATISTIC)
    if not 0 < radius <= options.MAX_RADIUS:
        raise InputError(f"RADIUS is {radius:g}, but must be above 0 and at most {options.MAX_RADIUS:,} km.")
    if (source is None) == (raster is None):
        raise InputError("Give either SOURCE, a layer of points or polygons, or RASTER.")
    if source is not None and source_field is None and statistic == "mean":
        raise InputError("STATISTIC is mean, so SOURCE_FIELD must name the field to average.")
    places = Table(input, "INPUT")
    if places.find(field_name) is not None or field_name[:1] in ("", "_"):
        raise InputError(f"{places.name} has a field '{field_name}', or cannot take one. Set FIELD_NAME to a new name.")
    crs = str(table_crs) if table_crs else None
    lon, lat, placed = _positions(places, crs)
    # A layer with a row for each period repeats its positions, so each distinct one, as lon + i lat, is done once.
    spot, spots = pd.factorize(lon[placed] + 1j * lat[placed])
    if raster is not None:
        grid = raster if isinstance(raster, Raster) else Raster(str(raster), band)
        name, (sums, weights) = f"'{grid.name}'", grid.sums(spots.real, spots.imag, radius)
    else:
        table = Table(source, "SOURCE", [source_field], None, Notation(decimal_mark))
        name, (sums, weights) = table.name, _sum_layer(table, crs, source_field, spots, radius, statistic == "mean")
    out_of_reach = 0.0 if raster is None and statistic == "sum" else np.nan
    by_spot = ratio(sums, weights) if statistic == "mean" else np.where(weights > 0, sums, out_of_reach)
    result = np.full(len(places), np.nan)
    result[placed] = by_spot[spot]
    if not weights.any():
        raise InputError(f"Nothing of {name} is within {radius:g} km of any place. Check RADIUS, and each layer's CRS.")
    if not weights.all():
        rows = np.flatnonzero(placed)[weights[spot] == 0]
        log(
            f"Nothing is in reach of {counted(len(rows), 'place')}, starting with {places.features(rows)}. "
            f"There the {statistic} is {'0' if out_of_reach == 0 else 'empty'}."
        )
    log(f"The {statistic} within {radius:g} km runs from {np.nanmin(result):,.6g} to {np.nanmax(result):,.6g}.")
    return places.frame.assign(**{field_name: result})


def _positions(table: Table, table_crs: str | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's longitude and latitude, and the mask of the rows that have them."""
    found = read_positions(table, Placing(table_crs))
    placed = np.isfinite(found["lon"])
    _check_placed(table, placed)
    return found["lon"], found["lat"], placed


def _check_placed(table: Table, placed: np.ndarray) -> None:
    """Refuse a table in which no row has a position, and log the rows that have none."""
    if not placed.any():
        raise no_positions(table.name)
    if not placed.all():
        rows = np.flatnonzero(~placed)
        count, first = counted(len(rows), "row"), table.features(rows)
        table.note(f"{table.name} has no position in {count}, starting with {first}.")
    table.log_notes()


def _sum_layer(
    table: Table, table_crs: str | None, field: str | None, spots: np.ndarray, radius: float, mean: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The sums of a layer's values around ``spots`` (lon + i lat), and the weights that make them means."""
    values, used = np.ones(len(table)), np.ones(len(table), bool)
    if field is not None:
        values = table.numbers(field, "SOURCE_FIELD").values if mean else table.amounts(field, "SOURCE_FIELD")
        used = ~np.isnan(values)
        if not used.any():
            raise InputError(f"{table.where(field)} is empty in every row. Choose another field.")
        if not used.all():
            table.note(f"{table.where(field)} is empty or suppressed in {counted((~used).sum(), 'row')}, left out.")
    shapes = _polygons(table)
    if shapes is None:
        lon, lat, placed = _positions(table, table_crs)
        used &= placed
        _note_repeats(table, lon[used] + 1j * lat[used])
        return sum_points(spots.real, spots.imag, earth_points(lon[used], lat[used]), values[used], radius)
    placed = np.array([shape is not None for shape in shapes])
    used &= placed
    _check_placed(table, placed if used.any() else used)
    polygons = Polygons(shapes[row].__geo_interface__ for row in np.flatnonzero(used))
    _note_repeats(table, polygons.centres[:, 0] + 1j * polygons.centres[:, 1])
    return polygons.sums(spots.real, spots.imag, values[used], radius, per_area=mean)


def _note_repeats(table: Table, positions: np.ndarray) -> None:
    """Log features that share a position, as the rows of one place in several periods do."""
    if repeats := len(positions) - len(pd.unique(positions)):
        log(
            f"{table.name} repeats a position in {counted(repeats, 'row')}, and all of them count. If it has a row for "
            "each period, filter it to one."
        )


def _polygons(table: Table) -> list[Any] | None:
    """Each row's polygon in WGS 84, or None for a layer of points."""
    frame = table.frame
    if "_shape" in frame:
        return list(frame["_shape"])
    if not hasattr(type(frame), "to_crs") or not frame.geom_type.isin(["Polygon", "MultiPolygon"]).any():
        return None
    if frame.crs is None:
        raise InputError(f"{table.name} has no CRS. Set it with set_crs.")
    km_per_unit = frame.crs.axis_info[0].unit_conversion_factor * (EARTH_RADIUS if frame.crs.is_geographic else 0.001)
    valid = with_crs(frame.geometry, table.name).make_valid().buffer(0)
    shapes = valid.segmentize(LONGEST_EDGE / km_per_unit).to_crs(4326)
    return [None if shape is None or shape.is_empty else shape for shape in shapes]
