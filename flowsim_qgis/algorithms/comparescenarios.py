"""Several scenarios in one table and report."""

from typing import Any

from ...core.errors import InputError
from ...core.options import MAX_SCENARIOS
from ..algorithm import FlowAlgorithm, Results, Run
from ..declare import Layer, Parameter, Table, Text, tr
from .shared.costs import COST_UNIT
from .shared.flows import FLOW_UNIT
from .shared.notation import DECIMAL_MARK
from .shared.results import REPORT, report_of

_NUMBERS = range(1, MAX_SCENARIOS + 1)
_REQUIRED, _SHOWN = 2, 3  # scenarios that must be given, and that the dialog shows outside Advanced


def _scenario(number: int) -> list[Parameter]:
    """The inputs of one scenario."""
    advanced = number > _SHOWN
    return [
        Layer(
            f"DESTINATIONS_{number}",
            tr("Option {}: destination totals").format(number),
            tr("The output DESTINATION_TOTALS of a scenario."),
            geometry=True,
            optional=number > _REQUIRED,
            advanced=advanced,
        ),
        Layer(
            f"ORIGINS_{number}",
            tr("Option {}: origin totals").format(number),
            tr("The output ORIGIN_TOTALS of the same run. It adds the displaced and the unserved flow."),
            optional=True,
            advanced=advanced,
        ),
        Text(
            f"NAME_{number}",
            tr("Option {}: name").format(number),
            tr("What the report calls it. Left out, it is Option {}.").format(number),
            optional=True,
            advanced=advanced,
        ),
    ]


class CompareScenarios(FlowAlgorithm):
    ID, GROUP, PAGE = "comparescenarios", "predict", "new-site-or-closure"
    TITLE = tr("Compare scenarios")
    SUMMARY = tr(
        "Sets two to six options side by side: how many people each moves, how far they then travel, and which "
        "places fill up.\n\nRun a scenario for each option first, on the same model, and give its totals here."
    )
    SETTINGS = [FLOW_UNIT, COST_UNIT, DECIMAL_MARK]
    INPUTS = [*(each for number in _NUMBERS for each in _scenario(number)), *SETTINGS]
    OUTPUTS = [Table("OUTPUT", tr("Options side by side"), tr("A row for each scenario.")), REPORT]

    def compute(self, run: Run) -> Results:
        from ...core import compare_scenarios

        scenarios: dict[str, Any] = {}
        for number in _NUMBERS:
            destinations, origins = run[f"DESTINATIONS_{number}"], run[f"ORIGINS_{number}"]
            name = run[f"NAME_{number}"] or tr("Option {}").format(number)
            if destinations is None and origins is None:
                continue
            if destinations is None or len(scenarios) < number - 1:
                raise InputError(f"DESTINATIONS_{len(scenarios) + 1} is empty. Give the options in order, with no gap.")
            if name in scenarios:
                raise InputError(f"NAME_{number} is '{name}', as is an earlier one. Give each option its own name.")
            scenarios[name] = destinations, origins
        result = compare_scenarios(scenarios, **run.keywords(self.SETTINGS))
        run.log_notes(result)
        run.log_table(result.table[["scenario", "moved", "mean_distance", "unserved", "filled"]])
        return {"OUTPUT": result.table, "REPORT": report_of(run, result)}
