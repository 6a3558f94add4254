"""Reads which destinations CLOSE and CLOSE_FEATURES name, and closes places in an edited snapshot."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...data import SIDES, Snapshot
from ...errors import InputError
from ...inputs import Geography, Table
from ...inputs.id_fields import IdField, as_list, single_fields
from ...inputs.names import id_of
from ...whatif.edits import open_places
from ...wording import Topic, without_topic


def listed_closures(close: Any, base: Geography, edited: Geography) -> np.ndarray:
    """Which of the edited destinations ``close`` lists, by id or by name."""
    if close is None or (isinstance(close, str) and not close.strip()):
        return np.zeros(edited.shape[1], bool)
    ids = list(close) if isinstance(close, Iterable) and not isinstance(close, str) else [close]
    named = [(each.destinations.ids, each.destinations.given_names) for each in (edited, base)]
    if isinstance(close, str):
        ids = [id_of(close, "CLOSE", *named)]
        # An id may itself hold a comma. But "1,200" is two ids, even if there is a destination 1200.
        is_an_id = any(geography.destinations.find(ids)[0] >= 0 for geography in (base, edited))
        if not is_an_id or close.replace(",", "").isdigit():
            ids = [part.strip() for part in close.replace(";", ",").split(",") if part.strip()]
    return _picked([id_of(each, "CLOSE", *named) for each in ids], base, edited, "CLOSE")


def selected_closures(features: Any, base: Geography, edited: Geography) -> np.ndarray:
    """Which of the edited destinations are rows of CLOSE_FEATURES. It has their id field, or else ``id``."""
    if features is None:
        return np.zeros(edited.shape[1], bool)
    places = edited.destinations
    table, names = Table(features, "CLOSE_FEATURES"), as_list(places.fields["id"])
    table.check_rows()
    names = ["id"] if not table.has(names) and table.find("id") is not None else names
    (field,) = single_fields(table, IdField(names, "the destinations' id", places.known_ids))
    codes, ids = table.labels(field)
    if (codes < 0).any():
        raise InputError(
            f"{table.where(field)} is empty for {table.features(np.flatnonzero(codes < 0))}. Select others."
        )
    return _picked(ids, base, edited, "CLOSE_FEATURES")


def _picked(ids: list[Any], base: Geography, edited: Geography, parameter: str) -> np.ndarray:
    """The mask of the edited destinations with these ``ids``. One that was deleted from them is closed already."""
    deleted = (edited.destinations.find(ids) < 0) & (base.destinations.find(ids) >= 0)
    return edited.pick("destination", [each for each, gone in zip(ids, deleted, strict=True) if not gone], parameter)


def with_closures(
    before: Snapshot, after: Snapshot, listed: np.ndarray, stations: bool, notes: list[str]
) -> tuple[Snapshot, list[str]]:
    """``after`` without the ``listed`` destinations and the places whose mass was set to zero, and the notes so far.

    ``stations`` close at both ends.
    """
    zeroed = {}
    for side in SIDES:
        old, new = before.side(side), after.side(side)
        old_mass = new.align(old.keys, np.where(old.exists, old.raw_mass, np.nan))
        zeroed[side] = new.exists & (new.raw_mass == 0) & (old_mass != 0)
        if (absent := ~open_places(after, side) & (new.among(old.keys) < 0)).any():
            notes.append(f"The new {side} {new.names(absent)} has no row for {after.period}, so it is not opened.")
        if (new_and_zero := zeroed[side] & (new.align(old.keys, old.exists, 0) == 0)).any():
            notes.append(f"The new {side} {new.names(new_and_zero)} has a mass of zero, so it is not opened.")
        if zeroed[side].any():
            # A fit lets the median stand in for a zero mass, and says so. A scenario does not.
            notes = without_topic(notes, Topic.MEDIAN_MASS)
    closed = zeroed["origin"], zeroed["destination"] | listed
    after = after.without(*[np.logical_or(*closed)] * 2 if stations else closed)
    if not after.destinations.exists.any():
        raise InputError(
            "The scenario closes every destination. Leave at least one open. With CLOSE_FEATURES, select the places to "
            "close, and tick 'Selected features only'."
        )
    return after, notes
