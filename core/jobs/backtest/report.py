"""The report of a backtest."""

import numpy as np
import pandas as pd

from ...report.chart import Chart
from ...report.items import Bullets, Cell, Figure, ReportItem, Section, Table, Tile, Trust
from ...report.page import Page
from ...report.palette import ACCENT, GREY, INK, OBSERVED, PALE, TOO_HIGH, TOO_LOW, Pen
from ...report.plot import Plot, rows_plot
from ...report.provenance import provenance
from ...report.scales import Linear
from ...report.text import about, about_total, named, percent
from ...whatif.effects import NEIGHBOURS
from ...wording import counted, flow_amount
from ..shared.flow_report import backdrop_of, largest_rows, map_of
from ..shared.names import labelled_table
from .result import NO_CHANGE, BacktestResult

NAMES = {"predicted": "scenario", "proportional": "proportional", NO_CHANGE: "no change"}
PENS = {"predicted": Pen(ACCENT), "proportional": Pen(GREY, shape="triangle")}
STANDARD_ERRORS = 2  # A difference within this many may be chance.
MOSTLY_NOISE = 0.7  # of the observed changes. Past this share, even a perfect scenario could not do much better.
FEW_PLACES = 5
MAX_NAMED = 5  # events on the first page
MIN_GAIN = 0.05  # A scenario with less of a gain on "no change" than this share is called no better.


def backtest_report(result: BacktestResult, command: str | None) -> Page:
    """Whether scenarios foresaw real openings and closures, then the errors, the effect by distance, and each event."""
    periods, snapshot = result.data.periods, result.data.snapshot
    events = labelled_table(result.events).sort_values("observed", key=np.abs, ascending=False, kind="stable")
    kinds, largest = events["kind"].value_counts(), events.head(MAX_NAMED)
    places = f"{counted(kinds.get('opened', 0), 'opening')} and {counted(kinds.get('closed', 0), 'closure')}"
    test = (
        f"The flows show {places}. For each, a scenario was made from the earlier flows alone, and compared with what "
        "really happened at the places nearby."
    )
    backdrop, unit = backdrop_of(snapshot.origins, snapshot.destinations), snapshot.flow_unit
    chart = map_of(events, "observed", ("Closed", "Opened"), (TOO_HIGH, TOO_LOW), backdrop, largest["id"], unit=unit)
    return Page(
        kind="Backtest report",
        subject=f"{counted(result.data.geography.shape[1], 'destination')}, {periods[0]} to {periods[-1]}",
        headline=_headline(result),
        summary=[test, _verdict_on_openings(events, unit), _verdict_on_sharing(result)],
        trust=_trust(result),
        tiles=_tiles(result),
        figure=Figure("The openings and closures that were tested", chart, name="map"),
        table=_first_table(largest, unit),
        cautions=result.warnings,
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
    verdict = f"had {percent(1 - result.error_ratio)} less error than"
    if not result.error_ratio <= 1 - MIN_GAIN:
        verdict = "did about as well as" if result.error_ratio < 1 else "did no better than"
    return f"For the neighbours of real openings and closures, the scenarios {verdict} assuming no change"


def _verdict_on_sharing(result: BacktestResult) -> str:
    errors = result.errors.loc["nearest"]
    if np.isclose(errors["predicted"], errors["proportional"], rtol=0.01):
        verdict = "did as well"
    else:
        verdict = "did worse" if errors["predicted"] < errors["proportional"] else "did better"
    unit = result.data.snapshot.flow_unit or "flow"
    return f"A simpler rule, which shares the {unit} among all other places in proportion, {verdict}."


def _trust(result: BacktestResult) -> Trust:
    errors = result.errors.loc["nearest"]
    reasons = [f"The verdict rests on the {counted(errors['count'], 'nearest place')}. Other events may differ."]
    if is_noisy := errors["noise"] > MOSTLY_NOISE * errors[NO_CHANGE]:
        reasons.append(
            "Places far from any event change nearly as much as the nearest ones did, so even a perfect scenario would "
            "have most of this error. The next page pools the events by distance, which shows more."
        )
    return Trust("Weak evidence" if is_noisy or errors["count"] < FEW_PLACES else "Fair evidence", reasons)


def _tiles(result: BacktestResult) -> list[Tile]:
    errors, unit = result.errors.loc["nearest"], result.data.snapshot.flow_unit or "flow"
    labels = {"predicted": "of the scenarios", NO_CHANGE: "of assuming no change", "noise": "from chance alone"}
    return [
        Tile(about(errors[name]), f"average error {label}", f"{unit} a period, at the nearest place")
        for name, label in labels.items()
    ]


def _first_table(events: pd.DataFrame, unit: str) -> Table:
    rows: list[list[str | Cell]] = [
        [
            Cell(named([each.id]), note=f"{each.kind} in {each.period}{_beside(each.nearest_id)}"),
            *(about(value, signed=True) for value in (each.nearest_observed, each.nearest_predicted)),
        ]
        for each in events.itertuples()
    ]
    caption = f"The changes are those of the nearest neighbour, in {unit or 'flow'} a period."
    return Table(["The largest events", "Real change", "Scenario"], rows, "What happened next door", caption)


def _beside(neighbour: object) -> str:
    return f", near {named([neighbour])}" if isinstance(neighbour, str) else ""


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


def _verdict_on_openings(events: pd.DataFrame, unit: str) -> str:
    opened = events[events["kind"] == "opened"]
    if opened.empty:
        return ""
    observed, predicted = opened["observed"].sum(), about_total(opened["predicted"].sum())
    drew = f"drew {flow_amount(about_total(observed), unit)} a period"
    if len(opened) == 1:
        return f"The new place {drew}, and its scenario said {predicted}."
    error = (opened["predicted"] - opened["observed"]).abs().sum() / observed
    return (
        f"The new places {drew}, and the scenarios said {predicted}. Place by place, they were off by {percent(error)}."
    )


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
    figure = Figure("Effect on a neighbour, by distance", _band_chart(bands), name="effects")
    items: list[ReportItem] = [
        _verdict_on_bands(bands),
        figure,
        Table.of(table.astype({"pairs": float}), title, caption),
    ]
    return Section("The effect by distance", items)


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
