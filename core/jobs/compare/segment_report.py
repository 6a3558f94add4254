"""What the report of a comparison says of segments: how they differ, and what their own models gain."""

import numpy as np

from ...data import ratio, travel_terms
from ...inputs.flowdata import FlowData
from ...metric_definitions import METRICS
from ...models.gravity import Gravity
from ...models.learned.base import base_gravity
from ...models.registry import model_title, title_and_id
from ...options import ALL_SEGMENTS
from ...report.items import Cell, Figure, Section, Table
from ...report.palette import Pen, pens
from ...report.text import DASH, number, percent
from ...wording import counted
from ..shared.score_tables import marked
from ..shared.scored_models import scores_text
from .drivers import MAX_TERMS, Curve, decay_figure
from .segments import SegmentedResult


def segment_summary(comparison: SegmentedResult) -> str:
    """A paragraph on what the segments' own models gain."""
    metric, scores = comparison.rank_by, _scores(comparison)
    loss = METRICS[metric].loss
    wins = sum(bool(np.diff(loss(np.array(scores[name]))) > 0) for name in comparison.segments)
    totals = [each.data.total for each in comparison.segments.values()]
    of_segments = np.ma.masked_invalid([scores[name] for name in comparison.segments])
    own, pooled = scores_text(metric, np.ma.filled(np.ma.average(of_segments, axis=0, weights=totals), np.nan))
    own_sum, pooled_sum = scores_text(metric, scores[ALL_SEGMENTS])
    flows = "held-out flows" if comparison.sample == "held_out" else "the flows that were fitted, which favours it"
    return (
        f"Each of {counted(len(comparison.segments), 'segment')} has its own model, and the scores here are for their "
        f"sum. On {flows}, a segment's own model beats its share of one pooled model in {wins} of them: weighted by "
        f"flow, {METRICS[metric].label} is {own} against {pooled}. For the sum it is {own_sum} against {pooled_sum}."
    )


def segment_section(comparison: SegmentedResult) -> Section:
    """The section "How do the segments differ?"."""
    of_segments = pens([*comparison.segments, ALL_SEGMENTS], [ALL_SEGMENTS])
    items = [_overview(comparison, of_segments), _decay(comparison, of_segments), *_coefficients(comparison)]
    return Section("How do the segments differ?", items)


def _scores(comparison: SegmentedResult) -> dict[str, list[float]]:
    """By segment, the score of its own model and that of the pooled one."""
    return {name: scores for name, *scores in comparison.segment_scores().itertuples(index=False)}


def _mean_trip(data: FlowData) -> float:
    terms = (travel_terms(each.flows.values, each.snapshot.pairs(each.flows).trip_length) for each in data.observed)
    return float(ratio(*np.sum([[part.sum() for part in period] for period in terms], axis=0)))


def _overview(comparison: SegmentedResult, of_segments: dict[str, Pen]) -> Table:
    rows: list[list[str | Cell]] = []
    label = METRICS[comparison.rank_by].label
    for name, scores in _scores(comparison).items():
        data, weight = comparison.segments.get(name, comparison.together).data, comparison.borrowed.get(name)
        sizes = number(data.total), percent(data.total / comparison.data.total), number(_mean_trip(data))
        borrowed = percent(weight) if weight else DASH
        rows.append(
            [Cell(name, colour=of_segments[name].colour), *sizes, borrowed, *marked(comparison.rank_by, scores)]
        )
    header: list[str | Cell] = ["Segment", "Flow", "Share", Cell("Mean trip", note=_unit(comparison)), "Borrowed"]
    header += [Cell(label, note="own model"), Cell(label, note="pooled model")]
    caption = (
        f"Both are “{model_title(comparison.best)}”, and the better score is marked. The pooled one is fitted to all "
        "flows together, and gives each segment its share. A segment with little flow borrows from the pooled flows, "
        "which then have the weight shown. Small segments score lower, since chance plays a larger part in their flows."
    )
    return Table(header, rows, "Each segment's own model against one pooled model", caption)


def _unit(comparison: SegmentedResult) -> str:
    return comparison.data.snapshot.travel_costs.unit


def _decay(comparison: SegmentedResult, of_segments: dict[str, Pen]) -> Figure | None:
    """The curves of the best gravity model that was compared, or else of the one that learned models start from."""
    ranked = (comparison.pooled.candidates[name] for name in comparison.ranking)
    model = next((each for each in ranked if isinstance(each, Gravity)), base_gravity())
    results = comparison.segments | {ALL_SEGMENTS: comparison.pooled}
    curves = [
        Curve(name, model.shared_fit(each.all_data).decay_curve(), of_segments[name]) for name, each in results.items()
    ]
    return decay_figure(
        comparison.together, f"The decay of each segment in “{model_title(model.name)}”", curves, span=6
    )


def _coefficients(comparison: SegmentedResult) -> list[Table]:
    """For each model that has coefficients, a row for each segment and a column for each term."""
    tables = []
    for model, fits in comparison.coefficients.groupby("model", sort=False):
        terms = [term for term in fits["term"].unique() if term != "intercept"][:MAX_TERMS]
        rows: list[list[str | Cell]] = []
        for name in [*comparison.segments, ALL_SEGMENTS]:
            fit = fits[fits["segment"] == name].set_index("term").reindex(terms)
            errors = (f"± {number(error, 2)}" if np.isfinite(error) else "" for error in fit["std_error"])
            rows.append([name, *(Cell(number(value), note=error) for value, error in zip(fit["estimate"], errors))])
        caption = f"Under each is its standard error. The row {ALL_SEGMENTS} is the pooled fit, as further on."
        tables.append(
            Table(["Segment", *terms], rows, f"Coefficients of {title_and_id(str(model))} by segment", caption)
        )
    return tables
