"""Choosing a ``Shrinkage``: by forecasts of the last training periods, or by a cautious guess if there is only one."""

from dataclasses import replace
from functools import lru_cache
from itertools import compress, product

import numpy as np

from ...data import Pairs, PeriodFlows, Snapshot, ratio
from ...fitting import Model
from ...runtime import checkpoint
from ..learned.sampling import SampledPairs
from .panel import Panel
from .shrinkage import Shrinkage

# The settings that ``from_forecasts`` tries.
KAPPAS = (1e-6, *(4.0**power for power in range(-3, 6)))  # in small flows. The first repeats the past.
MAX_MODEL_WEIGHTS = (np.inf, 2.0, 0.5, 0.125, 0.03)
DISCOUNTS = (0.0, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95)
SEASON_WEIGHTS = (0.0, 0.5, 2.0)
PRIOR_SWEEPS = 2  # of iterative proportional fitting, which bring the model to a test period's totals
MIN_SAMPLED_FLOWS = 10  # of the average place, for a sample to tell the places' totals
ERROR_TOLERANCE = 0.001  # the share of absolute error that is given up for a better mean
MEMORY_TOLERANCE = 0.005  # the share that is given up for a shorter memory, which is safer when flows shift
SMALL_QUANTILE = 0.1  # of the positive flows. That is a flow of 1 for most counts, and frees κ from the flows' unit.

# The constants of the guesses from one or two periods. They are judgement, not theory.
MAX_DISPERSION = 4  # No pair counts for more, so that a few real changes do not hide a stock.
STOCK_DISPERSION = 0.85  # With that limit, counts of events have a mean dispersion of 0.92 or more.
CLEAR_OF_SMALLEST = 4  # Counts this many times the smallest are seldom cut off by it.
MAX_GUESSED_DISCOUNT, MIDWAY_GAIN = 0.7, 0.04  # Half of that discount goes with this gain from shrinking.
MAX_MIRROR_ERROR = 0.75  # of the flow back as a guess of a flow, as a share of gravity's error
KAPPA_PER_DISPERSION = 6  # κ over the mean dispersion between a flow and the flow back
GUESSED_MODEL_WEIGHT, WITHHELD_MODEL_WEIGHT = 4.0, 0.25  # in periods. The second is for withheld small counts.


def from_one_period(observed: PeriodFlows, gravity: Model, sample: SampledPairs) -> Shrinkage:
    """Repeat the flows, unless they show themselves to be events.

    One period cannot show how much of a flow is chance, and for a stock, such as pupils or commuters, any shrinking
    is a loss. But moves and trips run both ways in like numbers, whereas a stock has a home end and another end. So
    flows count as events where the flow back is a much better guess of a flow than ``gravity`` is. The two directions
    are then like two periods, and κ is in proportion to the mean of the ``_dispersions`` between them.
    """
    snapshot, repeat = observed.snapshot, Shrinkage(KAPPAS[0] * _small_flow(observed))
    if not snapshot.travel_costs.same_places:
        return repeat
    back = Pairs(snapshot, sample.j, sample.i)
    weight = sample.weight * (observed.usable_from_other_period(back) & (sample.i != sample.j))
    flow_back, expected = (
        observed.flows.at(back.codes),
        gravity.predictor(snapshot)(Pairs(snapshot, sample.i, sample.j)),
    )
    mirror_error, gravity_error = (weight @ np.abs(guess - sample.flow) for guess in (flow_back, expected))
    if not 0 < mirror_error < MAX_MIRROR_ERROR * gravity_error:  # With no error, the table has no direction.
        return repeat
    noise = weight * np.sqrt(sample.flow + flow_back)  # A pair's error grows with this, and so does its say.
    kappa = KAPPA_PER_DISPERSION * float(np.average(_dispersions(sample.flow, flow_back), weights=noise))
    return Shrinkage(kappa, max_model_weight=WITHHELD_MODEL_WEIGHT if _lacks_small(observed) else GUESSED_MODEL_WEIGHT)


