"""Extra fields as model terms: numbers as they are, text as categories, and gaps as an indicator."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np

from ...errors import InputError
from ...stored import Stored, file_keys
from ...wording import counted, listing
from .cells import text_of
from .numbers import is_number
from .tables import Table

MAX_CATEGORIES = 100
_HIGHEST_CODE = -99  # for a missing value. In an attribute, -1 or -9 may well be meant.
_YES = {"1", "-1", "yes", "y", "true", "t", "x", "ja", "oui", "si", "sí", "wahr", "waar", "vrai"}
_NO = {"0", "no", "n", "false", "f", "nee", "nein", "non", "falsch", "onwaar", "faux", "na", "null", "none", "-"}


@dataclass(eq=False)
class Attribute(Stored):
    """How one field becomes terms. It is learnt once, so that an edited layer gets the same terms."""

    FILE_KEYS = file_keys("name levels median flagged")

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
            if not _is_boolean(texts) and sum(map(is_number, texts)) < len(texts) / 2:
                return cls(name, _levels(table, field, texts, codes), 0.0, bool((codes < 0).any()))
        values = _numbers(table, field, parameter)
        known = values[~np.isnan(values)]
        if not len(known):
            raise InputError(f"{table.where(field)} is empty in every row. Leave it out of {parameter}.")
        return cls(name, [], float(np.median(known)), len(known) < len(values))

    def encode(self, table: Table, field: str, parameter: str) -> dict[str, np.ndarray]:
        """Each row's finite values, by term name."""
        if self.levels:
            codes, labels = table.labels(field, parameter)
            position = {_category(level): at for at, level in enumerate(self.levels)}
            if new := [label for label in labels if _category(text_of(label)) not in position]:
                raise InputError(
                    f"{table.where(field)}: the model knows no category {listing(new)}. "
                    f"Use one of: {listing(self.levels, 20)}."
                )
            level = np.array([position[_category(text_of(label))] for label in labels] + [-1])[codes]
            missing, stand_in = level < 0, f"'{self.levels[0]}'"
            terms = {f"{self.name}={name}": (level == at).astype(float) for at, name in enumerate(self.levels) if at}
        else:
            values = _numbers(table, field, parameter)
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


def _category(text: str) -> str:
    """The form that slips of typing share: ``Urban``, ``urban`` and ``urban.`` are one category."""
    return " ".join(normalize("NFKC", text).casefold().split()).rstrip(".")


def _levels(table: Table, field: str, texts: list[str], codes: np.ndarray) -> list[str]:
    """A field's categories, each in its commonest spelling."""
    counts = np.bincount(codes[codes >= 0]).tolist()
    spelling = {_category(text): text for _, text in sorted(zip(counts, texts, strict=True))}
    levels = [spelling[key] for key in sorted(spelling)]
    units = {re.sub(r"[\d.,\s-]+", "#", level) for level in levels}
    if len(levels) > 5 and len(units) == 1 and re.fullmatch(r"[^\w#]*#[^#]*", units.pop()):
        raise InputError(
            f"{table.where(field)} looks like numbers with units, or ranges: {listing(levels, 3)}. Write numbers "
            "alone, or start each value with a letter to use them as categories."
        )
    if len(levels) > MAX_CATEGORIES:
        raise InputError(
            f"{table.where(field)} is text with {len(levels):,} different values ({listing(levels, 3)}), and the "
            f"limit is {MAX_CATEGORIES} categories. Group them, or leave the field out."
        )
    table.note(f"{table.where(field)} is text, so it enters as categories, each against '{levels[0]}'.")
    return levels


def _is_boolean(labels: list[Any]) -> bool:
    return bool(labels) and all(text_of(label).casefold() in ("true", "false") for label in labels)


def _numbers(table: Table, field: str, parameter: str) -> np.ndarray:
    """A field as numbers. True and false are 1 and 0 in a text file, as they are in a typed one."""
    if table.column(field, parameter).dtype.kind not in "iufb":
        codes, labels = table.labels(field)
        if _is_boolean(labels):
            return np.where(codes < 0, np.nan, read_flags(table, field, parameter))
    return table.without_codes(field, parameter, up_to=_HIGHEST_CODE)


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
