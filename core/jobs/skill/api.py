"""``skill``: score any table of observed and predicted values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...errors import InputError
from ...inputs import Notation, Table
from ...options import TABLE_RANK_BY, check_choice, checks_keywords
from ...report.page import Page
from ...report.reported import Reported
from .columns import InputColumns
from .result import SkillResult


@checks_keywords
def skill(
    input: pd.DataFrame,
    observed: str,
    predicted: str | Sequence[str],
    *,
    lead: str | None = None,
    time: str | None = None,
    by: str | Sequence[str] | None = None,
    threshold: float | None = None,
    rank_by: str = "auto",
    decimal_mark: str = "auto",
    date_order: str = "auto",
) -> Skill:
    """Score the fields ``predicted`` against the field ``observed``, for each ``lead`` and each group of ``by``.

    The values need not be flows, and may be negative. The mean of the observed ones is scored as a baseline. A row with
    an empty value is left out for every model, so that all are scored on the same rows.

    Parameters
    ----------
    input : DataFrame
        A row for each observed value.
    observed : str
        The field of observed values.
    predicted : str or list of str
        A field of predictions for each model. Beside others, fields called ``mean`` or ``persistence`` are baselines.
    lead : str, optional
        The field that says how far ahead each prediction was made: numbers, or numbers with one unit, such as ``6h``.
    time : str, optional
        The field of periods, dates or times. The report charts the values over time, and resamples spans of times.
    by : str or list of str, optional
        Fields to group the rows by.
    threshold : float, optional
        Also score the rows whose observed value is above this, in the columns ``n_above``, ``cpc_above`` and so on.
    rank_by : str
        The metric that ranks the models. ``"auto"`` is ``"cpc"`` for values that look like flows (none is negative, and
        the positive ones differ at least thirtyfold), and otherwise ``"rmse"``.
    decimal_mark : {"auto", "point", "comma"}
        How to read numbers that are stored as text.
    date_order : {"auto", "day_first", "month_first"}
        How to read a date such as 03/04/2018, where the other dates do not show it.

    Returns
    -------
    Skill
        It has the table ``skill``, the ``ranking``, the ``best`` model, ``score(metric)`` and ``report(path)``.

    Examples
    --------
    The model's errors are 5, 0, 10 and −5. The baseline predicts 25 for every row.

    >>> import pandas as pd
    >>> from flowsim.core import skill
    >>> table = pd.DataFrame({"seen": [0, 10, 20, 70], "guess": [5, 10, 30, 65]})
    >>> result = skill(table, "seen", "guess", rank_by="mae")
    >>> result
    <Skill of 4 rows, best first by mae: guess 5, mean 22.5>
    >>> result.skill[["model", "n", "bias"]]
       model  n  bias
    0  guess  4   2.5
    1   mean  4   0.0
    """
    check_choice("rank_by", rank_by, TABLE_RANK_BY)
    if threshold is not None and not np.isfinite(threshold):
        raise InputError(f"THRESHOLD is {threshold}, but must be a number.")
    fields = [predicted] if isinstance(predicted, str) else list(predicted)
    groups = [by] if isinstance(by, str) else [] if by is None else list(by)
    table = Table(input, "INPUT", [observed, *fields, lead, time, *groups], notation=Notation(decimal_mark, date_order))
    return Skill(InputColumns(table, observed, fields, lead, time, groups), threshold, rank_by)


class Skill(SkillResult, Reported):
    """The result of ``skill``.

    Attributes
    ----------
    skill : DataFrame
        A row for each model, group and lead, with the number of rows ``n`` and every metric.
    ranking : list of str
        The models and baselines, best first by the metric ``rank_by`` over all rows.
    best : str
        The best model that is not one of the ``baselines``.
    notes, warnings : list of str
        What was found and handled in the table, and reasons to doubt the scores.
    """

    def _page(self, command: str | None) -> Page:
        from .report import table_report

        return table_report(self, command)
