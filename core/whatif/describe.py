"""The differences between a baseline and a scenario, in words."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..report.text import number
from ..wording import counted
from .edits import Edits, PlaceEdits
from .pull import ROUNDING

MAX_NAMED = 10  # places named in one sentence
MAX_IN_TITLE = 2  # places named for each kind of edit
OUTSIZE = 2  # A mass of more than this many times the baseline's largest gets a warning.


class Capacities(NamedTuple):
    """Each destination's capacity before and after the edits. NaN is no limit."""

    before: np.ndarray
    after: np.ndarray

    def changed(self, places: PlaceEdits) -> np.ndarray:
        """Which destinations stay open with another capacity."""
        is_same = np.isclose(self.before, self.after, rtol=ROUNDING, atol=0, equal_nan=True)
        return np.asarray(~is_same & places.after.exists & ~places.new)


def statuses(places: PlaceEdits, capacities: Capacities | None = None) -> np.ndarray:
    """What happened to each place: opened, closed, moved, edited (in mass, attributes or capacity) or kept."""
    changed = places.altered
    if capacities is not None:
        changed |= capacities.changed(places)
    cases = [places.new, places.gone, places.shift > 0, changed]
    return np.select(cases, ["opened", "closed", "moved", "edited"], "kept")


def differences(edits: Edits, capacities: Capacities | None = None) -> list[str]:
    """A sentence for each kind of edit."""
    has_cost_table = edits.after.travel_costs.costs is not None
    sentences = _of_places(edits.destinations, "destination", has_cost_table, capacities)
    sentences += _of_places(edits.origins, "origin", has_cost_table, None)
    for name, tables in edits.tables.items():
        was, now = edits.changes(*tables)
        if name:  # The cost table itself has an empty name.
            sentences.append(f"The attribute {name} changes on {counted(len(was), 'pair')}.")
            continue
        kinds = {"fall": now < was, "rise": now > was, "are new": np.isnan(was), "are gone": np.isnan(now)}
        counts = ", ".join(f"{np.count_nonzero(mask):,} {kind}" for kind, mask in kinds.items() if mask.any())
        sentences.append(f"Costs change on {counted(len(was), 'pair')}: {counts}.")
    return sentences


def short_title(edits: Edits) -> str:
    """The edits in a few words, such as ``close Mill Road, open 3 destinations``. Empty if no place or cost changes."""
    verbs = {"closed": "close", "opened": "open", "moved": "move", "edited": "change"}
    parts = []
    for side in ("destination", "origin"):
        places = edits.sides[side]
        status = statuses(places)
        for happened, verb in verbs.items():
            if count := int(np.count_nonzero(which := status == happened)):
                parts.append(f"{verb} {places.after.names(which) if count <= MAX_IN_TITLE else counted(count, side)}")
    return ", ".join(dict.fromkeys([*parts, *(["change costs"] if edits.tables else [])]))


def size_warnings(places: PlaceEdits) -> list[str]:
    """A sentence if a new or resized destination is far larger than any in the baseline, as with a wrong unit."""
    before, after = places.before, places.after
    largest = np.nanmax(before.raw_mass[before.exists], initial=0)
    outsize = (places.new | places.resized) & (after.raw_mass > OUTSIZE * largest)
    if not (largest and outsize.any()):
        return []
    return [
        f"The {after.mass_name} of the destination {after.names(outsize)} is more than {OUTSIZE} times the largest in "
        f"the baseline, which is {number(largest)}. Nothing shows what so large a place draws. Check its unit."
    ]


def _of_places(places: PlaceEdits, side: str, has_cost_table: bool, capacities: Capacities | None) -> list[str]:
    """A sentence for each kind of edit to one side's places, such as ``2 destinations closed: F01, F02.``"""
    before, after, labels = places.before, places.after, places.after.labels

    def sentence(mask: np.ndarray, what: str, detail: Callable[[int], str] | None = None, end: str = "") -> str:
        at = np.flatnonzero(mask)
        names = ", ".join(labels[k] + (f" ({detail(k)})" if detail else "") for k in at[:MAX_NAMED])
        more = f" and {len(at) - MAX_NAMED:,} more" if len(at) > MAX_NAMED else ""
        return f"{counted(len(at), side)} {what}: {names}{more}.{end}" if len(at) else ""

    def size(k: int) -> str:
        values = {after.mass_name: after.raw_mass[k]} if after.mass_name else {}
        values |= {"capacity": capacities.after[k]} if capacities else {}
        return ", ".join(
            f"{name} not given" if np.isnan(value) else f"{name} {number(value)}" for name, value in values.items()
        )

    def capacity_change(k: int) -> str:
        return " to ".join("no limit" if np.isnan(each[k]) else number(each[k]) for each in capacities or ())

    def mass_change(k: int) -> str:
        return f"{number(before.raw_mass[k])} to {number(after.raw_mass[k])}"

    move_remark = " The model uses a cost table, so a move counts only through edited COSTS." if has_cost_table else ""
    emptied_remark = " The baseline's is kept; 0 closes a place."
    sentences = [
        sentence(places.gone, "closed"),
        sentence(places.new, "opened", size if after.mass_name or capacities else None),
        sentence(places.shift > 0, "moved", lambda k: f"{number(places.shift[k])} km", move_remark),
        sentence(places.resized, f"with another {after.mass_name}", mass_change),
        sentence(places.emptied, f"with an emptied {after.mass_name}", end=emptied_remark),
    ]
    if capacities is not None:
        sentences.append(sentence(capacities.changed(places), "with another capacity", capacity_change))
    origin_remark = " An origin's flow follows its mass alone." if side == "origin" else ""
    changed: dict[str, np.ndarray] = {}
    for term, mask in places.attributes.items():
        name = term.removesuffix(":missing").split("=")[0]
        changed[name] = changed.get(name, False) | mask
    sentences += [sentence(mask, f"with another {name}", end=origin_remark) for name, mask in changed.items()]
    return [text for text in sentences if text]
