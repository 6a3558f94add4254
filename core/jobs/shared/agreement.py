"""Charts of observed against predicted values, of skill by band, and histograms."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...data import ratio
from ...report.chart import Chart
from ...report.items import Figure
from ...report.palette import GREY, OBSERVED, TOO_HIGH, Pen
from ...report.plot import Plot
from ...report.scales import Linear, Log, Scale, Slots
from ...report.text import compact, exact, percent
from ...scoring.bins import EvenBins, LogBins, joined
from ...scoring.totals import Totals
from ...wording import counted
from .scored_models import ScoredModels


def lowess(x: np.ndarray, y: np.ndarray, weights: np.ndarray, share: float = 0.35) -> np.ndarray:
    """At each ``x``, a line fitted to the nearest ``share`` of the points with tricube weights.

    This is Cleveland (1979), Journal of the American Statistical Association 74, without the robustness step.
    """
    offsets = x[None, :] - x[:, None]
    bandwidth = np.sort(np.abs(offsets), axis=1)[:, min(len(x) - 1, max(3, math.ceil(share * len(x))))]
    local = weights * np.clip(1 - np.abs(offsets / (1.001 * bandwidth[:, None])) ** 3, 0, None) ** 3
    local /= local.sum(axis=1, keepdims=True)
    mean_x, mean_y = (local * offsets).sum(axis=1), local @ y
    centred = offsets - mean_x[:, None]
    return mean_y - mean_x * np.nan_to_num(ratio((local * centred) @ y, (local * centred**2).sum(axis=1)))


def scatter(scored: ScoredModels, model: str, ends: np.ndarray, zeros: bool) -> Figure:
    """Every observed value against its prediction, as counts in cells, with the 1:1 line and a lowess curve.

    Both axes run between ``ends``. With ``zeros``, logarithmic axes start with a strip for bin 0.
    """
    bins, counts = scored.binning.values, scored.charts.scatter[scored.index(model)]
    titles = [scored.axis(f"{which} {scored.noun}") for which in ("Predicted", "Observed")]
    starts, stops = bins.edges[:-1].copy(), bins.edges[1:].copy()
    if bins.is_log:
        strips = ("≈0", "0") if zeros else ("", "")
        x, y = (Log(title, ends, margin=0.005, zero=zero) for title, zero in zip(titles, strips))
        plot, starts[0], stops[0] = Plot(x, y, height=400), -x.strip, x.strip
    else:
        plot = Plot(*(Linear(title, ends, margin=0.005) for title in titles), height=400)
    # The strips of zeros may hold nearly everything, and must not wash out the rest.
    fullest = counts[int(bins.is_log) :, int(bins.is_log) :].max()
    base = next((base for base in (2, 3, 5, 10) if base**5 > fullest), 100)
    levels = np.searchsorted(base ** np.arange(5), counts, side="right")
    for level in range(1, levels.max() + 1):
        rows, columns = np.nonzero(levels == level)
        colour, opacity = scored.pens[model].colour, float(0.05 + 0.95 * (level / levels.max()) ** 1.3)
        label = f"{compact(base ** (level - 1))}+"
        plot.boxes((starts[columns], stops[columns]), (starts[rows], stops[rows]), colour, opacity, label)
    plot.line(ends, ends, Pen(GREY, "5 4", width=1.4), "1:1")
    along, curve = _trend(scored, model)
    plot.line(along, np.where(curve >= ends[0], curve, np.nan), OBSERVED, "lowess" if len(along) else "")
    included = ", zeros included" if bins.is_log and counts[0].any() else ""
    caption = (
        f"All {counted(counts.sum(), scored.row)}, counted in cells. The lowess curve is the average observed "
        f"{scored.noun} at each prediction{included}: where it is under the 1:1 line, the model predicts too much."
    )
    if bins.is_log and counts[:, 0].any():
        caption += f" ≈0 is under {compact(bins.edges[1])}."
    title = f"Observed against predicted: {scored.plain_title(model)}"
    return Figure(title, plot.chart(), caption, name="scatter", which=model)


def _trend(scored: ScoredModels, model: str) -> tuple[np.ndarray, np.ndarray]:
    """The lowess curve through the mean observed value of each bin of predictions."""
    charts, row, is_log = scored.charts, scored.index(model), scored.binning.values.is_log
    counts = charts.scatter[row]
    weights = counts[int(is_log) :].sum(axis=0)  # On a log axis, only observed values above 0 carry weight.
    sums = np.array([charts.observed_by_prediction[row], charts.predicted_by_prediction[row], counts.sum(0), weights])
    if is_log:
        # A bin with nothing but zeros is joined to the next, or the logarithm would drop it.
        sums = joined(sums, np.r_[1, 2 + np.flatnonzero(weights[1:-1]), len(weights)])
    observed, predicted, count, weights = sums[:, sums[-1] > 0]
    x, y = predicted / count, observed / count
    if len(x) < 3:
        return x[:0], y[:0]
    return x, np.exp(lowess(np.log(x), np.log(y), np.sqrt(weights))) if is_log else lowess(x, y, weights)


def scatters(scored: ScoredModels) -> list[Figure]:
    """For the best model, and on the same axes for its best rival that is not a constant."""
    rivals = [name for name in scored.ranking if name not in (scored.best, "mean")]
    names, bins = [scored.best, *rivals[:1]], scored.binning.values
    counts, first = np.sum([scored.charts.scatter[scored.index(name)] for name in names], axis=0), int(bins.is_log)
    used = first + np.flatnonzero((counts.sum(axis=0) + counts.sum(axis=1))[first:])
    ends = bins.edges[[used[0], used[-1] + 1] if len(used) else [first, -1]]
    return [scatter(scored, name, ends, bool(counts[0].any() or counts[:, 0].any())) for name in names]


def bands(bins: LogBins | EvenBins, weights: np.ndarray, limit: int = 7) -> tuple[np.ndarray, list[str]]:
    """The cuts that join ``bins`` into at most ``limit`` bands with round ends, and the names of the bands.

    The first and the last band are open, and take the bins with the outer 1% of the ``weights``.
    """
    running = np.cumsum(weights) / weights.sum()
    first, last = np.searchsorted(running, [0.01, 0.99])
    inner = np.arange(max(first + 1, int(bins.is_log) + 1), last + 1)
    if isinstance(bins, LogBins):
        power = np.floor(np.log10(bins.edges[inner]) + 1e-9)
        mantissa = (bins.edges[inner] / 10**power).round(2)
        choices = [inner, inner[np.isin(mantissa, (1, 1.6, 2.5, 4, 6.3))], inner[np.isin(mantissa, (1, 2, 5))]]
        choices += [inner[np.isin(mantissa, (1, 3.2))]] + [inner[(mantissa == 1) & (power % n == 0)] for n in (1, 2, 3)]
    else:
        choices = [inner[(inner + bins.first) % stride == 0] for stride in (1, 2, 5, 10, 20, 50)]
    cuts = next((choice for choice in choices if len(choice) < limit), inner[:0])
    ends = [compact(edge) if bins.is_log else exact(float(f"{edge:.13g}")) for edge in bins.edges[cuts]]
    if not ends:
        return np.array([0, bins.size]), ["all"]
    joint = " to\n" if ends[0].startswith("−") or max(map(len, ends)) > 3 else "–"
    return np.r_[0, cuts, bins.size], [f"<{ends[0]}", *map(joint.join, zip(ends, ends[1:])), f"≥{ends[-1]}"]


def band_lines(
    scored: ScoredModels, names: Sequence[str], title: str, axis: str, values: np.ndarray, *marks: float
) -> Chart:
    """A line for each model across named bands. The axis holds ``marks``."""
    lines = scored.lines(values, *marks)
    y = Linear(axis, *lines.values(), marks, margin=0.03)
    plot = Plot(Slots(title, names), y)
    plot.rule(y=0)
    for name, line in lines.items():
        plot.line(range(len(names)), line, scored.pens[name], scored.plain_title(name), dots=True)
    return plot.chart()


def flow_bands(
    scored: ScoredModels, what: str, title: str, bins: LogBins | EvenBins, totals: Totals, common: np.ndarray, note: str
) -> list[Figure]:
    """CPC and bias by band, from the ``totals`` of each bin, and Σ min(o, p) by model and bin in ``common``."""
    cuts, names = bands(bins, totals.observed)
    filled = joined(totals.observed + totals.predicted.sum(axis=0), cuts) > 0
    names = [name for name, used in zip(names, filled) if used]
    observed, predicted, common = (joined(x, cuts)[..., filled] for x in (totals.observed, totals.predicted, common))
    if np.count_nonzero(observed) < 2:
        return []
    cpc, bias = ratio(2 * common, observed + predicted), 100 * ratio(predicted - observed, observed)
    shares = ", ".join(percent(share) for share in observed / observed.sum())
    cpc_chart = band_lines(scored, names, title, scored.metric_axis("cpc"), cpc, 0, 1)
    bias_chart = band_lines(scored, names, title, "Error of the total (% of observed)", bias, -5, 5)
    caption = f"From left to right, the bands hold {shares} of the observed total.{scored.drawn_note}"
    return [
        Figure(f"CPC by {what}", cpc_chart, caption, name=f"cpc_by_{what.split()[0]}"),
        Figure(
            f"Bias by {what}",
            bias_chart,
            f"Above zero, a model predicts too much. {note}",
            name=f"bias_by_{what.split()[0]}",
        ),
    ]


def by_size(scored: ScoredModels) -> list[Figure]:
    """Skill by the size of the observed value."""
    bins, totals, absolute = scored.binning.values, scored.charts.by_size, scored.charts.absolute_by_size
    what, title = f"size of {scored.noun}", scored.axis(f"Observed {scored.noun}")
    note = f"Grouping by the observed {scored.noun} makes any model look too high on small ones and too low on large."
    if not bins.is_log:
        cuts, names = bands(bins, totals.count)
        figures = []
        errors = totals.predicted - totals.observed
        for label, sums, caption in (("MAE", absolute, "The average size of an error."), ("Bias", errors, note)):
            means = ratio(joined(sums, cuts), joined(totals.count, cuts))
            chart = band_lines(scored, names, title, scored.axis(label), means, 0) if len(names) > 1 else None
            figures.append(Figure(f"{label} by {what}", chart, caption, name=f"{label.lower()}_by_size"))
        return figures
    if not totals.observed.any():
        return []
    if totals.count[0]:  # Bin 0 holds the zeros.
        share = percent(ratio(totals.predicted[:, 0], totals.predicted.sum(axis=1))[scored.index()])
        note += f" The best model puts {share} of its total on {scored.row}s that had none, which are not shown."
    common = (totals.observed + totals.predicted - absolute) / 2  # min(o, p) = (o + p − |p − o|) / 2
    shown = np.arange(bins.size) > 0
    return flow_bands(scored, what, title, bins, totals.map(lambda sums: sums * shown), common * shown, note)


def even_cuts(used: np.ndarray, limit: int) -> np.ndarray:
    """The cuts that join the bins from the first ``used`` one to the last into at most ``limit`` of one width."""
    first, last = np.flatnonzero(used)[[0, -1]]
    stride = math.ceil((last + 1 - first) / limit)
    return np.minimum(np.arange(first, last + 1 + stride, stride), len(used))


def histogram(title: str, counted_as: str, bins: LogBins | EvenBins, counts: np.ndarray, span: int) -> Chart | None:
    """A histogram of binned values. On a log axis, bin 0 is left out."""
    used = (counts > 0) & (np.arange(bins.size) >= bins.is_log)
    if not used.any():
        return None
    cuts = even_cuts(used, min(30, 6 + int(2 * math.sqrt(counts[used].sum()))))
    edges, heights = bins.edges[cuts], joined(counts, cuts)
    x: Scale = Log(title, edges) if bins.is_log else Linear(title, edges)
    plot = Plot(x, Linear(counted_as, heights, 0, whole=True), span=span, height=210)
    plot.boxes((edges[:-1], edges[1:]), (0, heights), "#8794a3", edge=1)
    return plot.chart()


def value_histogram(scored: ScoredModels, span: int) -> Figure:
    """A histogram of the observed values that were scored."""
    bins, counts = scored.binning.values, scored.charts.by_size.count
    chart = histogram(scored.axis(f"Observed {scored.noun}"), f"{scored.row.capitalize()}s", bins, counts, span)
    share = counts[0] / counts.sum() if bins.is_log else 0
    zeros = f", of which {percent(share)} are zero and not shown" if share else ""
    return Figure(
        f"Observed {scored.noun}s",
        chart,
        f"The {counted(counts.sum(), f'scored {scored.row}')}{zeros}.",
        name="observed_values",
    )


def series(
    scored: ScoredModels, times: Slots, axis: str, observed: np.ndarray, predicted: np.ndarray, threshold: float | None
) -> Chart:
    """Observed and predicted values over time, with a line at any ``threshold``. ``predicted`` is by model and time."""
    steps = np.arange(len(observed))
    lines = [("observed", observed, OBSERVED)]
    lines += [(scored.plain_title(name), predicted[scored.index(name)], scored.pens[name]) for name in scored.drawn]
    scale = Linear(axis, *(values for _, values, _ in lines), [] if threshold is None else threshold)
    plot = Plot(times, scale, span=6)
    for at, (name, values, pen) in enumerate(lines):
        count = np.isfinite(values).sum()
        # Forecasts of a single period would hide each other, so they stand side by side.
        aside = (at - len(lines) / 2) * min(0.9 / len(lines), 0.009 * len(steps)) if count == 1 and at else 0
        plot.line(steps + aside, values, pen if count < 120 else replace(pen, width=1.1), name, dots=count <= 40)
    if threshold is not None:
        plot.rule(y=threshold, pen=Pen(TOO_HIGH, "6 3", width=1.2), label=f"threshold, {exact(threshold)}")
    return plot.chart()