def from_forecasts(panel: Panel, model: Model, tests: dict[Snapshot, SampledPairs], latest: PeriodFlows) -> Shrinkage:
    """Choose the settings by the absolute error of forecasts of ``tests``, each made from the periods before it.

    ``tests`` holds a sample of pairs from each of the last training periods, none of which ``model`` has seen.
    ``latest`` is the last period with flow. The weights of the model and of the periods are chosen in turn.

    Where counts are so sparse that a forecast of no flow at all has the least absolute error, that error rewards
    forecasts that are as patchy as the counts. The Poisson deviance then takes its place.
    """
    trials, unit = [_Trial(panel, model, *test) for test in tests.items()], _small_flow(latest)

    plain = [Shrinkage(unit * kappa) for kappa in KAPPAS]
    error_of_nothing = sum(trial.sample.weight @ trial.sample.flow for trial in trials)
    is_sparse = all(sum(trial.absolute_error(each) for trial in trials) > error_of_nothing for each in plain)
    error = _Trial.deviance if is_sparse else _Trial.absolute_error

    def errors_of(candidates: list[Shrinkage]) -> np.ndarray:
        return np.array([sum(error(trial, each) for trial in trials) for each in candidates])

    def best_of(candidates: list[Shrinkage], tolerance: float = 0.0) -> Shrinkage:
        """The first candidate whose error is within ``tolerance`` of the least."""
        errors = errors_of(candidates)
        return next(compress(candidates, errors <= errors.min() * (1 + tolerance)))

    target, is_stock = list(tests)[-1], _is_stock(panel)
    has_older = panel.has_flow[:-1].sum() > 1  # Some test has two periods behind it.
    discounts = DISCOUNTS if has_older and not is_stock else (0.0,)
    has_year = 1 < target.seasons <= panel.seasons_from(target)[0]
    season_weights = SEASON_WEIGHTS if has_year else (0.0,)
    # A stock needs only a small κ, for its empty pairs. A limit would let a large one wear down its other flows.
    limits = (np.inf,) if is_stock else MAX_MODEL_WEIGHTS
    first = best_of(plain)
    weightings = [Shrinkage(first.kappa, *weights) for weights in product(discounts, season_weights)]
    weighted = best_of(weightings, MEMORY_TOLERANCE)
    candidates = [
        replace(weighted, kappa=unit * kappa, max_model_weight=most) for kappa, most in product(KAPPAS, limits)
    ]
    errors = errors_of(candidates)
    if not errors[0]:
        return candidates[0]
    # Absolute error favours the median, which is 0 for a pair that has had no flow. Its mean is not 0. So of the
    # candidates that do about as well as the best, take the one with the highest likelihood.
    close = compress(candidates, errors <= errors.min() * (1 + ERROR_TOLERANCE))
    best = min(close, key=lambda each: sum(trial.deviance(each) for trial in trials))
    if has_older or is_stock:
        return best
    # The more that shrinking gains, the more a flow is chance, and so the more an older period is worth.
    gain = float(1 - errors.min() / errors[0])
    return replace(best, discount=MAX_GUESSED_DISCOUNT * gain / (gain + MIDWAY_GAIN))


