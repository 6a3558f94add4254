"""Each origin's leading destination."""

from dataclasses import replace

from ...core.errors import InputError
from ..algorithm import FlowAlgorithm, Results, Run
from ..declare import Categories, Flag, Graduated, PlaceOutput, Text, tr
from .shared.flows import UNMATCHED
from .shared.places import POSITION_SETTINGS
from .shared.tools import FLOW_LIST, place_inputs

_ORIGINS, _ORIGIN_ID, *_ORIGIN_FIELDS = place_inputs("ORIGINS", "ORIGIN_ID", "ORIGIN_NAME", "ORIGIN_PERIOD")


class Catchments(FlowAlgorithm):
    ID, GROUP, PAGE = "catchments", "map", "prepare-and-map"
    TITLE = tr("Map catchments")
    SUMMARY = tr(
        "Colours each origin by the destination that takes most of its flow, and gives that share. It can also "
        "map one destination's share of every origin.\n\n"
        "It takes observed flows, or the pairs of a forecast, a scenario or an allocation as they are."
    )
    INPUTS = [
        *FLOW_LIST,
        _ORIGINS,
        replace(_ORIGIN_ID, optional=True, help=tr("The field that names each origin. Left out, the field id.")),
        *_ORIGIN_FIELDS,
        Text("DESTINATION", tr("Chosen destination"), tr("The id of one whose share you want."), optional=True),
        Flag(
            "EXCLUDE_OWN",
            tr("Leave out flows within a place"),
            tr("Where origins are destinations too, most lead in their own area. This shows where the rest goes."),
        ),
        UNMATCHED,
        *POSITION_SETTINGS,
    ]
    OUTPUTS = [
        PlaceOutput(
            "OUTPUT",
            tr("Catchments"),
            tr("The origins, with total, the leading destination, its flow and share, and the runner-up."),
            style=Categories("destination", size="total"),
            shapes=("ORIGINS",),
        ),
        PlaceOutput(
            "SHARES",
            tr("Share of the chosen destination"),
            tr("The origins, with the flow to the chosen destination and its share of their total."),
            style=Graduated("share", size="total"),
            shapes=("ORIGINS",),
            optional=True,
        ),
    ]

    def compute(self, run: Run) -> Results:
        from ...core import catchments

        if "SHARES" in run.targets and run["DESTINATION"] is None:
            raise InputError("SHARES needs DESTINATION, the id of the destination whose share is mapped.")
        table = catchments(**run.keywords(self.INPUTS))
        chosen = table.filter(["id", "chosen_flow", "total", "chosen_share", "_lon", "_lat", "name"])
        return {"OUTPUT": table, "SHARES": chosen.rename(columns={"chosen_flow": "flow", "chosen_share": "share"})}
