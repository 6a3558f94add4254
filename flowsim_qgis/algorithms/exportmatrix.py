"""A table of flows as a wide matrix."""

from dataclasses import replace

from ...core import options
from .. import packages
from ..algorithm import FlowAlgorithm, Results, Run
from ..declare import Choice, OutputFile, titles, tr
from .shared.flows import ABSENT
from .shared.tools import FLOW_LIST

_FORMATS = tr("CSV files (*.csv);;Excel workbooks (*.xlsx);;OMX files (*.omx)")


class ExportMatrix(FlowAlgorithm):
    ID, GROUP, PAGE = "exportmatrix", "prepare", "prepare-and-map"
    TITLE = tr("Export a matrix")
    SUMMARY = tr(
        "Writes a table of flows or costs as a matrix with a row for each origin and a column for each "
        "destination: CSV or Excel for a spreadsheet, or OMX for a transport model."
    )
    INPUTS = [
        *FLOW_LIST,
        Choice(
            "SHAPE",
            tr("Shape"),
            tr("Automatic makes it square if most ids are both origin and destination."),
            choices=options.SHAPE,
            titles=titles.SHAPE,
        ),
        replace(
            ABSENT,
            help=tr("An unknown pair gets an empty cell. Automatic writes 0, and asks if these may be costs."),
            choices=options.ABSENT_IN_MATRIX,
            default="auto",
            advanced=False,
        ),
    ]
    OUTPUTS = [OutputFile("OUTPUT", tr("Matrix"), tr("A .csv, .xlsx or .omx file."), filter=_FORMATS)]

    def compute(self, run: Run) -> Results:
        from ...core import export_matrix

        if run.targets["OUTPUT"].lower().endswith(".omx"):
            packages.require("openmatrix")
        return {"OUTPUT": lambda path: export_matrix(output=path, **run.keywords(self.INPUTS))}
