"""Ids as labels that match however they are spelt."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ...data.places import find_keys
from ...errors import InputError
from ...memo import Memo
from ...stored import Stored, file_keys
from .cells import text_of

_NUMBER = re.compile(r"(-?)0*(\d+)(?:[.,]0*|(\.\d*[1-9])0*)?", re.ASCII)
# The encodings in which Windows saves text around the world.
_CODE_PAGES = ("utf-8", *(f"cp{page}" for page in (1250, 1251, *range(1253, 1259), 874, 932, 936, 949, 950)))


def id_key(value: Any) -> str:
    """The form that ``1001``, ``1001.0``, ``"1001 "`` and ``"01001"`` share. An empty id gives ``""``."""
    if type(value) is int:
        return str(value)
    text = text_of(value)
    number = _NUMBER.fullmatch(text)
    return "".join(number.groups("")) if number else " ".join(text.split())


def _rank(key: str) -> tuple[int, str]:
    """Whole numbers by size, then text."""
    bare = key.rstrip()
    return (len(bare) if bare.isdigit() else 1 << 30), key


def distinct_keys(keys: np.ndarray, which: np.ndarray) -> np.ndarray:
    """``keys``, in which those that a mask picks no longer match their like. They keep their order."""
    return np.where(which, np.char.add(keys, " "), keys) if which.any() else keys


@dataclass(eq=False)
class Ids(Stored, Memo):
    """The distinct ids of one layer, in the order of their keys."""

    FILE_KEYS = file_keys("values keys")

    values: np.ndarray  # the layer's own spelling: numbers or text
    keys: np.ndarray  # unique text

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def of(cls, labels: Sequence[Any], like: Ids | None = None, spelt_there: Mapping[str, str] | None = None) -> Ids:
        """The ids among ``labels``, none of which is empty. Those that ``like`` holds too take its keys.

        ``spelt_there`` gives its spelling of the labels that it would not find by themselves.
        """
        own = {text_of(label): label for label in sorted(labels, key=str, reverse=True)}
        loose = [id_key(label) for label in own.values()]
        count = Counter(loose)
        # "01" and "1" in one layer are two places.
        keys = [key if count[key] == 1 else text for key, text in zip(loose, own, strict=True)]
        if like is not None:
            found = like.find([(spelt_there or {}).get(text, text) for text in own]).tolist()
            claims = Counter(found)
            for at, (text, old) in enumerate(zip(own, found, strict=True)):
                if old >= 0 and (claims[old] == 1 or text == text_of(like.values[old])):
                    keys[at] = str(like.keys[old])
                elif old >= 0 and keys[at] == like.keys[old]:
                    keys[at] += " "  # No id ends in a space, so this key is free.
        return cls._sorted(dict(zip(keys, own.values(), strict=True)))

    @classmethod
    def _sorted(cls, by_key: dict[str, Any]) -> Ids:
        keys = sorted(by_key, key=_rank)
        labels = [by_key[key] for key in keys]
        values = np.array(labels) if all(isinstance(label, int | float | np.number) for label in labels) else None
        if values is None or values.dtype.kind not in "iuf":
            values = np.array([label if isinstance(label, str) else text_of(label) for label in labels], dtype=str)
        return cls(values, np.array(keys, dtype=str))

    def union(self, other: Ids) -> Ids:
        """These ids and those of ``other``, which was made ``like`` these. An id that both have is spelt as here."""
        theirs, own = (dict(zip(ids.keys.tolist(), ids.values.tolist(), strict=True)) for ids in (other, self))
        return self._sorted(theirs | own)

    def among(self, other: Ids) -> np.ndarray:
        """Each id's position in ``other`` by key, or -1."""
        return find_keys(self.keys, other.keys)

    def find(self, labels: Sequence[Any]) -> np.ndarray:
        """Each label's position here, or -1 where it is unknown, empty or could be either of two ids."""
        exact, loose = self.cached("index", self._index)
        found = [exact[text] if (text := text_of(label)) in exact else loose.get(id_key(label), -1) for label in labels]
        return np.array(found, dtype=np.int64)

    def _index(self) -> tuple[dict[str, int], dict[str, int]]:
        """Each id's position by its own spelling, and by its ``id_key``. What could be either of two ids gives -1."""
        exact, loose = {}, {}
        for at, value in enumerate(self.values.tolist()):
            key = id_key(value)
            exact[text_of(value)] = at
            loose[key] = -1 if key in loose else at
            if key.endswith("000") and len(key) <= 6:  # 1,000 has the key of 1.
                for mark in ".,":
                    exact.setdefault(f"{key[:-3]}{mark}000", -1)
        return exact, loose

    def refuse_garbled(self, labels: Sequence[Any], where: str) -> None:
        """Refuse a label that would be one of these ids but for a file's encoding, as ``£ódŸ`` would be ``Łódź``.

        It would otherwise pass for another place. ``where`` opens the message.
        """
        theirs = {text_of(label) for label in labels if isinstance(label, str) and not label.isascii()}
        own = {text_of(value) for value in self.values.tolist()} if theirs else set()
        for garbled, proper in ((theirs - own, own - theirs), (own - theirs, theirs - own)):
            for text, page in product(sorted(each for each in garbled if not each.isascii()), _CODE_PAGES):
                if (meant := text.encode("cp1252", "replace").decode(page, "replace")) in proper:
                    raise InputError(
                        f"{where}: the ids '{text}' and '{meant}' are one name, so the file with '{text}' was read in "
                        f"the wrong encoding. Save it as CSV UTF-8, or set the layer's encoding to {page}."
                    )

    def resembling(self, label: Any) -> str | None:
        """An id that differs from an unknown ``label`` only in letter case, spacing, punctuation or leading zeros."""

        def bare(value: Any) -> str:
            return re.sub(r"[\W_]", "", id_key(value)).casefold()

        target = bare(label)
        return next((text_of(value) for value in self.values.tolist() if target and bare(value) == target), None)
