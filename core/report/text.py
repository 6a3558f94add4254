"""Numbers and lists as a reader wants them. An undefined number is a dash."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

DASH = "–"
MAX_NAME = 80  # letters of a name on a first page
_ROOMY = 40  # A name that is cut to this many letters or more keeps its words whole.


def _typeset(text: str, signed: bool) -> str:
    if not text.strip("-+0.,"):
        return text.lstrip("+-")
    return text.replace("-", "−") if text[0] == "-" or not signed else "+" + text.replace("-", "−")


def fixed(value: float, decimals: int, signed: bool = False) -> str:
    """With this many decimals: 1,234.50."""
    if not math.isfinite(value):
        return DASH
    return _typeset(f"{value:,.{decimals}f}" if abs(value) < 1e15 else f"{value:.2e}", signed)


def decimals_for(value: float, digits: int = 3) -> int:
    """How many decimals show this many significant digits."""
    return max(0, digits - 1 - int(f"{value:.{digits - 1}e}".split("e")[1])) if value and math.isfinite(value) else 0


def number(value: float, digits: int = 3, signed: bool = False) -> str:
    """With at least ``digits`` significant digits, and a whole number as such: 1,234,567; 12.3; 0.00123; 7."""
    if 0 < abs(value) < 1e-5:
        return _typeset(f"{value:.{digits - 1}e}", signed)
    return fixed(value, 0 if float(value).is_integer() else decimals_for(value, digits), signed)


def about(value: float, digits: int = 2, signed: bool = False) -> str:
    """Rounded to ``digits`` significant digits, as befits an estimate.

    >>> about(14470.2), about(14470.2, 3), about(0.0347), about(-96.4, signed=True)
    ('14,000', '14,500', '0.035', '−96')
    """
    return number(float(f"{value:.{digits}g}"), digits, signed)


def about_total(value: float) -> str:
    """A total, to three digits so that a change in it shows. A small one is mostly chance, and gets two."""
    return about(value, 3 if abs(value) >= 100 else 2)


def about_range(low: float, high: float) -> str:
    """A range, rounded outwards so that it claims no more than the exact one.

    >>> about_range(232.4, 1871), about_range(1213, 1258), about_range(3.6, 11.2), about_range(100, 100)
    ('200 to 1,900', '1,210 to 1,260', '3 to 12', '100')
    """
    if not math.isfinite(high - low):
        return DASH
    if math.isclose(low, high, rel_tol=1e-6):
        return about(high, 3)
    # The width gets two digits, but the upper end at most three, and no decimals once it has two before the point.
    magnitude = math.floor(math.log10(max(abs(low), abs(high))))
    power = max(math.floor(math.log10(high - low)) - 1, magnitude - (1 if magnitude == 1 else 2))
    ends = math.floor(round(low / 10**power, 6)), math.ceil(round(high / 10**power, 6))
    return " to ".join(fixed(end * 10.0**power, max(-power, 0)) for end in ends)


def column(values: ArrayLike, signed: bool = False, digits: int = 3) -> list[str]:
    """Numbers with the same decimals, enough to give the middle one that many ``digits``."""
    numbers = np.asarray(values, float)
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    decimals = decimals_for(float(np.sort(sizes)[(len(sizes) - 1) // 2]), digits) if (sizes % 1).any() else 0
    if (sizes % 1).any():  # A small value gets a digit too, if that costs no more than two.
        decimals = max([decimals, *(need for size in sizes if (need := decimals_for(size, 1)) <= decimals + 2)])
    if decimals > 7:
        return [number(value, digits, signed) for value in numbers]
    return [fixed(value, decimals, signed) for value in numbers]


def compact(value: float, digits: int = 3) -> str:
    """Short, for an axis or a band: 2.5k, 10M, 0.05."""
    if not math.isfinite(value):
        return DASH
    rounded = float(f"{value:.{digits}g}")
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(rounded) < 1000 * size:
            return _typeset(f"{rounded / size:g}", False) + suffix
    return _typeset(f"{rounded:g}", False)


def percent(share: float, signed: bool = False) -> str:
    """A share as 68% or 4.2%. Without a sign, one that is not quite 0 or 1 is never rounded to it."""
    if not math.isfinite(share):
        return DASH
    size = abs(100 * share)
    if not signed and 0 < size < 0.05:
        return "under 0.1%"
    if not signed and 99.95 <= size < 100:
        return "over 99.9%"
    return fixed(100 * share, 1 if 0 < size < 9.95 or 99.5 <= size < 100 else 0, signed) + "%"


def listed(items: Iterable[object]) -> str:
    """a, b and c."""
    texts = [str(item) for item in items]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def named(names: Iterable[object], count: int = 0) -> str:
    """Names for a sentence, each cut to a fair length. They may be the first of a larger ``count``.

    >>> named(["Mill Lane", "High Street"], 5)
    'Mill Lane, High Street and 3 more'
    """
    texts = [_closed_off(shortened(str(name), MAX_NAME)) for name in names]
    return listed([*texts, f"{count - len(texts):,} more"] if count > len(texts) else texts)


def _closed_off(name: str) -> str:
    """A name that is written from right to left would pull the numbers after it into that order, unless it is ended."""
    is_right_to_left = any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in name)
    return name + "\N{LEFT-TO-RIGHT MARK}" * is_right_to_left


def shortened(text: str, limit: int) -> str:
    """At most ``limit`` characters, cut in the middle, since long names tend to differ at their ends.

    >>> shortened("Carl Schurz International Baccalaureate and Career Academy", 45), shortened("Hertogenbosch", 9)
    ('Carl Schurz … and Career Academy', 'Her…bosch')
    """
    if len(text) <= limit:
        return text
    start, end = text[: limit // 3], text[len(text) - (limit - 1 - limit // 3) :]
    if limit >= _ROOMY:
        start, end = re.sub(r"(?<= )\S{1,15}$", "", start), re.sub(r"^\S{1,15}(?= )", "", end)
    return f"{start}…{end}"


def exact(value: float) -> str:
    """A number that the user gave, unrounded."""
    return _typeset(f"{value:,.15g}", False)


def text_width(text: str) -> float:
    """A generous guess at the width of a label in pixels, whatever font the reader has."""
    return max(sum(map(_letter_width, line)) for line in text.split("\n"))


def _letter_width(letter: str) -> float:
    if letter >= "\u2e80" or letter in "mwMW%":  # East Asian scripts start there.
        return 12.0
    return 4.2 if letter in " .,:iljtf" else 9.0 if letter.isupper() else 7.5


def sentence_case(text: str) -> str:
    """``text`` with a capital first letter. Unlike ``str.capitalize``, it leaves the others alone."""
    return text[:1].upper() + text[1:]
