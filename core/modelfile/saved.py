"""What a model file holds: a fitted model, and all that forecasts and scenarios need beside it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..data import SIDES, Pairs, PairTable, PeriodFlows, Predictor, Snapshot, Withheld, union
from ..errors import InputError
from ..fitting import Cycles, Model
from ..inputs import Geography
from ..inputs.flowdata import FlowData
from ..intervals.bounds import Intervals
from ..intervals.errors import IntervalErrors
from ..memo import Memo
from ..options import MIN_SHARED_COUNT, checks_keywords
from ..stored import Stored, file_keys
from ..whatif.pull import PullModel
from ..whatif.substitution import Substitution
from ..wording import counted
from . import archive
from .past_totals import PastTotals
from .xgboost_check import XGBoostCheck


@dataclass(eq=False)
class LastFlows(Stored):
    """The last observed period, or where the flows have ``cycles``, an average period of the last one."""

    FILE_KEYS = file_keys("flows unknown unobserved estimated estimated_below cycles", scene="snapshot")

    snapshot: Snapshot
    flows: PairTable
    unknown: PairTable
    unobserved: dict[str, np.ndarray]
    cycles: Cycles | None = None
    # Where counts were withheld, ``flows`` holds estimates: on the pairs with these codes, and all below this size.
    estimated: np.ndarray | None = None
    estimated_below: float = 0.0

    @classmethod
    def of(cls, period: PeriodFlows, cycles: Cycles | None = None) -> LastFlows:
        """What is stored of a period."""
        return cls(period.snapshot, period.flows, period.unknown, period.unobserved, cycles)

    def with_estimates(self, withheld: Withheld | None, hides_small_counts: bool) -> LastFlows:
        """These flows, marked with the pairs on which ``withheld`` counts were filled in."""
        if withheld is None:
            return self
        below = withheld.most_of_unlisted and withheld.most_of_unlisted + withheld.unit
        if hides_small_counts:  # A list of the withheld pairs would show that the other small counts were published.
            below = max(below, MIN_SHARED_COUNT)
        codes = withheld.most_of_listed.codes[withheld.most_of_listed.values > 0]
        return replace(self, estimated=codes[self.flows.at(codes) >= below], estimated_below=below)

    def is_estimate(self, codes: np.ndarray) -> np.ndarray:
        """Which of some pairs may hold an estimate of a withheld count, which must not be shown as observed."""
        if self.estimated is None:
            return np.zeros(codes.shape, bool)
        return np.asarray(np.isin(codes, self.estimated) | (self.flows.at(codes) < self.estimated_below))

    def as_period(self) -> PeriodFlows:
        """The reverse of ``of``."""
        no_flows = PairTable.empty(self.snapshot.shape)
        return PeriodFlows(self.snapshot, self.flows, self.unknown, no_flows, unobserved=self.unobserved)


@dataclass(eq=False)
class Forecaster(Stored):
    """What forecasts the places that have observed flows. The model that is best for a new place often is not."""

    FILE_KEYS = file_keys("name model reason")

    name: str
    model: Model | None  # None repeats the last observed flows
    reason: str  # why it was chosen, as a sentence for the user


@dataclass(eq=False, repr=False)
class SavedModel(Stored, Memo):
    """What a model file holds, and what ``predict`` and ``scenario`` work from.

    Beside the fitted ``model`` and its ``name``, that is the places and costs of every period (``geography``), the
    slopes by which a scenario moves flow (``pull_model``), and the errors on held-out flows (``interval_errors``).
    The ``forecaster`` may take the place of ``model`` for the places that have observed flows. The baselines of
    scenarios are cached here.

    If the flows had ``segments``, each has a ``SavedModel`` of its own, whose flows are added up. This one is then the
    pooled model, which gives the intervals of that sum.
    """

    FILE_KEYS = file_keys(
        "name model geography last warnings forecaster hides_small_counts substitution segments past_totals",
        calibration="interval_errors",
        response="pull_model",
        probe="xgboost_check",
        seen="fitted_places",
    )

    name: str
    model: Model
    geography: Geography
    pull_model: PullModel
    interval_errors: IntervalErrors
    fitted_places: dict[str, np.ndarray]  # by side: the keys of the places that the model was fitted on
    last: LastFlows | None = None  # None for a model made without flows
    warnings: list[str] = field(default_factory=list)
    xgboost_check: XGBoostCheck | None = None
    forecaster: Forecaster | None = None  # None where there was no choice: ``model`` then predicts every place
    hides_small_counts: bool = False  # whether it was made from protected flows (see ``disclosure``)
    substitution: Substitution | None = None  # None where it was not learned: the default then applies
    segments: dict[str, SavedModel] = field(default_factory=dict)
    past_totals: PastTotals | None = None  # None for a model made without flows, and in a file of version 1

    def __repr__(self) -> str:
        (origins, destinations), periods = self.geography.shape, self.geography.periods
        span = f", fitted up to {periods[-1]}" if periods else ""
        span += f", {counted(len(self.segments), 'segment')}" if self.segments else ""
        return f"<SavedModel {self.name}: {counted(origins, 'origin')}, {counted(destinations, 'destination')}{span}>"

    @property
    def models(self) -> list[Model]:
        """``model``, and the forecaster's if that is another."""
        other = self.forecaster.model if self.forecaster else None
        return [self.model] if other is None or other is self.model else [self.model, other]

    @property
    def by_segment(self) -> list[SavedModel]:
        """The models whose flows are to be added up: those of the ``segments``, or else this one alone."""
        return list(self.segments.values()) or [self]

    @property
    def cycles(self) -> Cycles | None:
        """The cycles of the observed flows, if they have any."""
        return self.last.cycles if self.last else None

    def history(self) -> PastTotals | None:
        """The places' past totals. Where none were stored, those of the last period are all that is known."""
        if self.past_totals or self.last is None:
            return self.past_totals
        return PastTotals.of([self.last.as_period()], self.hides_small_counts)

    def with_segments(self, segments: dict[str, SavedModel]) -> SavedModel:
        """This pooled model, with those of its ``segments``."""
        last = self.last
        if self.hides_small_counts and last and last.estimated is not None:
            # Its own list would show the pairs on which a segment's small count was withheld, and so is not zero.
            lists = [each.last.estimated for each in segments.values() if each.last]
            last = replace(last, estimated=union([last.estimated[:0], *(each for each in lists if each is not None)]))
        return replace(self, last=last, segments=segments)

    def after_loading(self) -> None:
        """Tell the models which periods and fields they had. The file holds them once, in the geography."""
        for part in (part for model in self.models for part in model.parts()):
            if isinstance(part, Model):
                part.note_training_data(self.geography)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a ``.flowsim`` file that holds just what this does."""
        archive.write(self, path)

    def without_flow(self, snapshot: Snapshot) -> dict[str, np.ndarray]:
        """By side, which of a snapshot's places had no flow in the last observed period."""
        if self.last is None:
            return {side: np.ones(len(snapshot.side(side)), bool) for side in SIDES}
        before, flows = self.last.snapshot, self.last.flows
        return {side: snapshot.side(side).align(before.side(side).keys, flows.sum_by(side), 0.0) == 0 for side in SIDES}

    def unseen(self, snapshot: Snapshot) -> dict[str, np.ndarray]:
        """By side, which of a snapshot's places are new: the model was not fitted on them."""
        places = {side: snapshot.side(side) for side in SIDES}
        return {side: places[side].exists & (places[side].among(self.fitted_places[side]) < 0) for side in SIDES}

    def intervals(self, snapshot: Snapshot, level: float, pivot: bool) -> Intervals:
        """Intervals for a snapshot's pairs and places."""
        unseen = self.unseen(snapshot)
        return Intervals(self.interval_errors, level, self.geography, snapshot, unseen, pivot)

    def observed(self) -> tuple[Snapshot, Predictor]:
        """The last observed flows as if they were a prediction. The model fills in those that are unknown."""
        if self.last is None:
            raise InputError("PIVOT starts from observed flows, and this model was made without any. Turn PIVOT off.")
        snapshot, ever_listed = self.last.snapshot, self.geography.ever_listed_pairs
        last = self.last.as_period()
        if last.is_whole and snapshot.only_pairs is None:
            return snapshot, lambda pairs: pairs.lookup(last.flows)
        if ever_listed is not None:
            snapshot = replace(snapshot, only_pairs=ever_listed.codes)
        modelled = self.model.predictor(snapshot)

        def predict(pairs: Pairs) -> np.ndarray:
            return np.where(last.usable_from_other_period(pairs), pairs.lookup(last.flows), modelled(pairs))

        return snapshot, predict


