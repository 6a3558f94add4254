"""What every model is."""

import re
from collections.abc import Hashable
from copy import copy
from dataclasses import fields, is_dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..data import Pairs, Places, Predictor, Snapshot, joined, name_fields, pair_frame
from ..errors import InputError
from ..inputs.flowdata import FlowData
from ..inputs.geography import Geography
from ..inputs.parsing.timeline import Timeline
from ..inputs.regions import without_namesakes
from ..options import check_type
from ..runtime import steps
from ..stored import Stored, file_keys
from .borrowing import borrowed_weight, with_borrowed_flows
from .closures import Closures
from .cycles import Adjustment, Cycles, adjustment_of, closures_of
from .withheld import filled

MAX_PAIRS_SIDE_BY_SIDE = 1_000_000  # in a period


class Model(Stored):
    """The base of every model. A subclass is a ``@dataclass(eq=False)`` of its settings, and gives two methods.

    ``_fit`` learns from a ``FlowData``. What it learns goes into attributes that end in ``_``, which ``FILE_KEYS``
    lists so that they can be saved. It must keep no reference to the training flows.

    ``_predictor`` gives the expected flows of a ``Snapshot``. That may list other places than the training data did, so
    values by place are kept with the places' keys, and read back through ``Places.align``.

    A model need not know of daily, weekly or yearly cycles. It is fitted on flows without them (see ``cycles``).

    ``docs/architecture.md`` has a complete example.
    """

    FILE_KEYS = file_keys("notes_ warnings_ closures_ cycles_")

    notes_: list[str]  # what the fit found and handled
    warnings_: list[str]  # reasons to doubt it
    closures_: Closures
    cycles_: Cycles | None  # None where the flows were fitted as they are
    FOLLOWS_CYCLES: ClassVar[bool] = True  # not for a naive baseline, or a model that only combines others' fits
    FITS_FIRST: ClassVar[bool] = False  # for a fit whose peak of memory should not come on top of what others keep
    _timeline = Timeline([])
    _fields = frozenset[str]()
    _fitted_places: tuple[Places, ...] = ()  # the origins and the destinations
    _fit_key: object = None
    _ordinary: Any = None  # where it has cycles: the fit without them

    def __post_init__(self) -> None:
        for setting in fields(self):  # type: ignore[arg-type]  # Only a dataclass calls this method.
            check_type(setting.name, getattr(self, setting.name), setting.type)
        self._check_settings()

    def _check_settings(self) -> None:
        """Raise ``InputError`` for a setting that cannot work. It runs in the constructor, and again before a fit."""

    @property
    def name(self) -> str:
        """The model's name in tables: by default that of its class, so ``BoostedGravity`` is ``boosted_gravity``."""
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(self).__name__).lower()

    @property
    def is_fitted(self) -> bool:
        """Whether ``fit`` has been called."""
        return hasattr(self, "closures_")

    @property
    def learns_only_means(self) -> bool:
        """Whether expected flows teach this model what counts would. A hurdle, for one, needs to see zeros."""
        return False

    @property
    def kept_totals(self) -> tuple[str, ...]:
        """The sides on which a fit meets each place's total."""
        return ()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings by name, as scikit-learn expects them. ``deep`` is accepted for its sake, and has no effect."""
        return {field.name: getattr(self, field.name) for field in fields(self)} if is_dataclass(self) else {}

    def set_params(self, **settings: object) -> Self:
        """Change some settings, and return this model. They take effect with the next ``fit``."""
        if unknown := settings.keys() - self.get_params():
            known = ", ".join(self.get_params()) or "none"
            raise InputError(f"{self.name} has no setting '{min(unknown)}'. Its settings are: {known}.")
        type(self)(**self.get_params() | settings)  # Bad settings are refused before any is changed.
        vars(self).update(settings)
        return self

    def fit(self, train: FlowData) -> Self:
        """Learn from the flows of ``train``, and return this model. A fit that fails leaves it as it was."""
        check_data(train)
        self._check_settings()
        train = train.for_one_run()
        if train.pooled().total <= 0:
            raise InputError(
                "There is no positive flow to fit a model on. Check FLOW_VALUE and MAX_DISTANCE, or hold out less "
                "(VALIDATION, FOLDS, TEST_PERIODS)."
            )
        with steps(train.has_withheld, 2, 2 * train.has_withheld) as next_step:
            flows = self._training_flows(train)
            next_step()
            adjustment = adjustment_of(filled(flows)) if self.FOLLOWS_CYCLES else None
            fitted = self._fitted_adjusted(flows, adjustment) if adjustment else self._fitted(flows, closures_of(train))
            next_step()
            if adjustment and not train.is_fold:
                fitted._describe_observed(train)
            elif train.has_withheld and not train.is_fold:
                fitted._allow_for_withheld(train)
        vars(self).update(vars(fitted))
        return self

    def _fitted(self, train: FlowData, closures: Closures) -> Self:
        """A copy that is fitted on the flows as they are."""
        fitted = copy(self)
        fitted.notes_, fitted.warnings_, fitted.closures_ = [], [], closures
        fitted.cycles_ = fitted._ordinary = None
        fitted.note_training_data(train.geography)
        fitted._fit(train)
        return fitted

    def _fitted_adjusted(self, train: FlowData, adjustment: Adjustment) -> Self:
        """A copy that is fitted on the seasonally adjusted flows, and puts the cycles back into its predictions."""
        ordinary, cycles = self.shared_fit((adjustment.basis or adjustment).flows(train)), adjustment.cycles
        if adjustment.basis:
            ordinary = ordinary.updated(adjustment.flows(train))
        fitted = copy(ordinary)
        fitted.cycles_, fitted._fit_key, fitted._ordinary = cycles, object(), ordinary
        fitted.closures_ = replace(ordinary.closures_, step=train.snapshot.step)
        return fitted

    def _describe_observed(self, train: FlowData) -> None:
        """After a fit on adjusted flows, replace any of the ``tables`` that must be of the observed ``train``."""

    def updated(self, train: FlowData) -> Self:
        """This fit, after any cheap use of ``train``, which has later periods than it was fitted on."""
        return self

    def _training_flows(self, train: FlowData) -> FlowData:
        """What ``_fit`` gets: ``train`` with withheld counts filled in, to which a thin segment adds pooled flows."""
        whole_trips, weight = not self.learns_only_means, borrowed_weight(train)
        complete = filled(train, 0 if whole_trips else None)
        return with_borrowed_flows(complete, weight, whole_trips=whole_trips, kept_totals=self.kept_totals)

    def _allow_for_withheld(self, train: FlowData) -> None:
        """Correct whatever ``_fit`` has reported as if the estimates of the withheld counts of ``train`` were data."""

    def note_training_data(self, geography: Geography) -> None:
        """Keep the periods, the fields and the places of a fit, against which ``predict`` checks any other data.

        The fit also gets a new key for its cached predictions. Copies of the model share it, and a refit does not.
        """
        self._timeline, self._fields, self._fit_key = geography.timeline, geography.model_fields(), object()
        self._fitted_places = geography.places_at(None)

    def shared_fit(self, train: FlowData) -> Self:
        """A fitted copy of this model. Models with equal settings share one fit on the same periods' flows."""
        *earlier, last = train.observed
        key: tuple[Hashable, ...] = self.signature(), tuple(earlier), train.scheme, train.seed, train.is_fold
        key += train.follows_cycles, train.settled
        return last.cached(key, lambda: self.clone().fit(train))

    def _fit(self, train: FlowData) -> None:
        """Set the attributes that end in ``_``. Raise ``NotApplicableError`` if the model does not suit this data."""
        raise NotImplementedError

    def _predictor(self, snapshot: Snapshot) -> Predictor:
        """Do the work that the whole snapshot needs, and return a thread-safe function from pairs to expected flows.

        The function gets grids and flat lists of any of the snapshot's pairs. Its values on invalid pairs are ignored.
        """
        raise NotImplementedError

    def predictor(self, snapshot: Snapshot) -> Predictor:
        """A function from pairs of ``snapshot`` to expected flows: 0 on invalid pairs and at places that have closed.

        Models that build on this one get the same array for the same pairs, so never write into it.
        """
        make = self._masked_predictor if self.cycles_ is None else partial(self._cyclic_predictor, self.cycles_)
        return snapshot.cached(self._fit_key or self, lambda: make(snapshot))

    def _cyclic_predictor(self, cycles: Cycles, snapshot: Snapshot) -> Predictor:
        if self._ordinary is None:  # It came from a file.
            ordinary = copy(self)
            ordinary.cycles_, ordinary._fit_key = None, object()
            ordinary.closures_ = replace(self.closures_, step=len(cycles.clock.times) - 1)
            self._ordinary = ordinary
        return cycles.predictor(snapshot, self._ordinary.predictor)

    def _masked_predictor(self, snapshot: Snapshot) -> Predictor:
        open_snapshot = self.closures_.apply(snapshot)
        predict = self._predictor(open_snapshot)

        def masked(pairs: Pairs) -> np.ndarray:
            modelled = pairs.valid if open_snapshot is snapshot else pairs.valid & open_snapshot.ends_exist(pairs)
            return np.where(modelled, predict(pairs), 0.0)

        return lambda pairs: pairs.cached(masked, lambda: masked(pairs))

    def predict(self, data: FlowData, period: str | float | None = None) -> pd.DataFrame:
        """Every pair's expected flow.

        Parameters
        ----------
        data : FlowData
            The places and costs to predict for. Its flows are not used.
        period : str or number, optional
            Any period that ``data`` has places for, or a later one. The default is its last period with flows.

        Returns
        -------
        DataFrame
            ``origin``, ``destination`` and ``predicted``, with a row for each pair in reach.
        """
        check_data(data)
        if not self.is_fitted:
            raise InputError(f"The model {self.name} is not fitted yet. Call its fit(data) first.")
        if missing := sorted(self._fields - data.geography.model_fields()):
            raise InputError(f"The model was fitted on {' and '.join(missing)}. Give the data the same.")
        snapshot = data.snapshot if period is None else data.geography.snapshot(period)
        # ``data`` may start later than the training data did, so its period is placed by date, not by position.
        snapshot = self._timeline.place(snapshot, data.geography.timeline.parse(period))
        if self._fitted_places:  # A model within a saved one has none.
            snapshot = without_namesakes(snapshot, self._fitted_places)
        predictor = self.predictor(snapshot)

        def table(block: Pairs) -> pd.DataFrame:
            pairs = block.select(block.valid)
            flows = {
                "predicted": predictor(pairs),
                **name_fields(snapshot.origins, snapshot.destinations, pairs.i, pairs.j),
            }
            return pair_frame(snapshot.origins.ids, snapshot.destinations.ids, pairs.i, pairs.j, flows)

        return joined(snapshot.map(table))

    def extras(self, pairs: Pairs) -> dict[str, np.ndarray]:
        """More fields for the flow lines of a flat list of pairs, such as ``probability``."""
        return {}

    def tables(self) -> dict[str, pd.DataFrame]:
        """What the fit found, as plain columns, under any of these names.

        ``coefficients``: term, estimate, std_error, ci_low, ci_high
        ``fit``: n, log_likelihood, aic, deviance, pseudo_r2
        ``origin_effects``, ``destination_effects``: id, period, effect, decay (if local), _lon, _lat
        ``importance``: feature, importance (shares of the gain), dropped
        ``rounds``: part, round, training, validation (the loss by boosting round)
        ``grid``: a column for each setting, score, score_std, chosen
        ``classifier``: auc, accuracy (of a hurdle's first part, on the inner split)
        ``settings``: setting, value (what the fit chose for itself)
        ``weights``: member, weight, inner_cpc (the ensemble itself in a last row, with no weight)
        ``members``: a column for each member, with a sample of inner-split predictions; and observed
        ``correlation``: member, and a column for each member
        ``stixels``: ensemble, window, edge_km, pairs, _wkt
        """
        return {}

    def clone(self) -> Self:
        """An unfitted model with the same settings."""
        return type(self)(**self.get_params())

    def signature(self) -> Hashable:
        """A key for caches, which is equal for models of one class with equal settings."""
        return _signature(self)


def can_fit_side_by_side(data: FlowData) -> bool:
    """Whether two fits on ``data`` at once take little memory. That saves time, since trees grow on one thread."""
    return data.snapshot.size <= MAX_PAIRS_SIDE_BY_SIDE


def check_data(data: object) -> None:
    """Refuse anything else, such as a table, where a ``FlowData`` belongs."""
    if not isinstance(data, FlowData):
        given = "a table" if isinstance(data, pd.DataFrame) else f"{data!r:.40}"
        raise InputError(f"Give a FlowData, not {given}: FlowData(origins=..., flows=..., ...).")


def _signature(value: Any) -> Hashable:
    if isinstance(value, Model):
        return type(value), _signature(value.get_params())
    if is_dataclass(value):
        return type(value), tuple(_signature(getattr(value, field.name)) for field in fields(value))
    if isinstance(value, dict):
        return tuple((key, _signature(item)) for key, item in value.items())
    if isinstance(value, list | tuple | np.ndarray):
        return tuple(map(_signature, value))
    return value if isinstance(value, Hashable) else id(value)
