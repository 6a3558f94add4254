"""Outputs that many algorithms have: the report, the saved model, layers of places, and the best model's scores."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....core import options
from ...algorithm import Results, Run
from ...declare import Lines, Number, Output, OutputFile, PlaceOutput, Style, Value, tr

REPORT = OutputFile("REPORT", tr("Report"), tr("One self-contained HTML file."), filter=tr("HTML files (*.html)"))
MODEL_OUTPUT = OutputFile(
    "MODEL",
    tr("Saved model"),
    tr(
        "The model as a .flowsim file, for forecasts and scenarios. It holds your places, their names and attributes, "
        "the costs and any observed flows of recent periods, pair by pair. By default it gives away no count under 5."
    ),
    filter=tr("FlowSim models (*.flowsim)"),
    optional=True,
)
MAX_LINES = Number(
    "MAX_LINES",
    tr("Most lines to write"),
    tr("Past this number the largest flows are kept. Scores and totals still cover every pair."),
    default=options.MAX_LINES,
    minimum=1,
    integer=True,
    advanced=True,
)
BEST_SCORES = [
    Value("BEST_MODEL", tr("Best model"), text=True),
    Value("CPC", tr("CPC of the best model")),
    Value("RMSE", tr("RMSE of the best model")),
    Value("R2", tr("R² of the best model")),
]


def report_of(run: Run, result: Any) -> Callable[[Path], object]:
    """The result for ``REPORT``: the report of one of the core's results, with the command that repeats the run."""
    return lambda path: result.report(path, run.command)


def logged_metrics(*first: str) -> list[str]:
    """The columns of a table of scores in the log: these, and then the usual ones."""
    return list(dict.fromkeys([*first, "cpc", "r2", "rmse", "mae", "bias"]))


def best_scores(result: Any) -> Results:
    """The results for ``BEST_SCORES``, from what ``compare`` or ``skill`` returned."""
    return {"BEST_MODEL": result.best} | {metric.upper(): result.score(metric) for metric in ("cpc", "rmse", "r2")}


def place_output(
    name: str, label: str, help: str, style: Style | None = None, *, suggested: bool = False
) -> PlaceOutput:
    """An optional layer of origins or, if ``name`` holds DESTINATION, of destinations.

    Unless it is ``suggested``, it is among the advanced outputs.
    """
    of_origins = "DESTINATION" not in name
    # With no layer of their own, the destinations are the origins.
    shapes = ("ORIGINS",) if of_origins else ("DESTINATIONS", "ORIGINS")
    output = PlaceOutput(name, label, help, style=style, shapes=shapes, in_background=of_origins, optional=True)
    return replace(output, suggested=suggested, advanced=not suggested)


def together_outputs(lines: Style, origins: Style, destinations: Style) -> list[Output]:
    """The layers for the sum of all segments. As rows of the layers by segment, they would be counted twice."""
    help = tr("With segments: the same as {}, for the sum of all segments.")
    outputs = [
        Lines(
            "ALL_SEGMENTS_LINES", tr("Lines, all segments"), help.format(tr("the lines")), style=lines, optional=True
        ),
        place_output(
            "ALL_SEGMENTS_ORIGINS", tr("Origins, all segments"), help.format(tr("the origins' totals")), origins
        ),
        place_output(
            "ALL_SEGMENTS_DESTINATIONS",
            tr("Destinations, all segments"),
            help.format(tr("the destinations' totals")),
            destinations,
        ),
    ]
    return [replace(output, advanced=True) for output in outputs]


def together_results(result: Any) -> Results:
    """The results for ``together_outputs``, from what ``predict`` or ``scenario`` returned."""
    return {
        "ALL_SEGMENTS_LINES": lambda: result.together.lines,
        "ALL_SEGMENTS_ORIGINS": lambda: result.together.origin_totals,
        "ALL_SEGMENTS_DESTINATIONS": lambda: result.together.destination_totals,
    }