class _Trial:
    """Forecasts of a sample of one training period's pairs, from the periods before it.

    The period's levels and totals are taken as known, since totals are forecast separately.
    """

    def __init__(self, panel: Panel, model: Model, target: Snapshot, sample: SampledPairs) -> None:
        self.panel, self.target, self.sample = panel, target, sample
        pairs = Pairs(target, sample.i, sample.j)
        self.prior = model.predictor(target)(pairs)
        for end in [end for end in (sample.j, sample.i) if _tells_totals(sample, end)] * PRIOR_SWEEPS:
            totals, expected = (np.bincount(end, sample.weight * flows) for flows in (sample.flow, self.prior))
            self.prior = self.prior * ratio(totals, expected, otherwise=0)[end]
        self.columns = np.searchsorted(panel.means.codes, pairs.codes).clip(max=len(panel.means) - 1)
        self.in_panel = panel.means.codes[self.columns] == pairs.codes
        self.level = panel.factors_of(int(np.searchsorted(panel.times, target.time))).product(pairs.i, pairs.j)
        self._past = lru_cache(maxsize=1)(self._pool)

    def _pool(self, discount: float, season_weight: float) -> tuple[np.ndarray, np.ndarray]:
        """The pairs' past flows and their exposure."""
        panel, earlier = self.panel, self.panel.has_flow & (self.panel.times < self.target.time)
        weights = Shrinkage(0, discount, season_weight).period_weights(panel, earlier, self.target)
        pooled, presence = panel.pooled(weights, self.columns), panel.presence(weights)
        exposure = ratio(pooled.levels, self.level * self.in_panel)
        elsewhere = presence.product(self.sample.i, self.sample.j)
        return pooled.flows * self.in_panel, np.where(np.isnan(exposure), elsewhere, exposure)

    def _forecast(self, shrinkage: Shrinkage) -> np.ndarray:
        checkpoint()
        flows = shrinkage.posterior_mean(self.prior, *self._past(shrinkage.discount, shrinkage.season_weight))
        return flows * (self.sample.weight @ self.sample.flow) / max(self.sample.weight @ flows, 1e-300)

    def absolute_error(self, shrinkage: Shrinkage) -> float:
        """Σ |forecast - flow|."""
        return float(self.sample.weight @ np.abs(self._forecast(shrinkage) - self.sample.flow))

    def deviance(self, shrinkage: Shrinkage) -> float:
        """Σ flow * log(flow / forecast): half the Poisson deviance, since the forecast meets the total."""
        from scipy.special import rel_entr

        return float(self.sample.weight @ rel_entr(self.sample.flow, self._forecast(shrinkage).clip(1e-300)))


def _tells_totals(sample: SampledPairs, end: np.ndarray) -> bool:
    """Whether a sample has all the flows, or many for each of the places at one ``end``.

    Otherwise a place's sampled total is little more than one flow, and a model that is scaled to it would seem to know
    that flow.
    """
    has_flow = sample.flow > 0
    has_many = has_flow.sum() >= MIN_SAMPLED_FLOWS * len(np.unique(end[has_flow]))
    return bool(has_many or (sample.weight[has_flow] == 1).all())


def _small_flow(observed: PeriodFlows) -> float:
    return float(np.quantile(observed.flows.values, SMALL_QUANTILE))


def _dispersions(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """(one - other)² / (one + other). For Poisson counts with equal means, it is about chi-squared with a mean of 1."""
    return ratio((one - other) ** 2, one + other, otherwise=0)


def _is_stock(panel: Panel) -> bool:
    """Whether the last two periods' counts differ less than counts of events can, so that the same people make them.

    The last period then holds all that the earlier ones say. Zeros are left out, since they come from openings and
    closures too. So are counts near the smallest, since any below that may have been withheld or replaced by estimates.
    """
    flows = panel.flows[np.flatnonzero(panel.has_flow)[-2:]].astype(float)
    counts = flows[:, ((flows > 0) & (np.floor(flows) == flows)).all(axis=0)]
    counts = counts[:, counts.mean(axis=0) >= CLEAR_OF_SMALLEST * counts.min(initial=np.inf)]
    size = counts.shape[1]
    if len(counts) < 2 or not size:
        return False
    standard_error = np.sqrt(2 / size)  # of the mean of so many chi-squared terms
    return bool(_dispersions(*counts).clip(max=MAX_DISPERSION).mean() + standard_error < STOCK_DISPERSION)


def _lacks_small(observed: PeriodFlows) -> bool:
    """Whether small counts seem to be withheld: there are zeros, and the other values start as 10, 11 and not as 1, 2.

    Such a zero is no chance event, and tends to last.
    """
    values = np.unique(observed.flows.values)
    return observed.usable_count > len(observed.flows) and len(values) > 1 and 1 < values[0] < values[1] < 2 * values[0]
