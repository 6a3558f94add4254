"""Where the best model of a comparison fails: by distance, on the map, and pair by pair."""

import numpy as np

from ...data import OTHER_SIDE, Snapshot, largest_first, ratio
from ...models.registry import model_title
from ...report.chart import fill_key
from ...report.items import Figure, Heading, ReportItem, Section, Table
from ...report.maps import MAX_PLACES, flow_map, place_map
from ...report.palette import OBSERVED, PALE, TOO_HIGH, TOO_LOW
from ...report.plot import Plot, bars, rows_plot
from ...report.scales import Linear, Log
from ...report.text import column, number, percent, shortened
from ...scoring.bins import joined
from ...scoring.flow_charts import DISTANCES, FlowCharts, LargestPairs, WorstPairs
from ...scoring.flows import PeriodSums, SampleSums, StepAndLead
from ...wording import counted
from ..shared.agreement import by_size, even_cuts, flow_bands, scatters
from ..shared.flow_report import backdrop_of
from ..shared.scored_models import ScoredModels
from .result import ComparisonResult

MAX_BARS = 16  # as high as a map
MIN_MAPPED = 40  # flows on the map, however few the places


def distance_word(snapshot: Snapshot) -> str:
    """What separates places: distance, or cost where there is a cost table."""
    return "distance" if snapshot.travel_costs.costs is None else "cost"


def distance_title(snapshot: Snapshot) -> str:
    """An axis title for the distance or cost."""
    return f"{distance_word(snapshot).capitalize()} ({snapshot.travel_costs.unit})"


def failures(comparison: ComparisonResult, scored: ScoredModels) -> Section:
    """The section "Where does it fail?"."""
    sums, charts = comparison.scores.samples[comparison.sample], comparison.scores.charts
    items: list[ReportItem] = [*scatters(scored)]
    items += [Heading("By distance"), *_distance_figures(scored, charts, comparison.data.snapshot)]
    items += [Heading("By size of flow"), *by_size(scored)]
    items += [Heading("Place by place"), *_maps(scored, charts.largest, sums.last)]
    items += [Heading("Pair by pair"), _worst(scored, charts.worst[scored.index()], sums)]
    return Section("Where does it fail?", items)


def _distance_figures(scored: ScoredModels, charts: FlowCharts, snapshot: Snapshot) -> list[Figure]:
    totals, title, left_out = charts.by_distance, distance_title(snapshot), charts.observed_without_distance
    if not totals.observed.any():
        return []
    share = left_out / (left_out + totals.observed.sum())
    note = f"{percent(share)} of the flow has no distance, and is left out." if left_out else ""
    by_band = flow_bands(scored, distance_word(snapshot), title, DISTANCES, totals, charts.common_by_distance, note)
    return [*_trip_lengths(scored, charts, title, snapshot.travel_costs.unit), *by_band]


def _trip_lengths(scored: ScoredModels, charts: FlowCharts, title: str, unit: str) -> list[Figure]:
    """The trip length distribution, and the mean flow of a pair by distance."""
    totals, best = charts.by_distance, scored.index()
    used = (totals.count > 0) & (np.arange(DISTANCES.size) > 0)  # Bin 0 starts at 0, which a log axis cannot show.
    if used.sum() < 2:
        return []
    cuts = even_cuts(used, min(24, 3 + int(np.sqrt(totals.count.sum()) / 2)))
    edges, bands = DISTANCES.edges[cuts], totals.map(lambda sums: joined(sums, cuts))
    middles, filled = np.sqrt(edges[1:] * edges[:-1]), bands.count > 0
    drawn = {name: scored.index(name) for name in scored.drawn if name != "mean"}
    observed_share = 100 * ratio(bands.observed, totals.observed.sum())
    predicted_share = 100 * ratio(bands.predicted, totals.predicted.sum(axis=1, keepdims=True))
    observed_mean, predicted_mean = ratio(bands.observed, bands.count), ratio(bands.predicted, bands.count)

    shares = Linear("Share of the flow (%)", observed_share, predicted_share[list(drawn.values())], 0)
    lengths = Plot(Log(title, edges), shares)
    lengths.boxes((edges[:-1], edges[1:]), (0, observed_share), PALE, label="observed", edge=1)
    decay = Plot(Log(title, edges), Log(scored.axis("Mean flow"), observed_mean, predicted_mean[best]))
    for name, model in reversed(drawn.items()):  # The best is drawn last, on top, but comes first in the legends.
        lengths.line(middles, predicted_share[model], scored.pens[name], model_title(name))
        decay.line(middles[filled], predicted_mean[model, filled], scored.pens[name], model_title(name))
    decay.dots(middles, observed_mean, OBSERVED, "observed")
    lengths.keys[1:], decay.keys = lengths.keys[:0:-1], decay.keys[::-1]

    observed = number(charts.observed_travel / totals.observed.sum())
    predicted = number(ratio(charts.predicted_travel, totals.predicted.sum(axis=1))[best])
    average = f"The average is {observed} {unit} as observed, and {predicted} {unit} by “{model_title(scored.best)}”."
    return [
        Figure("How far the flow travels", lengths.chart(), average + scored.drawn_note, name="trip_lengths"),
        Figure(
            "Flow per pair, by how far apart they are",
            decay.chart(),
            "Pairs with no flow count too.",
            name="flow_by_distance",
        ),
    ]


