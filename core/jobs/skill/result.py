"""The scores of a table of predictions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...errors import InputError
from ...metric_definitions import METRICS
from ...options import BASELINES, one_of
from ...scoring import far_off, rank
from ...scoring.table import TableScores
from ...wording import counted
from .columns import Grouping, InputColumns

MAX_SCORES = 1_000_000  # rows of the skill table


class SkillResult:
    """The scores of ``skill``, which the report reads. ``Skill`` adds the report, and lists the attributes."""

    def __init__(self, columns: InputColumns, threshold: float | None, rank_by: str) -> None:
        self.columns, self.notes, self.warnings = columns, columns.notes, columns.warnings
        size, predicted = len(columns.observed), dict(columns.predicted)
        # A table from ``compare`` brings its own baselines. Fields with those names and no others are models.
        self.baselines = [name for name in BASELINES if name in predicted and set(predicted) - set(BASELINES)]
        if "mean" not in self.baselines:
            self.baselines.append("observed_mean" if "mean" in predicted else "mean")
            predicted[self.baselines[-1]] = np.full(size, columns.observed.mean())
        lead = columns.lead.codes if columns.lead else np.zeros(size, np.int8)
        time = columns.time.codes if columns.time else None
        self.scores = TableScores(columns.observed, predicted, lead, time, threshold)
        self.rank_by = rank_by if rank_by != "auto" else "cpc" if self.scores.like_flows else "rmse"
        totals = {name: values.sum() for name, values in predicted.items() if name not in self.baselines}
        self.far_off = {}  # Only amounts have a total to be far off in.
        if self.scores.like_flows:
            self.far_off = far_off({name: total / columns.observed.sum() for name, total in totals.items()})
        self.ranking: list[str] = rank(self.scores.pooled(), self.rank_by, last=self.far_off)
        if self.scores.pooled()[self.rank_by].drop(self.baselines).isna().all():
            self.warnings.append(f"RANK_BY={self.rank_by} is undefined for every model, so their order means nothing.")
        self.best: str = next(name for name in self.ranking if name not in self.baselines)
        self.skill: pd.DataFrame = self._table()

    def __repr__(self) -> str:
        values = self.scores.pooled()[self.rank_by]
        scores = ", ".join(f"{name} {values[name]:.4g}" for name in self.ranking)
        return f"<Skill of {counted(len(self.columns.observed), 'row')}, best first by {self.rank_by}: {scores}>"

    def score(self, metric: str, model: str | None = None) -> float:
        """A metric of a model (by default the best) over all rows."""
        scores = self.scores.pooled()
        row = one_of("model", model or self.best, self.ranking)
        return float(scores.loc[row, one_of("metric", metric, list(scores.columns))])

    def groups(self, groupings: Sequence[Grouping]) -> tuple[np.ndarray, pd.DataFrame]:
        """Each row's position among the combinations of ``groupings`` that occur, and their labels in order."""
        codes, first = np.zeros(len(self.columns.observed), np.int64), np.zeros(1, np.intp)
        for grouping in groupings:
            _, first, codes = np.unique(codes * len(grouping.labels) + grouping.codes, True, True)
        labels = {each.name: pd.array(each.labels).take(each.codes[first]) for each in groupings}
        return codes, pd.DataFrame(labels, index=range(len(first)))

    def _table(self) -> pd.DataFrame:
        columns, names = self.columns, self.scores.names
        codes, labels = self.groups([*columns.by, *filter(None, [columns.lead])])
        if len(labels) * len(names) > MAX_SCORES:
            raise InputError(
                f"BY and LEAD make {len(labels):,} groups, and the limit is {MAX_SCORES // len(names):,} with this "
                "many models. Group by fewer fields."
            )
        scores = {name: values.ravel() for name, values in self.scores.metrics(codes).items()}
        if self.scores.threshold is not None:
            above = self.scores.sums(codes, "above").metrics()
            scores |= {f"{name}_above": values.ravel() for name, values in above.items()}
        # GeoPackage field names ignore case, and a writer takes a leading underscore for geometry.
        lead = ["lead"] if columns.lead else []
        taken, fields = {"model", "fid", *scores, *METRICS, *lead}, [grouping.name for grouping in columns.by]
        labels.columns = [f"by_{name}" if name.lower() in taken or name[0] == "_" else name for name in fields] + lead
        table = pd.concat([labels] * len(names), ignore_index=True)
        table.insert(0, "model", np.repeat(names, len(labels)))
        return pd.concat([table, pd.DataFrame(scores)], axis=1)
