"""Finds rows of totals beside their parts, as in a field ``sex`` of Total, Men and Women, so that flow counts once.

Statistical offices publish tables like that. Summing a pair's rows would double its flow for each such field.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import InputError
from .parsing import is_total, text_of

MIN_PAIRS = 4  # that must add up, where no label says that it is a total
SUM_TOLERANCE = 0.02  # for rounded parts, as a share of all flow
MIN_VARIATION = 5  # how many times more a part must stray from a fixed share than the parts' sum does from the total
MIN_AGREEMENT = 0.9  # the share of pairs in which a labelled total must be the largest
DOUBTFUL_TOLERANCE = 0.1  # for the parts of a total whose label is doubtful, of which small ones may be left out

_EVERYONE = re.compile(
    r"_?t|(all(?! other)|alle|tous|toutes|todos|todas|ambos|both|beide|ensemble|persons|people|everyone)(\W.*)?",
    re.IGNORECASE,
)
# Those of them that name a part just as well: T for true, People beside Goods, or a ticket for All day.
_DOUBTFUL = re.compile(
    r"t|both|people|persons|(people|persons) with.*|all-.*|all (day|night|week|year).*", re.IGNORECASE
)


def counted_twice(
    category: np.ndarray, labels: list[Any], values: np.ndarray, pair_numbers: Callable[[], np.ndarray], where: str
) -> tuple[np.ndarray, Any] | None:
    """The mask of the rows to leave out and the label of the totals, or None if this field has no totals.

    ``category`` is each row's position among the field's ``labels``, or -1. ``pair_numbers`` numbers the rows by pair
    and period, which takes time. A pair keeps its total if that is known, and else its parts. ``where`` opens a
    message.
    """
    if len(labels) < 2:
        return None
    known = np.nan_to_num(values)
    sums = np.bincount(category + 1, known, len(labels) + 1)[1:]
    named = [at for at, label in enumerate(labels) if is_total(text_of(label)) or _EVERYONE.fullmatch(text_of(label))]
    total = max(named or range(len(labels)), key=sums.__getitem__)
    if not named and (len(labels) < 3 or 3 * sums[total] < known.sum()):
        return None

    pair, in_total = pair_numbers(), category == total
    totals, parts = (np.bincount(pair, known * which) for which in (in_total, ~in_total))
    largest_part = np.argmax(np.where(np.arange(len(labels)) == total, -np.inf, sums))
    part = np.bincount(pair, known * (category == largest_part))
    has_both = (totals > 0) & (parts > 0)
    complete = np.bincount(pair, np.isnan(values)) == 0
    if named:
        is_sum = bool(has_both.any() and (totals >= part)[has_both].mean() >= MIN_AGREEMENT)
        mismatch = np.abs(totals - parts)[complete & has_both].sum()
        is_off = mismatch > DOUBTFUL_TOLERANCE * totals[complete & has_both].sum()
        if is_sum and is_off and _DOUBTFUL.fullmatch(label := text_of(labels[total])):
            raise InputError(
                f"{where}: the rows of '{label}' may be totals, but the other rows do not add up to them. If they are "
                "totals, filter the flows to them. If all rows are to be summed, drop that field or change that label."
            )
    else:
        is_sum = adds_up(totals[complete], parts[complete], part[complete], MIN_PAIRS)
    if not is_sum:
        return None
    has_total = np.bincount(pair, in_total & ~np.isnan(values)) > 0
    has_parts = np.bincount(pair, ~in_total) > 0
    return np.where(in_total, (has_parts & ~has_total)[pair], has_total[pair]), labels[total]


def adds_up(totals: np.ndarray, parts: np.ndarray, part: np.ndarray, min_pairs: int) -> bool:
    """Whether each pair's ``parts`` add up to its ``totals``, for a category such as ``0`` whose label says nothing.

    A category that is always half of the flow would pass too. So the largest ``part`` must also vary in its share.
    """
    if np.count_nonzero(totals) < min_pairs:
        return False
    mismatch = np.abs(totals - parts).sum()
    variation = np.abs(part - totals * part.sum() / totals.sum()).sum()
    return bool(mismatch <= SUM_TOLERANCE * totals.sum() < variation and variation > MIN_VARIATION * mismatch)
