"""``compare_scenarios``: several options in one table and report."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from ...errors import InputError
from ...inputs.parsing.tables import Notation
from ...options import MAX_SCENARIOS, checks_keywords
from ...report.page import Page
from ...report.reported import Reported
from ..shared.flow_result import FlowResult
from .result import SideBySideResult
from .totals import RunTotals

Totals = FlowResult | tuple[pd.DataFrame, pd.DataFrame | None]


@checks_keywords
def compare_scenarios(
    scenarios: Mapping[str, Totals],
    *,
    flow_unit: str | None = None,
    cost_unit: str | None = None,
    decimal_mark: str = "auto",
) -> ScenarioComparison:
    """Set two to six runs of ``scenario`` side by side.

    Parameters
    ----------
    scenarios : dict
        By a name of your own, the result of ``scenario``, or its destination totals and origin totals as two tables.
        The second may be None.
    flow_unit, cost_unit : str, optional
        Words for the report, such as "patients" and "minutes". By default they are those that the totals name.
    decimal_mark : {"auto", "point", "comma"}
        How to read numbers that are stored as text.

    Returns
    -------
    ScenarioComparison
        Its ``table`` has a row for each scenario. It writes the report.

    Examples
    --------
    A town has a shop 1 km away and one 2 km away. Closing the farther one leaves the shorter trips.

    >>> import pandas as pd
    >>> from flowsim.core import allocate, compare_scenarios, scenario
    >>> town = pd.DataFrame({"id": ["A"], "people": [120], "lon": [0.0], "lat": [0.0]})
    >>> shops = pd.DataFrame({"id": ["Near", "Far"], "lon": [0.009, -0.018], "lat": [0.0, 0.0]})
    >>> today = allocate(origins=town, origin_id="id", origin_mass="people", destinations=shops, decay_value=1)
    >>> options = {shop: scenario(today, close=shop) for shop in ("Near", "Far")}
    >>> compare_scenarios(options).table[["closed", "moved", "mean_distance"]].round(1)
      closed  moved  mean_distance
    0   Near   80.0            2.0
    1    Far   40.0            1.0
    """
    if not isinstance(scenarios, Mapping):
        raise InputError('Give the scenarios as a dict with a name for each, such as {"Close A": result, ...}.')
    if not 2 <= len(scenarios) <= MAX_SCENARIOS:
        raise InputError(f"Give 2 to {MAX_SCENARIOS} scenarios to compare, not {len(scenarios)}.")
    runs, notation = {}, Notation(decimal_mark)
    for number, (name, given) in enumerate(scenarios.items(), 1):
        if isinstance(given, FlowResult):
            given = given.together.destination_totals, given.together.origin_totals
        if not (isinstance(given, tuple) and len(given) == 2):
            raise InputError(f"The scenario {name} must be a result of scenario, or its two tables of totals.")
        runs[str(name)] = RunTotals.read(number, *given, notation)
    return ScenarioComparison(runs, flow_unit, cost_unit)


class ScenarioComparison(SideBySideResult, Reported):
    """The result of ``compare_scenarios``.

    Attributes
    ----------
    table : DataFrame
        A row for each ``scenario``. The manual's page on scenarios describes its columns.
    notes, warnings : list of str
        What is missing, and reasons to doubt the comparison.
    """

    def _page(self, command: str | None) -> Page:
        from .report import side_by_side_report

        return side_by_side_report(self, command)
