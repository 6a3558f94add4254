"""What ``predict``, ``scenario`` and ``allocate`` share: a saved model's inputs, the four tables, and the log."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ....core import options
from ....core.wording import flow_amount
from ...algorithm import Results, Run
from ...declare import Choice, Field, Flag, InputFile, Lines, Number, Output, Parameter, Style, Table, Text, titles, tr
from .costs import COST_DIRECTION, COST_TABLE, NO_ROUTE
from .flows import FLOW_UNIT
from .notation import DATE_ORDER, DECIMAL_MARK
from .places import TABLE_CRS, TRUSTED_PLACES, places
from .results import MAX_LINES, MODEL_OUTPUT, place_output, report_of

if TYPE_CHECKING:
    from ....core.jobs.shared.flow_result import FlowResult


_MODEL_HELP = tr("A .flowsim file that a fitting algorithm or Allocate flows wrote. Loading it runs no code.")
SAVED_MODEL = InputFile("MODEL", tr("Saved model"), _MODEL_HELP, filter=MODEL_OUTPUT.filter)
PERIOD = Text(
    "PERIOD",
    tr("Period"),
    tr("Left out, the one after the last observed. A scenario on flows with cycles takes an average one."),
    optional=True,
)
PIVOT = Flag(
    "PIVOT",
    tr("Start from the last observed flows"),
    tr("Grows the observed matrix to the given totals, or with the masses, in place of the model's flows."),
)
SUBSTITUTION = Number(
    "SUBSTITUTION",
    tr("How much more near places compete"),
    tr(
        "At 0, a closed place's flow is shared in proportion. At 1, it goes to its neighbours alone, and a new "
        "or enlarged place takes from them alone. Left out, it is as learned when the model was saved."
    ),
    minimum=0,
    maximum=1,
    optional=True,
    advanced=True,
)
NEW_DEMAND = Number(
    "NEW_DEMAND",
    tr("Share of a new place's flow that is new"),
    tr(
        "It is also the share of a closed place's flow that is lost. Left out, it is as learned when the model "
        "was saved, which for homes is usually 0."
    ),
    minimum=0,
    maximum=1,
    optional=True,
    advanced=True,
)
PLACES_ARE = Choice(
    "PLACES_ARE",
    tr("If the origins are the destinations, they are"),
    tr(
        "Zones where people live keep their own totals. Stations stand in for each other at both ends of a trip, "
        "and close at both. Automatic tells them apart by their spacing, masses and flows."
    ),
    choices=options.PLACES_ARE,
    titles=titles.PLACES_ARE,
    advanced=True,
)
_PIVOT_HELP = tr("If this is off, or the model was made without flows, the baseline is the model's forecast.")
SCENARIO_RULES = [replace(PIVOT, help=_PIVOT_HELP, default=True, advanced=True), SUBSTITUTION, NEW_DEMAND, PLACES_ARE]
SETTINGS = [
    Number(
        "LEVEL",
        tr("Level of the intervals"),
        tr("The share of outcomes that should fall between lower and upper."),
        default=0.9,
        minimum=0,
        maximum=1,
        advanced=True,
    ),
    MAX_LINES,
]


def new_tables(origins: str, destinations: str) -> list[Parameter]:
    """Places, costs and totals in place of the model's, under these labels. Field names default to the model's."""
    labels = {"ORIGINS": origins, "DESTINATIONS": destinations}
    layer_help = tr("The whole layer, with the fields that the model was fitted on. Left out, the model's own places.")
    field_help = tr("Needed only if the field has another name than when the model was fitted.")
    tables: list[Parameter] = []
    for each in (*places(), *COST_TABLE):
        # Nothing is preselected in the dialog, since what is left out comes from the model.
        if isinstance(each, Field):
            label = each.label.partition(",")[0]  # without its example and its advice
            tables.append(replace(each, label=label, help=field_help, usual=(), optional=True, advanced=True))
        elif each.name in labels:
            tables.append(replace(each, label=labels[each.name], help=layer_help, usual=(), optional=True))
        else:
            tables.append(replace(each, narrow=False))  # The model may need fields that the user does not name.
    return [
        *tables,
        Field(
            "ORIGIN_TOTAL",
            tr("Origin totals to meet"),
            tr("A field of the origins. Each origin's flows are scaled to it."),
            parent="ORIGINS",
            optional=True,
        ),
        Field(
            "DESTINATION_TOTAL",
            tr("Destination totals to meet"),
            tr(
                "A field of the destinations, or of the origins if they are the destinations too. With both totals, "
                "these are first rescaled to the origins' sum."
            ),
            parent="DESTINATIONS",
            optional=True,
        ),
        replace(NO_ROUTE, help=tr("Numbers such as 99999, with commas between them. Left out, the model's.")),
        replace(COST_DIRECTION, help=tr("Whether a cost holds for the way back too. By default, as in the model.")),
        replace(TABLE_CRS, help=tr("For places in a table, or in a layer with no CRS. Left out, the model's.")),
        TRUSTED_PLACES,
        replace(FLOW_UNIT, help=tr("A word such as patients or trips. Left out, the model's.")),
        DECIMAL_MARK,
        replace(DATE_ORDER, help=tr("Whether 03/04/2018 is in April or in March. By default, as in the model.")),
    ]


def outputs(label: str, short: str, fields: str, lines: Style, origins: Style, destinations: Style) -> list[Output]:
    """OUTPUT, PAIRS, ORIGIN_TOTALS and DESTINATION_TOTALS, which hold ``fields``.

    ``label`` names the flows. The places' layers start with the ``short`` name, which leaves room for the run's.
    """
    origin_help, destination_help = tr("Each origin's {}.").format(fields), tr("Each destination's {}.").format(fields)
    return [
        Lines("OUTPUT", label, tr("The largest pairs, with {}.").format(fields), style=lines),
        Table(
            "PAIRS", tr("All pairs"), tr("Every pair in reach, with {}.").format(fields), optional=True, advanced=True
        ),
        place_output("ORIGIN_TOTALS", tr("{} by origin").format(short), origin_help, origins, suggested=True),
        place_output(
            "DESTINATION_TOTALS", tr("{} by destination").format(short), destination_help, destinations, suggested=True
        ),
    ]


def log_and_results(run: Run, result: FlowResult) -> Results:
    """Log what a result has to tell, and give its report and its tables for ``outputs``."""
    run.log_notes(result)
    run["FLOW_UNIT"] = result.snapshot.flow_unit  # The legends take it from there, and it may be a saved model's.
    summary = tr("Predicted {} on {:,} pairs, with a mean trip of {:.4g} {}.")
    total = flow_amount(f"{float(f'{result.total():.7g}'):,.10g}", result.snapshot.flow_unit)
    run.log(summary.format(total, result.size, result.mean_distance(), result.snapshot.travel_costs.unit))
    return {
        "OUTPUT": result.lines,
        "REPORT": report_of(run, result),
        "PAIRS": result.pair_chunks,
        "ORIGIN_TOTALS": lambda: result.origin_totals,
        "DESTINATION_TOTALS": lambda: result.destination_totals,
    }
