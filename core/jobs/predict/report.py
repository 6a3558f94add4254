"""The report of a forecast: the answer on its first page, and then each place's history, forecast and range."""

import math

import numpy as np
import pandas as pd

from ...data import ratio
from ...models.registry import model_title, title_and_id
from ...report.items import Bullets, Figure, ReportItem, Section, Table, Tile, Trust
from ...report.page import Page
from ...report.palette import ACCENT, OBSERVED, Pen
from ...report.plot import Plot
from ...report.provenance import provenance
from ...report.scales import Linear, Slots
from ...report.text import DASH, about, about_range, about_total, column, listed, named, percent, sentence_case
from ...wording import counted, flow_amount
from ..shared.baseline import PERSISTENCE
from ..shared.flow_report import backdrop_of, frame_table, map_of
from ..shared.names import labelled_table
from ..shared.trust import FAIR, UNTESTED, error_of_ranges, grade, new_place_test, range_meaning
from .result import ForecastResult

MAX_NAMED = 5  # destinations on the first page, beside the one that rises most and the one that falls most
MAX_CHARTS = {"destination": 6, "origin": 3}
MAX_LISTED = 1000  # places in the table of one side
MAX_COLUMNS = 6  # past periods in that table
STEADY = 0.005  # A total that changes by less than this share is about the same.


class _Side:
    """One side's ``places``, the largest forecast first, and their ``history``, with a column for each of ``periods``.

    ``last`` in ``places`` is the total that the forecast can be compared with, or NaN.
    """

    def __init__(self, result: ForecastResult, side: str) -> None:
        saved, past = result.saved, result.saved.history()
        places = labelled_table(result.origin_totals if side == "origin" else result.destination_totals)
        self.name, self.periods = side, [each or "Observed" for each in past.periods] if past else []
        history = np.empty((0, len(places)))
        if past:
            history = past.of_places(side, result.snapshot.side(side))[:, result.listed_places(side)]
        # One hour or month of a cycle says little of the next, and a total with unknown flows is too low.
        is_like = saved.last and not (
            saved.cycles or len(saved.last.unknown) or saved.last.snapshot.only_pairs is not None
        )
        # Any other model differs from a place's last total by its own error, which is no forecast of change.
        self.follows_past = set(result.model.split(", ")) <= {PERSISTENCE, "history"}
        order = np.argsort(-places["predicted"].to_numpy(), kind="stable")
        self.places = places.assign(last=history[-1] if past and is_like else np.nan).iloc[order]
        self.history = history.T[order]

    def movers(self, sign: int) -> pd.DataFrame:
        """The places whose whole range is above (1) or below (-1) their last total, the largest change first."""
        places = self.places.assign(change=self.places["predicted"] - self.places["last"])
        margin = sign * (places["lower" if sign > 0 else "upper"] - places["last"])
        return places[(margin > STEADY * places["last"]) & self.follows_past].sort_values("change", ascending=sign < 0)


def forecast_report(by_segment: ForecastResult, command: str | None) -> Page:
    """The total and the busiest destinations, how far to trust them, and then every place."""
    result = by_segment.together
    destinations, origins = _Side(result, "destination"), _Side(result, "origin")
    shown = pd.concat([destinations.places.head(MAX_NAMED), *(destinations.movers(sign).head(1) for sign in (1, -1))])
    shown = shown.drop_duplicates("id")
    backdrop, unit = backdrop_of(result.snapshot.origins, result.snapshot.destinations), result.snapshot.flow_unit
    is_near = ~result.snapshot.destinations.remote[result.listed_places("destination")][destinations.places.index]
    chart = map_of(
        destinations.places, "predicted", ("", "Forecast"), (ACCENT, ACCENT), backdrop, shown["id"], is_near, unit
    )
    settings = {"Model": title_and_id(result.model), "Period": result.period or "none"}
    return Page(
        kind="Forecast report",
        subject=result.subject,
        headline=_headline(result, destinations),
        summary=[
            _busiest(result, destinations),
            _changes(destinations),
            _full(destinations),
            _segment_shares(by_segment),
            _method(result),
        ],
        trust=_trust(result),
        tiles=_tiles(result, destinations),
        figure=Figure("The forecast for each destination", chart, name="map"),
        table=_first_table(result, shown, destinations),
        cautions=by_segment.warnings,
        sections=[
            _charts(result, destinations, origins),
            _segments(by_segment),
            Section("How this was worked out", [Bullets(by_segment.notes)]),
            _listing(result, destinations),
            _listing(result, origins),
            provenance(command, settings | {"Level": f"{result.intervals.level:g}"}),
        ],
    )


def _last_total(side: _Side, result: ForecastResult) -> float:
    """The total of the last period, if the forecast can be compared with it."""
    last = result.saved.last
    return float(last.flows.values.sum()) if last and side.places["last"].notna().any() else math.nan


def _when_last(side: _Side) -> str:
    return "observed" if side.periods[-1] == "Observed" else f"in {side.periods[-1]}"


