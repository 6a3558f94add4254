"""A wide matrix as a table of flows."""

from ...core import options
from .. import packages
from ..algorithm import FlowAlgorithm, Results, Run
from ..declare import Choice, Flag, InputFile, Number, Table, Text, titles, tr
from .shared.notation import DECIMAL_MARK


def _text(name: str, label: str, help: str) -> Text:
    return Text(name, label, help, optional=True, advanced=True)


def _position(name: str, label: str) -> Number:
    help = tr("Counted from 1. Left out, it is found.")
    return Number(name, label, help, minimum=1, integer=True, optional=True, advanced=True)


class ImportMatrix(FlowAlgorithm):
    ID, GROUP, PAGE = "importmatrix", "prepare", "prepare-and-map"
    TITLE = tr("Import a matrix")
    SUMMARY = tr(
        "Turns a matrix in a CSV, Excel, ODS or OMX file into a table with a row for each pair, as the models "
        "need.\n\n"
        "Titles, repeated headings, totals and margins of error are left out, and the log lists them. Where a "
        "matrix can be read in two ways, the run stops and says which setting decides."
    )
    INPUTS = [
        InputFile(
            "INPUT",
            tr("Matrix"),
            tr("A file with a row of headings and a column of labels, or an OMX file."),
            filter=tr("Matrices (*.csv *.tsv *.txt *.xlsx *.xlsm *.xls *.ods *.omx);;All files (*.*)"),
        ),
        Text("SHEET", tr("Sheet, or matrix of an OMX file"), tr("Needed if the file holds several."), optional=True),
        Choice(
            "ORIGINS_IN",
            tr("The origins are in the"),
            tr("Automatic takes the rows, and stops if a heading or a title suggests the columns."),
            choices=options.ORIGINS_IN,
            titles=titles.ORIGINS_IN,
        ),
        Choice(
            "UNPAIRED",
            tr("Labels on one side only"),
            tr("What to do in a square matrix with a row that has no column of its name, or the reverse."),
            choices=options.UNPAIRED,
            titles=titles.UNPAIRED,
        ),
        _text("SKIP", tr("Labels to leave out"), tr("Rows and columns that are no places, parted by semicolons.")),
        _text("KEEP", tr("Labels to keep"), tr("Places that were taken for totals, parted by semicolons.")),
        _text("MEASURE", tr("Second heading"), tr("Where each place has several columns: which, such as Women.")),
        _position("HEADER_ROW", tr("Row of the headings")),
        _position("LABEL_COLUMN", tr("Column of the row labels")),
        _text("LOOKUP", tr("OMX lookup"), tr("The lookup that holds the ids, if there are several, or rows;columns.")),
        Text("FIELD_NAME", tr("Name of the value field"), tr("Such as minutes."), default="flow", advanced=True),
        Flag("ZEROS", tr("Keep zeros"), tr("Leaving them out shortens a large table."), default=True, advanced=True),
        Choice(
            "SEPARATOR",
            tr("Separator"),
            tr("Of a text file."),
            choices=options.SEPARATOR,
            titles=titles.SEPARATOR,
            advanced=True,
        ),
        _text("ENCODING", tr("Encoding"), tr("Of a text file, such as cp1250. Unicode and cp1252 are recognised.")),
        DECIMAL_MARK,
    ]
    OUTPUTS = [Table("OUTPUT", tr("Flows"), tr("origin, destination and flow."))]

    def compute(self, run: Run) -> Results:
        from ...core.matrices.importing import matrix_blocks

        if run["INPUT"].lower().endswith(".omx"):
            packages.require("openmatrix")
        return {"OUTPUT": matrix_blocks(**run.keywords(self.INPUTS))}
