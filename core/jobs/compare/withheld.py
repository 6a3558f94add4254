"""What a comparison tells of withheld counts."""

import pandas as pd

from ...fitting import withheld_total
from ...inputs.flowdata import FlowData
from ...report.text import percent
from ...wording import amount, counted


def withheld_table(data: FlowData) -> pd.DataFrame:
    """For each period, the withheld cells and their estimated flow, beside the published flow."""
    rows = [(each.snapshot.period, *withheld_total(each), each.flows.values.sum()) for each in data.observed]
    return pd.DataFrame(rows, columns=["period", "cells", "estimated", "published"])


def hides_zeros(data: FlowData) -> bool:
    """Whether some withheld counts may be zero."""
    return any(each.withheld.hides_zeros for each in data.observed if each.withheld)


def withheld_notes(data: FlowData) -> list[str]:
    """How many counts are withheld, what they are estimated to hold, and how they are scored. Empty if none is."""
    cells, estimated, published = withheld_table(data).drop(columns="period").sum() if data.has_withheld else (0, 0, 0)
    if not cells:
        return []
    doubt = " Zeros are withheld too, so that flow is an extrapolation, which can be far off." * hides_zeros(data)
    return [
        f"The count is withheld in {counted(int(cells), 'cell')}, with an estimated flow of {amount(round(estimated))} "
        f"({percent(estimated / (estimated + published))} of all). The models are fitted with that flow, and their "
        f"predictions include it.{doubt}",
        "Scores and totals cover the published flow. A prediction for a withheld count is an error only as far as it "
        "is above the limit, so the scores cannot be compared with those of a table that withholds nothing.",
    ]