def _headline(result: ForecastResult, destinations: _Side) -> str:
    total = flow_amount(f"about {about_total(result.total())}", result.snapshot.flow_unit)
    text = f"Expect {total}" + ("" if result.period is None else f" for {result.period}")
    growth = float(ratio(result.total(), _last_total(destinations, result))) - 1
    if math.isnan(growth):
        return text
    if abs(growth) < STEADY:
        return f"{text}, much the same as {_when_last(destinations)}"
    return f"{text}, {percent(abs(growth))} {'more' if growth > 0 else 'less'} than {_when_last(destinations)}"


def _busiest(result: ForecastResult, destinations: _Side) -> str:
    top = destinations.places.iloc[0]
    amount = flow_amount(f"about {about_total(top['predicted'])}", result.snapshot.flow_unit)
    likely = f" Its likely range is {about_range(top['lower'], top['upper'])}." if top["upper"] > top["lower"] else ""
    return f"The busiest destination should be {named([top['id']])}, with {amount}.{likely}"


def _changes(destinations: _Side) -> str:
    """A paragraph on the destinations that clearly rise or fall."""
    if not destinations.places[["last", "upper"]].notna().all(axis=1).any():
        return ""
    if not destinations.follows_past:
        return (
            "The model does not start from each place's own past. Where a forecast differs from the last figure, that "
            "may be the model's error and not a real change."
        )
    sentences = [
        f"{counted(len(places), 'destination')} should clearly {verb}{',' if len(places) == 1 else ', most of all'} "
        f"{named(places['id'].head(1))} ({about(places['change'].iloc[0], signed=True)})."
        for verb, places in (("grow", destinations.movers(1)), ("shrink", destinations.movers(-1)))
        if len(places)
    ]
    return " ".join(sentences) or "No destination is forecast to change by more than its margin of error."


def _full(destinations: _Side) -> str:
    if "full" not in destinations.places:
        return ""
    count = int(destinations.places["full"].sum())
    return f"{counted(count, 'destination') if count else 'No destination'} should be full."


def _segment_shares(result: ForecastResult) -> str:
    if not result.segments:
        return ""
    name, largest = max(result.segments.items(), key=lambda each: each[1].total())
    share = percent(float(ratio(largest.total(), result.total())))
    count = counted(len(result.segments), "segment")
    return f"This is the sum of {count}. The largest is “{named([name])}”, with {share}."


def _method(result: ForecastResult) -> str:
    titles = [f"“{model_title(name)}”" for name in result.model.split(", ")]  # Segments may differ in their model.
    source = f"comes from the model{'s' * (len(titles) > 1)} {listed(titles)}"
    if result.model == PERSISTENCE:
        source = "starts from the last observed flows"
    given = f" It was made to meet the given totals of the {listed(side + 's' for side in result.fixed_sides)}."
    return f"The forecast {source}.{given if result.fixed_sides else ''}"


def _trust(result: ForecastResult) -> Trust:
    """The verdict is on the ranges, which allow for a long lead and for new places, or on past errors if worse.

    A capacity cuts a range short, but makes the forecast no better. So the ranges are taken as they are without it.
    """
    intervals, test = result.intervals, result.intervals.tested_forecast
    side = "origin" if "destination" in result.fixed_sides else "destination"
    if side in result.fixed_sides:
        return Trust("As sure as the totals that were given", ["Only the flows between the places are estimates."])
    spread = error_of_ranges(pd.DataFrame(result.unlimited_totals(side))[result.listed_places(side)], intervals.level)
    shocks = "No forecast can foresee an opening, a closure or a crisis."
    if test is None or side not in test.total_error:
        if math.isnan(spread):
            return Trust(UNTESTED, ["The model was never tested on real flows, so the figures have no ranges.", shocks])
        untested = "No forecast could be tested on the past, so the ranges rest on assumptions about change over time."
        return Trust(f"{grade(spread, FAIR)}, and not tested as a forecast", [untested, shocks])
    error, ahead = test.total_error[side], f"{test.lead:.3g} period{'s' * (test.lead != 1)} ahead"
    unit = result.snapshot.flow_unit or "flow"
    reasons = [
        f"In a test, past periods were forecast {ahead} from earlier flows alone. The forecasts missed {side}s' totals "
        f"by {percent(error)} on average, and put {percent(test.cpc)} of the {unit} between the right places."
    ]
    if intervals.lead > test.lead:
        reasons.append(f"This forecast looks {intervals.lead:.3g} periods ahead, which was not tested.")
    if count := int(intervals.unseen[side].sum()):
        new = f"The figures of {counted(count, f'new {side}')} are less sure."
        reasons.append(f"{new} {new_place_test(result.saved, stations=False, side=side)[1]}")
    if grade(spread, error) != grade(error):
        reasons.append("The ranges are wider than that test suggests, since a few periods cannot show every swing.")
    return Trust(f"{side.capitalize()}s' totals: {grade(spread, error).lower()}", [*reasons, shocks])


