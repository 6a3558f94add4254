"""Reduces the results of many tests to the errors that a model file holds."""

from typing import NamedTuple

import numpy as np

from ..data import SIDES, Snapshot
from ..fitting import Cycles
from .changes import Change, Outcomes, common_error
from .errors import RANDOM_WALK, ForecastErrors, HeldOutErrors
from .overall import OverallTotal
from .quantiles import MAX_LOG_RATIO, MIN_PAIRS_PER_BAND, ErrorQuantiles
from .reservoir import ErrorReservoir
from .shock import CommonError, CommonShock
from .volatility import Volatility, relative_changes

VOLATILITY_POWERS = (0.0, 0.5, 1.0)  # A model whose errors are not those of change over time gets 0.
RANDOM_WALK_WEIGHT = 0.3  # as a sum of squares of log leads. Tests from three dates have about 1.1.


class _OwnErrors(NamedTuple):
    """The totals of one side in one test of a forecast, without the common shock."""

    lead: float
    totals: Outcomes
    volatility: np.ndarray  # each place's, as it was known when the forecast was made


def new_place_errors(tests: list[ErrorReservoir], side: str) -> HeldOutErrors | None:
    """The errors on held-out places of one side. None if they are too few."""
    if not tests:
        return None
    return _held_out_errors(
        tests, [test.pairs.outcomes for test in tests], {side: [test.totals[side] for test in tests]}
    )


def forecast_errors(
    tests: list[ErrorReservoir], changes: list[Change], last: Snapshot, knows_masses: bool, cycles: Cycles | None = None
) -> ForecastErrors:
    """The errors of a model's forecasts, from its ``tests`` and the ``changes`` up to the ``last`` observed period.

    ``knows_masses`` says whether the tests gave the model new masses for the periods that it forecast.

    Pairs are many, so each lead has their quantiles from its own tests. Places are few, and the longest lead was tested
    on one date. So their totals at each lead also use the tests at shorter leads, with the errors grown to that lead.
    """
    common = [CommonError(test.start, test.lead, common_error(test.totals)) for test in tests]
    shock = (
        CommonShock.of_cycles(cycles)
        if cycles
        else CommonShock.of(OverallTotal(changes, last.seasons), common, knows_masses)
    )
    errors = ForecastErrors(shock=shock)
    if not tests:
        return errors
    own = {}
    for side in SIDES:
        own[side], errors.volatility[side] = _own_errors(tests, changes, last, side)
        errors.lead_exponents[side] = _lead_exponent(own[side])
    if cycles:  # A cycle has many leads, over which a random walk would make the pairs' intervals far too wide.
        errors.lead_exponents["pairs"] = min(errors.lead_exponents.values())
    for lead in sorted({test.lead for test in tests}):
        at_lead = [test for test in tests if test.lead == lead]
        pairs = [test.pairs.outcomes.scaled(test.sums.log_bias) for test in at_lead]
        totals = {
            side: [_standardised(test, lead, errors.lead_exponents[side]) for test in own[side] if test.lead <= lead]
            for side in SIDES
        }
        if found := _held_out_errors(at_lead, pairs, totals):
            errors.by_lead.append(found)
    return errors


def _own_errors(
    tests: list[ErrorReservoir], changes: list[Change], last: Snapshot, side: str
) -> tuple[list[_OwnErrors], Volatility]:
    """One side's own errors in each test, and the volatility of its places now.

    Volatility is a place's past change, raised to whichever of ``VOLATILITY_POWERS`` best explains the tests' errors.
    """
    places = last.side(side)

    def past_change(until: float) -> np.ndarray:
        return relative_changes([change for change in changes if change.end <= until], side, len(places))

    totals = [test.totals[side].scaled(test.totals[side].log_bias) for test in tests]
    past = [past_change(test.start) for test in tests]
    power = min(VOLATILITY_POWERS, key=lambda power: sum(map(_laplace_loss, totals, [each**power for each in past])))
    own = [_OwnErrors(test.lead, total, each**power) for test, total, each in zip(tests, totals, past, strict=True)]
    return own, Volatility(places.keys, (past_change(last.time) ** power).astype(np.float32))


def _laplace_loss(totals: Outcomes, scales: np.ndarray) -> float:
    """The negative log likelihood, but for a constant, of Laplace log errors that are in proportion to ``scales``."""
    known = np.isfinite(totals.log_ratios)
    return float(known.sum() * np.log(_mean_error(totals, scales)) + np.log(scales[known]).sum())


def _mean_error(totals: Outcomes, scales: np.ndarray) -> float:
    """The mean of |log(observed / predicted)| / scale. It is kept above 0, so that it has a log."""
    errors = np.abs(totals.log_ratios) / scales
    return max(float(np.nansum(errors)) / max(np.isfinite(errors).sum(), 1), 1e-9)


def _lead_exponent(tests: list[_OwnErrors]) -> float:
    """The g in own error ∝ lead ** g, by least squares on the logs of both, shrunk towards a random walk's.

    It is kept between 0, for errors that do not add up over time, and 1, for places that each follow a trend.
    """
    log_leads = np.log([test.lead for test in tests])
    log_leads -= log_leads.mean()
    log_errors = np.log([_mean_error(test.totals, test.volatility) for test in tests])
    slope = (log_leads @ log_errors + RANDOM_WALK_WEIGHT * RANDOM_WALK) / (log_leads @ log_leads + RANDOM_WALK_WEIGHT)
    return float(np.clip(slope, 0, 1))


def _standardised(test: _OwnErrors, lead: float, lead_exponent: float) -> Outcomes:
    """A test's totals, with the errors that they would have at ``lead`` for places whose volatility is 1."""
    log_ratios = test.totals.log_ratios * (lead / test.lead) ** lead_exponent / test.volatility
    predicted, observed = test.totals
    rescaled = predicted * np.exp(np.minimum(log_ratios, MAX_LOG_RATIO))
    return Outcomes(predicted, np.where(np.isnan(log_ratios), observed, rescaled))


def _held_out_errors(
    tests: list[ErrorReservoir], pairs: list[Outcomes], totals: dict[str, list[Outcomes]]
) -> HeldOutErrors | None:
    """The quantiles of ``pairs`` and ``totals``, with the scores of ``tests`` of one lead. None if they are too few."""
    pair_quantiles = ErrorQuantiles.of(*Outcomes.joined(pairs), MIN_PAIRS_PER_BAND)
    if pair_quantiles is None:
        return None
    cpc = 2 * sum(test.common_flow for test in tests) / sum(np.sum(test.sums) for test in tests)
    errors = HeldOutErrors(tests[0].lead, float(cpc), pair_quantiles, {}, {})
    for side, parts in totals.items():
        predicted, observed = Outcomes.joined(parts)
        tested = predicted > 0  # A place that was not in the test has totals of zero.
        if quantiles := ErrorQuantiles.of(predicted[tested], observed[tested]):
            errors.total_quantiles[side] = quantiles
            errors.total_error[side] = Outcomes.joined(test.totals[side] for test in tests).relative_error
    return errors
