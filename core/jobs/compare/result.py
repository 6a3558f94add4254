"""The scores and predictions of the models in a comparison."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ...data import SIDES, name_fields, pair_frame, ratio
from ...errors import InputError
from ...fitting import Batch, Evaluation, Fold, Model, Validation, adjustment_of
from ...inputs.flowdata import FlowData
from ...models.registry import title_and_id
from ...options import BASELINES, one_of
from ...runtime import stage
from ...scoring import far_off, rank, score_flows
from .lines import largest_lines
from .rising_flows import rising_flows_warning
from .withheld import withheld_notes, withheld_table

NO_DESTINATION_MASS = (
    "The destinations have no mass, so only their own flows tell a large one from a small one, and a new one's total "
    "is much less accurate. Give DESTINATION_MASS, a field such as floor space or staff."
)


@dataclass(eq=False, repr=False)
class ComparisonResult:
    """Fits and scores the ``candidates``, and hands out the results. ``api.Comparison`` adds the files to write."""

    data: FlowData
    candidates: dict[str, Model]  # the models and baselines, unfitted
    validation: Validation
    rank_by: str
    max_lines: int
    threshold: float | None
    folds: list[Fold] | None = None  # Left out, ``validation`` makes them.

    def __post_init__(self) -> None:
        data, models, validation = self.data, self.candidates, self.validation
        self.scheme = validation.scheme_for(data)
        self.sample = "fitted" if self.scheme == "none" else "held_out"  # what models are ranked on
        folds = self.folds or validation.split(data)
        is_whole = self.scheme == "none" and folds[0].train.follows_cycles
        self.all_data = folds[0].train if is_whole else validation.whole(data)
        titles = ", ".join(map(title_and_id, models))
        with stage(0, 0.7, f"Fitting {titles}" + (f" on {len(folds)} folds" if len(folds) > 1 else "")):
            self.evaluation = Evaluation(folds, models)
        self.models = [name for name in self.evaluation.names if name not in BASELINES]
        if not self.models:
            raise InputError(" ".join(self.evaluation.skipped.values()))
        with stage(0.7, 1, "Scoring"):
            self.scores = score_flows(self.evaluation, self.threshold)
        sums = self.scores.samples[self.sample].pooled()
        self.total_ratios = dict(zip(self.scores.names, ratio(sums.predicted[:, 0], sums.observed)))  # Σp / Σo
        # Published counts are those that happened to be large, so a good model falls short of their total.
        least = 1.0 if data.has_withheld else 0.0
        self.far_off = far_off({name: max(self.total_ratios[name], least) for name in self.models})
        # Best first, with the baselines. A model that is far off in its total comes last, however well it scores.
        self.ranking: list[str] = rank(self.scores.pooled(self.sample), self.rank_by, last=self.far_off)
        self.best = next(name for name in self.ranking if name in self.models)

    def __repr__(self) -> str:
        scores = ", ".join(f"{name} {self.score(self.rank_by, name):.3g}" for name in self.ranking)
        return f"<Comparison, validation={self.scheme}, best model {self.best}. {self.rank_by}: {scores}>"

    @property
    def together(self) -> ComparisonResult:
        """The result for all segments together, whose tables have no column ``segment``."""
        return self

    @property
    def segments(self) -> dict[str, ComparisonResult]:
        """Each segment's own result, if the flows have any."""
        return {}

    @property
    def pooled(self) -> ComparisonResult:
        """What the result would be without segments."""
        return self

    @cached_property
    def skill(self) -> pd.DataFrame:
        """Every metric, with a row for each model, sample and lead."""
        return self.scores.skill()

    def score(self, metric: str, model: str | None = None) -> float:
        """A metric of a model (by default the best) on the pairs that models are ranked on, pooled over leads."""
        scores = self.scores.pooled(self.sample)
        return float(scores.loc[self._name(model), one_of("metric", metric, list(scores.columns))])

    def _name(self, model: str | None) -> str:
        return self.best if model is None else one_of("model", model, self.evaluation.names)

    def tested(self, model: str | None = None) -> Model:
        """A model (by default the best) as fitted on the last fold. It is a copy, so a refit changes nothing here."""
        return copy(self.evaluation.models[-1][self._name(model)])

    def refitted(self, model: str | None = None) -> Model:
        """A model (by default the best) fitted on all the data. It is a copy too."""
        return copy(self.candidates[self._name(model)].shared_fit(self.all_data))

    @cached_property
    def fold_skill(self) -> pd.DataFrame:
        """Every metric of the pairs that models are ranked on, with a row for each model, fold and lead."""
        return self.scores.fold_skill(self.sample)

    @cached_property
    def _tested_tables(self) -> dict[str, dict[str, pd.DataFrame]]:
        """By model, the ``Model.tables`` of its fit in the last fold. Some take a while to make."""
        return {model: self.tested(model).tables() for model in self.models}

    def table(self, name: str, *, refit: bool = False) -> pd.DataFrame:
        """One of ``Model.tables`` for all models that have it, with a ``model`` column. Empty if none has."""
        fits = {model: tables[name] for model, tables in self._tested_tables.items() if name in tables}
        if refit:
            fits = {model: self.refitted(model).tables()[name] for model in fits}
        if not fits:
            return pd.DataFrame({"model": pd.Series(dtype=str)})
        return pd.concat(fits, names=["model", None]).reset_index(level=0).reset_index(drop=True)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The coefficients of every model that has some, from its fit on all the data."""
        columns = ["model", "term", "estimate", "std_error", "ci_low", "ci_high"]
        return self.table("coefficients", refit=True).reindex(columns=columns)

    @cached_property
    def withheld(self) -> pd.DataFrame:
        """For each period: how many ``cells`` are withheld, their ``estimated`` flow, and the ``published`` flow."""
        return withheld_table(self.data)

    @property
    def notes(self) -> list[str]:
        """What was found and handled, in the data and in the fits."""
        skipped = [f"{name} was skipped. {reason}" for name, reason in self.evaluation.skipped.items()]
        closed = self.tested().closures_.notes(self.data.snapshot) if self.scheme == "temporal" else []
        of_fits = [f"{name}: {text}" for name in self.models for text in self._reported(name).notes_]
        adjustment = adjustment_of(self.evaluation.folds[-1].train)
        followed = adjustment.cycles.notes() if adjustment else []
        of_data = [*self.data.notes, *withheld_notes(self.data)]
        if self.data.snapshot.destinations.mass_name is None:
            of_data.append(NO_DESTINATION_MASS)
        return [*of_data, *followed, *skipped, *closed, *dict.fromkeys(of_fits)]

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the results."""
        fits = {name: [self._reported(name), *(fold[name] for fold in self.evaluation.models)] for name in self.models}
        of_fits = [f"{name}: {text}" for name in self.models for fit in fits[name] for text in fit.warnings_]
        for name, times in self.far_off.items():
            of_fits.append(f"{name}: It predicts {times:.3g} times the observed total, so do not use it.")
        return [*filter(None, [self.rising_flows]), *self.data.warnings, *dict.fromkeys(of_fits)]

    @cached_property
    def rising_flows(self) -> str | None:
        """The warning that flows rise with distance or cost, if they do in any fit."""
        return rising_flows_warning({name: self._reported(name) for name in self.models}, self.data.observed[-1])

    def _reported(self, name: str) -> Model:
        """The fit that the results quote. Coefficients come from all the data, and all else from the last fold."""
        return self.refitted(name) if "coefficients" in self._tested_tables[name] else self.tested(name)

    @cached_property
    def lines(self) -> pd.DataFrame:
        """The best model's flows in the last period, up to ``max_lines`` of the largest, with their ends' positions."""
        return largest_lines(self.evaluation, self.best, self.sample, self.max_lines)

    def prediction_chunks(self) -> Iterator[pd.DataFrame]:
        """``predictions`` in pieces, for tables too large for memory."""
        return self.evaluation.map(_prediction_table, self.sample)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Every scored pair, with a column for each model."""
        return pd.concat(self.prediction_chunks(), ignore_index=True)

    def totals(self, side: str) -> pd.DataFrame:
        """The best model's observed and predicted total, and error, for each ``origin`` or ``destination``."""
        return self.scores.totals(one_of("side", side, SIDES), self.best, self.sample)


def _prediction_table(batch: Batch) -> pd.DataFrame:
    batch, snapshot = batch.shown(), batch.snapshot
    fields = {"period": snapshot.period, "lead": batch.lead, "fold": batch.fold, "observed": batch.observed}
    ids = snapshot.origins.ids, snapshot.destinations.ids
    ends = batch.origin, batch.destination
    names = name_fields(snapshot.origins, snapshot.destinations, *ends)
    return pair_frame(*ids, *ends, {**fields, **batch.predicted, **names}, categories=False).copy()