def _tiles(result: ForecastResult, destinations: _Side) -> list[Tile]:
    snapshot, last, places = result.snapshot, _last_total(destinations, result), destinations.places
    before = "" if math.isnan(last) else f"{about_total(last)} {_when_last(destinations)}"
    tiles = [
        Tile(about_total(result.total()), f"{snapshot.flow_unit or 'flow'} in all", before),
        Tile(f"{about(result.mean_distance())} {snapshot.travel_costs.unit}", "average trip"),
    ]
    ranged = places[(places["predicted"] > 0) & (places["upper"] > places["lower"])]
    if len(ranged):
        below, above = (percent((ranged[end] / ranged["predicted"]).median() - 1, True) for end in ("lower", "upper"))
        tiles.append(Tile(f"{below} to {above}", "likely range of a typical destination"))
    return tiles


def _first_table(result: ForecastResult, shown: pd.DataFrame, destinations: _Side) -> Table:
    columns = {"Destination": [named([name]) for name in shown["id"]]}
    if shown["last"].notna().any():
        columns[destinations.periods[-1]] = [about_total(value) for value in shown["last"]]
    columns["Forecast"] = [about_total(value) for value in shown["predicted"]]
    if has_ranges := (shown["upper"] > shown["lower"]).any():
        columns["Likely range"] = list(map(about_range, shown["lower"], shown["upper"]))
    title = f"{sentence_case(result.snapshot.flow_unit or 'flow')} at the main destinations"
    caption = range_meaning(result.intervals.level) if has_ranges else ""
    return Table(list(columns), list(zip(*columns.values(), strict=True)), title, caption)


def _charts(result: ForecastResult, *sides: _Side) -> Section:
    items: list[ReportItem] = [_history_note(result)]
    for side in sides if sides[0].periods else ():
        slots = Slots("", [*side.periods, "Forecast" if result.period is None else result.period])
        past, now = np.arange(len(side.periods)), len(side.periods)
        for place, history in zip(side.places.head(MAX_CHARTS[side.name]).to_dict("records"), side.history):
            ends = place["lower"], place["upper"]
            axis = Linear(sentence_case(result.snapshot.flow_unit or "flow"), history, ends, place["predicted"], 0)
            plot = Plot(slots, axis, span=2, height=200)
            plot.line(past, history, OBSERVED, "observed", dots=len(past) <= 2 * MAX_COLUMNS)
            plot.dots([now], [place["predicted"]], Pen(), "forecast")
            if np.isfinite(ends).all():
                plot.boxes((now - 0.4, now + 0.4), ends, ACCENT, 0.25, "likely range")
            title = f"{'From' if side.name == 'origin' else 'To'} {named([place['id']])}"
            items.append(Figure(title, plot.chart(), name=f"{side.name}_history", which=place["id"]))
    return Section("History and forecast of the busiest places", items if sides[0].periods else [])


def _history_note(result: ForecastResult) -> str:
    saved, texts = result.saved, ["Each past figure is the sum of a place's known flows in that period."]
    if saved.past_totals is None:
        texts.append("This model file holds the last period alone. Fit the model again to see the earlier ones.")
    if saved.hides_small_counts:
        texts.append("To protect small counts, a total may be slightly changed, and a very small one is left out.")
    if saved.last and saved.last.estimated is not None:
        texts.append("The totals include estimates of withheld counts.")
    return " ".join(texts)


def _listing(result: ForecastResult, side: _Side) -> Section:
    """Every place's last totals, forecast and range."""
    places, history, periods = (
        side.places[:MAX_LISTED],
        side.history[:MAX_LISTED, -MAX_COLUMNS:],
        side.periods[-MAX_COLUMNS:],
    )
    values = np.column_stack([history, places[["predicted", "lower", "upper"]]])
    texts = np.reshape(column(values.ravel(), digits=2), values.shape).tolist() if values.size else []
    rows = [
        [name, *row[:-2], DASH if DASH in row[-2:] else " to ".join(row[-2:])] for name, row in zip(places["id"], texts)
    ]
    header = [side.name.capitalize(), *periods, "Forecast", f"{result.intervals.level * 100:g}% range"]
    title = "The largest forecast first"
    if len(side.places) > MAX_LISTED:
        title = f"The largest {MAX_LISTED:,} of {len(side.places):,}. {side.name.upper()}_TOTALS has every forecast"
    return Section(f"Each {side.name}", [Table(header, rows, title)])


def _segments(result: ForecastResult) -> Section:
    rows = [
        {
            "segment": name,
            "forecast": each.total(),
            "mean_trip": each.mean_distance(),
            "model": title_and_id(each.model),
        }
        for name, each in result.segments.items()
    ]
    caption = f"Trips are in {result.snapshot.travel_costs.unit}. The rest of this report is about their sum."
    return Section("By segment", [frame_table(pd.DataFrame(rows), "The forecast for each segment", caption)])
