"""Charts of skill and of the spread of errors, by lead time where there are several leads and else by model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ...data import ratio
from ...metric_definitions import METRICS
from ...report.chart import fill_key
from ...report.items import Figure
from ...report.palette import GREY, INK, Pen
from ...report.plot import Plot, rows_plot
from ...report.scales import Linear, Log, Scale, Stretched, extent
from ...report.text import column
from ...scoring.bins import quantiles
from .scored_models import ScoredModels, scores_text

_QUARTILES = (0.25, 0.75)
# Each band's label, the quantiles at its ends, and its opacity. Each is drawn over the one before.
_BANDS = (("middle 75%", (0.125, 0.875), 0.2), ("50%", _QUARTILES, 0.3), ("25%", (0.375, 0.625), 0.45))
_MAX_PERCENT = 200  # on the axis of a cumulative curve
_SHOWN_SHARES = (0.05, 0.95)  # of each model's errors, between which a cumulative curve is drawn


def skill_by_lead(scored: ScoredModels, subset: str = "all") -> list[Figure]:
    """A chart for each of the main metrics, with a line for each model and baseline."""
    if len(scored.leads) < 2:
        return []
    scores, (scale, x) = [scored.scores(subset, lead) for lead in scored.leads], scored.lead_scale()
    figures = []
    wanted = dict.fromkeys((scored.rank_by, "rmse", "mae", "mape", "bias", "r2", "pearson_r2", "srmse"))
    defined = [name for name in wanted if any(name in table and table[name].notna().any() for table in scores)]
    for metric in defined[:6]:
        values = np.column_stack([table[metric].to_numpy() for table in scores])
        lines, caption = scored.lines(values), f"{METRICS[metric].meaning}.{scored.drawn_note}"
        if "mean" in scored.drawn and "mean" not in lines:
            ends = dict.fromkeys(scores_text(metric, np.array(extent(values[scored.index("mean")]))))
            caption += f" “{scored.plain_title('mean')}” is off the chart, at {' to '.join(ends)}."
        plot = Plot(scale, Linear(scored.metric_axis(metric), *lines.values()), span=2, height=240)
        if metric == "bias":
            plot.rule(y=0)
        for name, line in lines.items():
            plot.line(x, line, scored.pens[name], scored.plain_title(name), dots=len(x) <= 24)
        title = METRICS[metric].label + (_suffix(subset) or " by lead time")
        figures.append(Figure(title, plot.chart(), caption, name=f"skill_by_lead{_ending(subset)}", which=metric))
    return figures


def _suffix(subset: str) -> str:
    return ", above the threshold" if subset == "above" else ""


def _ending(subset: str) -> str:
    """The end of a figure's name."""
    return "_above" if subset == "above" else ""


