"""Positions that cannot be believed. One place at 0, 0 among nine in a city turns the fitted decay to nothing.

Remoteness alone proves little, so a place must lie very far out to be refused for that. It need not if there is a
second sign: it lies at exactly 0, 0, or undoing a usual slip would put it among the others.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..data.geometry import SAME_POSITION, great_circle, nearest_km, unit_vectors
from ..errors import InputError
from ..wording import listing
from .places import PlaceTable


class _Gap(NamedTuple):
    """How far from a group of places another must lie: more than ``km``, and than ``radii`` times its radius."""

    km: float
    radii: float

    def around(self, radius: np.ndarray | float) -> np.ndarray:
        return np.maximum(self.km, self.radii * radius)


_OUTSIDE = _Gap(km=50, radii=2)  # enough beside a second sign
_ISOLATED = _Gap(km=50, radii=5)  # and so is this, where the radius is that within which most places have a neighbour
_FAR_OUT = _Gap(km=500, radii=20)  # enough for a few places
_FAR_APART = _Gap(km=250, radii=10)  # enough for a whole layer
_MIN_GROUP = 4  # Fewer places have no telling radius.
_MAX_STRAY_SHARE = 0.25  # More places than this are a second region.
_REPAIR = 10  # Undoing a slip brings a place this many times nearer to the others,
_REPAIRED_KM = 100  # and at least this near. Among a few places all over the world, the first happens by chance.
_OPEN_SEA = 500  # km. No land is this near to longitude and latitude 0, 0.
_GO_ON = "If the positions are real, list those ids in TRUSTED_PLACES, or set it to all."


class Layer(NamedTuple):
    """A table of places, with two masks of its rows."""

    table: PlaceTable
    used: np.ndarray  # the rows whose position counts
    trusted: np.ndarray

    def spots(self, rows: np.ndarray) -> np.ndarray:
        """The distinct positions of some rows, as lon + i lat."""
        return np.unique(self.positions[rows & self.used])

    @property
    def positions(self) -> np.ndarray:
        """Every row's position, as lon + i lat."""
        return self.table.columns["lon"] + 1j * self.table.columns["lat"]


def check_strays(layers: Sequence[Layer], reach: float) -> None:
    """Refuse places, or a whole layer, whose positions cannot be believed.

    ``reach`` is the longest distance that is measured from the positions. Beyond it, remoteness alone does no harm.
    """
    layers = [layer for layer in layers if layer.used.any()]
    if all(layer.trusted[layer.used].all() for layer in layers):
        return
    spots = np.unique(np.concatenate([layer.positions[layer.used] for layer in layers]))
    trusted = np.concatenate([layer.spots(layer.trusted) for layer in layers])
    _refuse(layers, _at_origin(layers, spots), "at 0, 0, which usually stands for a missing position")
    if len(layers) == 2:
        _check_apart(layers[0], layers[1], reach)
    outside = np.union1d(_split(spots, trusted, _OUTSIDE)[1], _isolated(spots))
    if not len(outside):
        return
    for slip, repaired in _slips(outside, np.setdiff1d(spots, outside)):
        _refuse(layers, outside[repaired], f"far from the other places, as if {slip}")
    group, outside = _split(spots, trusted, _FAR_OUT)
    if len(outside) and len(group) >= _MIN_GROUP and len(outside) <= _MAX_STRAY_SHARE * len(spots):
        km = _nearest(outside, group)
        _refuse(layers, outside[km <= reach], f"{km.min():,.0f} km or more from the other places")


def _at_origin(layers: Sequence[Layer], spots: np.ndarray) -> np.ndarray:
    """The positions that are 0, 0 in degrees or in the projected CRS, and far from all others.

    A synthetic world may have a place there. It shows by whole coordinates, or by others that are 0.
    """
    positions = np.concatenate([layer.positions[layer.used] for layer in layers])
    for names, tolerance, km in ((("lon", "lat"), 1e-9, _OPEN_SEA), (("x", "y"), SAME_POSITION, _OUTSIDE.km)):
        coordinates = np.hstack([[layer.table.columns[name][layer.used] for name in names] for layer in layers])
        is_zero = np.abs(coordinates) < tolerance
        at_origin = is_zero.all(axis=0)
        if not at_origin.any():
            continue
        found, others = np.unique(positions[at_origin]), coordinates[:, ~at_origin]
        is_synthetic = is_zero[:, ~at_origin].any() or (np.abs(others - others.round()) < tolerance).all()
        if not is_synthetic and _nearest(found, np.setdiff1d(spots, found)).min() > km:
            return found
    return spots[:0]


