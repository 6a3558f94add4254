"""What drives the flows: coefficients in words, the decay curve and feature importance."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...data import SIDES, Snapshot
from ...models.registry import model_title, title_and_id
from ...models.solver.decay import DECAY_TERMS, POWER, RATE, SHIFT, DecayCurve
from ...report.items import Cell, Figure, Heading, ReportItem, Section, Table
from ...report.palette import Pen
from ...report.plot import Plot, bars
from ...report.scales import Log
from ...report.text import DASH, listed, number, percent
from ...scoring.flow_charts import DISTANCES
from ..shared.scored_models import ScoredModels
from .failures import distance_title, distance_word
from .result import ComparisonResult

MAX_TERMS, MAX_FEATURES = 40, 10


class Curve(NamedTuple):
    """A decay curve as it is drawn."""

    label: str
    decay: DecayCurve
    pen: Pen


def drivers(comparison: ComparisonResult, scored: ScoredModels) -> Section:
    """The section "What drives the flows?"."""
    table = comparison.coefficients
    fits = {name: table[table["model"] == name] for name in scored.models if (table["model"] == name).any()}
    reading = (
        "Each sentence holds with the other terms unchanged. It describes a pattern, and does not prove a cause. "
        "The coefficients come from a fit on all the data."
    )
    items: list[ReportItem] = [reading] if fits else []
    items += [_coefficients(name, rows, comparison.data.snapshot) for name, rows in fits.items()]
    items += [_decay(comparison, scored, fits), *_importance(comparison, scored)]
    items += [Heading("Local decay"), *_local_decay(comparison, scored)]
    return Section("What drives the flows?", items)


def _change(log_ratio: float) -> str:
    """A factor on the flow, in words."""
    factor = math.exp(min(log_ratio, 700))
    if factor >= 2:
        return f"{number(factor, 2) if factor < 1e6 else 'over a million'} times the flow"
    return f"{percent(abs(factor - 1))} {'more' if factor > 1 else 'less'} flow"


def _step(estimate: float) -> float:
    """A power of ten by which a variable must grow to change the flow noticeably."""
    return 1.0 if not estimate or 0.02 <= abs(estimate) < 5 else 10.0 ** math.ceil(math.log10(0.05 / abs(estimate)))


def sentence(term: str, estimate: float, snapshot: Snapshot, is_shifted: bool = False) -> str:
    """What a coefficient means, such as "Twice the distance, 68% less flow."."""
    side, _, name = term.partition(":")
    if term == "intercept":
        return "Sets the overall level."
    if not math.isfinite(estimate):
        return "Cannot be estimated from this data."
    step, doubled = _step(estimate), _change(estimate * math.log(2))
    if term == POWER:
        return f"Twice the {'shifted ' if is_shifted else ''}{distance_word(snapshot)}, {doubled}."
    if term == SHIFT:
        return f"Every trip counts as {number(estimate)} {snapshot.travel_costs.unit} longer, as if to set out."
    if term == RATE:
        return f"Each further {number(step, 1)} {snapshot.travel_costs.unit}, {_change(estimate * step)}."
    if term == "intrazonal":
        return f"Within one place, {_change(estimate)}."
    if side not in ("origin", "destination", "pair"):
        return f"This term higher by {number(step, 1)}, {_change(estimate * step)}."
    if side != "pair" and name == snapshot.side(side).mass_name:
        return f"Twice the {side}'s {name}, {doubled}."
    if term == "destination:remote" and snapshot.destinations.remote.any():
        near = "with no decay" if is_shifted else f"at 1 {snapshot.travel_costs.unit}"
        return f"A remote destination, {_change(estimate)} than one {near}."
    if name.endswith(":missing"):
        return f"Where the {side} has no {name.removesuffix(':missing')}, {_change(estimate)}."
    if "=" in name:
        return f"Where the {side}'s {name.replace('=', ' is ', 1)}, {_change(estimate)}."
    return f"The {side}'s {name} higher by {number(step, 1)}, {_change(estimate * step)}."


def _meanings(fit: pd.DataFrame, snapshot: Snapshot) -> list[str]:
    """A sentence for each of a model's coefficients."""
    is_shifted = bool(fit.loc[fit["term"] == SHIFT, "estimate"].notna().any())
    return [
        sentence(term, estimate, snapshot, is_shifted)
        + " This could be chance." * (low < 0 < high and term != "intercept")
        for term, estimate, low, high in fit[["term", "estimate", "ci_low", "ci_high"]].to_numpy()
    ]


def findings(comparison: ComparisonResult, model: str) -> dict[str, str]:
    """By term, what the coefficients of a model mean, with distance first. The level is no finding."""
    fit = comparison.coefficients.dropna(subset="estimate")
    fit = fit[(fit["model"] == model) & (fit["term"] != "intercept")]
    fit = fit.sort_values("term", key=lambda terms: ~terms.isin(DECAY_TERMS), kind="stable")
    return dict(zip(fit["term"], _meanings(fit, comparison.data.snapshot), strict=True))


