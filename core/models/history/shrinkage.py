"""Empirical Bayes shrinkage: how far to trust a pair's own past against a model, and how fast to forget that past."""

import math
from dataclasses import dataclass

import numpy as np

from ...data import Snapshot
from ...stored import Stored, file_keys
from .panel import Panel

DEFAULT_DISCOUNT = 0.5  # where the data cannot choose one
YEARLY_DISCOUNT = 0.7  # of the same season's extra weight
TINY_FLOW = 1e-30  # It keeps a prediction of 0 from being divided by.


@dataclass(eq=False)
class Shrinkage(Stored):
    """The gamma-Poisson estimate of a pair's flow (Clayton and Kaldor 1987, Biometrics 43).

    A pair's flows are taken as Poisson with mean θ μ. Here μ is a model's prediction, and θ is the pair's own lasting
    multiplier, whose prior is a gamma distribution with mean 1 and shape k. If the pair had a flow of Y in the past,
    where the model expected E, the posterior mean of its flow is

        μ (Y + k) / (E + k),  where  1 / k = 1 / κ + 1 / (c μ).

    So k is the weight of the model, as an amount of flow. With μ = E = 10 and Y = 30, a k near 0 repeats the past flow
    of 30, k = 10 gives 20, and a very large k gives the model's 10. For large flows k is ``kappa``. Small flows stray
    further from a model, so it never counts for more than c of the pair's own periods. That is ``max_model_weight``.

    Y and E are weighted sums over the past periods. ``discount`` and ``season_weight`` set the ``period_weights``.
    """

    FILE_KEYS = file_keys("kappa max_model_weight", decay="discount", season="season_weight")

    kappa: float
    discount: float = DEFAULT_DISCOUNT
    season_weight: float = 0.0
    max_model_weight: float = math.inf

    def period_weights(self, panel: Panel, usable: np.ndarray, target: Snapshot) -> np.ndarray:
        """The weight of each period of ``panel`` in a prediction for ``target``, or 0 for one that is not ``usable``.

        The nearest usable period has weight 1, and each usual step further away multiplies that by ``discount``. The
        same season a year away gets ``season_weight`` on top, which fades with each further year.
        """
        gap, weights = np.abs(panel.times[usable] - target.time), np.zeros(len(usable))
        nearest = gap.min() if len(gap) else 0
        years, rest = np.divmod(panel.seasons_from(target)[usable], target.seasons)
        same_season = (rest == 0) & (years > 0) & (target.seasons > 1)
        extra = self.season_weight * same_season * YEARLY_DISCOUNT ** (years - 1)
        weights[usable] = self.discount ** (gap - nearest) + extra
        return weights

    def posterior_mean(self, prior: np.ndarray, past_flows: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        """μ (Y + k) / (E + k), where μ is ``prior``, Y is ``past_flows``, and E is μ times ``exposure``.

        The exposure is the length of the pair's past, counted in periods like the one predicted. A past period that
        was half as busy counts as a half, times its weight. With no past, the exposure is 0 and the result is μ.
        """
        k = self.kappa / (1 + self.kappa / self.max_model_weight / np.maximum(prior, TINY_FLOW))
        return prior * (past_flows + k) / (prior * exposure + k)
