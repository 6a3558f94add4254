"""The report of a backtest."""

import numpy as np
import pandas as pd

from ...report.chart import Chart
from ...report.page import Bullets, Figure, Page, ReportItem, Section, Table, Tile, provenance
from ...report.palette import ACCENT, GREY, INK, OBSERVED, PALE, Pen
from ...report.plot import Plot, rows_plot
from ...report.scales import Linear
from ...report.text import number, percent
from ...whatif.effects import NEIGHBOURS
from ...wording import counted
from ..shared.flow_report import largest_rows
from ..shared.names import labelled_table
from .result import NO_CHANGE, BacktestResult

NAMES = {"predicted": "scenario", "proportional": "proportional", NO_CHANGE: "no change"}
PENS = {"predicted": Pen(ACCENT), "proportional": Pen(GREY, shape="triangle")}
STANDARD_ERRORS = 2  # A difference within this many may be chance.
MOSTLY_NOISE = 0.7  # of the observed changes. Past this share, even a perfect scenario could not do much better.
FEW_PLACES = 5


def backtest_report(result: BacktestResult, command: str | None) -> Page:
    """The verdict against the baselines, the effect by distance, each event, and the method."""
    errors, periods = result.errors.loc["nearest"], result.data.periods
    kinds = result.events["kind"].value_counts()
    places = f"{counted(kinds.get('opened', 0), 'opening')} and {counted(kinds.get('closed', 0), 'closure')}"
    summary = [
        f"The flows show {places}, in {counted(len(result.trials), 'event')}. Each event's scenario was made from the "
        "flows before it, and compared with what happened to the neighbours.",
        _verdict_on_bands(result.bands),
        _verdict_on_openings(result.events),
    ]
    return Page(
        kind="Backtest report",
        subject=f"{counted(result.data.geography.shape[1], 'destination')}, {periods[0]} to {periods[-1]}",
        headline=_headline(result),
        summary=[text for text in summary if text],
        figure=Figure("Effect on a neighbour, by distance", _band_chart(result.bands), name="effects"),
        tiles=[
            Tile(number(errors[name]), f"error of {label}", "in flow a period")
            for name, label in (NAMES | {"proportional": "proportional sharing", "noise": "noise alone"}).items()
        ],
        cautions=[*_cautions(result), *result.warnings],
        sections=[
            _errors(result),
            _bands(result.bands),
            _events(result.events),
            _neighbours(result.neighbours),
            _method(result),
            provenance(command, result.data.summary),
        ],
    )


def _headline(result: BacktestResult) -> str:
    errors = result.errors.loc["nearest"]
    if not errors["predicted"] < errors[NO_CHANGE]:
        return "At the nearest places, the scenarios did no better than assuming no change"
    share = f"At the nearest places, the scenarios had {percent(result.error_ratio)} of the error of assuming no change"
    return share if errors["predicted"] <= errors["proportional"] else f"{share}, but proportional sharing did better"


def _band_names(bands: pd.DataFrame) -> list[str]:
    return [f"{low:g} to {high:g} km" for low, high in zip(bands["from_km"], bands["to_km"], strict=True)]


def _verdict_on_bands(bands: pd.DataFrame) -> str:
    if bands.empty:
        return "No neighbour lies within the distance bands. BANDS sets wider ones."
    is_off = (bands["predicted"] - bands["observed"]).abs() > STANDARD_ERRORS * bands["std_error"]
    text = (
        f"The scenarios' effect on neighbours is within {STANDARD_ERRORS} standard errors of the observed one in "
        f"{(~is_off).sum()} of {counted(len(bands), 'distance band')}."
    )
    return f"{text} It is not at {', or at '.join(_band_names(bands[is_off]))}." if is_off.any() else text


def _verdict_on_openings(events: pd.DataFrame) -> str:
    opened = events[events["kind"] == "opened"]
    if opened.empty:
        return ""
    observed, predicted = opened["observed"].sum(), opened["predicted"].sum()
    if len(opened) == 1:
        return f"The new place drew {number(observed)} a period, and its scenario said {number(predicted)}."
    error = (opened["predicted"] - opened["observed"]).abs().sum() / observed
    return (
        f"The new places drew {number(observed)} a period, and the scenarios said {number(predicted)}. Place by "
        f"place, they were off by {percent(error)}."
    )


def _cautions(result: BacktestResult) -> list[str]:
    errors, cautions = result.errors.loc["nearest"], []
    if errors["noise"] > MOSTLY_NOISE * errors[NO_CHANGE]:
        cautions.append(
            "Places far from any event change nearly as much as the nearest ones did, so even a perfect scenario would "
            "have most of this error. Judge by the distance bands, which pool the events."
        )
    if errors["count"] < FEW_PLACES:
        cautions.append(f"The verdict rests on {counted(errors['count'], 'nearest place')}. Other events may differ.")
    return cautions


