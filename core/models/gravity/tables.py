"""The tables of a gravity model's coefficients and place effects."""

import numpy as np
import pandas as pd

from ...inputs.flowdata import FlowData
from ..solver.balancing import MAX_EXPONENT
from ..solver.decay import POWER, SHIFT
from .standard_errors import Inference


def coefficient_table(
    terms: list[str], theta: np.ndarray, has_estimate: np.ndarray, inference: Inference
) -> pd.DataFrame:
    """Each term's estimate, standard error and 95% interval."""
    estimates, errors = np.where(has_estimate, theta, np.nan), np.where(has_estimate, inference.errors, np.nan)
    columns = {"estimate": estimates, "std_error": errors}
    columns |= {"ci_low": estimates - inference.reach * errors, "ci_high": estimates + inference.reach * errors}
    return pd.DataFrame(columns, pd.Index(terms, name="term", dtype=str))


def with_shift(coefficients: pd.DataFrame, shift: float) -> pd.DataFrame:
    """Turn the row of the shift's term, whose coefficient stands for power × log(shift), into one of the ``shift``."""
    table = coefficients.copy()
    if SHIFT in table.index and not np.isnan(table.loc[SHIFT, "estimate"]):
        _, error, low, high = table.loc[SHIFT] / abs(table.loc[POWER, "estimate"])
        interval = np.exp(np.minimum(np.log(shift) + np.r_[low, high], MAX_EXPONENT))
        table.loc[SHIFT] = [shift, shift * error, *interval]
    return table


def place_columns(train: FlowData, side: str, values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """``values``, which are by period and place, with a row for each period and place that exists in it.

    The column ``period`` holds positions among the fitted periods, which ``effects_table`` turns into their labels.
    """
    places = train.snapshot.side(side)
    period, place = np.nonzero([observed.snapshot.side(side).exists for observed in train.observed])
    columns = {"id": places.ids[place], "period": period} | {name: each[period, place] for name, each in values.items()}
    return columns | {"_lon": places.lon[place], "_lat": places.lat[place]} | places.name_field(place)


def effects_table(columns: dict[str, np.ndarray], periods: list[int | float | str | None]) -> pd.DataFrame:
    """The table of some ``place_columns``. A column ``label``, if they have one, takes the place of ``periods``."""
    labels = columns["label"] if "label" in columns else pd.Series(periods).to_numpy()[columns["period"]]
    return pd.DataFrame(columns | {"period": labels}).drop(columns="label", errors="ignore")