class Savable(Protocol):
    """The result of ``compare``, ``allocate`` or ``load_model``."""

    def save(self, path: str | PathLike[str]) -> None: ...


@runtime_checkable
class _HasFlows(Protocol):
    """The result of ``compare``, which alone can leave small counts out."""

    data: FlowData

    def save(self, path: str | PathLike[str], *, keep_small_counts: bool = False) -> None: ...


@checks_keywords
def save_model(model: Savable, path: str | PathLike[str], *, keep_small_counts: bool = False) -> None:
    """Write a ``.flowsim`` file, which ``predict`` and ``scenario`` can use without the data.

    Parameters
    ----------
    model : Comparison, Allocation or SavedModel
        The result of ``compare``, ``allocate`` or ``load_model``. Of a comparison, the best model is saved, refitted on
        all the data.
    path : str or path
        The file to write. An earlier one stays as it was unless the save succeeds.
    keep_small_counts : bool
        Store a comparison's counts under 5 too. By default the file holds estimates in their place, so that it can be
        shared. A loaded model is written as it was read.

    Examples
    --------
    >>> import pandas as pd
    >>> from flowsim.core import allocate, predict, save_model
    >>> towns = pd.DataFrame({"id": ["A", "B"], "lon": [4.9, 5.1], "lat": [52.4, 52.1], "people": [900, 350]})
    >>> save_model(allocate(origins=towns, origin_id="id", origin_mass="people", decay_value=2), "huff.flowsim")
    >>> round(predict("huff.flowsim").total())
    1250
    """
    if isinstance(model, _HasFlows):
        model.save(path, keep_small_counts=keep_small_counts)
    else:
        as_saved(model).save(path)