def _band_chart(bands: pd.DataFrame) -> Chart | None:
    if bands.empty:
        return None
    observed, margin = bands["observed"].to_numpy(), STANDARD_ERRORS * bands["std_error"].to_numpy()
    ends, rows = (observed - margin, observed + margin), np.arange(len(bands))
    axis = Linear("Change at a neighbour, for each unit of flow at a new place", *ends, bands[list(PENS)].to_numpy(), 0)
    plot = rows_plot(_band_names(bands), axis)
    plot.bar(rows, ends, PALE, label=f"± {STANDARD_ERRORS} standard errors")
    plot.rule(x=0, label=NAMES[NO_CHANGE])
    plot.dots(observed, rows, Pen(INK, shape="square"), "observed")
    for name, pen in PENS.items():
        plot.dots(bands[name], rows, pen, NAMES[name])
    return plot.chart()


def _scatter(rows: pd.DataFrame, what: str) -> Chart | None:
    if rows.empty:
        return None
    values = rows["observed"].to_numpy(), rows["predicted"].to_numpy()
    plot = Plot(Linear(f"Observed {what}", *values, 0), Linear(f"Scenario's {what}", *values, 0))
    ends = [np.min([*values, np.zeros(len(rows))]), np.max([*values, np.zeros(len(rows))])]
    plot.line(ends, ends, Pen(OBSERVED.colour, "4 4", width=1.0), "exactly right")
    plot.dots(*values, PENS["predicted"], opacity=0.7)
    return plot.chart()


def _errors(result: BacktestResult) -> Section:
    table = result.errors.rename(columns=NAMES | {"noise": "noise alone"}).reset_index().astype({"count": float})
    caption = (
        "Noise alone is the error that a perfect scenario would have, to judge by how much the far places change. "
        f"All neighbours are the {NEIGHBOURS} nearest to each place that opened or closed."
    )
    nearest, opened = result.neighbours[result.neighbours["nearest"]], result.events[result.events["kind"] == "opened"]
    items: list[ReportItem] = [
        Table.of(table, "Mean absolute error of a neighbour's change, in flow a period", caption),
        Figure("The nearest places", _scatter(nearest, "change"), name="nearest_places"),
        Figure("The new places", _scatter(opened, "flow"), name="new_places"),
    ]
    return Section("Against the baselines", items)


def _bands(bands: pd.DataFrame) -> Section:
    table = bands.drop(columns=["from_km", "to_km"]).rename(columns=NAMES | {"std_error": "standard error"})
    table.insert(0, "distance", _band_names(bands))
    caption = (
        "−0.25 means that a neighbour loses 25 for each 100 that a new place draws, and gains 25 for each 100 that a "
        "closed one had. Pairs are those of a place that opened or closed and a neighbour."
    )
    title = "Change at a neighbour, for each unit of flow at a new place"
    return Section("The effect by distance", [Table.of(table.astype({"pairs": float}), title, caption)])


def _events(events: pd.DataFrame) -> Section:
    events = labelled_table(events)
    largest = events.loc[events["observed"].abs().sort_values(ascending=False, kind="stable").index]
    labels = {"id": "place", "kind": "kind", "period": "period"}
    own = {"observed": "its change", "predicted": "scenario", "nearest_id": "nearest", "nearest_km": "km"}
    near = {"observed": "change there", "std_error": "standard error", "predicted": "scenario there"}
    columns = labels | own | {f"nearest_{name}": label for name, label in near.items()}
    table = largest[list(columns)].astype(dict.fromkeys(labels, str)).rename(columns=columns)
    signed = ["its change", "scenario", "change there", "scenario there"]
    return Section("Openings and closures", [Table.of(table, "The largest first, in flow a period", signed=signed)])


def _neighbours(neighbours: pd.DataFrame) -> Section:
    neighbours = labelled_table(neighbours)
    rows = largest_rows(neighbours.assign(size=neighbours[["observed", "predicted"]].abs().max(axis=1)), "size")
    labels = {"id": "neighbour", "site_id": "near"}
    columns = labels | {"km": "km", "before": "flow before", "observed": "change", "std_error": "standard error"}
    columns |= {name: NAMES[name] for name in PENS}
    table = rows[list(columns)].rename(columns=columns)
    title = "The largest changes, observed or predicted, in flow a period"
    return Section("Neighbours", [Table.of(table, title, signed=["change", *NAMES.values()])])


def _method(result: BacktestResult) -> Section:
    both_ends = " A place's flow is the mean of what arrives and what leaves." * result.data.geography.same_places
    text = (
        "Each scenario starts from the flows of the periods just before its event. How "
        "places compete is learned from earlier flows alone, and a new place's own flow is predicted too. Every change "
        "is net of the change at the farther half of the places that stayed open. Proportional sharing takes a new "
        f"place's flow from each origin's other flows in proportion, and gives a closed one's to them.{both_ends}"
    )
    last = f"In the last event's scenario, {result.trials[-1].substitution.describe()}"
    return Section("How this was worked out", [text, last, Bullets(result.notes)])
