"""Runs the tests whose errors a saved model's intervals come from: past forecasts, and places that were held out.

These held-out flows are the calibration set of split conformal prediction (Lei et al. 2018; see ``__init__.py``).
"""

import math
from collections.abc import Iterable, Sequence
from copy import copy

import numpy as np

from ..data import SIDES
from ..errors import InputError
from ..fitting import Evaluation, Fold, Model, TestSet, Validation
from ..inputs.flowdata import FlowData
from ..runtime import in_steps, log, steps
from .bounds import HeldOutErrors, IntervalErrors
from .quantiles import MIN_PAIRS_PER_BAND, MIN_PLACES_PER_BAND, ErrorQuantiles
from .reservoir import ErrorReservoir, Outcomes

FORECAST_DATES = 3  # One date would show only once how far all flows can rise or fall together.
MAX_PAIRS_FOR_EXTRA_DATES = 200_000  # With more pairs in a period, only one date and the comparison's are tested.
ENOUGH_PLACES = 100  # No more folds are fitted once this many places of a side have been held out.
MIN_FOLDS, MAX_FOLDS = 3, 5  # With few places, three folds save fits, and give slightly wider intervals.
RECENT_PERIODS = 9  # the periods whose total flows show how much the total usually changes
FOLD_SALT = 7919  # a prime, so that each fold and period draws another sample of pairs


def measure_errors(
    data: FlowData,
    model: Model,
    pull: Model,
    validation: Validation,
    fitted: Sequence[Fold],
    forecaster: Model,
    persistence: Model,
) -> IntervalErrors:
    """Run the four kinds of test that ``IntervalErrors`` lists.

    ``model`` is the model to be saved, and ``pull`` is the gravity model by which a scenario may place a new
    destination. ``fitted`` are the folds of ``validation`` that a comparison has fitted already. Their fits are reused.
    Forecasts are tested with ``forecaster``, and with ``persistence``, which repeats the last flows.
    """
    errors = IntervalErrors()
    with steps(45, 27.5, 27.5) as next_step:
        if len(data.observed) > 1:
            log("Measuring forecast errors, for the intervals")
            folds = _forecast_folds(data, validation, fitted)
            reservoirs = _run_tests({"model": forecaster, "persistence": persistence}, folds, fitted)
            errors.forecast = _errors_by_lead(reservoirs["model"], data)
            errors.persistence = _errors_by_lead(reservoirs["persistence"], data)
        for side, models in (("origin", {"model": model}), ("destination", {"model": model, "pull": pull})):
            next_step()
            log(f"Measuring errors on held-out {side}s, for the intervals")
            reservoirs = _run_tests(models, _place_folds(data, validation, fitted, side), fitted)
            if found := _pooled_errors(reservoirs["model"], [side]):
                errors.new_places[side] = found
            if "pull" in models:
                errors.new_sites_by_pull = _pooled_errors(reservoirs["pull"], [side])
    return errors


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


