"""A ``GroupComparison`` in a report: a sentence for its summary, and a section."""

import pandas as pd

from ...report.items import Figure, Section, Table
from ...report.palette import ACCENT, GREY, TOO_HIGH, TOO_LOW
from ...report.plot import bars
from ...report.text import about, column, fixed, number, percent
from .groups import NO_GROUP, GroupComparison, Measure


def group_findings(comparison: GroupComparison | None) -> list[str]:
    """A paragraph on who fares worst and best, or on who bears the change. There is none without two groups."""
    if comparison is None:
        return []
    rows = comparison.table.iloc[:-1]
    rows = rows[rows["group"] != NO_GROUP]
    if len(rows) < 2:
        return []
    highest = {name: rows.loc[rows[name].idxmax()] for name in comparison.shares if (rows[name] > 0).any()}
    shares = [
        f"The share that is {name} is highest in group {row['group']}, at {percent(row[name])}."
        for name, row in highest.items()
    ]
    sentences = [*_on_means(comparison, rows), *shares]
    return [" ".join(sentences)] if sentences else []


def _on_means(comparison: GroupComparison, rows: pd.DataFrame) -> list[str]:
    """The groups at both ends, by their mean or its change."""
    measure, by = comparison.measure, f"By {comparison.field},"
    compared = "change" if "change" in rows else "mean"
    rows = rows.dropna(subset=compared)
    if len(rows) < 2:
        return []
    ranked = rows.sort_values(compared, ascending=measure.higher_is_better, kind="stable")
    worst, best = ranked.iloc[0], ranked.iloc[-1]
    if compared == "mean":
        return [
            f"{by} group {worst['group']} fares worst: its {measure.name} is {_amount(worst['mean'], measure)}, "
            f"against {number(best['mean'])} for group {best['group']}, which fares best."
        ]
    if not rows["change"].any():
        return [f"{by} no group's {measure.name} changes."]
    first, verb, other = worst, "loses most", best
    if not _is_loss(worst["change"], measure):
        first, verb, other = best, "gains most", worst
    return [
        f"{by} group {first['group']} {verb}: its {measure.name} {_course(first, measure)}. At the other end, that of "
        f"group {other['group']} {_course(other, measure._replace(unit=''))}."
    ]


def group_section(comparison: GroupComparison | None, explanation: str = "") -> Section:
    """The table of the groups, and a chart of their means or changes. ``explanation`` tells of the job's own shares."""
    if comparison is None or comparison.field is None:
        return Section("Groups", [])
    table, measure = comparison.table, comparison.measure
    has_change, unit = "change" in table, f", in {measure.unit}" if measure.unit else ""
    caption = [
        f"The mean is the {measure.name}{unit}. Each origin counts by its demand.",
        f"Beyond is the share of demand with no destination within {measure.limit}." if "beyond" in table else "",
        "The Gini coefficient is 0 if all in a row fare alike, and nears 1 as they differ more.",
        explanation,
    ]
    shown = Table(
        [name.replace("_", " ").replace("gini", "Gini") for name in table],
        list(zip(*(_cells(name, table[name], comparison) for name in table), strict=True)),
        f"By {comparison.field}",
        " ".join(filter(None, caption)),
    )
    title = "Who bears the change" if has_change else "How the groups compare"
    return Section(title, [shown, _figure(comparison, "change" if has_change else "mean")])


def _figure(comparison: GroupComparison, name: str) -> Figure | None:
    measure, rows = comparison.measure, comparison.table.dropna(subset=name)
    values = rows[name].to_numpy()
    if not values.any():
        return None
    colours = [ACCENT if name == "mean" else TOO_HIGH if _is_loss(each, measure) else TOO_LOW for each in values]
    title = f"Change in {measure.name}" if name == "change" else measure.name.capitalize()
    texts = column(values, signed=name == "change")
    chart = bars(rows["group"].tolist(), values, measure.unit or measure.name, [*colours[:-1], GREY], texts)
    return Figure(f"{title}, by {comparison.field}", chart, name="groups", which=measure.name)


def _cells(name: str, values: pd.Series, comparison: GroupComparison) -> list[str]:
    if name == "group":
        return values.tolist()
    if name.startswith("beyond") or name in comparison.shares:
        return [percent(value) for value in values]
    if name.startswith("gini"):
        return [fixed(value, 3) for value in values]
    return column(values, signed=name == "change")


def _is_loss(change: float, measure: Measure) -> bool:
    return change < 0 if measure.higher_is_better else change > 0


def _amount(value: float, measure: Measure) -> str:
    return f"{number(value)} {measure.unit}".strip()


def _course(row: pd.Series, measure: Measure) -> str:
    """How a group's mean changes, in words."""
    if not row["change"]:
        return f"stays at {_amount(row['mean'], measure)}"
    verb = "rises" if row["change"] > 0 else "falls"
    return f"{verb} by {about(abs(row['change']))}, to {_amount(row['mean'], measure)}"
