"""What each metric means, and which of two values is better."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Metric:
    """A metric of observed values o and predicted values p."""

    label: str
    meaning: str
    formula: str
    range: str
    best: int  # 1 where higher is better; 0 where nearer to zero is
    has_unit: bool = False  # whether it is in the unit of the values

    def loss(self, values: np.ndarray) -> np.ndarray:
        """Values turned so that lower is better. An undefined value is the worst."""
        return np.where(np.isnan(values), np.inf, -values if self.best else np.abs(values))


METRICS = {
    "cpc": Metric("CPC", "Share of the flow that is put in the right place", "2 Σ min(o, p) / (Σo + Σp)", "0 to 1", 1),
    "sorensen": Metric(
        "Sørensen",
        "As CPC, but small and large values count alike",
        "mean of 2 min(o, p) / (o + p), where o + p > 0",
        "0 to 1",
        1,
    ),
    "r2": Metric("R²", "Share of the variance explained", "1 − Σ(p − o)² / Σ(o − mean o)²", "up to 1", 1),
    "pearson_r2": Metric("Pearson r²", "Squared correlation; blind to bias and scale", "corr(o, p)²", "0 to 1", 1),
    "rmse": Metric("RMSE", "Typical error, with large errors counting most", "√ mean (p − o)²", "0 or more", 0, True),
    "srmse": Metric("SRMSE", "RMSE as a multiple of the mean value", "RMSE / mean o", "0 or more", 0),
    "mae": Metric("MAE", "Average size of an error", "mean |p − o|", "0 or more", 0, True),
    "mape": Metric(
        "MAPE %",
        "Average error in percent; small values count most",
        "100 mean |p − o| / |o|, where o ≠ 0",
        "0 or more",
        0,
    ),
    "bias": Metric("Bias", "Average excess of predicted over observed", "mean (p − o)", "any", 0, True),
    "deviance": Metric(
        "Deviance",
        "Poisson deviance; harsh on a flow that was thought impossible",
        "mean 2 (o ln(o / p) − o + p), with p at least 10⁻⁹ mean o",
        "0 or more",
        0,
        True,
    ),
    "destination_error": Metric(
        "Dest. error",
        "Error in the destinations' totals, as a share of all flow",
        "Σ |error of a destination's total in a period| / Σo",
        "0 or more",
        0,
    ),
}


def rank(scores: pd.DataFrame, metric: str) -> list[str]:
    """The models of a table indexed by model, best first. A tie keeps the table's order."""
    return list(scores.index[np.argsort(METRICS[metric].loss(scores[metric].to_numpy()), kind="stable")])
