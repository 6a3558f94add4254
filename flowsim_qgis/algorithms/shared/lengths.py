"""Refusing a table that is too long for a spreadsheet before the work, where the inputs tell its length.

Nothing is counted for another format. A table that passes here is checked again when it is written.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ....core import runtime
from ...algorithm import Run

if TYPE_CHECKING:
    from ....core import FlowData
    from ....core.data import Snapshot


def check_rows(run: Run, output: str, count: Callable[[], Iterable[int]]) -> None:
    """Refuse an ``output`` that goes to a sheet, as soon as the rows that ``count`` gives add up to too many."""
    from ...write.formats import check_length, format_of

    if output in run.targets and format_of(path := Path(run.targets[output])).is_sheet:
        with runtime.quiet():
            for rows in accumulate(count()):
                check_length(output, path, rows)


def check_predictions(run: Run, data: FlowData) -> None:
    """PREDICTIONS has a row for each pair of the periods that are scored, and for each lead and segment."""
    from ....core.fitting import Validation

    def count() -> Iterable[int]:
        plan = Validation(run["VALIDATION"], run["TEST_PERIODS"])
        is_temporal = plan.scheme_for(data) == "temporal"
        scored = data.observed[-plan.held_out_periods(data) :] if is_temporal else data.observed
        repeats = (run["HORIZON"] if is_temporal else 1) * max(len(data.segments), 1)
        return (repeats * period.usable_count for period in scored)

    check_rows(run, "PREDICTIONS", count)


def check_allocated_pairs(run: Run) -> None:
    """PAIRS has a row for each pair in reach among the run's layers."""
    from ....core.inputs.keywords import GEOGRAPHY
    from ....core.inputs.reading import read_geography

    check_rows(run, "PAIRS", lambda: _in_reach(read_geography(**_keywords(run, GEOGRAPHY)).snapshot()))


def check_forecast_pairs(run: Run, *, with_edits: bool) -> None:
    """PAIRS has a row for each segment and pair in reach: among a saved model's places, or the run's ``with_edits``."""
    from ....core.inputs.keywords import TABLES
    from ....core.modelfile.saved import as_saved

    def count() -> Iterable[int]:
        run["MODEL"] = saved = as_saved(run["MODEL"])  # The core takes it as it is, and does not load it again.
        geography = saved.geography.edited(**_keywords(run, TABLES)) if with_edits else saved.geography
        snapshot = geography.snapshot(geography.timeline.respelt(run["PERIOD"], run["DATE_ORDER"]))
        return (len(saved.by_segment) * rows for rows in _in_reach(snapshot))

    check_rows(run, "PAIRS", count)


def _keywords(run: Run, names: Iterable[str]) -> dict[str, Any]:
    return run.keywords(name.upper() for name in names if name.upper() in run)


def _in_reach(snapshot: Snapshot) -> Iterable[int]:
    return snapshot.map(lambda pairs: int(pairs.valid.sum()))
