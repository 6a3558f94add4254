"""Forecasts of totals by exponential smoothing, with a response to mass, a damped trend and seasons."""

from itertools import product

import numpy as np

from ...data import Snapshot, ratio
from ...stored import Stored, file_keys

# The values that each setting may take, with their prior probabilities.
ELASTICITY = {0.0: 0.15, 0.5: 0.25, 1.0: 0.6}  # of a total to its mass
# The share of a forecast's error that lasts, and whether its chance part is averaged over time as pairs' flows are.
LEVEL_GAIN = {(1.0, False): 0.35, (1.0, True): 0.35, (0.7, True): 0.2, (0.4, True): 0.07, (0.15, True): 0.03}
TREND_SHARE = {0.0: 0.4, 0.5: 0.3, 1.0: 0.3}  # the share of past growth that goes on
# What is left of past growth's weight after a step, and the steps without growth that a series is taken to start with.
SLOPE_WEIGHTS = {(0.5, 0): 0.15, (1.0, 0): 0.15, (1.0, 2): 0.7}
SEASON_SHARE = {0.0: 0.25, 0.5: 0.35, 1.0: 0.4}  # the share of past years' seasonal change that returns

DAMPING = 0.9  # of the trend, with each further step
MAX_LOG_CHANGE = 0.7  # A larger change in one step is an opening or a closure, and not a trend.
LOSS_DISCOUNT = 0.95  # what is left of a past error's weight after a step
MAX_EFFECTIVE_PERIODS = MAX_EFFECTIVE_PLACES = 20  # the most that count as independent evidence
SPREAD_WEIGHT = 0.01  # of a seasonal change that is spread over several seasons
MIN_RELATIVE_WEIGHT = 1e-3  # A candidate that weighs less, beside the best, is dropped.