def _place_folds(data: FlowData, validation: Validation, fitted: Sequence[Fold], side: str) -> list[Fold]:
    """Folds that hide places of one side in the last period. A new place has no past, so one period is enough."""
    scheme, data = validation.scheme_for(data), validation.whole(data)
    if scheme == f"{side}s":
        return [Fold(fold.train, fold.tests[-1:]) for fold in fitted]
    places = int(data.snapshot.side(side).exists.sum())
    if places < MIN_FOLDS:
        return []
    count = max(MIN_FOLDS, min(MAX_FOLDS, places // ENOUGH_PLACES))
    folds = Validation(f"{side}s", folds=count, seed=data.seed).split(data.slice_periods(-1, None))
    needed = math.ceil(ENOUGH_PLACES * len(folds) / places)
    # The fits must stop and tune as the saved one did, or their errors would not be its errors.
    return [Fold(fold.train.with_validation(data.scheme, data.seed), fold.tests) for fold in folds[:needed]]


def _run_tests(models: dict[str, Model], folds: list[Fold], fitted: Sequence[Fold]) -> dict[str, list[ErrorReservoir]]:
    """By model, a reservoir for each test of each fold. A fold that a model cannot be fitted on gives it none."""
    reservoirs: dict[str, list[ErrorReservoir]] = {name: [] for name in models}

    def run_fold(number: int) -> None:
        fold = folds[number]
        if not any(fold.train is own.train for own in fitted):
            # A fit and its working arrays are cached on the training data. On a copy, that cache ends with this call.
            fold = Fold(copy(fold.train), fold.tests)
        try:
            evaluation = Evaluation([fold], models, area=False)
        except InputError as reason:
            log(f"One split gives no errors for the intervals. {reason}")
            return
        for name in evaluation.names:
            reservoirs[name] += [_run_test(evaluation, name, test, number) for test in fold.tests]

    in_steps(run_fold, range(len(folds)))
    return reservoirs


def _run_test(evaluation: Evaluation, model_name: str, test: TestSet, fold_number: int) -> ErrorReservoir:
    train = evaluation.folds[0].train
    mean_flow = train.total / sum(len(observed.flows) for observed in train.observed)
    reservoir = ErrorReservoir(test, mean_flow, salt=FOLD_SALT * fold_number + test.observed.snapshot.step)
    reservoir.fill(evaluation.map(reservoir.summarise, names=[model_name], only=lambda other: other is test))
    return reservoir


def _errors_by_lead(reservoirs: list[ErrorReservoir], data: FlowData) -> list[HeldOutErrors]:
    """The errors of the forecasts at each lead, from the shortest.

    In a forecast, all flows rise or fall together by some common shock. A test shows just one such shock, as its
    ``log_bias``, and the next one may go the other way. So each test's own shock is taken out of its errors, and a
    normal one with a mean of zero is put in. With n tests at a lead, its variance is::

        (sum of the tests' log_bias² + lead × usual_change²) / (n + 1)

    ``usual_change²`` is the median squared change in the log of the total flow between recent periods. It counts as one
    more test, in which the total follows a random walk.
    """
    totals = np.array([observed.flows.values.sum() for observed in data.observed[-RECENT_PERIODS:]])
    changes = np.diff(np.log(totals[totals > 0]))
    usual_squared_change = float(np.median(np.square(changes))) if len(changes) else 0.0
    errors = []
    for lead in sorted({test.lead for test in reservoirs}):
        tests = [test for test in reservoirs if test.lead == lead]
        variance = np.mean([*(test.log_bias**2 for test in tests), lead * usual_squared_change])
        if found := _pooled_errors(tests, SIDES, shock_sd=math.sqrt(variance)):
            errors.append(found)
    return errors


def _pooled_errors(tests: list[ErrorReservoir], sides: Iterable[str], shock_sd: float = 0.0) -> HeldOutErrors | None:
    """The errors of some tests with one lead, for pairs and for the totals of ``sides``. None if they are too few.

    Forecasts have their own common shock replaced by one with the standard deviation ``shock_sd``.
    """
    if not tests:
        return None
    lead = tests[0].lead
    bias_factors = [np.exp(test.log_bias) if lead else 1.0 for test in tests]
    pairs = _joined([Outcomes(test.pairs.predicted, test.pairs.observed) for test in tests], bias_factors)
    pair_quantiles = ErrorQuantiles.of(pairs.predicted, pairs.observed, MIN_PAIRS_PER_BAND, shock_sd)
    if pair_quantiles is None:
        return None
    sent = _joined([test.totals["origin"] for test in tests], [1.0] * len(tests))
    cpc = float(2 * sum(test.common_flow for test in tests) / (sent.predicted.sum() + sent.observed.sum()))
    errors = HeldOutErrors(lead, cpc, pair_quantiles, {}, {})
    for side in sides:
        totals = [test.totals[side] for test in tests]
        predicted, observed = _joined(totals, bias_factors)
        tested = predicted > 0  # A place that was not in the test has totals of zero.
        if quantiles := ErrorQuantiles.of(predicted[tested], observed[tested], MIN_PLACES_PER_BAND, shock_sd):
            errors.total_quantiles[side] = quantiles
            errors.total_error[side] = _joined(totals, [1.0] * len(tests)).relative_error
    return errors


def _joined(parts: list[Outcomes], factors: list[float]) -> Outcomes:
    """The outcomes of several tests as one, with each test's predictions multiplied by its factor."""
    predicted = [part.predicted * factor for part, factor in zip(parts, factors, strict=True)]
    return Outcomes(np.concatenate(predicted), np.concatenate([part.observed for part in parts]))
