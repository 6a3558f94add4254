"""Periods in time order, however they are spelt."""

from __future__ import annotations

import math
import re
from calendar import monthrange
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from typing import Any

import numpy as np

from ...data.calendar import DAY, HOUR, SECONDS, WEEK, as_datetime
from ...errors import InputError
from ...stored import Stored, file_keys
from ...wording import listing
from .cells import text_of

Label = int | float | str

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
SPREADSHEET_EPOCH = date(1899, 12, 30).toordinal()
# A time of day at the end of a text: 17:30:05.2, 5:30 PM or 5 PM, T1730, or the hour alone after a date with its year.
_CLOCK = re.compile(
    r"(?:(?:[T _]|(?<=\d{4}):)\s*(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?|(?= ?[AP]M))"
    r"\s*(?P<half>[AP]\.?M\.?)?|(?:(?<=\d)T|(?<=\d{4}-\d\d-\d\d) )(?P<digits>(?:\d\d){1,3}))"
    r"\s*(?P<zone>Z|UTC|GMT|[A-Z]{2,3}T)?\s*(?P<offset>[+-]\d\d?(?::?\d\d)?)?\s*(?:UTC|[A-Z]{2,3}T|\[[\w/+-]+\])?$",
    re.IGNORECASE,
)
_INSTANT = 1e-8  # months: well under a second
_FEW_YEARS = 4  # A table may have one day of the month in each of so many years.
_YEAR = r"(1[5-9]\d\d|2[0-4]\d\d)"
_PARTS = {"q": 3, "kw": 3, "k": 3, "quarter": 3, "h": 6, "hj": 6, "s": 6, "m": 1, "mm": 1}
_PART = "(" + "|".join(_PARTS) + ")"
_DAY_OR_MONTH = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")


@dataclass(eq=False)
class Period(Stored):
    """A stretch of time, in months since the year 0. A plain number counts as a year, so 9 comes before 10."""

    FILE_KEYS = file_keys("label start end day")

    label: Label  # for outputs
    start: float
    end: float
    day: float = 0.0  # the ordinal of the date, with its time, where it was given as one

    @property
    def months(self) -> int:
        """Its length in whole months: 0 for a day or a week."""
        return int(self.end - self.start + 1e-6)

    def overlaps(self, other: Period) -> bool:
        """Whether the two share any time."""
        return self.start < other.end - _INSTANT / 2 and other.start < self.end - _INSTANT / 2


def dated(label: Label, day: float, days: float = 1.0) -> Period:
    """The period of ``days`` from the ordinal ``day``."""

    def months(ordinal: float) -> float:
        on = date.fromordinal(int(ordinal))
        return 12 * on.year + on.month - 1 + (on.day - 1 + ordinal % 1) / monthrange(on.year, on.month)[1]

    return Period(label, months(day), max(months(day + days), months(day) + _INSTANT), day)


def period_from(start: float, length: float) -> Period:
    """The ``HOUR``, ``DAY`` or ``WEEK`` that begins at the moment ``start``, in its standard spelling."""
    spelling = {HOUR: "%Y-%m-%d %H:%M", DAY: "%Y-%m-%d", WEEK: "%G-W%V"}[length]
    return dated(as_datetime(start).strftime(spelling), start, length)


