"""Finding the lines of a rectangular matrix that describe its places, as a population or a number of doctors does."""

import re
from collections import Counter

import numpy as np

from .axis import MatrixAxis

_QUANTITY = (
    r"pop|size|mass|area|rank|fid|id|code|year|share|mean|average|median|rate|ratio|index|score|rating|weight|count|age"
    r"|lon|long|longitude|lat|latitude|easting|northing|price|rent|cost|distance|sales|revenue|turnover|visits|staff|fte"
    r"|gps?|doctors|nurses|pharmacists|dentists|partners|teachers|pupils|students|workers|employees|customers|people"
    r"|persons|adults|children|beds|seats|places|spaces|cars|vehicles|dwellings|homes|houses|firms|businesses|shops"
    r"|stores|schools|hospitals|pharmacies|practices|branches|items|hours|opening hours|parking|imd|sqft|sqm"
)
_UNIT = r"\d{4}|km2|km²|km|ha|m2|m²|fte|000s?"
_ATTRIBUTE = re.compile(
    rf"((total|mean|average|median|registered|list|floor|land) )*({_QUANTITY})( ({_UNIT}))*|(n|no|nr|num) [a-z]{{2,}}s"
    r"|.+ (count|score|size|rate|ratio|index|share|rank|rating)"
    r"|(distance|avg|average|mean|median|aged) .+|(over|under) \d.*"
    r"|.*\b(number of|no of|per|percent(age)?|pct|population|inhabitants|residents|households|patients|jobs|employment"
    r"|income|gdp|density|capacity|enrol+ment|floor ?space|deprivation|einwohner|inwoners|habitante?s)\b.*"
)
_SUBTOTAL = re.compile(r"sub[ -]?total", re.IGNORECASE)
_MAX_SHARE_OF_PLACE, _MIN_LINES_FOR_SHARES = 0.8, 4
_SMALLER, _MORE_EVEN = 5, 4  # times, than the median line
_MIN_ALIKE = 2  # labels, to set a pattern


def find_attributes(axis: MatrixAxis, other: MatrixAxis) -> np.ndarray:
    """The mask of the lines that stand out from the places by their labels or by their figures."""
    found = np.zeros_like(axis.kept)
    lines = np.flatnonzero(axis.kept & ~axis.unlabelled)
    labels = [axis.ids[line] for line in lines]
    found[lines] = [bool(_ATTRIBUTE.fullmatch(" ".join(_words(label))) or "%" in label) for label in labels]
    if len(lines) > _MIN_ALIKE:
        values = np.nan_to_num(axis.values[np.ix_(lines, other.kept)])
        for is_usual in (_are_codes(labels), _share_a_word(labels), _are_counts(values), ~_are_small_and_even(values)):
            found[lines] |= _odd_at_the_edges(is_usual)
    return (found | _by_size(axis, other)) & axis.unpaired & ~axis.unlabelled


def full_totals(axis: MatrixAxis) -> np.ndarray:
    """The mask of the totals that are not called subtotals."""
    return axis.totals & np.array([not _SUBTOTAL.search(label) for label in axis.labels])


def _words(label: str) -> list[str]:
    return re.findall(r"[^\W\d_]+2?\b|[^\W\d_]+|\d+", label.replace("_", " ").lower())


def _are_codes(labels: list[str]) -> np.ndarray:
    """Which labels have a digit, as F12 has. The year of ``GPs 2019`` is none, unless other labels have that form."""
    forms = [re.sub(r"\d", "9", label) for label in labels]
    counts = Counter(forms)
    bare = [
        label if counts[form] > 1 else re.sub(r"(?<=\D{3})(19|20)\d\d\W*$", "", label)
        for label, form in zip(labels, forms, strict=True)
    ]
    return np.array([any(map(str.isdigit, label)) for label in bare])


def _share_a_word(labels: list[str]) -> np.ndarray:
    """Which labels have the commonest word, such as Pharmacy, if three in four do."""
    words = [set(_words(label)) for label in labels]
    commonest = Counter(word for each in words for word in each if word.isalpha()).most_common(1)
    has_it = np.array([bool(commonest) and commonest[0][0] in each for each in words])
    return has_it & (has_it.mean() >= 0.75)


def _are_counts(values: np.ndarray) -> np.ndarray:
    """Which lines hold only whole numbers, if those are not mostly the zeros of a sparse matrix of fractions."""
    is_whole = (values % 1 == 0).all(axis=1)
    return is_whole & (2 * (is_whole & values.any(axis=1)).sum() > len(values))


def _are_small_and_even(values: np.ndarray) -> np.ndarray:
    """Which lines are never 0, but far smaller and far more even than most. Small flows vary more than large ones."""
    if min(values.shape) < _MIN_LINES_FOR_SHARES:
        return np.zeros(len(values), bool)
    spread, largest = np.log1p(np.abs(values)).std(axis=1), values.max(axis=1)
    is_small, is_even = _SMALLER * largest < np.median(largest), _MORE_EVEN * spread < np.median(spread)
    return np.asarray((values > 0).all(axis=1) & is_small & is_even)


def _odd_at_the_edges(is_usual: np.ndarray) -> np.ndarray:
    """The lines before the first usual one and after the last, if the usual ones are half of all and stand together."""
    usual = np.flatnonzero(is_usual)
    is_block = len(usual) >= max(_MIN_ALIKE, len(is_usual) / 2) and usual[-1] - usual[0] + 1 == len(usual)
    return ~is_usual & is_block


def _by_size(axis: MatrixAxis, other: MatrixAxis) -> np.ndarray:
    """The lines that dwarf all the others in every cell, or are exactly what the printed totals leave out."""
    found = np.zeros_like(axis.kept)
    values = np.nan_to_num(axis.values[:, other.kept])
    sums = values[axis.kept].sum(axis=0)
    if min(axis.kept.sum(), len(sums)) >= _MIN_LINES_FOR_SHARES:
        found |= (values > _MAX_SHARE_OF_PLACE * sums).all(axis=1)
    totals = values[full_totals(axis)]
    if len(sums) > 1 and not any(np.allclose(printed, sums) for printed in (*totals, totals.sum(axis=0))):
        for printed in totals:
            found |= np.isclose(values, sums - printed).all(axis=1)
    return found
