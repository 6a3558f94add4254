"""Makes one field of an id that a table holds in several, and spells ids as the places that they name do."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError
from .parsing import Ids, Table, text_of
from .parsing.id_parts import SEPARATOR, Parts, match_parts, spoken

IdNames = str | list[str]  # what an id parameter holds: one field, or several


class KnownIds(NamedTuple):
    """The ids of a layer of places, and the number of fields that they were read from."""

    ids: Ids
    field_count: int


class IdField(NamedTuple):
    """One of a table's ids, such as the origin of a flow."""

    names: IdNames | None
    parameter: str
    known: KnownIds | None = None  # what it is to match


class _Column(NamedTuple):
    """A table's distinct ids as parts, and each row's position among them, which is -1 where every part is empty."""

    field: Any
    codes: np.ndarray
    split: list[Parts]


def as_list(names: IdNames | None) -> list[str]:
    """The fields that a parameter names."""
    return names if isinstance(names, list) else [] if names is None else [names]


def field_names(fields: dict[str, Any]) -> list[str]:
    """Every field that some parameters name."""
    return [name for names in fields.values() for name in as_list(names)]


def single_fields(table: Table, *wanted: IdField) -> list[Any]:
    """For each of a table's ids, one field that holds it. Where that takes a new field, the table gets it.

    Ids that are to match the same places are judged together, since one end alone may not show how parts are joined:
    the counties of state 4 fit 04013 as well as 40013.
    """
    fields, columns, groups = [], {}, defaultdict(list)
    for at, (names, parameter, known) in enumerate(wanted):
        own = [table.field(name, parameter) for name in as_list(names)] or [table.field(None, parameter)]
        fields.append(own[0])
        if len(own) > 1 or (known is not None and known.field_count > 1):
            columns[at] = _read(table, own)
            groups[len(own), None if known is None else known.ids.values.tobytes()].append(at)
    for members in groups.values():
        split = sorted({parts for at in members for parts in columns[at].split})
        where, known = f"{table.name}, field '{columns[members[0]].field}'", wanted[members[0]].known
        if known is None:  # With no places, the first end sets the spelling.
            first = columns[members[0]].split
            known = KnownIds(Ids.of([SEPARATOR.join(parts) for parts in first]), len(as_list(wanted[members[0]].names)))
        spelling = spellings(split, known, where)
        for at in members:
            fields[at], codes, own_split = columns[at]
            if example := next((parts for parts in own_split if parts in spelling), None):
                reading = f"ids such as {spoken(example)} were read as '{spelling[example]}'"
                table.note(f"{table.name}, field '{fields[at]}': {reading}.")
            labels = [spelling.get(parts) or SEPARATOR.join(parts) for parts in own_split]
            recoded, distinct = pd.factorize(np.array(labels, dtype=object))
            table.put(fields[at], pd.Categorical.from_codes(np.append(recoded, -1)[codes], pd.Index(distinct)))
    return fields


def spellings(split: Sequence[Parts], known: KnownIds, where: str) -> dict[Parts, str]:
    """The places' spelling of those ids that they spell otherwise. An id in one field has one part."""
    theirs = [text_of(value) for value in known.ids.values.tolist()]
    exact = set(theirs)
    if all(SEPARATOR.join(parts) in exact for parts in split):
        return {}
    found: dict[Parts, tuple[str, ...]] = defaultdict(tuple)
    if len(split[0]) > 1:
        found = match_parts(split, theirs, where)
    else:
        their_split = [parts for each in theirs if len(parts := tuple(each.split(SEPARATOR))) == known.field_count]
        for parts, wholes in match_parts(their_split, [whole for (whole,) in split], where).items():
            for whole in wholes:
                found[(whole,)] += (SEPARATOR.join(parts),)
    return {parts: ids[0] for parts, ids in found.items() if len(ids) == 1 and SEPARATOR.join(parts) not in exact}


def spelt_as(labels: Sequence[Any], field_count: int, known: KnownIds, where: str) -> dict[str, str]:
    """``spellings`` for the ids of another layer of places, which were read from ``field_count`` fields."""
    if field_count == known.field_count == 1:
        return {}
    split = [tuple(text.split(SEPARATOR)) if field_count > 1 else (text,) for text in map(text_of, labels)]
    found = spellings(sorted(parts for parts in split if len(parts) == field_count), known, where)
    return {SEPARATOR.join(parts): whole for parts, whole in found.items()}


def _read(table: Table, fields: list[Any]) -> _Column:
    codes, split = np.zeros(len(table), np.int64), list[Parts]([()])
    for field in fields:
        own, labels = table.labels(field)
        texts = ["", *map(text_of, labels)]
        codes, distinct = pd.factorize(codes * len(texts) + own + 1)
        split = [(*split[code // len(texts)], texts[code % len(texts)]) for code in distinct.tolist()]
    name = fields[0] if len(fields) == 1 else " + ".join(map(str, fields))
    first_of: dict[str, Parts] = {}
    for parts in split:
        if (first := first_of.setdefault(SEPARATOR.join(parts), parts)) != parts:
            raise InputError(
                f"{table.name}, field '{name}': {spoken(first)}, and {spoken(parts)}, would both be the id "
                f"'{SEPARATOR.join(parts)}'. Replace the underscores in one of them."
            )
    filled = np.array([any(parts) for parts in split], bool)
    return _Column(name, np.where(filled, np.cumsum(filled) - 1, -1)[codes], [parts for parts in split if any(parts)])