class Smoother(Stored):
    """Exponential smoothing of several series at once, with a damped trend (Gardner and McKenzie 1985, Management
    Science 31). The forecast for one step ahead is

        level * exp(elasticity * growth of mass + trend_share * slope + season_share * usual seasonal change),

    where growth and changes are in logs. Each period then moves the level towards the observed total. The slope is a
    discounted mean of the past changes that mass and season did not explain.

    A step is the usual time between periods. Over a gap of g steps the gain is 1 - (1 - gain) ** g, each discount is
    raised to the power g, and the change counts as g steps' growth.

    No setting is optimised. Every combination of the values at the top of this module is a *candidate*. All candidates
    run side by side, and a forecast is their mean, weighted by posterior probability (Bayesian model averaging). With a
    short history the priors decide, so that one odd period cannot pick a wild setting.

    The settings, ``level`` and ``slope`` have a row for each candidate. The last two have a column for each place.

    Parameters
    ----------
    totals, growth : ndarray
        A row for each period and a column for each place: the total, which is NaN where it is not known, and the log
        growth of mass since the period before. Several columns must be shares of one whole.
    snapshots : list of Snapshot
        One for each period. Only their times and seasons are read.
    reliability : ndarray
        The share of each place's changes that is more than the sum of its pairs' chance changes. Only that share
        sets a trend or a season. Most candidates average the rest over time, as the pairs' flows are averaged.
    discount : float
        What is left of the weight of a pair's flow after a step.
    """

    FILE_KEYS = file_keys(
        "level slope weight", response="elasticity", trend="trend_share", swing="season_share", season="last_season"
    ) | file_keys(jumps="season_sums", years="season_counts")

    def __init__(
        self,
        totals: np.ndarray,
        growth: np.ndarray,
        snapshots: list[Snapshot],
        reliability: np.ndarray,
        discount: float,
    ) -> None:
        places, seasons = totals.shape[1], snapshots[-1].seasons
        season_of, gaps = [snapshot.season for snapshot in snapshots], np.diff([each.time for each in snapshots])
        has_year = seasons > 1 and (np.diff(season_of) % seasons).sum() >= seasons - 1
        season_shares = SEASON_SHARE if has_year else {0.0: 1.0}
        choices = (ELASTICITY, LEVEL_GAIN, TREND_SHARE, SLOPE_WEIGHTS, season_shares)
        candidates = np.array([np.hstack(settings) for settings in product(*choices)]).T[:, :, None]
        prior = np.prod(list(product(*(choice.values() for choice in choices))), axis=1)
        self.elasticity, level_gain, pools, self.trend_share = candidates[:4]
        slope_discount, slope_weight, self.season_share = candidates[4:]
        pooled = pools * (1 - reliability)
        self.last_season = season_of[0]
        self.level = np.tile(np.where(totals[0] > 0, totals[0], np.nan), (len(prior), 1))
        self.slope = np.zeros((len(prior), places))
        self.season_sums, self.season_counts = np.zeros((2, seasons, places))  # of the changes into each season
        pooled_weight = 1.0 * (totals[0] > 0)
        errors: dict[float, np.ndarray] = {}  # of the candidates' forecasts, by time

        for row, gap in enumerate(gaps, 1):
            before, now, crossed = totals[row - 1], totals[row], self._seasons_until(season_of[row])
            forecast = self._forecasts(gap, season_of[row], growth[row])
            scored = np.isfinite(forecast[0] + now)  # All candidates have a forecast for the same places.
            if now[scored].sum() > 0:
                errors[snapshots[row].time] = _relative_error(forecast[:, scored], now[scored], as_shares=places > 1)
            pooled_weight = discount**gap * pooled_weight + (scored | (now > 0))
            gain = (1 - pooled) * (1 - (1 - level_gain) ** gap) + pooled / pooled_weight.clip(1)
            self.level = _next_level(forecast, now, gain)

            has_change, limit = (before > 0) & (now > 0), MAX_LOG_CHANGE * max(gap, 1)
            change = np.log(np.where(has_change, now, 1) / np.where(has_change, before, 1)).clip(-limit, limit)
            trend = reliability * (change - self._foreseen_change(season_of[row], growth[row]))
            slope_weight = slope_discount**gap * slope_weight + has_change * gap
            self.slope += has_change * (trend - self.slope * gap) / slope_weight.clip(gap)
            # A change across missing seasons is spread over them, and serves only where nothing better is seen.
            counted = has_change * (1.0 if len(crossed) == 1 else SPREAD_WEIGHT)
            self.season_sums[crossed] += counted * reliability * (change - growth[row]) / max(len(crossed), 1)
            self.season_counts[crossed] += counted
            self.last_season = season_of[row]

        self._weigh_candidates(prior, errors, places)

    def _weigh_candidates(self, prior: np.ndarray, errors: dict[float, np.ndarray], places: int) -> None:
        """Give each candidate its posterior probability as its ``weight``, and drop the improbable ones.

        For n Laplace errors of unknown scale, that is in proportion to prior * loss ** -n. Places err together, so
        they count as the square root of their number. The first error has a scale of its own: no candidate has a
        slope yet, so it would blur what the later ones say of a trend.
        """
        log_posterior, all_times = np.log(prior), list(errors)
        for times in filter(None, (all_times[:1], all_times[1:])):
            loss = sum(errors[time] * LOSS_DISCOUNT ** (times[-1] - time) for time in times)
            n = min(len(times), MAX_EFFECTIVE_PERIODS) * min(np.sqrt(places), MAX_EFFECTIVE_PLACES)
            log_posterior -= n * np.log(loss + 1e-9)
        weight = np.exp(log_posterior - log_posterior.max())
        kept = weight > MIN_RELATIVE_WEIGHT
        self.weight = weight[kept] / weight[kept].sum()
        for name in ("elasticity", "trend_share", "season_share", "level", "slope"):
            setattr(self, name, getattr(self, name)[kept])

    def _seasonal_change(self) -> np.ndarray:
        """The usual log change into each season (rows) at each place (columns). A year's changes sum to 0.

        One season that has not been seen is implied by the others. With more than one, the place's changes are all 0.
        """
        seen, means = self.season_counts > 0, ratio(self.season_sums, self.season_counts, otherwise=0)
        whole_year = np.where(seen, means, -means.sum(axis=0))
        return np.where((~seen).sum(axis=0) <= 1, whole_year - whole_year.mean(axis=0), 0.0)

    def _seasons_until(self, season: int) -> np.ndarray:
        """The seasons that begin between the last one and ``season``. Whole years are left out, since they sum to 0."""
        seasons = len(self.season_sums)
        return (self.last_season + 1 + np.arange((season - self.last_season) % seasons)) % seasons

    def _foreseen_change(self, season: int, growth: np.ndarray) -> np.ndarray:
        """The log change that each candidate expects from the ``growth`` of mass and the seasons up to ``season``."""
        seasonal = self._seasonal_change()[self._seasons_until(season)].sum(axis=0)
        return self.elasticity * growth + self.season_share * seasonal

    def _forecasts(self, trend_steps: float, season: int, growth: np.ndarray) -> np.ndarray:
        """Each candidate's totals in ``season``, after so many steps of its trend and the ``growth`` of mass."""
        return self.level * np.exp(self._foreseen_change(season, growth) + self.trend_share * self.slope * trend_steps)

    def forecast(self, lead: float, season: int, growth: np.ndarray) -> np.ndarray:
        """The totals ``lead`` usual steps on, in ``season``, given the log growth of mass by then.

        A place that never had flow gets NaN.
        """
        # 1 + DAMPING + DAMPING² + ..., with ``lead`` terms. Within the first step the trend is not damped.
        damped_steps = min(lead, (1 - DAMPING**lead) / (1 - DAMPING))
        return self.weight @ self._forecasts(damped_steps, season, growth)

    def settings(self) -> dict[str, float]:
        """The averaged settings, by their names in the report."""
        reported = {"response to mass": self.elasticity, "share of the trend that goes on": self.trend_share}
        return {name: float(self.weight @ values[:, 0]) for name, values in reported.items()}


def _relative_error(forecast: np.ndarray, observed: np.ndarray, *, as_shares: bool) -> np.ndarray:
    """Each candidate's Σ |forecast - observed| / Σ observed. Shares are first scaled to the observed sum."""
    scale = observed.sum() / forecast.sum(axis=1, keepdims=True).clip(1e-300) if as_shares else 1
    return np.abs(scale * forecast - observed).sum(axis=1) / observed.sum()


def _next_level(forecast: np.ndarray, observed: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """forecast + gain * error. An unknown total leaves the forecast, and a place's first positive total starts it."""
    without_error = np.where(np.isnan(observed), forecast, np.where(observed > 0, observed, np.nan))
    return np.where(np.isfinite(forecast + observed), forecast + gain * (observed - forecast), without_error)
