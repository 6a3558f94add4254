"""The scored models that a skill report is about, in one form for ``compare`` and for ``skill``."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...metric_definitions import METRICS
from ...models.registry import model_title, title_and_id
from ...report.items import Cell
from ...report.palette import pens
from ...report.scales import Linear, Scale, Slots, extent
from ...report.text import column, fixed
from ...scoring.metric_sums import Resampling
from ...scoring.value_charts import Binning, ValueCharts

MAX_DRAWN = 5  # models on one chart, besides the baselines


@dataclass(eq=False)
class ScoredModels:
    """Models and baselines with their scores, and the words in which the report speaks of the values.

    ``scores(subset, lead)`` gives the metrics by model. The subset is ``all``, ``nonzero`` or ``above`` (the
    threshold), and a lead of None stands for all leads together.
    """

    names: list[str]  # in the order of the sums
    baselines: list[str]
    ranking: list[str]  # the names, best first
    far_off: dict[str, float]  # the models that their total rules out, each with predicted over observed
    rank_by: str
    scores: Callable[[str, int | None], pd.DataFrame]
    resampling: Resampling
    binning: Binning
    charts: ValueCharts
    leads: dict[int, object]  # each lead's label
    lead_title: str
    noun: str  # what is predicted: flow or value
    unit: str  # and in what
    members: Sequence[str] = ()  # of ensembles, which need colours too

    def __post_init__(self) -> None:
        self.row = "pair" if self.noun == "flow" else "row"  # what has one observed value
        self.pooled = self.scores("all", None)  # the metrics that models are ranked on
        self.models = [name for name in self.ranking if name not in self.baselines]  # best first
        self.best = self.models[0]
        self.rivals = [name for name in self.models[1:] if name not in self.far_off]  # that could be used instead
        self.best_baseline = next(name for name in self.ranking if name in self.baselines)
        self.pens = pens(list(dict.fromkeys([*self.names, *self.members])), self.baselines)
        self.drawn = self.models[:MAX_DRAWN] + self.baselines  # what a chart of lines has room for
        self.drawn_note = f" The best {MAX_DRAWN} models are shown." if len(self.models) > MAX_DRAWN else ""

    def lines(self, values: np.ndarray, *marks: float) -> dict[str, np.ndarray]:
        """The rows of ``values`` to draw, by model, on an axis that also holds the values ``marks``.

        The mean baseline is left out where it would flatten the other lines.
        """
        lines = {name: values[self.index(name)] for name in self.drawn}
        others = {name: line for name, line in lines.items() if name != "mean"}
        room = np.ptp(extent(*others.values(), marks)) if others else 0
        return others if 0 < 4 * room < np.ptp(extent(*lines.values(), marks)) else lines

    def index(self, model: str | None = None) -> int:
        """The position of a model (by default the best) in any array that is by model."""
        return self.names.index(model or self.best)

    def cell(self, model: str) -> Cell:
        """A model's name and colour."""
        text = f"{self.plain_title(model)} (baseline)" if model in self.baselines else self.title(model)
        return Cell(text, colour=self.pens[model].colour)

    def title(self, model: str) -> str:
        """A model's plain title and its id. The fields of a user's table, which ``skill`` scores, have no titles."""
        return title_and_id(model) if self.noun == "flow" else model

    def plain_title(self, model: str) -> str:
        """``title`` without the id, for a chart."""
        return model_title(model) if self.noun == "flow" else model

    def axis(self, quantity: str) -> str:
        """An axis title for a quantity in the unit of the values."""
        return f"{quantity} ({self.unit})"

    def metric_axis(self, metric: str) -> str:
        """An axis title for a metric."""
        about = METRICS[metric]
        return self.axis(about.label) if about.has_unit else f"{about.label} ({about.best} is best)"

    def lead_scale(self) -> tuple[Scale, np.ndarray]:
        """An axis of the leads, and where each is on it."""
        labels = list(self.leads.values())
        if len(labels) > 12 and all(isinstance(label, int | float) for label in labels):
            return Linear(self.lead_title, np.array(labels), margin=0.02), np.array(labels, float)
        return Slots(self.lead_title, labels), np.arange(len(labels))


def scores_text(metric: str, values: Sequence[float] | np.ndarray | pd.Series) -> list[str]:
    """A metric's values, with the same decimals."""
    if METRICS[metric].best or metric == "destination_error":
        return [fixed(value, 0 if abs(value) >= 100 else 3) for value in values]
    return column(values, signed=True, digits=2) if metric == "bias" else column(values)
