"""Numbers as people write them: decimal commas, thousands separators, and marks for withheld values."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import counted, listing, text_of

_WITHHELD = re.compile(
    r"[^\w]+|[(\[]?[a-z]{1,2}[)\]]?|(<=?|≤|less than|fewer than|under)\s*\d+([.,]\d+)?|#?n[./]?[ad]\.?|nan|null|none|<na>"
    r"|\\n|[(\[]?(suppressed|withheld|missing|unknown|confidential|redacted|not available|no data|low)[)\]]?",
    re.IGNORECASE,
)
_SPACED = re.compile(r"[+-]?\d{1,3}([\s'\u2019]\d{3})+([.,]\d*)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WHOLE = re.compile(r"[+-]?\d+([eE][+-]?\d+)?|[+-]?inf(inity)?", re.IGNORECASE)
_OTHER = {".": ",", ",": "."}
# By decimal mark. Groups of two are Indian lakhs and crores.
_WRITTEN = {
    mark: re.compile(
        rf"[+-]?(\d+|[1-9]\d{{0,2}}([{group}]\d\d\d?)*[{group}]\d{{3}}|(?=[{mark}]\d))([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, group in _OTHER.items()
}
# If this many values all have three digits after the mark, beside whole numbers, those are no decimals.
_CONVINCING = 20
_SAMPLE = 1000


@dataclass
class Numbers:
    """A column of numbers."""

    values: np.ndarray  # NaN where empty or withheld
    marks: dict[str, int] = field(default_factory=dict)  # rows by mark, such as {"*": 3, "<5": 1}
    note: str = ""  # how a spelling with two readings was read

    def describe_marks(self) -> str:
        """The marks and their counts, for a message."""
        return listing([f"'{mark}' in {counted(count, 'row')}" for mark, count in sorted(self.marks.items())])


def is_withheld(text: str) -> bool:
    """Whether text stands for a value that is not given, as ``*``, ``d``, ``<5``, ``..`` and ``N/A`` do."""
    return _WITHHELD.fullmatch(text) is not None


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


def parse_numbers(column: Any, where: str, hint: Callable[[], str | None] = lambda: None) -> Numbers:
    """Read a Series or a list. ``where`` opens any message, as in ``Layer 'flows', field 'trips'``.

    The whole column shares one decimal mark. Where its values do not show which, as with ``1.234``, ``hint`` is asked
    for ``"."`` or ``","``.
    """
    if not isinstance(column, pd.Series):
        column = pd.Series(column, dtype=object)
    if pd.api.types.is_numeric_dtype(column.dtype):
        return Numbers(column.to_numpy(float, na_value=np.nan))
    codes, distinct = pd.factorize(column)
    cells = np.asarray(distinct, dtype=object)
    lookup = _plain(cells) if distinct.dtype.kind not in "mM" else None
    if lookup is not None:
        return Numbers(np.append(lookup, np.nan)[codes])

    lookup = np.full(len(cells) + 1, np.nan)
    written, withheld, bad = {}, {}, []
    for at, cell in enumerate(cells.tolist()):
        text = text_of(cell)
        if isinstance(cell, int | float | np.number):
            lookup[at] = cell
        elif is_number(text) or _WHOLE.fullmatch(text):
            written[at] = text
        elif is_withheld(text):
            withheld[at] = text
        elif text:
            bad.append(at)
    if bad:
        rows = np.flatnonzero(np.isin(codes, bad))
        first = listing([f"'{text_of(column.iloc[row])}' (feature {column.index[row]})" for row in rows[:3]])
        raise InputError(
            f"{where}: {len(rows):,} of {len(column):,} values are not numbers, starting with {first}. "
            "Correct or empty them, or choose another field."
        )
    mark, note = _choose_mark(list(written.values()), where, hint)
    lookup[list(written)] = [
        float(_unspaced(text).replace(_OTHER[mark], "").replace(",", ".")) for text in written.values()
    ]
    marks: dict[str, int] = {}
    for at, text in withheld.items():
        marks[text] = marks.get(text, 0) + int(np.count_nonzero(codes == at))
    return Numbers(lookup[codes], marks, note)


def _plain(cells: np.ndarray) -> np.ndarray | None:
    """The quick way, for cells that a program wrote. None where they need a closer look."""
    sample = [cell for cell in cells[:_SAMPLE].tolist() if isinstance(cell, str)]
    if any("_" in text for text in sample):  # Python reads 1_2 as 12.
        return None
    try:
        values = np.where(cells == "", np.nan, cells).astype(float)
    except (TypeError, ValueError):
        return None
    dotted = [text.strip() for text in sample if "." in text]
    if any(not _EITHER.fullmatch(text) for text in dotted):
        return values
    return values if not any(isinstance(cell, str) and "." in cell for cell in cells.tolist()) else None


def _unspaced(text: str) -> str:
    text = text.replace("\u2212", "-")
    return re.sub(r"[\s'\u2019]", "", text) if _SPACED.fullmatch(text) else text


def _choose_mark(texts: list[str], where: str, hint: Callable[[], str | None]) -> tuple[str, str]:
    """A column's decimal mark, and a note where it was inferred."""
    proofs = decimal_marks(texts)
    if len(proofs) > 1:
        raise InputError(
            f"{where} mixes decimal points and decimal commas, as in '{proofs['.']}' and '{proofs[',']}'. "
            "Write all its numbers in one way."
        )
    either = [text for text in texts if _EITHER.fullmatch(text)]
    if proofs or not either:
        return next(iter(proofs), "."), ""
    example, seen = either[0], {text[-4] for text in either}
    used = example[-4]
    digits = max((len(text.lstrip("+-0")) for text in texts if text.lstrip("+-").isdigit()), default=0)
    mark = hint()
    if mark is None and len(seen) == 1:
        # Spanish and Polish leave four digits ungrouped, so only five show that a column has no separators.
        if digits > 4 or (digits == 0 and used == "."):
            mark = used
        elif digits and (len(either) >= _CONVINCING or (used == "," and digits < 4)):
            mark = _OTHER[used]
    whole, fraction = example.replace(used, ""), example.replace(",", ".")
    if mark is None:
        raise InputError(
            f"{where}: '{example}' is ambiguous: with a thousands separator it is {whole}, and with a decimal mark "
            f"{fraction}. Set DECIMAL_MARK to point or comma, or save the numbers without thousands separators."
        )
    reading = f"{fraction}, with a decimal mark" if mark == used else f"{whole}, with a thousands separator"
    return mark, f"{where}: '{example}' was read as {reading}. If that is wrong, set DECIMAL_MARK."
