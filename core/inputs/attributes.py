"""Extra fields as model terms: numbers as they are, text as categories, and gaps as an indicator."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..state import Stored
from .cells import counted, listing, text_of
from .numbers import is_number
from .tables import Table

MAX_CATEGORIES = 100
_YES = {"1", "-1", "yes", "y", "true", "t", "x", "ja", "oui", "si", "sí", "wahr", "waar", "vrai"}
_NO = {"0", "no", "n", "false", "f", "nee", "nein", "non", "falsch", "onwaar", "faux", "na", "null", "none", "-"}


@dataclass(eq=False)
class Attribute(Stored, kind="attribute"):
    """How one field becomes terms. It is learnt once, so that an edited layer gets the same terms."""

    name: str
    levels: list[str]  # the categories, of which the first is the reference; empty for numbers
    median: float  # stands in for an empty number
    flagged: bool  # whether "<name>:missing" is a term

    @classmethod
    def learn(cls, table: Table, field: str, parameter: str) -> Attribute:
        """The encoding of a field."""
        name = str(table.field(field, parameter))
        if table.column(field).dtype.kind not in "iufb":
            codes, labels = table.labels(field)
            texts = [text_of(label) for label in labels]
            numeric = sum(isinstance(label, bool) or is_number(text) for label, text in zip(labels, texts, strict=True))
            if numeric < len(texts) / 2:
                levels = sorted(set(texts))
                if len(levels) > MAX_CATEGORIES:
                    raise InputError(
                        f"{table.where(field)} is text with {len(levels):,} different values "
                        f"({listing(levels, 3)}), and the limit is {MAX_CATEGORIES} categories. "
                        "Group them, or write numbers without units."
                    )
                table.note(f"{table.where(field)} is text, so it enters as categories, each against '{levels[0]}'.")
                return cls(name, levels, 0.0, bool((codes < 0).any()))
        values = table.numbers(field).values
        known = values[~np.isnan(values)]
        if not len(known):
            raise InputError(f"{table.where(field)} is empty in every row. Leave it out of {parameter}.")
        return cls(name, [], float(np.median(known)), len(known) < len(values))

    def encode(self, table: Table, field: str, parameter: str) -> dict[str, np.ndarray]:
        """Each row's finite values, by term name."""
        if self.levels:
            codes, labels = table.labels(field, parameter)
            position = {level: at for at, level in enumerate(self.levels)}
            if new := sorted({text_of(label) for label in labels} - set(position)):
                raise InputError(
                    f"{table.where(field)}: the model knows no category {listing(new)}. "
                    f"Use one of: {listing(self.levels, 20)}."
                )
            level = np.array([position[text_of(label)] for label in labels] + [-1])[codes]
            missing, stand_in = level < 0, f"'{self.levels[0]}'"
            terms = {f"{self.name}={name}": (level == at).astype(float) for name, at in position.items() if at}
        else:
            values = table.numbers(field, parameter).values
            missing, stand_in = np.isnan(values), f"the median, {self.median:g}"
            terms = {self.name: np.where(missing, self.median, values)}
        if self.flagged:
            terms[f"{self.name}:missing"] = missing.astype(float)
        if missing.any():
            table.note(
                f"{table.where(field)} is empty in {counted(int(missing.sum()), 'row')}, which got {stand_in}"
                f"{', and an indicator term' if self.flagged else ''}."
            )
        return terms


def encode_all(
    table: Table, fields: list[str], parameter: str, known: list[Attribute] | None
) -> tuple[list[Attribute], dict[str, np.ndarray]]:
    """The encodings of ``fields``, or the ``known`` ones in their place, and the terms that they give."""
    if known is None:
        known = [Attribute.learn(table, field, parameter) for field in fields]
    elif len(fields) != len(known):
        names = listing([attribute.name for attribute in known], 20) or "none"
        raise InputError(f"{parameter} names {counted(len(fields), 'field')}, but the model was fitted with: {names}.")
    elif {field.casefold() for field in fields} == {attribute.name.casefold() for attribute in known}:
        by_name = {field.casefold(): field for field in fields}
        fields = [by_name[attribute.name.casefold()] for attribute in known]
    terms: dict[str, np.ndarray] = {}
    for attribute, field in zip(known, fields, strict=True):
        terms |= attribute.encode(table, field, parameter)
    return known, terms


def read_flags(table: Table, field: str, parameter: str) -> np.ndarray:
    """A yes/no field as 0 or 1. Empty is no."""
    codes, labels = table.labels(field, parameter)
    words = [text_of(label).casefold().removesuffix(".0") for label in labels]
    if odd := [f"'{label}'" for label, word in zip(labels, words, strict=True) if word not in _YES | _NO]:
        raise InputError(f"{table.where(field)} must hold yes or no, true or false, or 1 or 0, but has {listing(odd)}.")
    return np.array([word in _YES for word in words] + [False], float)[codes]
