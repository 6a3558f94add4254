"""Ids in several parts, such as the state 4 and the county 13, and the whole ids that they stand for, such as 04013.

Parts that are run together lose their boundary: 1 and 11, and 11 and 1, both give 111. So FlowSim's own spelling keeps
an underscore between them. To match whole ids, every *joining* is tried: each separator, and each width to which a part
may have been padded with zeros. One joining must explain the ids clearly better than any other.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from statistics import median_low
from typing import NamedTuple

from ...errors import InputError
from ...runtime import checkpoint
from .cells import is_total
from .ids import id_key

SEPARATOR = "_"
_SEPARATORS = (SEPARATOR, "-", " ", ".", "/", ":", ",", ";", "|")
_MAX_PADDING = 6  # zeros in front of a part of typical length
_SAMPLE = 200  # ids, on which most joinings are ruled out
_CLEAR_LEAD = 2  # A joining that matches this many times as many ids as another rules that one out.

Parts = tuple[str, ...]
Matches = dict[Parts, tuple[str, ...]]  # the whole ids that some parts could be


class _Joining(NamedTuple):
    """A separator; or else the width of each part after the first, where 0 leaves a part as it is written."""

    separator: str = ""
    widths: tuple[int, ...] = ()

    def join(self, parts: Parts) -> str:
        """The whole id, or ``""`` if a part is too long for its width."""
        if self.separator:
            return self.separator.join(parts)
        text = parts[0]
        for part, width in zip(parts[1:], self.widths, strict=True):
            if width and part.isdigit():
                part = part.lstrip("0").zfill(width)
                if len(part) > width:
                    return ""
            text += part
        return text


def names_total(label: str) -> bool:
    """Whether an id, or any of its parts, reads like a total."""
    return any(map(is_total, label.split(SEPARATOR)))


def match_parts(split: Sequence[Parts], wholes: Sequence[str], where: str) -> Matches:
    """The ``wholes`` that each id in parts stands for, where it has any. ``where`` opens a message.

    >>> match_parts([("4", "13"), ("35", "101"), ("96", "0")], ["04013", "35101", "40013"], "Flows")
    {('4', '13'): ('04013',), ('35', '101'): ('35101',)}
    """
    if not split or not wholes:
        return {}
    joinings = list(_joinings(split, wholes))
    indexes = {separator: _index(wholes, separator) for separator in {each.separator for each in joinings}}

    def matches(joining: _Joining, some: Sequence[Parts]) -> Matches:
        checkpoint()
        index = indexes[joining.separator]
        return {parts: index[key] for parts in some if (key := _key(joining.join(parts), joining.separator)) in index}

    sample = split[:: max(1, len(split) // _SAMPLE)]
    counts = [len(matches(each, sample)) for each in joinings]
    likely = [each for each, count in zip(joinings, counts, strict=True) if 2 * _CLEAR_LEAD * count >= max(counts)]
    best, *rivals = sorted((matches(each, split) for each in likely), key=len, reverse=True)
    for rival in rivals:
        is_ruled_out = len(best) >= _CLEAR_LEAD * len(rival) or rival.keys() < best.keys()
        if not is_ruled_out and rival != best:
            raise _ambiguous(where, best, rival)
    _refuse_shared(where, best)
    return best


def _joinings(split: Sequence[Parts], wholes: Sequence[str]) -> Iterator[_Joining]:
    characters = set("".join(wholes))
    yield from (_Joining(separator) for separator in _SEPARATORS if separator in characters)
    longest = max(map(len, wholes))
    widths = [_widths(column) for column in list(zip(*split, strict=True))[1:]]
    yield from (_Joining(widths=each) for each in product(*widths) if sum(each) < longest)


def _widths(column: Sequence[str]) -> list[int]:
    """The widths that one part may have in a whole id. If it has kept its leading zeros, they tell."""
    numbers = [part for part in column if part.isdigit()]
    if padded := {len(part) for part in numbers if part[0] == "0" and len(part) > 1}:
        return [0, max(padded)]
    typical = median_low(map(len, numbers)) if numbers else 0
    return [0, *range(typical, typical + _MAX_PADDING + 1)] if typical else [0]


def _key(whole: str, separator: str) -> Parts:
    return tuple(map(id_key, whole.split(separator) if separator else [whole]))


def _index(wholes: Sequence[str], separator: str) -> dict[Parts, tuple[str, ...]]:
    index: dict[Parts, tuple[str, ...]] = defaultdict(tuple)
    for whole in wholes:
        index[_key(whole, separator)] += (whole,)
    return index


def spoken(parts: Parts) -> str:
    """Parts in a message, as in ``'4' and '13'``."""
    return " and ".join(f"'{part}'" for part in parts)


def _ambiguous(where: str, one: Matches, other: Matches) -> InputError:
    if differing := [parts for parts in one if other.get(parts, one[parts]) != one[parts]]:
        doubt = f"{spoken(differing[0])} could be the id '{one[differing[0]][0]}' or '{other[differing[0]][0]}'"
    else:
        first, second = (next(parts for parts in a if parts not in b) for a, b in ((one, other), (other, one)))
        doubt = f"{spoken(first)} could be the id '{one[first][0]}', or {spoken(second)} could be '{other[second][0]}'"
    return InputError(
        f"{where}: {doubt}, and the other ids do not show which. Write each part with its leading zeros, filter the "
        "places to those that are meant, or give the id in the same fields in both layers."
    )


def _refuse_shared(where: str, matches: Matches) -> None:
    """Refuse a whole id that different parts give, as 111 is given by 1 and 11, and by 11 and 1."""
    distinct = {tuple(map(id_key, parts)): wholes[0] for parts, wholes in matches.items()}
    for whole, count in Counter(distinct.values()).most_common(1):
        if count > 1:
            first, second, *_ = (spoken(parts) for parts, each in distinct.items() if each == whole)
            raise InputError(
                f"{where}: the id '{whole}' could be {first}, or {second}. Give the id in the same fields in both "
                "layers, or put a separator between its parts."
            )