def split_clock(text: str) -> tuple[str, int, float]:
    """A text without its time of day, that time in seconds, and its offset from UTC in seconds, or NaN for none.

    A text with no time that a clock could show comes back whole.
    """
    if (clock := _CLOCK.search(text, 6)) is None:  # No date is shorter.
        return text, 0, math.nan
    hour, minute, second, half, digits, zone, offset = clock.groups("")
    if digits:
        hour, minute, second = digits[:2], digits[2:4], digits[4:]
    seconds = 3600 * int(hour) + 60 * int(minute or 0) + int(second or 0)
    if seconds > SECONDS or minute > "59" or second > "60":
        return text, 0, math.nan
    if half:
        seconds = seconds % (SECONDS // 2) + SECONDS // 2 * (half[0] in "Pp")
    ahead = 0.0 if zone.upper() in ("Z", "UTC", "GMT") else math.nan
    if offset:
        hours, minutes = divmod(int(offset[1:].replace(":", "")) * (100 if len(offset) <= 3 else 1), 100)
        ahead = (3600 * hours + 60 * minutes) * (-1 if offset[0] == "-" else 1)
    return text[: clock.start()].rstrip(" ,"), seconds, ahead


def parse_periods(
    values: Sequence[Any], where: str, notes: list[str] | None = None, date_order: str = "auto"
) -> tuple[np.ndarray, list[Period]]:
    """Each value's position among the distinct periods, -1 if it is empty, and those periods in time order.

    The values are judged together: ``03/04/2018`` is read by what the other dates show, and by ``date_order`` if they
    show nothing. ``where`` opens any message.
    """
    texts = [_text(value) for value in values]
    given, notes = sorted(set(texts) - {""}), [] if notes is None else notes
    periods = _serial_dates(given, where, notes) or _numbered(given) or _calendar(given, where, notes, date_order)
    distinct: dict[float, Period] = {}
    for period in periods:
        twin = distinct.setdefault(period.start, period)
        if twin.months != period.months:
            raise mixed_lengths(where, twin, period)
    ordered = [distinct[start] for start in sorted(distinct)]
    rank = {period.start: at for at, period in enumerate(ordered)}
    position = {text: rank[period.start] for text, period in zip(given, periods, strict=True)}
    return np.array([position.get(text, -1) for text in texts], dtype=np.intp), _widened(ordered)


def mixed_lengths(where: str, one: Period, other: Period) -> InputError:
    """The refusal of a field in which two periods of different lengths overlap."""
    return InputError(f"{where} mixes periods of different lengths: '{one.label}' and '{other.label}'. Keep one kind.")


def parse_period(value: Any, where: str, like: Sequence[Period] = (), date_order: str = "auto") -> Period:
    """One typed period, read as the periods ``like`` were where its spelling has two readings."""
    if not _text(value):
        raise InputError(f"{where} is empty. Give a period such as 2018, 2018Q1 or 2018-03.")
    for period in like:
        if _text(period.label) == _text(value):
            return period
    try:
        codes, periods = parse_periods([value, *(period.label for period in like)], where, None, date_order)
        if all(periods[code].start == period.start for code, period in zip(codes[1:], like, strict=True)):
            return periods[codes[0]]
    except InputError:
        pass  # It is of another kind, as a year is beside months.
    return parse_periods([value], where, None, date_order)[1][0]


def year_first(value: Any, where: str, date_order: str) -> Any:
    """A typed date such as 03/04/2018 as year-month-day, which has only one reading. Any other value as it is."""
    if (match := _DAY_OR_MONTH.match(text := _text(value))) is None:
        return value
    return date.fromordinal(int(parse_period(value, where, (), date_order).day)).isoformat() + text[match.end() :]


def _text(value: Any) -> str:
    if isinstance(value, datetime) and text_of(value):
        return value.date().isoformat() if value.time() == time() else value.strftime("%Y-%m-%d %H:%M:%S")
    return " ".join(text_of(value).split())


def _serial_dates(texts: list[str], where: str, notes: list[str]) -> list[Period]:
    """Dates that a spreadsheet wrote as days since 1899, from 1970 on. Empty if the periods are anything else."""
    if not texts or not all(re.fullmatch(r"[2-5]\d{4}", text) and int(text) >= 25569 for text in texts):
        return []
    days = [SPREADSHEET_EPOCH + int(text) for text in texts]
    notes.append(f"{where}: {texts[0]} was read as a spreadsheet's number for the date {date.fromordinal(days[0])}.")
    return [dated(date.fromordinal(day).isoformat(), day) for day in days]


def _numbered(texts: list[str]) -> list[Period]:
    """Periods that are all numbers, or all one word and a number (``wave 9``). Empty if they are anything else.

    So it is for numbers that spell dates, such as 20180331 and 2018.10, which ``_calendar`` reads.
    """
    plain = _without_separators([text.rstrip("*") for text in texts])
    if all(re.fullmatch(r"-?\d{1,15}", text) for text in plain):
        if all(re.fullmatch(_YEAR + r"(0[1-9]|1[0-2])", text) for text in plain):
            return [_part(int(text), int(text[:4]), int(text[4:]), 1) for text in plain]
        if all(re.fullmatch(_YEAR + r"(0[1-9]|1[0-2])[0-3]\d", text) for text in plain):
            return []
        return [_part(int(text), int(text), 1, 12) for text in plain]
    if all(re.fullmatch(r"-?\d+(\.\d+)?", text) for text in plain):
        # 2018.10 is October, which as a fraction would come before 2018.9.
        if all(re.fullmatch(_YEAR + r"\.(0[1-9]|1[0-2]?)|\d\d?\." + _YEAR, text) for text in plain):
            return []
        if any(re.fullmatch(_YEAR + r"\.1[0-2]", text) for text in plain):
            return []
        return [Period(float(text), 12 * float(text), 12 * float(text) + _INSTANT) for text in plain]
    words = [match for text in texts if (match := re.fullmatch(r"([^\W\d_]+)[ _.-]*(\d{1,9})", text))]
    if len(words) == len(texts) and len({word[1].lower() for word in words}) == 1 and not _month(words[0][1]):
        return [_part(word[0], int(word[2]), 1, 12) for word in words]
    return []


def _without_separators(texts: list[str]) -> list[str]:
    """Whole numbers as bare digits. 2.000 is a year beside 1.999 or 2.001, and otherwise 2."""
    are_years = all(re.fullmatch(r"[12][., ]?[089]\d\d", text) for text in texts)
    if are_years and not all(text.endswith((".000", ",000")) for text in texts):
        return [text[0] + text[-3:] for text in texts]
    return [re.sub(r"^(\d+)[.,]0+$", r"\1", text) for text in texts]


def _part(label: Label, year: int, number: int, months: int) -> Period:
    """The ``number``-th stretch of so many ``months`` in a year."""
    if not 1 <= number <= 12 // months:
        raise ValueError(label)
    start = 12 * year + (number - 1) * months
    return Period(label, start, start + months)


def _month(word: str) -> int:
    return next((at for at, name in enumerate(MONTHS, 1) if len(word) > 2 and name.startswith(word.lower())), 0)


def _year(digits: str) -> int:
    return int(digits) if len(digits) == 4 else int(digits) + (2000 if int(digits) < 69 else 1900)


def _calendar(texts: list[str], where: str, notes: list[str], date_order: str) -> list[Period]:
    """Each text as a date or as a longer stretch of the calendar. A text that is neither is an error."""
    _check_short_years(texts, where, date_order)
    day_first = _day_first(texts, where, notes, date_order)
    # 2011-12 is a school year if every value's second part follows its first, and otherwise December.
    short = [match for text in texts if (match := re.fullmatch(r"(\d{4})[-/](\d\d)", text))]
    spans = all((int(match[1]) + 1) % 100 == int(match[2]) for match in short) and not (
        len(short) == 1 and 1 <= int(short[0][2]) <= 12 and "-" in short[0][0]
    )
    periods, bad = [], []
    for text in texts:
        try:
            periods.append(_stretch(text, spans) or _date(text, day_first))
        except (ValueError, OverflowError):
            bad.append(f"'{text}'")
    if bad:
        raise InputError(
            f"{where}: {listing(bad)} cannot be put in time order. Write periods as numbers, years (2018, 2018-2019), "
            "quarters (2018Q1), months (2018-03, Mar 2018) or dates (2018-03-31)."
        )
    return periods


def _check_short_years(texts: list[str], where: str, date_order: str) -> None:
    """Refuse years of two digits that behave as days of the month do. Read as years, they would be out of order."""
    months = [int(match[1]) for text in texts if (match := re.fullmatch(r"[A-Za-z]{3,}[-/. ]*(\d\d)", text))]
    if months and 1 <= min(months) <= 7 and 28 <= max(months) <= 31:
        raise InputError(f"{where}: periods such as '{texts[0]}' seem to be days with no year. Add years of 4 digits.")
    dates = [match for text in texts if (match := _DAY_OR_MONTH.match(text))]
    firsts, lasts = {int(match[1]) for match in dates}, {int(match[4]) for match in dates}
    if date_order != "auto" or len(dates) < 2 or not (12 < min(firsts) < 28 and 1 <= min(lasts) <= max(lasts) <= 31):
        return
    if lasts == {1} or len(lasts) > max(len(firsts), _FEW_YEARS):
        raise InputError(
            f"{where}: dates such as '{dates[0][0]}' seem to start with the year. If so, write it with 4 digits. If "
            "they start with the day, set DATE_ORDER to day_first."
        )


def _stretch(label: str, spans: bool) -> Period | None:
    """A year, a run of years, a half, a quarter, a month or a week. With ``spans``, 2011-12 is a school year."""
    text = label.lower().rstrip("*").replace("\u2013", "-")
    if match := re.fullmatch(r"(?:[fsa]y ?)?(\d{4})(?:jj00|sj00|\.0)?", text):
        return _part(int(text) if text.isdigit() else label, int(match[1]), 1, 12)
    if (match := re.fullmatch(r"(?:[fsa]y ?)?(\d{4}) ?(?:[-/_]|to) ?(\d{4}|\d\d)", text)) and (
        spans or len(match[2]) == 4
    ):
        first = int(match[1])
        years = (int(match[2]) - first) % 10 ** len(match[2])
        return Period(label, 12 * first, 12 * (first + (years + 1 if years > 1 else 1))) if years < 100 else None
    if match := re.fullmatch(rf"(\d{{4}})[-/_ ]*{_PART} ?(\d\d?)", text):
        return _part(label, int(match[1]), int(match[3]), _PARTS[match[2]])
    if match := re.fullmatch(rf"{_PART} ?(\d)[-/_ ']+(\d{{4}}|\d\d)", text):
        return _part(label, _year(match[3]), int(match[2]), _PARTS[match[1]])
    if match := re.fullmatch(r"(\d{4})[-/._ ](\d\d?)", text):
        return _part(label, int(match[1]), int(match[2]), 1)
    if match := re.fullmatch(r"(\d\d?)[-/._ ](\d{4})", text):
        return _part(label, int(match[2]), int(match[1]), 1)
    if match := re.fullmatch(r"([a-z]+)[-/.,_ ']*(\d{4}|\d\d)", text):
        return _part(label, _year(match[2]), _month(match[1]), 1)
    if match := re.fullmatch(r"(\d{4})[-/_ ]*([a-z]+)\.?", text):
        return _part(label, int(match[1]), _month(match[2]), 1)
    if match := re.fullmatch(r"(\d{4})[-_ ]?w(\d\d?)", text):
        return dated(label, date.fromisocalendar(int(match[1]), int(match[2]), 1).toordinal(), 7)
    return None


def _date(label: str, day_first: bool) -> Period:
    text, seconds, _ = split_clock(label)
    text = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", "", text.lower()).strip(" ,")
    if match := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text) or re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text):
        year, month, day = map(int, match.groups())
    elif match := _DAY_OR_MONTH.fullmatch(text):
        year = _year(match[4])
        day, month = (int(match[1]), int(match[3])) if day_first else (int(match[3]), int(match[1]))
    elif match := re.fullmatch(r"(\d\d?)(?:st|nd|rd|th)?[-/. ]*([a-z]+)[-/., ]*(\d{4}|\d\d)", text):
        year, month, day = _year(match[3]), _month(match[2]), int(match[1])
    elif match := re.fullmatch(r"([a-z]+)[-/. ]*(\d\d?)(?:st|nd|rd|th)?[-/, ]+(\d{4})", text):
        year, month, day = int(match[3]), _month(match[1]), int(match[2])
    else:
        raise ValueError(label)
    ordinal = date(year, month, day).toordinal() + seconds / SECONDS
    return dated(int(label) if label.isdigit() else label, ordinal, 0.0 if seconds else 1.0)


