"""The report of a scored table."""

from functools import cache

import numpy as np
import pandas as pd

from ...data import largest_first, ratio
from ...metric_definitions import METRICS
from ...report.items import Bullets, Cell, Facts, Figure, Heading, ReportItem, Section, Table, Tile, Trust
from ...report.page import Page
from ...report.provenance import provenance
from ...report.scales import Slots
from ...report.text import about, decimals_for, exact, fixed, listed, named, sentence_case, shortened
from ...scoring.flow_charts import WorstPairs
from ...wording import counted
from ..shared import verdict
from ..shared.agreement import by_size, scatters, series, value_histogram
from ..shared.score_tables import glossary, marked, skill_tables, trust
from ..shared.scored_models import ScoredModels, scores_text
from .result import SkillResult

MAX_GROUPS = 60  # in the table by group
MAX_MODELS = 8  # on the first page
MAX_POINTS = 1000  # on the chart over time


def table_report(result: SkillResult, command: str | None) -> Page:
    """The report. ``command`` is the command line that repeats the run."""
    scores, columns = result.scores, result.columns
    scored = ScoredModels(
        names=scores.names,
        baselines=result.baselines,
        ranking=result.ranking,
        far_off=result.far_off,
        rank_by=result.rank_by,
        scores=cache(scores.pooled),
        resampling=scores.resampling(result.rank_by, result.groups(columns.by)[0]),
        binning=scores.binning,
        charts=scores.charts(),
        leads=dict(enumerate(columns.lead.labels if columns.lead else [0])),
        lead_title=f"Lead time (as in field {shortened(columns.lead.name, 14)})" if columns.lead else "",
        noun="value",
        unit=f"units of “{shortened(columns.observed_name, 20)}”",
    )
    added = "gives every row the average observed value"
    meanings = {name: "you gave as a field" if name in columns.predicted else added for name in result.baselines}
    failures: list[ReportItem] = [*scatters(scored), Heading("By size of value"), *by_size(scored)]
    failures += [Heading("By group"), _by_group(result, scored), Heading("Row by row"), _worst(result, scored)]
    data = (Facts(columns.summary), Heading("Notes"), Bullets(result.notes), value_histogram(scored, span=3))
    tables = skill_tables(scored, scored.pooled, f"Skill, best first by {METRICS[scored.rank_by].label}")
    return Page(
        kind="Skill report",
        subject=f"{columns.observed_name}: {counted(len(scores.observed), 'row')} of {columns.name}",
        headline=verdict.headline(scored),
        summary=_summary(scored, meanings),
        trust=_trust(scored),
        figure=verdict.ranking_figure(scored, "Scores"),
        tiles=_tiles(scored),
        table=_errors(scored),
        cautions=[*result.warnings, *verdict.doubts(scored)],
        sections=[
            Section("Which model is best?", [*verdict.paragraphs(scored, meanings)]),
            trust(scored, tables, [Heading("Over time"), _over_time(result, scored)], None),
            Section("Where does it fail?", failures),
            Section("What was read", data),
            glossary(scored),
            provenance(command, _settings(result)),
        ],
    )


def _summary(scored: ScoredModels, meanings: dict[str, str]) -> list[str]:
    """The average errors of the best model and of the best baseline."""
    best, baseline = (verdict.called(scored, name) for name in (scored.best, scored.best_baseline))
    own, other = (about(scored.pooled["mae"][name]) for name in (scored.best, scored.best_baseline))
    return [
        f"{sentence_case(best)} is off by {own} on average, in {scored.unit}.",
        f"A model is only worth using if it beats a simple rule. Here that is {baseline}, which "
        f"{meanings[scored.best_baseline]}. It is off by {other}.",
    ]


def _trust(scored: ScoredModels) -> Trust:
    gap = verdict.Margin(scored, scored.best, scored.best_baseline)
    unknown = (
        "FlowSim cannot tell whether these predictions were made without the observed values. If they were fitted to "
        "them, the scores flatter the models."
    )
    doubt = "Too little data to be sure" if np.isnan(gap.low) else "Too close to call"
    is_clear = gap.is_beyond_chance or scored.best in scored.far_off
    return Trust("Clear, if the test was fair" if is_clear else doubt, [verdict.chance_in_words(scored), unknown])


def _tiles(scored: ScoredModels) -> list[Tile]:
    best = scored.pooled.loc[scored.best]
    return [
        Tile(about(best["mae"]), "average error", scored.unit),
        Tile(about(abs(best["bias"])), f"too {'high' if best['bias'] > 0 else 'low'} on average", scored.unit),
        Tile(f"{best['n']:,.0f}", "values were compared"),
    ]


