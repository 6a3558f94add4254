"""Every metric: what it means, and how it follows from sums.

Scoring never holds all pairs at once. It adds up each metric's ``terms`` batch by batch, and ``finish`` turns the sums
into the score. The skill tables, the bootstrap, the report's glossary and the choices of ``RANK_BY`` all follow from
``METRICS``.

To add a metric, put one entry at the end of ``METRICS`` (Processing models may store a choice by its position)::

    "rmsle": Metric(
        "RMSLE",
        "Typical error on a log scale",
        "√ mean (ln(1 + p) − ln(1 + o))²",
        "0 or more",
        best=0,
        terms={"squared_log_error": lambda v: (np.log1p(v.p) - np.log1p(v.o)) ** 2},
        finish=lambda s: np.sqrt(s["squared_log_error"] / s["n"]),
    ),

No other code changes. Then run ``make docs``, add a row to the table in ``docs/report.md``, and put the plain formula
in ``plain_metrics`` in ``tests/support/scored.py``, against which the tests check the sums.

The plugin reads this file when it loads, so numpy is imported only when a function here is first called.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple


class _LazyNumpy:
    def __getattr__(self, name: str) -> object:
        return getattr(import_module("numpy"), name)


if TYPE_CHECKING:
    import numpy as np
else:
    np = _LazyNumpy()

Sums = Mapping[str, "np.ndarray"]


class Values(NamedTuple):
    """What a term is computed from: arrays with an entry for each pair or row, which the term must not change."""

    o: np.ndarray  # observed
    p: np.ndarray  # predicted by one model
    error: np.ndarray  # p − o
    absolute: np.ndarray  # |p − o|
    common: np.ndarray  # min(o, p)
    inverse: np.ndarray  # 1 / |o|, or 0 where o = 0


class ZeroSums(NamedTuple):
    """What a shortcut is computed from: sums over pairs whose observed flow is 0. No prediction is negative."""

    n: np.ndarray  # the number of pairs
    n_positive: np.ndarray  # and of those where p > 0
    p: np.ndarray  # Σp
    p_squared: np.ndarray  # Σp²


@dataclass(frozen=True)
class Metric:
    """A metric of observed values o and predicted values p.

    Attributes
    ----------
    label, meaning, formula, range : str
        How the report names and explains it.
    best : int
        1 where higher is better, and 0 where nearer to zero is better.
    finish : callable or None
        Gives the score from the sums, which are arrays by name. It may read the terms of any metric, and the
        ``BASIC_SUMS`` of ``scoring/metric_sums.py``, such as ``n`` and ``mean_observed``. A result that is not finite,
        as after a division by zero, counts as undefined. None marks a metric that does not follow from sums:
        ``destination_error`` is in ``scoring/flows.py``, and ``auc`` in ``fitting/roc.py``.
    terms : dict
        The quantities to sum, each under a name that no other sum has. A term gives a number for each of the
        ``Values``, or a boolean to count.
    shortcuts : dict
        Optional, and only for speed. Most observed flows are 0. A term's shortcut gives its sum over those pairs from
        ``ZeroSums``, with no pass over them. A term without one is computed on those pairs as on any others.
    has_unit : bool
        Whether the score is in the unit of the values.
    blind : float or None
        What a guess that knows nothing scores, such as 0 everywhere, if that is the same for all data.
    """

    label: str
    meaning: str
    formula: str
    range: str
    best: int
    finish: Callable[[Sums], np.ndarray] | None
    terms: Mapping[str, Callable[[Values], np.ndarray]] = field(default_factory=dict)
    shortcuts: Mapping[str, Callable[[ZeroSums], np.ndarray | float]] = field(default_factory=dict)
    has_unit: bool = False
    blind: float | None = None

    def is_useless(self, values: np.ndarray) -> np.ndarray:
        """Which scores are no better than a ``blind`` guess, so that a report must not praise them."""
        return np.isfinite(values) & (self.blind is not None and self.loss(values) >= self.loss(np.array(self.blind)))

    def loss(self, values: np.ndarray) -> np.ndarray:
        """Scores turned so that lower is better. An undefined score is the worst."""
        return np.where(np.isnan(values), np.inf, -values if self.best else np.abs(values))


def _if_positive(divisor: np.ndarray) -> np.ndarray:
    return np.where(divisor > 0, divisor, np.nan)


def _if_none_negative(s: Sums, score: np.ndarray) -> np.ndarray:
    return np.where(s["negative_observed"] + s["negative_predicted"] > 0, np.nan, score)


def _common_share(v: Values) -> np.ndarray:
    """min(o, p) / (o + p), or 0 where both are 0."""
    both = v.o + v.p
    both[both <= 0] = 1.0
    return np.divide(v.common, both, out=both)


def _squared_correlation(s: Sums) -> np.ndarray:
    """The product of the slopes of p on o and of o on p, which rounding must not take past 1."""
    slopes = [s["cross_products"] / _if_positive(s[name]) for name in ("ss_observed", "ss_predicted")]
    return np.minimum(slopes[0] * slopes[1], 1.0)


METRICS = {
    "cpc": Metric(
        "CPC",
        "Share of the flow that is put in the right place",
        "2 Σ min(o, p) / (Σo + Σp)",
        "0 to 1",
        best=1,
        blind=0,
        terms={"common": lambda v: v.common},
        shortcuts={"common": lambda z: 0},
        # o + p = 2 min(o, p) + |p − o|
        finish=lambda s: _if_none_negative(s, 2 * s["common"] / (2 * s["common"] + s["absolute_error"])),
    ),
    "sorensen": Metric(
        "Sørensen",
        "As CPC, but small and large values count alike",
        "mean of 2 min(o, p) / (o + p), where o + p > 0",
        "0 to 1",
        best=1,
        blind=0,
        terms={"common_share": _common_share, "either_positive": lambda v: (v.o > 0) | (v.p > 0)},
        shortcuts={"common_share": lambda z: 0, "either_positive": lambda z: z.n_positive},
        finish=lambda s: _if_none_negative(s, 2 * s["common_share"] / s["either_positive"]),
    ),
    "r2": Metric(
        "R²",
        "Share of the variance explained",
        "1 − Σ(p − o)² / Σ(o − mean o)²",
        "up to 1",
        best=1,
        blind=0,
        finish=lambda s: 1 - s["squared_error"] / _if_positive(s["ss_observed"]),
    ),
    "pearson_r2": Metric(
        "Pearson r²", "Squared correlation; blind to bias and scale", "corr(o, p)²", "0 to 1", 1, _squared_correlation
    ),
    "rmse": Metric(
        "RMSE",
        "Typical error, with large errors counting most",
        "√ mean (p − o)²",
        "0 or more",
        best=0,
        has_unit=True,
        terms={"squared_error": lambda v: v.error**2},
        shortcuts={"squared_error": lambda z: z.p_squared},
        finish=lambda s: np.sqrt(s["squared_error"] / s["n"]),
    ),
    "srmse": Metric(
        "SRMSE",
        "RMSE as a multiple of the mean value",
        "RMSE / mean o",
        "0 or more",
        best=0,
        finish=lambda s: np.sqrt(s["squared_error"] / s["n"]) / _if_positive(s["mean_observed"]),
    ),
    "mae": Metric(
        "MAE",
        "Average size of an error",
        "mean |p − o|",
        "0 or more",
        best=0,
        has_unit=True,
        terms={"absolute_error": lambda v: v.absolute},
        shortcuts={"absolute_error": lambda z: z.p},
        finish=lambda s: s["absolute_error"] / s["n"],
    ),
    "mape": Metric(
        "MAPE %",
        "Average error in percent; small values count most",
        "100 mean |p − o| / |o|, where o ≠ 0",
        "0 or more",
        best=0,
        blind=100,
        terms={"relative_error": lambda v: v.absolute * v.inverse, "nonzero": lambda v: v.o != 0},
        shortcuts={"relative_error": lambda z: 0, "nonzero": lambda z: 0},
        finish=lambda s: 100 * (s["relative_error"] / s["nonzero"]),
    ),
    "bias": Metric(
        "Bias",
        "Average excess of predicted over observed",
        "mean (p − o)",
        "any",
        best=0,
        has_unit=True,
        terms={"error": lambda v: v.error},
        shortcuts={"error": lambda z: z.p},
        finish=lambda s: s["error"] / s["n"],
    ),
    "deviance": Metric(
        "Deviance",
        "Poisson deviance; harsh on a flow that was thought impossible",
        "mean 2 (o ln(o / p) − o + p), with p at least 10⁻⁹ mean o",
        "0 or more",
        best=0,
        has_unit=True,
        finish=lambda s: s["deviance"] / s["n"],  # Its floor needs the mean, so it is a basic sum and not a term.
    ),
    "destination_error": Metric(
        "Dest. error",
        "Error in the destinations' totals, as a share of all flow",
        "Σ |error of a destination's total in a period| / Σo",
        "0 or more",
        best=0,
        blind=1,
        finish=None,
    ),
    "auc": Metric(
        "AUC",
        "How well pairs with any flow are told from those with none; a guess scores 0.5",
        "chance that p is higher where o > 0 than where o = 0",
        "0 to 1",
        best=1,
        blind=0.5,
        finish=None,
    ),
}
