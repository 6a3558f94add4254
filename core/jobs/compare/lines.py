"""A comparison's flow lines: the best model's largest pairs in the last period that was scored."""

from itertools import chain

import numpy as np
import pandas as pd

from ...data import Columns, Pairs, Snapshot, largest, line_table, ratio
from ...data.calendar import DAY, WEEK
from ...errors import InputError
from ...fitting import Batch, Evaluation, TestSet
from ...options import CUT_FIELD
from ...runtime import in_steps, log


def largest_lines(evaluation: Evaluation, model: str, sample: str, limit: int) -> pd.DataFrame:
    """A model's ``limit`` largest lines in the last scored period, at the shortest lead.

    Hours give those of the last day, and days those of the last week, as far as they were tested. A line's size is its
    observed or its predicted flow, whichever is larger, so that large errors of both kinds stay on the map.
    """
    tests = [test for _, test in evaluation.tests(sample) if test.observed.places_with_data("origin").any()]
    last = max(tests, key=lambda test: (test.observed.snapshot.step, -test.lead))
    shown = [last]
    if last.lead and 0 < (days := last.observed.snapshot.end - last.observed.snapshot.start) <= DAY:
        since = last.observed.snapshot.start - (WEEK if days == DAY else DAY) + days / 2
        recent = [test for test in tests if test.lead == last.lead and test.observed.snapshot.start > since]
        shown = [test for test in recent if len(test.observed.flows)][-limit:] or shown
    tables = in_steps(lambda test: _lines_of(evaluation, model, sample, test, limit // len(shown)), shown)
    return pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0]


def _lines_of(evaluation: Evaluation, model: str, sample: str, last: TestSet, limit: int) -> pd.DataFrame:
    """The lines of one test's period and lead."""
    snapshot = last.observed.snapshot
    all_pairs = {"count": 0.0, "observed": 0.0, "predicted": 0.0}

    def columns(batch: Batch) -> Columns:
        batch = batch.shown()
        predicted = batch.predicted[model]
        ends = {"i": batch.origin, "j": batch.destination, "fold": np.full(len(predicted), batch.fold, np.int16)}
        values = {"distance": batch.distance, "observed": batch.observed, "predicted": predicted}
        return ends | values | {"size": np.fmax(batch.observed, predicted)}

    def tallied(chunk: Columns) -> Columns:
        for name in all_pairs:
            all_pairs[name] += len(chunk["size"]) if name == "count" else np.nansum(chunk[name])
        return chunk

    chunks = evaluation.map(
        columns, sample, [model], lambda test: test.observed.snapshot is snapshot and test.lead == last.lead
    )
    first = next(chunks, None)
    if first is None:
        raise InputError(
            f"Period {snapshot.period} has no pair to score, so there are no lines. Set an earlier LAST_PERIOD."
        )
    lines = largest(map(tallied, chain([first], chunks)), limit)
    if all_pairs["count"] > limit:
        observed, predicted = (ratio(np.nansum(lines[name]), all_pairs[name], 0) for name in ("observed", "predicted"))
        log(
            f"The lines are the largest {limit:,} of {all_pairs['count']:,.0f} pairs (MAX_LINES). They carry "
            f"{observed:.1%} of the observed flow and {predicted:.1%} of the predicted flow."
        )
    fields: dict[str, object] = {name: lines[name] for name in ("distance", "observed", "predicted")}
    fields |= {"error": lines["predicted"] - lines["observed"], "sample": sample}
    fields |= {CUT_FIELD: int(all_pairs["count"])} if all_pairs["count"] > limit else {}
    return line_table(snapshot, lines["i"], lines["j"], fields | _extras(evaluation, model, snapshot, lines))


def _extras(evaluation: Evaluation, model: str, snapshot: Snapshot, lines: Columns) -> Columns:
    """The model's own fields for the lines, each from the fold in which its pair was held out."""
    extras: Columns = {}
    for fold in np.flatnonzero(np.bincount(lines["fold"])):
        at = np.flatnonzero(lines["fold"] == fold)
        fitted = evaluation.models[fold - 1][model]
        for name, values in fitted.extras(Pairs(snapshot, lines["i"][at], lines["j"][at])).items():
            extras.setdefault(name, np.zeros(len(lines["i"]), values.dtype))[at] = values
    return extras
