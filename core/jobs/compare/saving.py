"""From a comparison to what a model file holds: the refitted models, and their errors on held-out flows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...data import SIDES, PeriodFlows
from ...errors import NotApplicableError
from ...fitting import Model, adjustment_of, can_fit_side_by_side, filled
from ...inputs.flowdata import FlowData
from ...intervals.counting import flow_unit
from ...intervals.measure import ForecastTests, NewPlaceTests, measure_forecasts, measure_new_places
from ...modelfile.disclosure import OnProtectedFlows, Protection, shareable_warnings
from ...modelfile.past_totals import PastTotals
from ...modelfile.saved import Forecaster, LastFlows, SavedModel
from ...modelfile.xgboost_check import XGBoostCheck
from ...models.baselines import Pivot
from ...models.history.model import History
from ...models.learned.boosted_gravity import BoostedGravity
from ...models.registry import MODELS, title_and_id
from ...runtime import in_background, log, stage, steps
from ...whatif.cross_section import learn_substitution
from ...whatif.from_events import learn_from_events
from ...whatif.new_sites import NewSites
from ...whatif.pull import PullModel
from ...whatif.substitution import Substitution
from ..shared.baseline import PERSISTENCE
from .result import ComparisonResult


def saved_model(comparison: ComparisonResult, all_data: FlowData, protection: Protection | None = None) -> SavedModel:
    """The best model, refitted on ``all_data``, with all that ``predict`` and ``scenario`` need beside it.

    With a ``protection``, all that is stored is made from its flows.
    """

    def for_file(model: Model) -> Model:
        return model if protection is None else OnProtectedFlows(model, protection)

    def fit(model: Model) -> Model:
        return for_file(model).shared_fit(all_data)

    data, best = comparison.data, comparison.best
    unfitted = comparison.candidates[best]
    stored = protection.flows(all_data) if protection else filled(all_data)
    adjustment = adjustment_of(stored)
    tested, validation, folds = data, comparison.validation, comparison.evaluation.folds
    if protection:
        tested, folds = protection.flows(all_data, drawn=True), protection.forecast_folds(folds)
    last = LastFlows.of(stored.observed[-1])
    if adjustment and adjustment.cycles.names:
        last = LastFlows.of(adjustment.average(), adjustment.cycles)
    last = last.with_estimates(data.observed[-1].withheld, protection is not None)

    def for_scenarios() -> tuple[PullModel, NewPlaceTests, Substitution]:
        """The parts that need no fit of the best model on all the data."""
        decay = getattr(unfitted, "decay", None)
        # History gives a new place its prior, so the rest of it need not be fitted.
        of_new_places = BoostedGravity() if isinstance(unfitted, History) else unfitted
        with steps(1, 7, 1) as next_step:
            pull_model = PullModel.fit(adjustment.flows(stored) if adjustment else stored, decay)
            next_step()
            new_places = measure_new_places(tested, adjustment, validation, folds, of_new_places, NewSites(decay))
            next_step()
            # A segment's flow may have ended.
            cross_section = last.as_period() if len(last.flows) else stored.pooled().observed[-1]
            return pull_model, new_places, learn_from_events(tested, learn_substitution(cross_section, pull_model))

    with in_background(for_scenarios, wanted=can_fit_side_by_side(data)) as scenario_parts:
        with stage(0, 0.2, f"Fitting {title_and_id(best)} on all the data"):
            model = fit(unfitted)
        with stage(0.2, 0.3):
            name, rival = _forecasting_model(comparison, model, fit)
        with stage(0.3, 0.6):
            cycles = adjustment.cycles if adjustment else None
            forecasts = measure_forecasts(tested, cycles, validation, folds, for_file(rival), for_file(Pivot()))
        with stage(0.6, 1):
            pull_model, new_places, substitution = scenario_parts()
    errors = replace(forecasts.errors, new_places=new_places.by_side, new_sites_by_pull=new_places.by_pull)
    if len(data.observed) == 1:
        errors.persistence.flow_unit = 1.0 if protection else flow_unit(data.observed[0].flows.values)
        errors.forecast.flow_unit = errors.persistence.flow_unit if isinstance(rival, History) else None
        errors.forecast.missed_flow = errors.persistence.missed_flow = new_places.missed_flow
    forecaster = _forecaster(comparison, name, rival, forecasts)
    log(forecaster.reason)

    places = {side: data.snapshot.side(side).keys[_ever_had_data(data.observed, side)] for side in SIDES}
    saved = SavedModel(best, model, stored.geography, pull_model, errors, places, last, forecaster=forecaster)
    saved.substitution, saved.hides_small_counts = substitution, protection is not None
    saved.warnings = [*shareable_warnings(data), *(text for each in saved.models for text in each.warnings_)]
    saved.xgboost_check = XGBoostCheck.of(saved.models, last.as_period())
    saved.past_totals = PastTotals.of(stored.observed, saved.hides_small_counts)
    return saved


def _forecasting_model(comparison: ComparisonResult, best: Model, fit: Callable[[Model], Model]) -> tuple[str, Model]:
    """The name and the fit of the model that is to forecast known places, unless repeating the last flows is better.

    A test of forecasts has found that model. Any other test has not, so ``history`` is taken. It must not make a file
    need XGBoost if none of the compared models does.
    """
    names = [comparison.candidates[name].name for name in comparison.models]
    has_xgboost = any(MODELS[name].needs_xgboost for name in names if name in MODELS)
    if comparison.scheme != "temporal" and not _is_only_choice(comparison) and has_xgboost:
        log("Fitting history, to forecast the places that have flows")
        try:
            return "history", fit(History())
        except NotApplicableError as reason:
            log(f"history was skipped. {reason}")
    return comparison.best, best


def _is_only_choice(comparison: ComparisonResult) -> bool:
    """Whether the user asked for one model, and not for the best of several."""
    return len(comparison.models) + len(comparison.evaluation.skipped) == 1


def _forecaster(comparison: ComparisonResult, name: str, model: Model, tests: ForecastTests) -> Forecaster:
    """Choose between ``model`` and the last observed flows, by their held-out forecasts one period ahead.

    The last flows must win on both the CPC and the deviance. Where most pairs have no trip, the CPC is higher for whole
    trips than even for the true expected flows, which are what a forecast is to give.
    """
    errors, evidence, is_better = tests.errors, "No forecast could be tested.", isinstance(model, History)
    if errors.forecast.by_lead and errors.persistence.by_lead:
        own, repeated = errors.forecast.by_lead[0].cpc, errors.persistence.by_lead[0].cpc
        evidence = f"In held-out forecasts, {name} had a CPC of {own:.3f}, and repeating the last flows {repeated:.3f}."
        if own < repeated and tests.deviance_ratio < 1:
            evidence += f" But CPC favours whole trips over expected flows, and {name} had the lower deviance."
        # Repeated flows ignore growth, which costs little at a lead of one period and much at longer ones. So where
        # masses change, history is kept once it has more than two periods to learn their effect from.
        follows_masses = isinstance(model, History) and errors.with_old_masses and len(errors.forecast.by_lead) > 1
        is_better = own >= repeated or tests.deviance_ratio < 1 or bool(follows_masses)
    title = title_and_id(name)
    if _is_only_choice(comparison):
        advice = "" if is_better else " PIVOT starts from the last observed flows instead."
        return Forecaster(name, model, f"Forecasts are by {title}, the one model that was chosen. {evidence}{advice}")
    new_places = f"New places are predicted by {title_and_id(comparison.best)}, the best model of the comparison."
    if not is_better:
        known = "Forecasts of known places start from the last observed flows, since no model was shown to do better."
        return Forecaster(PERSISTENCE, None, f"{known} {evidence} {new_places}")
    if name == comparison.best:
        return Forecaster(name, model, f"Forecasts are by {title}, the best model of the comparison. {evidence}")
    known = f"Forecasts of known places are by {title}, which starts from their own flows."
    return Forecaster(name, model, f"{known} {evidence} {new_places}")


def _ever_had_data(observed: list[PeriodFlows], side: str) -> np.ndarray:
    """Which places had a usable flow, zero or not, in some period. Totals settle most without a pass over pairs."""
    had_data = np.any([period.totals(side) > 0 for period in observed], axis=0)
    for period in observed:
        if (period.snapshot.side(side).exists & ~had_data).any():
            had_data |= period.places_with_data(side)
    return np.asarray(had_data)
