"""Tables of scores, with the best value of each metric marked, and the sections of a report that hold them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...metric_definitions import METRICS
from ...report.items import Cell, Figure, Heading, ReportItem, Section, Table
from ...report.text import exact, listed
from ...wording import counted
from .leads import error_figures, skill_by_lead
from .scored_models import ScoredModels, scores_text


def _column_head(metric: str, note: str = "") -> Cell:
    """A metric's name, with its best value or ``note`` under it and its formula on hovering."""
    about = METRICS[metric]
    return Cell(about.label, note=note or f"best {about.best}", hint=f"{about.meaning}: {about.formula}")


def marked(metric: str, values: Sequence[float] | np.ndarray | pd.Series, texts: Sequence[str] = ()) -> list[Cell]:
    """Cells of a metric's values, the best of them marked unless even that is useless."""
    scores = np.asarray(values, float)
    loss = METRICS[metric].loss(scores)
    best = np.isfinite(loss) & np.isclose(loss, loss.min(), rtol=1e-12, atol=0) & ~METRICS[metric].is_useless(scores)
    return [Cell(text, "best" if mark else "") for text, mark in zip(texts or scores_text(metric, values), best)]


def _rounded_bias(scores: pd.DataFrame) -> pd.DataFrame:
    """The scores, with a bias of 0 where it is only the rounding error of a fit that meets the total."""
    return scores.assign(bias=scores["bias"].mask(scores["bias"].abs() < 1e-6 * scores["mae"], 0.0))


def skill_tables(
    scored: ScoredModels, scores: pd.DataFrame, title: str, caption: str = "", fitted: pd.DataFrame | None = None
) -> list[Table]:
    """Every metric that is defined, by model: a table of those that measure agreement, and one of errors."""
    scores, fitted = _rounded_bias(scores), None if fitted is None else _rounded_bias(fitted)
    caption = (
        f"{counted(scores['n'].iloc[0], scored.row)}. The best value in each column is marked, unless a blind guess "
        f"would do as well. The formulas are at the end. {caption}"
    )
    tables = []
    for best, kind in ((1, "agreement"), (0, "errors")):
        metrics = [
            name for name in METRICS if METRICS[name].best == best and name in scores and scores[name].notna().any()
        ]
        header: list[str | Cell] = ["Model", *map(_column_head, metrics)]
        rows = _skill_rows(scored, metrics, scores, fitted) if metrics else []
        tables.append(Table(header, rows, f"{title}: {kind}", "" if best else caption))
    return tables


def _skill_rows(
    scored: ScoredModels, metrics: list[str], scores: pd.DataFrame, fitted: pd.DataFrame | None
) -> list[list[Cell]]:
    """A row for each model, with its ``fitted`` scores in a pale row under it."""
    order, upper, lower = scored.ranking, [], []
    both = pd.concat([each.loc[order] for each in (scores, fitted) if each is not None])
    for metric in metrics:
        values = both[metric].to_numpy()
        texts = scores_text(metric, values)
        upper.append(marked(metric, values[: len(order)], texts[: len(order)]))
        lower.append([Cell(text, "muted") for text in texts[len(order) :]])
    rows = []
    for row, name in enumerate(order):
        rows.append([scored.cell(name), *(cells[row] for cells in upper)])
        # A baseline's fit says nothing: persistence repeats the very flows it is scored on.
        if fitted is not None and name not in scored.baselines:
            rows.append([Cell("fitted", "muted under"), *(cells[row] for cells in lower)])
    return rows


def _nonzero_table(scored: ScoredModels) -> Table | None:
    """Skill on everything beside skill where the observed value is not zero. None where those are the same."""
    parts = {f"all {scored.row}s": _rounded_bias(scored.pooled), "non-zero": scored.scores("nonzero", None)}
    count, nonzero = (scores["n"].iloc[0] for scores in parts.values())
    if nonzero in (0, count):
        return None
    metrics = [name for name in ("cpc", "r2", "rmse", "mae", "bias") if scored.pooled[name].notna().any()]
    header = [_column_head(metric, part) for metric in metrics for part in parts]
    columns = [marked(metric, scores.loc[scored.ranking, metric]) for metric in metrics for scores in parts.values()]
    caption = (
        f"{nonzero:,} of {counted(count, scored.row)} have an observed {scored.noun} other than zero. Zeros are easy "
        "to predict, and make average errors look small. Leaving them out forgives whatever a model puts on them."
    )
    rows = list(zip(map(scored.cell, scored.ranking), *columns))
    return Table(["Model", *header], rows, "With and without the zeros", caption)


def _above(scored: ScoredModels, over_time: Figure | None) -> list[ReportItem]:
    """The table and the charts of skill where the observed value is above the threshold."""
    scores, threshold = scored.scores("above", None), exact(scored.binning.threshold or 0)
    if not scores["n"].iloc[0]:
        return [f"No observed {scored.noun} is above the threshold of {threshold}."]
    caption = f"Picking {scored.row}s for a high observed {scored.noun} makes even a sound model look too low."
    tables = skill_tables(scored, scores, f"Observed {scored.noun}s above {threshold}", caption)
    return [*tables, over_time, *skill_by_lead(scored, "above"), *error_figures(scored, "above")]


def trust(
    scored: ScoredModels, tables: list[Table], over_time: list[ReportItem], above_over_time: Figure | None
) -> Section:
    """The section "How far can it be trusted?", around a report's own skill ``tables`` and charts over time."""
    items = [*tables, _nonzero_table(scored), *over_time, Heading("By lead time"), *skill_by_lead(scored)]
    items += [Heading("The size of errors"), *error_figures(scored)]
    if scored.binning.threshold is not None:
        items += [Heading("Above the threshold"), *_above(scored, above_over_time)]
    return Section("How far can it be trusted?", items)


def glossary(scored: ScoredModels) -> Section:
    """Each metric's meaning, formula, range and best value."""
    rows = [
        [about.label, about.meaning, about.formula, about.range, str(about.best)]
        for name, about in METRICS.items()
        if name in scored.pooled
    ]
    with_unit = [about.label for about in METRICS.values() if about.has_unit]
    in_words = listed(label.lower() if label.istitle() else label for label in with_unit)
    caption = (
        f"o is an observed {scored.noun} and p its prediction. {in_words} are in the unit of the "
        f"{scored.noun}s. A score that is undefined is a dash, or is left out where no model has it."
    )
    table = Table(["Score", "Meaning", "Formula", "Range", "Best"], rows, caption=caption, words=range(4))
    return Section("What the scores mean", [table])
