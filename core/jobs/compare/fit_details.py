"""How the models were fitted: statistics, boosting rounds, tuning, and the members of an ensemble."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...models.registry import model_title, title_and_id
from ...report.items import Cell, Figure, Heading, ReportItem, Section, Table
from ...report.palette import GREY, GUIDE, Pen
from ...report.plot import Plot, bars
from ...report.scales import Linear, Log, extent
from ...report.text import DASH, fixed, number, percent, shortened
from ...wording import counted
from ..shared.score_tables import marked
from ..shared.scored_models import ScoredModels
from .result import ComparisonResult

_STATISTICS = {
    "model": "Model",
    "n": "Pairs",
    "log_likelihood": "Log-likelihood",
    "aic": "AIC",
    "deviance": "Deviance",
    "pseudo_r2": "Pseudo R²",
}
MAX_SCATTERS, MAX_DOTS, MAX_GRID_ROWS = 6, 1500, 20


def fit_details(comparison: ComparisonResult, scored: ScoredModels) -> Section:
    """The section "How were the models fitted?"."""
    tables = {name: comparison.tested(name).tables() for name in scored.models}
    fit = comparison.table("fit", refit=True)
    fit = fit[[name for name in _STATISTICS if name in fit]].astype({"n": float} if "n" in fit else {})
    fit = fit.assign(model=fit["model"].map(title_and_id))
    caption = "From the fit on all the data. Likelihoods and AIC compare only models of one family on the same pairs."
    items: list[ReportItem] = [Table.of(fit.rename(columns=_STATISTICS), "Fit statistics", caption)]
    items += [_choices(scored, tables), _classifier(comparison)]
    items += [_grid(name, found["grid"]) for name, found in tables.items() if "grid" in found]
    items += [Heading("Boosting, round by round"), *_boosting(scored, tables)]
    for name, found in tables.items():
        if "weights" in found:
            items += [Heading(f"The members of “{model_title(name)}”"), *_ensemble(scored, name, found)]
    return Section("How were the models fitted?", items)


def _choices(scored: ScoredModels, tables: dict[str, dict[str, pd.DataFrame]]) -> Table:
    rows: list[list[str | Cell]] = []
    for name, found in tables.items():
        if len(found.get("settings", ())):
            values = [number(value) if isinstance(value, float) else value for value in found["settings"]["value"]]
            chosen = zip(found["settings"]["setting"], values)
            rows.append([scored.cell(name), "; ".join(f"{setting} = {value}" for setting, value in chosen)])
    return Table(["Model", "Settings"], rows, "What each model chose for itself", "In the last fold.", (0, 1))


def _classifier(comparison: ComparisonResult) -> Table:
    table = comparison.table("classifier")
    rows = [[title_and_id(row["model"]), fixed(row["auc"], 3), percent(row["accuracy"])] for _, row in table.iterrows()]
    caption = (
        "On an inner split of the training data. AUC is the chance that a pair with a flow is ranked above one "
        "without: 0.5 is guessing and 1 is perfect. Where most pairs are zero, high accuracy is easy."
    )
    return Table(["Model", "AUC", "Accuracy"], rows, "Telling pairs with a flow from pairs without", caption)


def _grid(model: str, grid: pd.DataFrame) -> Table:
    """The settings that tuning tried, starting with those whose loss is nearest to that of the chosen ones."""
    chosen = grid["chosen"].to_numpy(bool)
    nearest = np.argsort(np.abs(grid["score"] - grid["score"][chosen].mean()).to_numpy(), kind="stable")[:MAX_GRID_ROWS]
    shown = grid.iloc[nearest]
    settings = [name for name in grid if name not in ("score", "score_std", "chosen")]
    rows: list[list[str | Cell]] = []
    for row in shown.to_dict("records"):
        values = [f"{row[name]:g}" if isinstance(row[name], float) else str(row[name]) for name in settings]
        loss = Cell(number(row["score"], 4), "best" if row["chosen"] else "")
        rows.append([*values, loss, number(row["score_std"], 2)])
    caption = "The loss is from inner splits of the training data, and lower is better. The chosen settings are marked."
    if len(shown) < len(grid):
        caption += f" The best {len(shown)} of {len(grid):,} are shown."
    title = f"Settings tried for {title_and_id(model)}"
    return Table([*settings, "Loss", "Its standard deviation"], rows, title, caption, ())


def _boosting(scored: ScoredModels, tables: dict[str, dict[str, pd.DataFrame]]) -> list[ReportItem]:
    """A chart of the loss for each boosted part of each model."""
    figures = []
    for name, found in tables.items():
        parts = list(found["rounds"].groupby("part", sort=False)) if "rounds" in found else []
        for part, rounds in parts:
            figures.append(_rounds(name, f": {part}" if len(parts) > 1 else "", rounds, scored.pens[name]))
    explanation = (
        "The loss on the flows that the trees learn from, and on a part of the training data that is kept from "
        "them. Where the second stops falling, more trees only memorise. These are the fits of the last fold."
    )
    return [explanation, *figures] if figures else []


def _rounds(model: str, part: str, rounds: pd.DataFrame, pen: Pen) -> Figure | None:
    x, training, validation = (rounds[name].to_numpy(float) for name in ("round", "training", "validation"))
    if np.isnan(training).all() and np.isnan(validation).all():
        return None
    loss = Linear("Loss (lower is better)", training, validation)
    plot = Plot(Linear("Round", x, 0, whole=True), loss, span=2, height=220)
    step = slice(None, None, max(1, len(x) // 200))
    caption = ""
    if np.isfinite(training).any():
        plot.line(x[step], training[step], Pen(pen.colour, "3 3", width=1.5), "training")
    if np.isfinite(validation).any():
        plot.line(x[step], validation[step], Pen(pen.colour), "inner split")
        lowest = x[np.nanargmin(validation)]
        plot.rule(x=lowest)
        caption = f"Lowest at round {lowest:,.0f}."
    return Figure(model_title(model) + part, plot.chart(), caption, name="boosting", which=model + part)


def _ensemble(scored: ScoredModels, model: str, tables: dict[str, pd.DataFrame]) -> list[ReportItem]:
    """The table ``weights`` has a row for each member, and a last row for the ensemble itself."""
    members, own = tables["weights"].iloc[:-1], tables["weights"].iloc[-1]
    names, weights = list(members["member"]), members["weight"].to_numpy(float)
    colours = [scored.pens[name].colour for name in names]
    chart = bars(list(map(model_title, names)), 100 * weights, "Weight (%)", colours, list(map(percent, weights)))
    items: list[ReportItem] = []
    if np.isfinite(own["inner_cpc"]):
        best = members.loc[members["inner_cpc"].idxmax()]
        gain = own["inner_cpc"] - best["inner_cpc"]
        items.append(
            f"On inner splits of the training data, it has CPC {fixed(own['inner_cpc'], 3)}, against "
            f"{fixed(best['inner_cpc'], 3)} for its best member, “{model_title(best['member'])}”: a change of "
            f"{fixed(gain, 3, True)}. The weights were chosen on those same splits, so the held-out scores are the "
            "fairer test."
        )
        items.append(_members(members, tables.get("correlation"), colours))
    items.append(Figure("Weights", chart, "In the last fold.", name="weights", which=model))
    if "members" in tables:
        heaviest, *others = (names[at] for at in np.argsort(-weights, kind="stable"))
        items += [_against(scored, tables["members"], heaviest, other) for other in others[:MAX_SCATTERS]]
    return items


def _members(members: pd.DataFrame, correlation: pd.DataFrame | None, colours: list[str]) -> Table:
    """Each member's weight and score, and the correlation of its predictions with those of the others."""
    names = list(members["member"])
    header: list[str | Cell] = ["Member", "Weight", "Inner CPC"]
    columns: list[Sequence[str | Cell]] = [
        [Cell(title_and_id(name), colour=colour) for name, colour in zip(names, colours)]
    ]
    columns += [[percent(weight) for weight in members["weight"]], marked("cpc", members["inner_cpc"])]
    if correlation is not None and len(names) > 1:
        for name in names:
            header.append(Cell(shortened(name, 18), note="correlation"))
            columns.append([DASH if row == name else fixed(value, 3) for row, value in zip(names, correlation[name])])
    return Table(header, list(zip(*columns)), caption="An ensemble gains most from good members that differ.")


def _against(scored: ScoredModels, sample: pd.DataFrame, heaviest: str, other: str) -> Figure:
    """A scatter of one member's predictions against those of the member with the largest weight."""
    shown = sample.iloc[:: -(-len(sample) // MAX_DOTS) or 1]
    x, y = shown[heaviest].to_numpy(), shown[other].to_numpy()
    low, high = extent(x, y, positive=True)
    ends = [max(low, high * 1e-8), high]
    across, up = model_title(heaviest), model_title(other)
    plot = Plot(*(Log(scored.axis(title), ends, zero="≈0") for title in (across, up)))
    pen = Pen(scored.pens[other].colour, shape="point")
    plot.dots(np.where(x < ends[0], 0, x), np.where(y < ends[0], 0, y), pen, opacity=0.55)
    plot.line(ends, ends, Pen(GREY, GUIDE.dash, width=1.4), "1:1")
    pairs = counted(len(shown), "pair")
    caption = f"Predictions for a sample of {pairs} of the inner splits, which favours large flows."
    return Figure(f"“{up}” against “{across}”", plot.chart(), caption, name="members", which=other)
