"""Distances or travel times between places."""

from dataclasses import replace
from functools import partial

from qgis.core import Qgis

from ...core import options
from ...core.errors import InputError
from ..algorithm import FlowAlgorithm, Results, Run
from ..declare import Choice, Field, Flag, Number, Source, Table, Text, titles, tr
from .shared.costs import DISTANCE, MAX_DISTANCE
from .shared.notation import DATE_ORDER, DECIMAL_MARK
from .shared.places import POSITION_SETTINGS
from .shared.tools import place_inputs

_MAX_DISTANCE_HELP = tr("Pairs farther apart get no row. In km, or minutes if fastest.")


def _one_way_values(name: str, label: str, usual: str) -> Text:
    help = tr("Values of the one-way field, parted by commas. Left out: {}.").format(usual)
    return Text(name, label, help, optional=True, advanced=True)


class Distances(FlowAlgorithm):
    ID, GROUP, PAGE = "distances", "prepare", "prepare-and-map"
    TITLE = tr("Distances between places")
    SUMMARY = tr(
        "Lists the distance from each origin to each destination: in a straight line, or along roads by length or "
        "travel time. A cut-off, or a number of nearest destinations, keeps a large table short.\n\n"
        "The models take the result as their costs. They measure straight lines by themselves."
    )
    PAIR_SETTINGS = [
        *place_inputs("ORIGINS", "ORIGIN_ID", "ORIGIN_NAME", "ORIGIN_PERIOD"),
        *place_inputs("DESTINATIONS", "DESTINATION_ID", "DESTINATION_NAME", "DESTINATION_PERIOD", "DESTINATION_REMOTE"),
        DISTANCE,
        replace(MAX_DISTANCE, advanced=False, help=_MAX_DISTANCE_HELP),
        Number(
            "NEAREST",
            tr("Nearest destinations"),
            tr("Lists only this many for each origin, nearest first."),
            minimum=1,
            integer=True,
            optional=True,
        ),
        *POSITION_SETTINGS,
        DATE_ORDER,
    ]
    INPUTS = [
        *PAIR_SETTINGS,
        Source(
            "ROADS",
            tr("Roads"),
            tr("Lines that join where they share a vertex. Left out, distances are straight."),
            types=[Qgis.ProcessingSourceType.VectorLine],
            optional=True,
        ),
        Choice(
            "ROUTE",
            tr("Route"),
            tr("Which way along the roads is measured."),
            choices=options.ROUTE,
            titles=titles.ROUTE,
        ),
        Field(
            "SPEED_FIELD",
            tr("Speed"),
            tr("For the fastest route: km/h, or OpenStreetMap's maxspeed, such as 30 mph."),
            parent="ROADS",
            usual=("speed", "maxspeed", "kmh"),
            optional=True,
        ),
        Number(
            "DEFAULT_SPEED",
            tr("Default speed"),
            tr("In km/h: on roads with an empty or zero speed, and between a place and its road."),
            default=50,
            minimum=0.01,
            advanced=True,
        ),
        Field(
            "DIRECTION_FIELD",
            tr("One-way field"),
            tr("Marks the roads that run only as they were drawn, or only against that."),
            parent="ROADS",
            usual=("oneway", "direction"),
            optional=True,
        ),
        _one_way_values("VALUE_FORWARD", tr("One way, as drawn"), "yes, true, 1"),
        _one_way_values("VALUE_BACKWARD", tr("One way, against the drawing"), "-1, reverse"),
        Number(
            "TOLERANCE",
            tr("Gap to close"),
            tr("In metres. Vertices of roads that are closer than this are one junction."),
            default=0,
            minimum=0,
            advanced=True,
        ),
        Flag(
            "ACCESS",
            tr("Count the way to and from the road"),
            tr("Adds the straight line between each place and the nearest point of a road."),
            default=True,
            advanced=True,
        ),
        DECIMAL_MARK,
    ]
    OUTPUTS = [
        Table(
            "OUTPUT",
            tr("Distances"),
            tr("origin, destination and distance: in km, or minutes if fastest. With one-way roads, also directed."),
        )
    ]

    def compute(self, run: Run) -> Results:
        from ...core.spatial.distances import distance_blocks
        from ..read.roads import read_streets

        if run["ROADS"] is None and (run["ROUTE"] == "fastest" or run["SPEED_FIELD"] or run["DIRECTION_FIELD"]):
            raise InputError("ROUTE, SPEED_FIELD and DIRECTION_FIELD need ROADS, a layer of lines.")
        roads = None if run["ROADS"] is None else partial(read_streets, run)
        return {"OUTPUT": distance_blocks(**run.keywords(self.PAIR_SETTINGS), roads=roads)}