def _check_apart(layer: Layer, other: Layer, reach: float) -> None:
    """Refuse two layers that lie far apart."""
    own, theirs = layer.spots(layer.used), other.spots(other.used)
    km, radius = _nearest(own, theirs).min(), max(np.median(_from_centre(each)) for each in (own, theirs))
    if km <= _OUTSIDE.around(radius):
        return
    slips = [slip for slip, repaired in _slips(own, theirs) if 2 * repaired.sum() > len(own)]
    slips += [slip for slip, repaired in _slips(theirs, own) if 2 * repaired.sum() > len(theirs)]
    # A single position is one stray place, and no sign of a wrong CRS.
    are_groups = min(len(own), len(theirs)) > 1 and len(own) + len(theirs) >= _MIN_GROUP
    if slips or (are_groups and _FAR_APART.around(radius) < km <= reach):
        cause = f", as if in one of them {slips[0]}" if slips else ""
        raise InputError(
            f"{layer.table.name} lies at {_text(_centre(own))} and {other.table.name} at {_text(_centre(theirs))}, "
            f"with {km:,.0f} km between them{cause}. Check the coordinates and the CRS of each, and TABLE_CRS. "
            "If the positions are real, set TRUSTED_PLACES to all."
        )


def _split(spots: np.ndarray, trusted: np.ndarray, gap: _Gap) -> tuple[np.ndarray, np.ndarray]:
    """The main group, which holds most of the positions, and those beyond a ``gap`` that no trusted one is near."""
    km = _from_centre(spots)
    order = np.argsort(km)
    km, spots = km[order], spots[order]
    ends = np.flatnonzero(km[1:] > gap.around(km[:-1])) + 1
    size = ends[2 * ends > len(spots)].min(initial=len(spots))
    group, outside = spots[:size], spots[size:]
    if len(trusted) and len(outside):
        outside = outside[_nearest(outside, trusted) > _OUTSIDE.km]
    return group, outside


def _isolated(spots: np.ndarray) -> np.ndarray:
    """The positions that are much farther from their nearest neighbour than nine in ten are."""
    if len(spots) < _MIN_GROUP:
        return spots[:0]
    km = nearest_km(spots.real, spots.imag, spots.real, spots.imag, rank=2)
    if km.max() <= _ISOLATED.km:
        return spots[:0]
    return spots[km > _ISOLATED.around(float(np.quantile(km, 0.9)))]


def _slips(spots: np.ndarray, group: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each usual slip in words, with the mask of the ``spots`` that would lie by the ``group`` if it were undone."""
    # Around 0, 0, where only synthetic worlds are, every slip leads to another place of the same world.
    if not len(spots) or _nearest(np.zeros(1, complex), group)[0] < _OPEN_SEA:
        return
    lon, lat, km = spots.real, spots.imag, _nearest(spots, group)

    def shifted(degrees: np.ndarray) -> list[np.ndarray]:
        # Dividing brings any number near 0, so a result under one degree shows nothing.
        scaled = (degrees * factor for factor in (0.01, 0.1, 10, 100))
        return [np.where(np.abs(each) >= 1, each, degrees) for each in scaled]

    repairs = {
        "longitude and latitude were swapped": [(lat, lon)],
        "a sign were wrong": [(-lon, lat), (lon, -lat), (-lon, -lat)],
        "a decimal mark had slipped": [(x, y) for x in (lon, *shifted(lon)) for y in (lat, *shifted(lat))],
    }
    for slip, candidates in repairs.items():
        x, y = np.stack(candidates, axis=1)
        is_near = _nearest((x + 1j * y).ravel(), group).reshape(x.shape) < np.minimum(km / _REPAIR, _REPAIRED_KM)
        yield slip, (is_near & (np.abs(x) <= 180) & (np.abs(y) <= 90)).any(axis=0)


def _refuse(layers: Sequence[Layer], spots: np.ndarray, fault: str) -> None:
    """Raise an error that names the places at ``spots``, if there is one that is not trusted."""
    for layer in layers:
        rows = np.flatnonzero(layer.used & ~layer.trusted & np.isin(layer.positions, spots))
        if len(rows):
            table, where = layer.table, listing([_text(spot) for spot in dict.fromkeys(layer.positions[rows])], 2)
            raise InputError(
                f"{table.name}: the place {table.names(rows)} lies {fault}: {where}. Correct the position, or remove "
                f"the place. {_GO_ON}"
            )


def _centre(spots: np.ndarray) -> complex:
    """The median position. It is taken in three dimensions, so that the antimeridian is nothing special."""
    x, y, z = np.median(unit_vectors(spots.real, spots.imag), axis=0)
    return complex(np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y))))


def _from_centre(spots: np.ndarray) -> np.ndarray:
    centre = _centre(spots)
    return great_circle(centre.real, centre.imag, spots.real, spots.imag)


def _nearest(spots: np.ndarray, others: np.ndarray) -> np.ndarray:
    return nearest_km(spots.real, spots.imag, others.real, others.imag)


def _text(spot: complex) -> str:
    return f"(lon {round(spot.real, 4):g}, lat {round(spot.imag, 4):g})"
