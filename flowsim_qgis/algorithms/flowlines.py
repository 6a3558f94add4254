"""Styled lines from any table of flows."""

from dataclasses import replace

from ...core import options
from ..algorithm import FlowAlgorithm, Results, Run
from ..declare import Change, Choice, Flag, Flows, Lines, Restyled, TwoWayFlows, titles, tr, without
from .shared.flows import FLOW_UNIT, UNMATCHED
from .shared.places import INTRAZONAL, POSITION_SETTINGS
from .shared.results import MAX_LINES
from .shared.tools import FLOW_LIST, place_inputs


class FlowLines(FlowAlgorithm):
    ID, GROUP, PAGE = "flowlines", "map", "prepare-and-map"
    TITLE = tr("Draw flow lines")
    SUMMARY = tr(
        "Draws a table of flows as lines that are wider the larger the flow: each direction, both together, or "
        "the net flow. A flow within a place is a loop. A field with negative values is drawn as gains and losses."
    )
    INPUTS = [
        *FLOW_LIST,
        *place_inputs("ORIGINS", "ORIGIN_ID", "ORIGIN_NAME", "ORIGIN_PERIOD"),
        *place_inputs("DESTINATIONS", "DESTINATION_ID", "DESTINATION_NAME", "DESTINATION_PERIOD"),
        Choice(
            "DIRECTION",
            tr("Lines"),
            tr("The net flow is the difference between the two directions."),
            choices=options.DIRECTION,
            titles=titles.DIRECTION,
        ),
        replace(MAX_LINES, help=tr("Past this number the largest flows are kept.")),
        replace(FLOW_UNIT, help=tr("A word such as patients or trips, for the log and the legend.")),
        INTRAZONAL,
        UNMATCHED,
        *POSITION_SETTINGS,
        Flag(
            "CURVED",
            tr("Curved lines"),
            tr("Each line bends to its right, which parts the two directions."),
            advanced=True,
        ),
    ]
    OUTPUTS = [
        Lines(
            "OUTPUT",
            tr("Flow lines"),
            tr("origin, destination and flow. Two-way and net lines also have forward and backward."),
            style=Flows("flow"),
        )
    ]

    def compute(self, run: Run) -> Results:
        from ...core import flow_lines

        lines = flow_lines(**run.keywords(without(self.INPUTS, "CURVED")))
        style = Change if (lines["flow"] < 0).any() else TwoWayFlows if run["DIRECTION"] == "two_way" else Flows
        return {"OUTPUT": Restyled(lines, style=style("flow"), curved=run["CURVED"])}