def _maps(scored: ScoredModels, largest: LargestPairs, period: PeriodSums) -> list[Figure]:
    """The largest flows of a period, and the errors in its places' totals."""
    when = "" if period.snapshot.period is None else f" in {period.snapshot.period}"
    figures = _largest_flows(scored, largest, period.snapshot, when)
    for side in ("destination", "origin"):
        places, totals = period.snapshot.side(side), period.totals[side]
        errors = totals.predicted[scored.index()] - totals.observed
        share = float(ratio(np.abs(errors).sum(), totals.observed.sum()))
        if share < 1e-4 or not errors.any():  # A constrained model meets these totals.
            continue
        lon = np.where((totals.count > 0) & ~places.remote, places.lon, np.nan)
        backdrop = backdrop_of(places, period.snapshot.side(OTHER_SIDE[side]))
        labels = ("predicted too low", "predicted too high")
        chart = place_map(
            lon,
            places.lat,
            errors,
            labels,
            ids=places.labels,
            focus=places.inside,
            backdrop=backdrop,
            unit=period.snapshot.flow_unit,
        )
        caption = "A circle's area is the size of the error."
        if np.isfinite(lon).sum() > MAX_PLACES:
            caption += f" The largest {MAX_PLACES:,} are drawn."
        figures.append(Figure(f"Error in each {side}'s total{when}", chart, caption, name=f"{side}_error_map"))
        at = largest_first(np.abs(errors), MAX_BARS)
        colours = [TOO_HIGH if error > 0 else TOO_LOW for error in errors[at]]
        texts = [percent(part, signed=True) for part in ratio(errors[at], totals.observed[at])]
        chart = bars(list(places.labels[at]), errors[at], scored.axis("Predicted less observed"), colours, texts)
        caption = f"On the right is each error as a share of the place's flow. The errors of all {side}s come to "
        figures.append(
            Figure(
                f"The {side}s with the largest errors",
                chart,
                f"{caption}{percent(share)} of the flow.",
                name=f"{side}_errors",
            )
        )
    return figures


def _largest_flows(scored: ScoredModels, pairs: LargestPairs, snapshot: Snapshot, when: str) -> list[Figure]:
    """A map of about three flows for each place, and a chart of the very largest if there is room beside it."""
    pairs = pairs.take(slice(max(MIN_MAPPED, 3 * sum(snapshot.shape) // 2)))
    i, j, observed, predicted = pairs.origin, pairs.destination, pairs.observed, pairs.predicted[scored.index()]
    starts, ends = snapshot.origins, snapshot.destinations
    positions = np.array([starts.lon[i], starts.lat[i], np.where(ends.remote[j], np.nan, ends.lon[j]), ends.lat[j]])
    classes = {"over 20% too low": TOO_LOW, "within 20%": "#8a929d", "over 20% too high": TOO_HIGH}
    which = np.array(list(classes))[np.searchsorted([0.8, 1.2], predicted / observed)]
    keys = [fill_key(label, colour, 0.8) for label, colour in classes.items()]
    backdrop = backdrop_of(starts, ends)
    chart = flow_map(positions, observed, [classes[label] for label in which], keys, backdrop)
    drawn = np.isfinite(positions).all(axis=0)
    caption = (
        f"The {counted(int(drawn.sum()), 'largest observed flow')} between two places{when}, curving clockwise from "
        f"origin to destination. The best model is within 20% on {(which[drawn] == 'within 20%').sum():,} of them."
    )
    figures = [Figure("The largest flows, and how they were predicted", chart, caption, name="flow_map")]
    if len(observed) and (chart is None or chart.span < 6):
        ids = zip(starts.labels[i[:MAX_BARS]], ends.labels[j[:MAX_BARS]])
        labels = [f"{shortened(str(start), 14)} → {shortened(str(end), 14)}" for start, end in ids]
        rows = np.arange(len(labels))
        plot = rows_plot(labels, Linear(scored.axis("Flow per pair"), observed[rows], predicted[rows], 0))
        plot.bar(rows, (0, observed[rows]), PALE, label="observed")
        plot.dots(predicted[rows], rows, scored.pens[scored.best], model_title(scored.best))
        figures.append(Figure("The very largest", plot.chart(), f"Origin → destination{when}.", name="largest_flows"))
    return figures


def _worst(scored: ScoredModels, pairs: WorstPairs, sums: SampleSums) -> Table:
    pairs, snapshot = pairs.take(pairs.size > 0), sums.last.snapshot  # Every period has the same places.
    observed, predicted = pairs.observed, pairs.predicted[scored.index()]
    columns = {"Origin": snapshot.origins.labels[pairs.origin].tolist()}
    columns["Destination"] = snapshot.destinations.labels[pairs.destination].tolist()
    if snapshot.period is not None:
        columns["Period"] = [str(sums.periods[key].snapshot.period) for key in map(StepAndLead, pairs.step, pairs.lead)]
    if len(sums.leads) > 1:
        columns["Lead"] = column(pairs.lead)
    columns[distance_title(snapshot)] = column(pairs.distance)
    columns |= {"Observed": column(observed), "Predicted": column(predicted)}
    columns["Error"] = column(predicted - observed, signed=True)
    columns["Error (%)"] = [percent(share, True) for share in ratio(predicted - observed, observed)]
    scores = scored.pooled.loc[scored.best]
    share = float(ratio(pairs.size.sum(), scores["mae"] * scores["n"]))
    caption = f"These hold {percent(share)} of all absolute error. Look for a cause that the model cannot know, "
    caption += "or a fault in the data."
    title = f"The worst predictions of {scored.title(scored.best)}"
    return Table(list(columns), list(zip(*columns.values())), title, caption, words=(0, 1))