def load_model(path: str | PathLike[str]) -> SavedModel:
    """Read a ``.flowsim`` file of this or any earlier release. No code in it is run.

    Parameters
    ----------
    path : str or path
        The file to read.

    Returns
    -------
    SavedModel
        Give it to ``predict`` or ``scenario``, which then need not read the file again.

    Examples
    --------
    >>> from flowsim.core import FlowData, compare, load_model
    >>> from flowsim.core.sample import sample
    >>> compare(FlowData(**sample().inputs()), models=["gravity"]).save("model.flowsim")
    >>> load_model("model.flowsim")
    <SavedModel gravity: 60 origins, 90 destinations, fitted up to 2024>
    """
    saved = archive.read(path)
    if not (isinstance(saved, SavedModel) and saved.model.is_fitted):
        raise InputError(f"'{path}' holds no fitted FlowSim model. Give the file that was written as MODEL.")
    for each in (saved, *saved.segments.values()):
        if each.xgboost_check and each.last and not each.xgboost_check.holds(each.models, each.last.snapshot):
            raise InputError(
                f"'{path}' was saved with XGBoost {each.xgboost_check.xgboost}, and predicts differently with this "
                "computer's version. Install that version, or fit the model again here."
            )
    return saved


def as_saved(model: Any) -> SavedModel:
    """A model from a file's path, from the result of ``compare`` or ``allocate``, or from itself."""
    if isinstance(model, SavedModel):
        return model
    if isinstance(model, str | PathLike):
        return load_model(model)
    if not hasattr(type(model), "saved"):
        raise InputError(
            "MODEL must be a .flowsim file or the result of compare, allocate or load_model, not "
            f"{type(model).__name__}. To use a single model, give the result of compare(data, [model])."
        )
    return model.saved