def _day_first(texts: list[str], where: str, notes: list[str], date_order: str) -> bool:
    """Whether dates such as 03/04/2018 start with the day."""
    dates = [match for text in texts if (match := _DAY_OR_MONTH.match(text))]
    firsts, seconds = {int(match[1]) for match in dates}, {int(match[3]) for match in dates}
    ambiguous = [match[0] for match in dates if int(match[1]) != int(match[3]) and match[2] != "."]
    if dates and max(firsts | seconds) > 12:
        shown = "day_first" if max(firsts) > 12 else "month_first"
        if date_order not in ("auto", shown):
            proof = next(match[0] for match in dates if max(int(match[1]), int(match[3])) > 12)
            notes.append(f"{where} was read as {shown} in spite of DATE_ORDER, since it holds '{proof}'.")
        return shown == "day_first"
    if date_order != "auto":
        return date_order == "day_first"
    if not ambiguous:
        return True
    if {1} in (firsts, seconds) and len({match[4] for match in dates}) > 1:
        notes.append(
            f"{where}: dates such as '{ambiguous[0]}' were read as the first day of a month. If that is wrong, "
            "set DATE_ORDER."
        )
        return firsts == {1}
    raise InputError(
        f"{where}: the date '{ambiguous[0]}' is ambiguous: it may be day/month or month/day, and no other date "
        "shows which. Set DATE_ORDER to day_first or month_first."
    )


def _widened(periods: list[Period]) -> list[Period]:
    """Dates that fall on one day of each month, quarter or year stand for those."""
    if len(periods) < 2 or not all(period.day and period.day % 1 == 0 for period in periods):
        return periods
    days = [date.fromordinal(int(period.day)) for period in periods]
    if len({on.day for on in days}) > 1 and any(on.day != monthrange(on.year, on.month)[1] for on in days):
        return periods
    gap = int(np.gcd.reduce(np.diff([int(period.start) for period in periods])))
    months = next(length for length in (12, 3, 1) if gap % length == 0)
    starts = [int(period.start) // months * months for period in periods]
    return [replace(period, start=start, end=start + months) for period, start in zip(periods, starts, strict=True)]