class ErrorCharts:
    """The charts of one ``kind`` of error, ``percent`` or ``absolute``, in one subset of the values."""

    def __init__(self, scored: ScoredModels, kind: str, subset: str) -> None:
        self.scored, self.kind, self.subset = scored, kind, subset
        self.bins = scored.binning.percents if kind == "percent" else scored.binning.errors
        self.title = ("Percentage errors" if kind == "percent" else "Absolute errors") + _suffix(subset)
        self.axis = f"Error (% of observed {scored.noun})" if kind == "percent" else scored.axis("Absolute error")
        self.scope = ""
        if subset == "all" and (kind == "percent" or scored.noun == "flow"):
            self.scope = f" {scored.row.capitalize()}s with an observed {scored.noun} of zero are left out."

    def counts(self, model: str, lead: int) -> np.ndarray:
        """How many of a model's errors at a lead are in each bin."""
        errors, row = self.scored.charts.errors[self.subset][lead], self.scored.index(model)
        return errors.percent[row] if self.kind == "percent" else self.bins.folded(errors.signed[row])

    def quantiles(self, model: str, lead: int, shares: Sequence[float]) -> np.ndarray:
        """Quantiles of those errors."""
        return quantiles(self.counts(model, lead), self.bins.edges, shares)

    def median(self, model: str, lead: int) -> float:
        """The median of those errors."""
        return self.quantiles(model, lead, [0.5]).item()

    def _scale(self, *values: ArrayLike) -> Scale:
        """An axis that holds ``values``. It is stretched near 0 if the best model's errors would be a sliver."""
        best = [self.quantiles(self.scored.best, lead, _QUARTILES) for lead in self.scored.leads]
        typical = max(np.abs(extent(best)))
        if self.kind == "percent" and self.scored.binning.values.is_log:
            typical = min(typical, 100.0)
        if typical and np.ptp(extent(*values, 0)) > 10 * typical:
            return Stretched(self.axis.removesuffix(")") + "; log scale)", *values, 0, unit=typical / 3)
        return Linear(self.axis, *values, 0)

    def bands(self) -> Figure:
        """The median error, and the bands that hold the middle 25%, 50% and 75% of errors."""
        plot, colour, caption = self._bands_by_lead() if len(self.scored.leads) > 1 else self._bands_by_model()
        clear = np.cumprod([1 - opacity for _, _, opacity in _BANDS])
        plot.keys += [fill_key(label, colour, float(1 - share)) for (label, _, _), share in zip(_BANDS, clear)]
        return Figure(self.title, plot.chart(), caption + self.scope, name=f"{self.kind}_errors{_ending(self.subset)}")

    def _bands_by_lead(self) -> tuple[Plot, str, str]:
        """The plot, the colour of the bands in its legend, and its caption."""
        scored, (scale, x) = self.scored, self.scored.lead_scale()
        medians = {name: [self.median(name, lead) for lead in scored.leads] for name in scored.drawn}
        bands = [np.array([self.quantiles(scored.best, lead, ends) for lead in scored.leads]) for _, ends, _ in _BANDS]
        pen = scored.pens[scored.best]
        plot = Plot(scale, self._scale(*bands, *(line for name, line in medians.items() if name != "mean")))
        for (_, _, opacity), (low, high) in zip(_BANDS, map(np.transpose, bands)):
            plot.band(x, (low, high), pen.colour, opacity * 0.8)
        plot.rule(y=0)
        for name, line in medians.items():
            plot.line(x, line, scored.pens[name], scored.plain_title(name), dots=len(x) <= 24)
        return plot, pen.colour, "Lines are medians, and may run off the chart. The bands are those of the best model."

    def _bands_by_model(self) -> tuple[Plot, str, str]:
        scored, (lead,) = self.scored, self.scored.leads
        medians = [self.median(name, lead) for name in scored.ranking]
        bands = {name: [self.quantiles(name, lead, ends) for _, ends, _ in _BANDS] for name in scored.ranking}
        scale = self._scale([bands[name] for name in scored.drawn if name != "mean"])
        titles = [scored.plain_title(name) for name in scored.ranking]
        plot = rows_plot(titles, scale, column(medians, signed=self.kind == "percent", digits=2))
        plot.rule(x=0)
        for row, (name, median) in enumerate(zip(scored.ranking, medians)):
            for (_, _, opacity), (low, high) in zip(_BANDS, bands[name]):
                plot.bar(row, (low, high), scored.pens[name].colour, opacity * 1.3)
            plot.line([median, median], [row - 0.36, row + 0.36], Pen(INK))
        return plot, GREY, "The black line and the number are the median. A band may run off the chart."

    def cumulative(self) -> Figure:
        """For each model, the share of its errors that are within each size, at all leads together."""
        scored, edges = self.scored, self.bins.edges
        counts = {name: np.sum([self.counts(name, lead) for lead in scored.leads], axis=0) for name in scored.drawn}
        if self.kind == "percent":
            counts = {name: self.bins.folded(signed) for name, signed in counts.items()}
        ends = [quantiles(each, edges, _SHOWN_SHARES) for name, each in counts.items() if name != "mean"]
        high = max(extent(ends)[1], self.bins.unit)
        axis = self.axis.replace("Error (", "Size of the error (")
        x: Scale = Log(axis, max(extent(ends)[0], high / 1000), high)
        if self.kind == "percent":
            x = Linear(axis, 0, min(high, _MAX_PERCENT))
        plot, shown = Plot(x, Linear(f"{scored.row.capitalize()}s within it (%)", 0, 100, margin=0.01)), edges[1:] > 0
        for name in scored.drawn:
            shares = 100 * ratio(np.cumsum(counts[name]), counts[name].sum())
            plot.line(edges[1:][shown], shares[shown], scored.pens[name], scored.plain_title(name))
        caption = f"The higher a line, the more {scored.row}s that model gets this close.{scored.drawn_note}"
        return Figure(
            f"{self.title}: how often they are small",
            plot.chart(),
            caption + self.scope,
            name=f"cumulative_{self.kind}_errors{_ending(self.subset)}",
        )


def error_figures(scored: ScoredModels, subset: str = "all") -> list[Figure]:
    """Bands and cumulative curves of the percentage and the absolute errors."""
    kinds = [ErrorCharts(scored, kind, subset) for kind in ("percent", "absolute")]
    kinds = [errors for errors in kinds if any(errors.counts(scored.best, lead).any() for lead in scored.leads)]
    return [errors.bands() for errors in kinds] + [errors.cumulative() for errors in kinds]
