"""Numbers as people write them: decimal commas, thousands separators, and marks for withheld values."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError
from ...runtime import checkpoint
from ...wording import counted, listing
from .cells import factorize, row_name, text_of
from .ranges import stated_range

DECIMAL_MARKS = {"auto": None, "point": ".", "comma": ","}  # by the choices of DECIMAL_MARK
_WITHHELD = re.compile(
    r"[^\w]+|[(\[]?[a-z]{1,2}[)\]]?|(<=?|≤|less than|fewer than|under)\s*\d+([.,]\d+)?"
    r"|#?n[./]?[ad]\.?|nan|null|none|<na>|\\n"
    r"|[(\[]?(suppressed|withheld|missing|unknown|confidential|redacted|not available|no data|low)[)\]]?",
    re.IGNORECASE,
)
# As in the tables of the US Internal Revenue Service, the American Community Survey and many other surveys.
_NEGATIVE_CODE = re.compile(r"-(1|9|9+[789]|6{3,}|7{2,}|8{2,})")
_SPACED = re.compile(r"[+-]?\d{1,3}([\s'\u2019]\d{3})+([.,]\d*)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_OTHER = {".": ",", ",": "."}
# By decimal mark. Groups of two are Indian lakhs and crores.
_WRITTEN = {
    mark: re.compile(
        rf"[+-]?(\d+|[1-9]\d{{0,2}}([{group}]\d\d\d?)*[{group}]\d{{3}}|(?=[{mark}]\d))([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, group in _OTHER.items()
}
# If this many values all have three digits after the mark, beside whole numbers, those are no decimals. One must end
# in a zero, since a program that writes whole numbers without decimals would have dropped it.
_CONVINCING = 20
_SAMPLE = 1000
_CHUNK = 100_000


@dataclass
class Numbers:
    """A column of numbers."""

    values: np.ndarray  # NaN where empty or withheld
    marks: dict[str, int] = field(default_factory=dict)  # rows by mark, such as {"*": 3, "<5": 1}
    note: str = ""  # how a spelling with two readings was read


def describe_marks(marks: dict[str, int]) -> str:
    """Marks and their counts, for a message."""
    return listing([f"'{mark}' in {counted(count, 'row')}" for mark, count in sorted(marks.items())])


def is_withheld(text: str) -> bool:
    """Whether text stands for a value that is not given, as ``*``, ``d``, ``<5``, ``..`` and ``N/A`` do."""
    return _WITHHELD.fullmatch(text) is not None


def without_negative_codes(numbers: Numbers, up_to: float = -1) -> Numbers:
    """Numbers in which codes such as -1 or -999 mark withheld values. Beside any other negative, they are real.

    A value above ``up_to`` is no code.
    """
    negative = numbers.values < 0
    if not negative.any():
        return numbers
    counts = pd.Series(numbers.values[negative]).value_counts()
    codes = {text_of(value): int(count) for value, count in counts.items()}
    if counts.index.max() > up_to or not all(map(_NEGATIVE_CODE.fullmatch, codes)):
        return numbers
    return Numbers(np.where(negative, np.nan, numbers.values), numbers.marks | codes, numbers.note)


def is_number(text: str) -> bool:
    """Whether text is a number under either decimal mark."""
    text = _unspaced(text)
    return any(pattern.fullmatch(text) for pattern in _WRITTEN.values())


def decimal_marks(texts: list[str]) -> dict[str, str]:
    """The decimal marks that some texts prove, each with the first text that proves it."""
    proofs: dict[str, str] = {}
    for text in texts:
        fits = [mark for mark, pattern in _WRITTEN.items() if pattern.fullmatch(_unspaced(text))]
        if len(fits) == 1:
            proofs.setdefault(fits[0], text)
        elif fits and _SPACED.fullmatch(text) and text[-4:-3] in _OTHER:
            proofs.setdefault(text[-4], text)
    return proofs


def parse_numbers(
    column: Any,
    where: str,
    hint: Callable[[], str | None] = lambda: None,
    mark: str | None = None,
    *,
    ranges: bool = False,
) -> Numbers:
    """Read a Series or a list. ``where`` opens any message, as in ``Layer 'flows', field 'trips'``.

    The whole column shares one decimal mark. Where its values do not show which, as with ``1.234``, ``mark`` decides
    (``"."`` or ``","``). Failing that, ``hint`` is asked for the mark that neighbouring columns use. With
    ``ranges``, text such as ``1-4`` is a withheld value too.
    """
    if not isinstance(column, pd.Series):
        column = pd.Series(column, dtype=object)
    if pd.api.types.is_numeric_dtype(column.dtype):
        return Numbers(column.to_numpy(float, na_value=np.nan))
    codes, distinct = factorize(column, where)
    cells = np.asarray(distinct, dtype=object)
    proofs = decimal_marks([cell.strip() for cell in cells[:_SAMPLE].tolist() if isinstance(cell, str)])
    lookup = _ungrouped(cells, next(iter(proofs), ""))

    written, withheld, bad = {}, {}, []
    for at in np.flatnonzero(np.isnan(lookup[:-1])).tolist():
        text = text_of(cells[at])
        if isinstance(cells[at], int | float | np.number | Decimal):
            lookup[at] = cells[at]
        elif is_number(text):
            written[at] = text
        elif is_withheld(text) or (ranges and stated_range(text)):
            withheld[at] = text
        elif text:
            bad.append(at)
    if bad:
        rows = np.flatnonzero(np.isin(codes, bad))
        first = listing([f"'{text_of(column.iloc[row])}' ({row_name(column, row)})" for row in rows[:3]])
        raise InputError(
            f"{where}: {len(rows):,} of {len(column):,} values are not numbers, starting with {first}. "
            "Correct or empty them, or choose another field."
        )
    proofs = decimal_marks(list(written.values())) | proofs
    if len(proofs) > 1:
        raise InputError(
            f"{where} mixes decimal points and decimal commas, as in '{proofs['.']}' and '{proofs[',']}'. "
            "Write all its numbers in one way."
        )
    mark, note = next(iter(proofs), mark), ""
    if mark is None:
        either = [text for text in written.values() if _EITHER.fullmatch(text)]
        mark, note = _infer_mark(either, np.nanmax(np.abs(lookup), initial=0), where, hint) if either else (".", "")
    for at, text in written.items():
        lookup[at] = float(_unspaced(text).replace(_OTHER[mark], "").replace(",", "."))
    marks: Counter[str] = Counter()
    if withheld:
        counts = np.bincount(codes + 1)
        for at, text in withheld.items():
            marks[text] += int(counts[at + 1])
    return Numbers(lookup[codes], dict(marks), note)


def _ungrouped(cells: np.ndarray, mark: str) -> np.ndarray:
    """The quick way, for text with no separator but a ``mark`` that is certain. NaN for the rest, and at the end."""
    point, comma = ("." if mark == each else "?" for each in ".,")

    def convert(cell: Any) -> float:
        try:
            # An underscore would pass, as Python reads 1_2 as 12.
            return float(cell.replace(".", point).replace(",", comma).replace("_", "?"))
        except (AttributeError, TypeError, ValueError):
            return np.nan

    values = np.full(len(cells) + 1, np.nan)
    for start in range(0, len(cells), _CHUNK):
        checkpoint()
        chunk = cells[start : start + _CHUNK].tolist()
        values[start : start + len(chunk)] = list(map(convert, chunk))
    return values


def _unspaced(text: str) -> str:
    text = text.replace("\u2212", "-")
    return re.sub(r"[\s'\u2019]", "", text) if _SPACED.fullmatch(text) else text


def _infer_mark(either: list[str], largest: float, where: str, hint: Callable[[], str | None]) -> tuple[str, str]:
    """The decimal mark of a column with values such as 1.234, given its ``largest`` plain one; and a note."""
    example = either[0]
    used, mark = example[-4], hint()
    # Beside whole numbers that all stay under a thousand, three digits after every mark look like thousands.
    grouped = 0 < largest < 1000
    is_convincing = len(either) >= _CONVINCING and any(text.endswith("0") for text in either)
    if all(text[-4] == used for text in either):  # With both marks in the column, only the hint can tell.
        if largest >= 10_000:  # Spanish and Polish leave four digits ungrouped, so only five rule separators out.
            mark = used
        elif mark is None and grouped and (used == "," or is_convincing):
            mark = _OTHER[used]
        elif mark is None and not largest and used == ".":
            mark = used
        elif mark == used and grouped and len(either) > 2:  # The column's own values speak against the hint.
            mark = None
    whole, fraction = example.replace(used, ""), example.replace(",", ".")
    if mark is None:
        raise InputError(
            f"{where}: '{example}' is ambiguous: with a thousands separator it is {whole}, and with a decimal mark "
            f"{fraction}. Set DECIMAL_MARK to point or comma, or save the numbers without thousands separators."
        )
    reading = f"{fraction}, with a decimal mark" if mark == used else f"{whole}, with a thousands separator"
    return mark, f"{where}: '{example}' was read as {reading}. If that is wrong, set DECIMAL_MARK."
