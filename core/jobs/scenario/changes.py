"""Reads what a scenario is asked to change: edited tables, places to add, and places to close."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...errors import InputError
from ...inputs import Geography, Table
from ...inputs.additions import Additions
from ...inputs.id_fields import IdField, as_list, single_fields
from ...inputs.keywords import NOTATION, Keywords, given_among
from ...whatif.likeness import Likeness

_FOR_EVERY_TABLE = (*NOTATION, "table_crs", "trusted_places")


def geographies(
    own: Geography, base_tables: dict[str, Any], keywords: dict[str, Any], additions: Additions
) -> tuple[Geography, Geography]:
    """The baseline's places and costs, and the edited ones, from the model's ``own``.

    A keyword that names a field holds for the baseline's table and the edited one alike, whichever of them are given.
    The totals to meet are the scenario's alone. With no edited destinations, their field names are those of NEW_PLACES.
    """

    def applies_to(tables: dict[str, Any], keyword: str) -> bool:
        table = "costs" if keyword == "no_route" else keyword.split("_")[0] + "s"  # origin_mass belongs to origins
        in_origins = table == "destinations" and own.one_layer and tables.get("origins") is not None
        return keyword in _FOR_EVERY_TABLE or tables.get(table) is not None or in_origins

    for_base = [name for name in keywords if applies_to(base_tables, name) and not name.endswith("_total")]
    for_edit = [name for name in keywords if name not in for_base or applies_to(keywords, name)]
    base = own.edited(**base_tables, **given_among(keywords, for_base))
    if additions.layer is not None:
        named = Keywords(keywords).fields("destination")
        additions.named = {
            role: name for role, name in named.items() if role != "total" and not applies_to(keywords, "destination_")
        }
        for_edit = [name for name in for_edit if name.removeprefix("destination_") not in additions.named]
    if additions.period is not None:
        additions.period = base.timeline.respelt(additions.period, keywords.get("date_order", "auto"))
    return base, base.edited(additions, **given_among(keywords, for_edit))


def likeness(additions: Additions, base: Geography) -> Likeness | None:
    """Which of the places that were added take after which, if OPEN_LIKE is given."""
    if additions.like is None:
        return None
    return Likeness(additions.keys, str(base.destinations.ids.keys[base.destinations.find([additions.like])[0]]))


def listed_closures(close: Any, base: Geography, edited: Geography) -> np.ndarray:
    """Which of the edited destinations ``close`` lists."""
    if close is None or (isinstance(close, str) and not close.strip()):
        return np.zeros(edited.shape[1], bool)
    ids = list(close) if isinstance(close, Iterable) and not isinstance(close, str) else [close]
    if isinstance(close, str):
        # An id may itself hold a comma. But "1,200" is two ids, even if there is a destination 1200.
        is_an_id = any(geography.destinations.find(ids)[0] >= 0 for geography in (base, edited))
        if not is_an_id or close.replace(",", "").isdigit():
            ids = [part.strip() for part in close.replace(";", ",").split(",") if part.strip()]
    return _picked(ids, base, edited, "CLOSE")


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