def _coefficients(model: str, fit: pd.DataFrame, snapshot: Snapshot) -> Table:
    rows: list[list[str | Cell]] = []
    shown = fit[["term", "estimate", "ci_low", "ci_high"]].head(MAX_TERMS).to_numpy()
    for (term, estimate, low, high), meaning in zip(shown, _meanings(fit, snapshot), strict=False):
        interval = f"{number(low)} to {number(high)}" if math.isfinite(low + high) else DASH
        rows.append([term, number(estimate), interval, meaning])
    has_several = fit["term"].isin(DECAY_TERMS).sum() > 1
    caption = "The distance terms act together, as the decay curve shows." if has_several else ""
    if any("=" in term for term in fit["term"]):
        caption += " Each category is compared with the one that has no term."
    if len(fit) > MAX_TERMS:
        caption += f" The first {MAX_TERMS} of {len(fit):,} terms are shown; COEFFICIENTS has them all."
    title = f"Coefficients of {title_and_id(model)}"
    return Table(["Term", "Estimate", "95% interval", "Meaning"], rows, title, caption, (0, 3))


def _decay(comparison: ComparisonResult, scored: ScoredModels, fits: dict[str, pd.DataFrame]) -> Figure | None:
    """The decay of each model that has coefficients for it."""
    curves = []
    for name, fit in fits.items():
        terms = fit.set_index("term")["estimate"].dropna()
        if terms.index.isin(DECAY_TERMS).any():
            curves.append(
                Curve(model_title(name), DecayCurve.of(dict(terms), terms.get(SHIFT, 0.0)), scored.pens[name])
            )
    return decay_figure(comparison, "The fitted decay", curves)


def decay_figure(comparison: ComparisonResult, title: str, curves: list[Curve], span: int = 3) -> Figure | None:
    """Some ``curves``, over the distances that hold the flow."""
    snapshot = comparison.data.snapshot
    flows = comparison.scores.charts.by_distance.observed[1:]  # Bin 0 starts at 0, which a log axis cannot show.
    if np.count_nonzero(flows) < 2 or not curves:
        return None
    first, last = 1 + np.searchsorted(np.cumsum(flows) / flows.sum(), [0.005, 0.995])
    x = np.geomspace(DISTANCES.edges[first], DISTANCES.edges[last + 1], 50)
    # Curves cross at a round distance in the middle of the range.
    reference = float(f"{np.sqrt(x[0] * x[-1]):.0e}")
    exponents = np.array([curve.decay.log(x) - curve.decay.log(np.array(reference)) for curve in curves])
    lines = np.exp(np.where(np.abs(exponents) < 15, exponents, np.nan))
    axis = f"Flow (times that at {number(reference, 1)} {snapshot.travel_costs.unit})"
    plot = Plot(Log(distance_title(snapshot), x), Log(axis, lines), span=span)
    for curve, values in zip(curves, lines, strict=True):
        plot.line(x, values, curve.pen, curve.label)
    caption = "Between places that are otherwise alike. Both axes are logarithmic."
    return Figure(title, plot.chart(), caption, name="decay")


def _importance(comparison: ComparisonResult, scored: ScoredModels) -> list[Figure]:
    table, figures = comparison.table("importance"), []
    for name in scored.models:
        features = table[table["model"] == name]
        if not len(features) or not features["importance"].sum() > 0:
            continue
        shown = features[features["importance"] > 0].nlargest(MAX_FEATURES, "importance")
        shares = shown["importance"].to_numpy()
        colours, texts = [scored.pens[name].colour] * len(shown), [percent(share) for share in shares]
        chart = bars(list(shown["feature"]), 100 * shares, "Share of the gain (%)", colours, texts)
        caption = "How much each feature improved the trees' fit, which says nothing of its direction."
        if len(shown) < len(features):
            caption += f" The top {len(shown)} of {len(features):,} are shown."
        dropped = list(features.loc[features["dropped"].eq(True), "feature"]) if "dropped" in features else []
        if dropped:
            caption += f" Dropped: {listed(dropped[:8])}{' among others' if len(dropped) > 8 else ''}."
        figures.append(Figure(f"What “{model_title(name)}” relies on", chart, caption, name="importance", which=name))
    return figures


def _local_decay(comparison: ComparisonResult, scored: ScoredModels) -> list[str]:
    sentences = []
    for side in SIDES:
        effects = comparison.table(f"{side}_effects")
        for name in scored.models if "decay" in effects else ():
            if (decay := effects.loc[effects["model"] == name, "decay"]).notna().any():
                low, middle, high = map(number, decay.quantile([0.1, 0.5, 0.9]))
                sentences.append(
                    f"“{model_title(name)}” gives each {side} its own decay. The median is {middle}, and eight in ten "
                    f"lie between {low} and {high}. {side.upper()}_EFFECTS has them all."
                )
    return sentences
