"""Runs the tests whose errors a saved model's intervals come from: past forecasts, and places that were held out.

These held-out flows are the calibration set of split conformal prediction (Lei et al. 2018; see ``__init__.py``).
"""

import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ..data import SIDES, Snapshot
from ..errors import InputError
from ..fitting import (
    Adjustment,
    Cycles,
    Evaluation,
    Fold,
    Model,
    TestSet,
    Validation,
    closures_of,
    filled,
    filled_period,
    new_place_folds,
)
from ..inputs.flowdata import FlowData
from ..runtime import in_steps, log, steps
from .changes import BySide, has_masses_of, recent_changes, stayed_open
from .counting import missed_flow
from .errors import HeldOutErrors, IntervalErrors
from .pooling import forecast_errors, new_place_errors
from .reservoir import ErrorReservoir

FORECAST_DATES = 3  # One date would show only once how well the model foresees a rise or fall of all flows.
CYCLE_DATES = 13  # the most dates in a cycle. In a week of hours they are 13 hours apart, so at all times of the day.
MAX_PAIRS_FOR_EXTRA_DATES = 200_000  # With more pairs in a period, only one date and the comparison's are tested.
FOLD_SALT = 7919  # a prime, so that each fold and period draws another sample of pairs


class _Trial(NamedTuple):
    """A model to test."""

    model: Model
    with_old_masses: bool = False  # whether it must forecast with the places of its last training period


class ForecastTests(NamedTuple):
    """The ``errors`` of past forecasts, which have none of new places yet."""

    errors: IntervalErrors
    deviance_ratio: float = math.nan  # the forecaster's over that of the last flows, at the shortest lead


class NewPlaceTests(NamedTuple):
    """The errors on held-out places."""

    by_side: dict[str, HeldOutErrors]  # of the model
    by_pull: HeldOutErrors | None  # of the rule by which a scenario places a new destination
    missed_flow: float  # see ``counting``


def measure_forecasts(
    data: FlowData,
    cycles: Cycles | None,
    validation: Validation,
    fitted: Sequence[Fold],
    forecaster: Model,
    persistence: Model,
) -> ForecastTests:
    """Test the ``forecaster``, and ``persistence``, which repeats the last flows.

    ``fitted`` holds any folds of ``validation`` that a comparison has fitted already, and whose fits are to be reused.
    """
    if data.snapshot.period is None:
        return ForecastTests(IntervalErrors())
    log("Measuring forecast errors, for the intervals")
    folds = _cycle_folds(data, validation, fitted, cycles) if cycles else _forecast_folds(data, validation, fitted)
    trials = {"model": _Trial(forecaster), "persistence": _Trial(persistence)}
    if masses_change := any(_masses_differ(fold.train.snapshot, data.snapshot) for fold in folds):
        trials["old masses"] = _Trial(forecaster, with_old_masses=True)
    reservoirs = _run_tests(trials, folds, fitted, _stayed_open)
    changes = [] if cycles else recent_changes(data.observed)
    found = {
        name: forecast_errors(tests, changes, data.snapshot, masses_change and name == "model", cycles)
        for name, tests in reservoirs.items()
    }
    errors = IntervalErrors(found["model"], found.get("old masses"), found["persistence"])
    return ForecastTests(errors, _deviance_ratio(reservoirs["model"], reservoirs["persistence"]))


def measure_new_places(
    data: FlowData,
    adjustment: Adjustment | None,
    validation: Validation,
    fitted: Sequence[Fold],
    model: Model,
    pull: Model,
) -> NewPlaceTests:
    """Test the ``model`` on held-out origins and destinations, and the rule ``pull`` on held-out destinations.

    Where the origins are the destinations, a new place has no flow either way. So it is hidden on both sides at once.
    Otherwise its flows in reverse would help to predict it, and the intervals would be too narrow.
    """
    log("Measuring errors on held-out places, for the intervals")
    closures, scheme = closures_of(data), validation.scheme_for(data)
    still_open = {side: data.snapshot.side(side).among(getattr(closures, f"{side}s")) < 0 for side in SIDES}
    # The fits must stop and tune as the saved one did, or their errors would not be its errors.
    data = validation.whole(data)
    if adjustment:  # Places are held out of an average period, since the last one may be a quiet hour.
        data, fitted = adjustment.average_flows(filled(data)), []

    def folds_of(side: str) -> list[Fold]:
        if scheme == f"{side}s" and fitted:
            return [Fold(fold.train, fold.tests[-1:]) for fold in fitted]
        return new_place_folds(data, [side])

    def run(tested: Model, folds: list[Fold]) -> list[ErrorReservoir]:
        return _run_tests({"model": _Trial(tested)}, folds, fitted, lambda *_: still_open)["model"]

    site_folds = folds_of("destination")
    with steps(5, 1) as next_step:
        tests = run(
            model, new_place_folds(data, SIDES) if data.geography.same_places else folds_of("origin") + site_folds
        )
        next_step()
        by_pull = new_place_errors(run(pull, site_folds), "destination")
    by_side, missed = {}, 0.0
    for side in SIDES:
        of_side = [test for test in tests if test.new_side == side]
        if errors := new_place_errors(of_side, side):
            by_side[side], missed = errors, missed_flow([test.pairs.outcomes for test in of_side])
    return NewPlaceTests(by_side, by_pull, missed)


