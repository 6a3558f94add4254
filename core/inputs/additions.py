"""Places that are added to a model's own, from a point on the map or from a layer that holds only them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..data import Places
from ..data.geometry import great_circle
from ..errors import InputError
from ..wording import Topic, listing, without_topic
from .id_fields import as_list, field_names
from .names import id_of
from .parsing import Ids, Notation, Period, Table, text_of
from .parsing.positions import Placing
from .place_reading import inheritable, read_places
from .places import PlaceTable, Sides

NEW_ID = "NEW"
_PLANE_NEIGHBOURS = 20  # known positions from which a new place's projected coordinates are found
_MIN_SINGULAR_VALUE = 1e-3  # relative. Places along a line say nothing about the map's distortion across it.
_WHICH_PLACE = ("id", "name", "period")  # the roles that a new place has alike on both sides
_GENERATED_ID = "generated id"  # the name of a field


class LayerRole(NamedTuple):
    """The ``parameter`` that a layer of new places was given as, and what opens the names of its fields' parameters.

    If it ``renames``, ids that clash with those in use all get ``NEW_`` before them, and are not refused.
    """

    parameter: str = "NEW_PLACES"
    prefix: str = "destination"
    renames: bool = False


class Context(NamedTuple):
    """How and for which period a layer is read, and where the notes on it go."""

    placing: Placing
    notation: Notation
    period: Period | None
    notes: list[str]


class _Rows(NamedTuple):
    """One row for each added place. What ``columns`` and ``terms`` lack was not given."""

    labels: list[Any]
    columns: dict[str, np.ndarray]
    terms: dict[str, np.ndarray]
    names: np.ndarray


@dataclass
class Additions:
    """OPEN_AT and NEW_PLACES, with OPEN_MASS, OPEN_CAPACITY and OPEN_LIKE for the values that they do not give.

    Attributes
    ----------
    name : str or None
        OPEN_NAME, the name of the place at ``point``.
    named : dict
        The fields of ``layer`` by role, where they are not named as the destinations' are.
    stations : bool
        Whether every place is both an origin and a destination.
    keys : list of str
        Those of the places that were added.
    own_ids : list
        The ids that the places of ``layer`` have there.
    """

    point: tuple[float, float] | None = None
    layer: Any = None
    mass: float | None = None
    capacity: float | None = None
    like: Any = None
    stations: bool = False
    period: Any = None  # as typed
    name: str | None = None
    named: dict[str, Any] = field(default_factory=dict)
    role: LayerRole = field(default_factory=LayerRole)
    keys: list[str] = field(default_factory=list)
    own_ids: list[Any] = field(default_factory=list)

    def __post_init__(self) -> None:
        details = {"OPEN_MASS": self.mass, "OPEN_CAPACITY": self.capacity, "OPEN_LIKE": self.like}
        for name, value in details.items():
            if value is not None and not self:
                raise InputError(f"{name} describes a new place, but neither OPEN_AT nor NEW_PLACES says where it is.")
            if value is not None and name != "OPEN_LIKE" and not 0 < value < np.inf:
                raise InputError(f"{name} is {value:g}, but must be above zero. Or leave it out.")
        if text_of(self.name) and self.point is None:
            raise InputError("OPEN_NAME names the place at OPEN_AT, which is not given. NEW_PLACES has its own names.")
        self.point = None if self.point is None else _checked_point(self.point)

    def __bool__(self) -> bool:
        return self.point is not None or self.layer is not None

    def added_to(self, sides: Sides, before: Sides, one_layer: bool, context: Context) -> Sides:
        """The edited ``sides`` with these places as destinations. ``before`` holds the place that they are ``like``.

        They are origins too if they are stations, or if both sides are ``one_layer`` and the origins' mass is given.
        """
        origins, destinations, _ = sides
        if self.mass is not None and destinations.mass is None:
            raise InputError(
                "OPEN_MASS is given, but the model was fitted without a mass of destinations. Leave it out."
            )
        if self.like is not None:
            self.like = id_of(self.like, "OPEN_LIKE", (before.destinations.ids, before.destinations.given_names))
            places, at = before.destinations.at(context.period), before.destinations.find([self.like])[0]
            if at < 0 or not places.exists[at]:
                ids = places.names(places.exists, with_ids=True)
                raise InputError(f"OPEN_LIKE: no open destination has the id {self.like}. The ids are: {ids}.")
        taken, same_mass = (
            destinations.ids.union(before.destinations.ids),
            _mass_name(origins) == _mass_name(destinations),
        )
        for source in [self.role.parameter] * (self.layer is not None) + ["OPEN_AT"] * (self.point is not None):
            rows = self._rows(source, destinations, taken, self.named, context)
            if source != "OPEN_AT":
                self.own_ids = rows.labels
                rows = rows._replace(labels=self._unused(rows.labels, taken))
            defaults = {"mass": self.mass, "capacity": self.capacity}
            if self.stations or one_layer:
                shared = {role: name for role, name in self.named.items() if same_mass or role in _WHICH_PLACE}
                own = self._rows(source, origins, taken, shared, context)
                if self.stations or same_mass or (own.columns.get("mass", np.zeros(1)) > 0).any():
                    own = self._completed(own, before.origins, {"mass": self.mass if same_mass else None}, context)
                    origins = _appended(origins, own._replace(labels=rows.labels), source, sides)
            completed = self._completed(rows, before.destinations, defaults, context)
            destinations = _appended(destinations, completed, source, sides)
            self.keys += destinations.ids.keys[destinations.find(rows.labels)].tolist()
            context.notes.extend(self._notes(source, rows, destinations))
            taken = taken.union(destinations.ids)
        return Sides(origins, destinations, sides.same_places)

    def _rows(self, source: str, places: PlaceTable, taken: Ids, named: dict[str, Any], context: Context) -> _Rows:
        """What one of the two parameters says of its places, on the side of ``places``."""
        if source == "OPEN_AT":
            lon, lat = np.array([self.point], float).T
            return _Rows(_free_ids(taken, 1), {"lon": lon, "lat": lat}, {}, np.array([text_of(self.name)]))
        return _layer_rows(self.layer, self.role, places, taken, named, context)

    def _unused(self, labels: list[Any], taken: Ids) -> list[Any]:
        """The ids that the places of ``layer`` get."""
        while self.role.renames and (taken.find(labels) >= 0).any():
            labels = [f"{NEW_ID}_{text_of(label)}" for label in labels]
        return labels

    def _completed(self, rows: _Rows, known: PlaceTable, given: dict[str, float | None], context: Context) -> _Rows:
        """``rows``, filled in with the ``given`` values, then from the place that they are like, or the average one."""
        places, count = known.at(context.period), len(rows.labels)
        examples = places.exists if self.like is None else known.find([self.like])
        defaults = {"mass": 1.0 if known.mass is None else np.nan, "remote": 0.0, "inside": 1.0}
        if self.like is not None:
            defaults |= {"mass": places.raw_mass[examples][0], "remote": float(places.remote[examples][0])}
        defaults |= {role: value for role, value in given.items() if value is not None}
        columns = {name: rows.columns.get(name, np.full(count, np.nan)) for name in known.columns}
        columns |= {name: np.where(np.isnan(columns[name]), value, columns[name]) for name, value in defaults.items()}
        terms = {name: np.full(count, places.attributes[name][examples].mean()) for name in known.terms}
        return rows._replace(columns=columns, terms=terms | rows.terms)

    def _notes(self, source: str, rows: _Rows, places: PlaceTable) -> list[str]:
        """What stands in for the values that a parameter does not give."""
        lacking = [each.name for each in places.attributes if not any(_is_term_of(each.name, t) for t in rows.terms)]
        if places.mass is not None and "mass" not in rows.columns and self.mass is None:
            lacking.insert(0, places.mass.name)
        example = "a typical destination" if self.like is None else places.listing(places.find([self.like]))
        return [f"{source} gives no {listing(lacking, 20)}, so {example} stands in for that."] if lacking else []


def _checked_point(point: Any) -> tuple[float, float]:
    try:
        lon, lat = np.array(point, dtype=float).tolist()
        is_degrees = abs(lon) <= 180 and abs(lat) <= 90
    except (TypeError, ValueError):
        is_degrees = False
    if not is_degrees:
        raise InputError(
            f"OPEN_AT is {point!r}, but must be a longitude and a latitude, such as (-3.19, 55.95). In QGIS, click on "
            "the map, or name the CRS: 325900,673900 [EPSG:27700]."
        )
    return lon, lat


def _mass_name(places: PlaceTable) -> str | None:
    return None if places.mass is None else places.mass.name


def _is_term_of(attribute: str, term: str) -> bool:
    return term == attribute or term.startswith(f"{attribute}=")


def _free_ids(taken: Ids, count: int) -> list[Any]:
    """Ids for new places: the next numbers where ids are numbers, and else NEW, NEW_2 and so on."""
    if taken.values.dtype.kind in "iuf":
        return [int(taken.values.max()) + 1 + k for k in range(count)]
    names = (NEW_ID if k == 1 else f"{NEW_ID}_{k}" for k in itertools.count(1))
    return list(itertools.islice((name for name in names if taken.find([name])[0] < 0), count))


def _layer_rows(
    frame: Any, layer: LayerRole, known: PlaceTable, taken: Ids, named: dict[str, Any], context: Context
) -> _Rows:
    """The places of a layer such as NEW_PLACES. It may lack any field of the ``known`` places that is not ``named``."""
    inherited, notes = inheritable(known.fields), list[str]()
    table = Table(frame, layer.parameter, field_names(named), notes, context.notation)
    table.check_rows()
    present = [at for at, name in enumerate(inherited["fields"]) if table.find(name) is not None]
    fields = {role: name for role, name in inherited.items() if table.has(as_list(name))}
    fields |= {"fields": [inherited["fields"][at] for at in present]} | named
    if "fields" not in named:
        known = replace(known, attributes=[known.attributes[at] for at in present])
    if known.mass is None and "mass" in named:
        raise InputError(
            f"{layer.prefix.upper()}_MASS is given, but the model was fitted without that mass. Leave it out."
        )
    if "id" not in fields:
        table.put(_GENERATED_ID, np.array(_free_ids(taken, len(table))))
        fields |= {"id": _GENERATED_ID, "period": None}
        known = replace(known, fields=known.fields | {"id": _GENERATED_ID})
    known = replace(known, given_names=np.full(len(known.ids), ""))  # An equal id is another place here.
    added = read_places(table, layer.prefix, fields, context.placing, like=known)
    context.notes.extend(without_topic(notes, Topic.MEDIAN_MASS))
    if (clash := taken.find(added.ids.values.tolist()) >= 0).any() and not layer.renames:
        raise InputError(
            f"{table.name}: the id {listing(added.ids.values[clash].tolist())} is in use already. It must hold only "
            "the places to add, under new ids. To change a place, give an edited copy of its whole layer."
        )
    places = added.at(context.period)
    columns = {"lon": places.lon, "lat": places.lat, "area": places.area}
    columns |= {role: added.values(role, context.period) for role in ("mass", "remote", "capacity") if fields.get(role)}
    terms, is_open = {name: places.attributes[name] for name in added.terms}, places.exists
    if not is_open.all():
        context.notes.append(f"{table.name} has no row for {places.names(~is_open)} in the scenario's period.")
    columns, terms = ({name: values[is_open] for name, values in each.items()} for each in (columns, terms))
    return _Rows(places.ids[is_open].tolist(), columns, terms, places.given_names[is_open])


def _appended(table: PlaceTable, rows: _Rows, source: str, sides: Sides) -> PlaceTable:
    """``table`` with more places, which exist in each of its periods."""
    x, y = _projected(rows.columns["lon"], rows.columns["lat"], [sides.origins.at(), sides.destinations.at()])
    wide = table.widened(table.ids.union(Ids.of(rows.labels, table.ids)))
    periods = max(len(table.periods), 1)
    place = np.r_[wide.place, np.repeat(wide.find(rows.labels), periods)]
    period = np.r_[wide.period, np.tile(np.arange(periods), len(rows.labels))]
    order = np.lexsort((period, place))

    def joined(old: dict[str, np.ndarray], new: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: np.r_[values, np.repeat(new[name], periods)][order] for name, values in old.items()}

    columns, terms = joined(table.columns, rows.columns | {"x": x, "y": y}), joined(table.terms, rows.terms)
    name, names = f"{table.name} with {source}", wide.given_names.astype(object)
    names[wide.find(rows.labels)] = rows.names
    wide = replace(wide, given_names=names.astype(str))
    return replace(wide, name=name, place=place[order], period=period[order], columns=columns, terms=terms)


def _projected(lon: np.ndarray, lat: np.ndarray, known: Sequence[Places]) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates in the projected CRS of the ``known`` places, which a model file does not name. NaN if it has none.

    Near a position, any projection is close to a turn and a scaling of the map around it. That is fitted to the nearest
    known places, and a polynomial of the second degree to what remains.
    """
    table = np.hstack([[each.lon, each.lat, each.x, each.y] for each in known])
    known_lon, known_lat, x, y = np.unique(table[:, np.isfinite(table).all(axis=0)], axis=1)
    found = np.full(len(lon), complex(np.nan, np.nan))
    for at in np.flatnonzero(np.isfinite(lon)) if len(x) > 1 else ():
        near = np.argsort(great_circle(lon[at], lat[at], known_lon, known_lat))[:_PLANE_NEIGHBOURS]
        east = ((known_lon[near] - lon[at] + 180) % 360 - 180) * np.cos(np.radians(lat[at]))
        offset, target = east + 1j * (known_lat[near] - lat[at]), x[near] + 1j * y[near]
        offset /= np.abs(offset).max()
        terms = np.column_stack([offset**0, offset, offset.conj(), offset**2, offset.conj() ** 2, np.abs(offset) ** 2])
        turn = np.linalg.lstsq(terms[:, :2], target, rcond=None)[0]
        rest = np.linalg.lstsq(terms, target - terms[:, :2] @ turn, rcond=_MIN_SINGULAR_VALUE)[0]
        found[at] = turn[0] + rest[0]
    return found.real, found.imag