def _errors(scored: ScoredModels) -> Table:
    """The best models' average errors, and the best baseline's."""
    names, metric = dict.fromkeys([*scored.ranking[:MAX_MODELS], scored.best_baseline]), METRICS[scored.rank_by]
    rows = [
        [named([name]) + " (baseline)" * (name in scored.baselines), about(scored.pooled["mae"][name], 3)]
        for name in names
    ]
    return Table(
        ["Model", "Average error"],
        rows,
        "The models, best first",
        f"They are ranked by {metric.label}. {metric.meaning}.",
    )


def _settings(result: SkillResult) -> dict[str, object]:
    columns, threshold = result.columns, result.scores.threshold
    return {
        "OBSERVED": columns.observed_name,
        "PREDICTED": ", ".join(columns.predicted),
        "LEAD": columns.lead.name if columns.lead else "none",
        "TIME": columns.time.name if columns.time else "none",
        "BY": ", ".join(grouping.name for grouping in columns.by) or "none",
        "THRESHOLD": "none" if threshold is None else exact(threshold),
        "RANK_BY": result.rank_by,
    }


def _over_time(result: SkillResult, scored: ScoredModels) -> Figure | None:
    """The values over time. They are means, so that the threshold applies and a time with few rows is not lower."""
    scores, time = result.scores, result.columns.time
    if time is None or len(time.labels) < 2:
        return None
    stride = -(-len(time.labels) // MAX_POINTS)
    sums = scores.sums(time.codes // stride, among=scores.lead == 0)
    observed, predicted = ratio(sums.observed, sums.n), ratio(sums.predicted, sums.n)
    averaged = sums.n.max() > 1
    axis = scored.axis("Mean value" if averaged else "Value")
    chart = series(scored, Slots(time.name, time.labels[::stride]), axis, observed, predicted, scores.threshold)
    caption = f"At the shortest lead, {scored.leads[0]}. " if len(scored.leads) > 1 else ""
    if averaged:
        caption += f"Each point is the mean of the rows of {'one time' if stride == 1 else counted(stride, 'time')}. "
    return Figure(
        "Observed and predicted", chart, f"{caption}Times are drawn evenly spaced.{scored.drawn_note}", name="over_time"
    )


def _by_group(result: SkillResult, scored: ScoredModels) -> Table | None:
    if not result.columns.by:
        return None
    codes, labels = result.groups(result.columns.by)
    scores, metric = result.scores.metrics(codes), scored.rank_by
    values = scores[metric][[scored.index(name) for name in scored.drawn]]
    shown = np.arange(len(labels))
    caption = "All leads together. The best value in each row is marked."
    if len(shown) > MAX_GROUPS:
        shown = np.argsort(-np.nan_to_num(METRICS[metric].loss(values[0]), posinf=-1e300), kind="stable")[:MAX_GROUPS]
        caption += f" These are the {MAX_GROUPS} of {len(labels):,} groups where {scored.best} does worst; "
        caption += "SKILL has all."
    texts = np.reshape(scores_text(metric, values[:, shown].T.ravel()), (len(shown), -1)).tolist()
    rows: list[list[str | Cell]] = [
        [*map(_label, names), f"{scores['n'][0, at]:,}", *marked(metric, values[:, at], text)]
        for at, names, text in zip(shown, labels.iloc[shown].itertuples(index=False), texts)
    ]
    title = f"{METRICS[metric].label} by {listed(labels.columns)}"
    header = [*labels.columns, "Rows", *map(scored.cell, scored.drawn)]
    return Table(header, rows, title, caption + scored.drawn_note, range(labels.shape[1]))


def _label(value: object) -> str:
    return "(empty)" if pd.isna(value) else str(value)


def _worst(result: SkillResult, scored: ScoredModels) -> Table:
    columns, observed, predicted = result.columns, result.scores.observed, result.scores.predicted[scored.best]
    size = np.abs(predicted - observed)
    at = largest_first(size, WorstPairs.LIMIT)
    at = at[size[at] > 0]
    groupings = {grouping.name: grouping for grouping in (*columns.by, columns.time, columns.lead) if grouping}
    cells = [[str(row) for row in columns.rows[at]]]
    cells += [[_label(grouping.labels[code]) for code in grouping.codes[at]] for grouping in groupings.values()]
    # As many decimals as the errors need, or values near 10⁹ would look the same.
    has_fractions = (np.r_[observed[at], predicted[at]] % 1).any()
    decimals = decimals_for(float(size[at].min())) if has_fractions else 0
    numbers = ((observed[at], False), (predicted[at], False), (predicted[at] - observed[at], True))
    rows = list(zip(*cells, *([fixed(value, decimals, signed) for value in values] for values, signed in numbers)))
    header = ["Feature", *groupings, "Observed", "Predicted", "Error"]
    return Table(header, rows, f"The worst predictions of {scored.best}", words=range(len(cells)))
