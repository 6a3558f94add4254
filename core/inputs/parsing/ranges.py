"""Marks that give a range in place of a number, such as ``<5`` and ``1-4``."""

import re
from typing import NamedTuple

_NUMBER = r"[1-9]\d{0,2}(?:[., ]\d{3})+|\d+(?:[.,]\d+)?"
_RANGE = re.compile(
    rf"(?:(?P<low>{_NUMBER})\s*(?:[-\u2013\u2014]|to|\.\.)\s*)?"
    r"(?:(?P<at_most><=|=<|≤|up to|at most)|(?P<below><|less than|fewer than|under|below))?"
    rf"\s*(?P<high>{_NUMBER})(?P<or_less> or (?:less|fewer|under))?",
    re.IGNORECASE,
)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([., ]\d{3})+")  # No limit has three decimals, unless it starts with a zero.


class StatedRange(NamedTuple):
    """A range as a mark states it."""

    low: float | None  # None where only an upper limit is stated
    high: float
    excludes_high: bool


def stated_range(text: str) -> StatedRange | None:
    """The range that text such as ``<5``, ``<=4``, ``under 10``, ``4 or fewer`` or ``[1-4]`` states, if it does."""
    found = _RANGE.fullmatch(text.strip("[]() "))
    if found is None or not any(found.group("low", "at_most", "below", "or_less")):
        return None
    low, high = _limit(found["low"]) if found["low"] else None, _limit(found["high"])
    return StatedRange(low, high, bool(found["below"])) if (low or 0) < high else None


def _limit(text: str) -> float:
    return float(re.sub(r"\D", "", text) if _THOUSANDS.fullmatch(text) else text.replace(",", "."))