def _deviance_ratio(tests: list[ErrorReservoir], others: list[ErrorReservoir]) -> float:
    """The deviance of ``tests`` at their shortest lead, over that of the same ones among ``others``. NaN with none."""
    lead = min((test.lead for test in tests), default=None)
    own = {test.start: test.deviance for test in tests if test.lead == lead}
    other = sum(test.deviance for test in others if test.lead == lead and test.start in own)
    return sum(own.values()) / other if other > 0 else math.nan


def _forecast_folds(data: FlowData, validation: Validation, fitted: Sequence[Fold]) -> list[Fold]:
    """A fold for each forecast date. It is trained on the periods up to that date, and tested on those that follow."""
    scheme, data = validation.scheme_for(data), validation.whole(data)
    periods = len(data.observed)
    dates = FORECAST_DATES if data.snapshot.size <= MAX_PAIRS_FOR_EXTRA_DATES else 1
    train_by_length = {length: data.slice_periods(0, length) for length in range(max(1, periods - dates), periods)}
    if scheme == "temporal":
        train_by_length |= {len(fold.train.observed): fold.train for fold in fitted}
    max_lead = max(dates, validation.horizon)
    return [
        Fold(train, [TestSet(later, lead) for lead, later in enumerate(data.observed[length : length + max_lead], 1)])
        for length, train in train_by_length.items()
    ]


def _cycle_folds(data: FlowData, validation: Validation, fitted: Sequence[Fold], cycles: Cycles) -> list[Fold]:
    """Folds at dates throughout the last cycle. Each is tested one period ahead, and at two longer leads."""
    if validation.scheme_for(data) != "temporal" or len(fitted) < FORECAST_DATES or not fitted[0].tests:
        count = min(cycles.count, max(len(data.observed) - cycles.count, FORECAST_DATES))
        fitted = Validation("temporal", count, seed=validation.seed).split(data)
    leads, folds = sorted({1, 1 + max(cycles.count // 7, 1), 1 + cycles.count // 2}), []
    for fold in fitted[:: math.ceil(len(fitted) / CYCLE_DATES)]:
        later = data.observed[len(fold.train.observed) :]
        folds.append(Fold(fold.train, [TestSet(later[lead - 1], lead) for lead in leads if lead <= len(later)]))
    return [Fold(fold.train, [test for test in fold.tests if len(test.observed.flows)]) for fold in folds]


def _masses_differ(before: Snapshot, after: Snapshot) -> bool:
    """Whether most places of a side have another mass than they had."""
    return any(not has_masses_of(after.side(side), before.side(side)) for side in SIDES)


def _stayed_open(train: FlowData, test: TestSet) -> BySide:
    return stayed_open(train.observed[-1], test.observed)


def _with_places_of(test: TestSet, earlier: Snapshot) -> TestSet:
    """The test as a user would forecast it who has no later masses than the ``earlier`` ones."""
    snapshot = replace(test.observed.snapshot, origins=earlier.origins, destinations=earlier.destinations)
    return replace(test, observed=replace(test.observed, snapshot=snapshot))


def _run_tests(
    trials: dict[str, _Trial],
    folds: list[Fold],
    fitted: Sequence[Fold],
    places_to_test: Callable[[FlowData, TestSet], BySide],
) -> dict[str, list[ErrorReservoir]]:
    """By trial, a reservoir for each test of each fold. A fold that a model cannot be fitted on gives it none."""
    reservoirs: dict[str, list[ErrorReservoir]] = {name: [] for name in trials}

    def run_fold(number: int) -> None:
        train, tests = folds[number].train, folds[number].tests
        if not any(train is own.train for own in fitted):
            # The working arrays of a fit are cached on the training data. On a copy, that cache ends with this call.
            train = copy(train)
        try:
            evaluation = Evaluation([Fold(train, tests)], {name: trial.model for name, trial in trials.items()})
        except InputError as reason:
            log(f"One split gives no errors for the intervals. {reason}")
            return
        for test in tests:
            run = partial(_run_test, train, test, places_to_test(train, test), number)
            for name in evaluation.names:
                reservoirs[name].append(run(trials[name]))

    in_steps(run_fold, range(len(folds)))
    return reservoirs


def _run_test(train: FlowData, test: TestSet, places: BySide, fold_number: int, trial: _Trial) -> ErrorReservoir:
    """One test of a model, whose fit is cached on ``train``."""
    # Published counts alone would show that no small flow exists. Withheld ones are drawn, and reach no fit.
    test = replace(test, observed=filled_period(test.observed, draw=0))
    if trial.with_old_masses:
        test = _with_places_of(test, train.snapshot)
    known = train if train.total else train.pooled()  # All of a thin segment's flow may be held out.
    mean_flow = known.total / sum(len(observed.flows) for observed in known.observed)
    salt = FOLD_SALT * fold_number + test.observed.snapshot.step
    reservoir = ErrorReservoir(test, train.snapshot.time, places, mean_flow, salt)
    reservoir.fill(Evaluation([Fold(train, [test])], {"model": trial.model}, area=False).map(reservoir.summarise))
    return reservoir
