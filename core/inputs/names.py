"""The names of places: reading them from a layer, and finding a place by its name."""

from typing import Any

import numpy as np

from ..errors import InputError
from ..wording import listing
from .parsing import Ids, Table, text_of
from .parsing.headers import folded

DEFAULT_FIELD = "name"
_MAX_LETTERS = 254  # An array of text gives every name the room of the longest.


def name_field(table: Table, named: str | None, parameter: str) -> str | None:
    """The field that was ``named``, or else the first that is called ``name`` in any letter case, or None."""
    if named is not None:
        return str(table.field(named, parameter))
    usual = [field for field in table.fields if folded(field) == DEFAULT_FIELD]
    return next((field for field in usual if usual.count(field) == 1), None)


def read_names(table: Table, field: str | None, ids: Ids, place: np.ndarray, period: np.ndarray) -> np.ndarray:
    """The latest name of each of the ``ids``, given each row's ``place`` and ``period``, on one line.

    It is empty for a place that has none, and for all if the names only repeat the ids.
    """
    if field is None:
        return np.full(len(ids), "")
    codes, labels = table.labels(field)
    names, texts = [""] * len(ids), [" ".join(text_of(label).split())[:_MAX_LETTERS] for label in labels]
    rows = np.argsort(period, kind="stable")
    rows = rows[codes[rows] >= 0]
    for at, code in zip(place[rows].tolist(), codes[rows].tolist(), strict=True):
        names[at] = texts[code]
    only_ids = all(not name or name == text_of(own) for name, own in zip(names, ids.values.tolist(), strict=True))
    return np.full(len(ids), "") if only_ids else np.array(names, str)


def id_of(typed: Any, parameter: str, *tables: tuple[Ids, np.ndarray]) -> Any:
    """The id of the one place whose name was ``typed``, in any letter case. An id, or anything else, stays as it is.

    ``tables`` are ids with their names. The first that has the name counts.
    """
    wanted = " ".join(text_of(typed).split()).casefold()
    if not wanted or any(ids.find([typed])[0] >= 0 for ids, _ in tables):
        return typed
    for ids, names in tables:
        found = ids.values[[name.casefold() == wanted for name in names.tolist()]].tolist()
        if len(found) > 1:
            raise InputError(
                f"{parameter}: {len(found):,} places are called '{typed}'. Give the id of the one that you mean: "
                f"{listing(found, 20)}."
            )
        if found:
            return found[0]
    return typed
