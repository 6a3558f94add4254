"""Standard errors that allow for withheld counts, by multiple imputation.

A filled-in value is no observation, and standard errors that took it for one would be too small. So the model is also
fitted on several tables in which the withheld counts are drawn at random, and Rubin's rules combine those fits::

    variance = mean of the fits' own variances + (1 + 1 / DRAWS) × variance between their estimates

See Rubin (1987), Multiple Imputation for Nonresponse in Surveys, doi:10.1002/9780470316696.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ...fitting import filled
from ...inputs.flowdata import FlowData
from ...runtime import in_steps
from .standard_errors import UPPER

DRAWS = 5


def with_imputed_errors(table: pd.DataFrame, train: FlowData, fit: Callable[[FlowData], pd.DataFrame]) -> pd.DataFrame:
    """A ``table`` of coefficients with its errors and intervals renewed. ``fit`` gives such a table for whole flows.

    Each end of an interval combines two reaches as a root sum of squares: the fits' own, and that of the variance
    between them, which has Student's t with DRAWS - 1 degrees of freedom.
    """
    from scipy.special import stdtrit

    fits = in_steps(lambda draw: fit(filled(train, draw)).reindex(table.index), range(1, DRAWS + 1))
    between = (1 + 1 / DRAWS) * np.var([each["estimate"] for each in fits], axis=0, ddof=1)

    def reach(end: str) -> np.ndarray:
        own = np.mean([np.square(each[end] - each["estimate"]) for each in fits], axis=0)
        return np.asarray(np.sqrt(own + stdtrit(DRAWS - 1, UPPER) ** 2 * between))

    within, estimate = np.mean([np.square(each["std_error"]) for each in fits], axis=0), table["estimate"]
    return table.assign(
        std_error=np.where(estimate.isna(), np.nan, np.sqrt(within + between)),
        ci_low=estimate - reach("ci_low"),
        ci_high=estimate + reach("ci_high"),
    )
