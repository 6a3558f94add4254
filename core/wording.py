"""What messages to the user are made of: notes, and lists, counts and amounts as text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import Any


class Topic(Enum):
    """The code of a note that other code must be able to find, however it is worded."""

    MEDIAN_MASS = auto()  # the median stands in for a zero or empty mass
    NEW_PLACE_RANGE = auto()  # where the range of a new place comes from
    UNREACHABLE_FLOW = auto()  # how much flow is on pairs that are out of reach


class Note(str):
    """A sentence for the user that has a ``topic``. Any other note is plain text."""

    topic: Topic | None

    def __new__(cls, text: str, topic: Topic | None = None) -> Note:
        note = super().__new__(cls, text)
        note.topic = topic
        return note


def without_topic(notes: Iterable[str], topic: Topic) -> list[str]:
    """The notes that are about something else."""
    return [note for note in notes if not (isinstance(note, Note) and note.topic is topic)]


def listing(items: Sequence[Any], limit: int = 5) -> str:
    """The first items, for a message."""
    shown = [text if len(text) <= 80 else text[:77] + "..." for text in map(str, items[:limit])]
    return ", ".join(shown) + (f" and {len(items) - limit:,} more" if len(items) > limit else "")


def counted(count: float, noun: str) -> str:
    """``1 row`` or ``1,200 rows``."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def amount(value: float) -> str:
    """A sum of flows, for a message."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.6g}"


def with_unit(value: float | str, unit: str) -> str:
    """An amount of flow and FLOW_UNIT, which may be empty. A ``value`` that is text is written as it is.

    >>> with_unit(14470.2, "patients"), with_unit("about 14,000", "")
    ('14,470 patients', 'about 14,000')
    """
    return f"{value if isinstance(value, str) else amount(value)} {unit}".rstrip()


def flow_amount(value: float | str, unit: str) -> str:
    """``with_unit`` for a sentence that needs a noun: ``14,470 patients``, or with no unit ``a flow of 14,470``."""
    return with_unit(value, unit) if unit else f"a flow of {with_unit(value, unit)}"


def name_and_id(name: str, place_id: Any) -> str:
    """``Mill Lane (F07)``, or the id alone for a place with no other name."""
    return f"{name} ({place_id})" if name not in ("", str(place_id)) else str(place_id)
