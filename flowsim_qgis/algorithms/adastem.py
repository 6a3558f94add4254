"""Fit many local models, and average them."""

from ...core import options
from ..algorithm import Run
from ..declare import Choice, Number, Outlines, Polygons, titles, tr
from .shared import fitting


def _edge(name: str, label: str, help: str) -> Number:
    return Number(name, label, help, minimum=0, optional=True, advanced=True)


def _count(name: str, label: str, help: str) -> Number:
    return Number(name, label, help, minimum=1, integer=True, optional=True, advanced=True)


class FitAdaSTEM(fitting.FittingAlgorithm):
    ID, PAGE = "adastem", "adastem-and-ensembles"
    TITLE = tr("AdaSTEM (local models)")
    SUMMARY = tr(
        "For flows whose rules differ by region or season. Cuts the map of origins and the periods into stixels, "
        "small where data is dense, and fits a model in each. It does so on several turned and shifted grids, and "
        "averages them.\n\nThe lines also carry the spread between the grids, and a flag where a pair lies in too "
        "few stixels and gets a global model's prediction."
    )
    SETTINGS = [
        Choice(
            "BASE",
            tr("Model in each stixel"),
            tr("A stixel is one square of the map in one window of time. Boosted trees are slow."),
            choices=options.ADASTEM_BASE,
            titles=titles.ADASTEM_BASE,
            advanced=True,
        ),
        Choice(
            "MODE",
            tr("What is local"),
            tr("Automatic fits the chance and the size in each stixel if some pairs have no flow."),
            choices=options.ADASTEM_MODE,
            titles=titles.ADASTEM_MODE,
            advanced=True,
        ),
        Number(
            "ENSEMBLES",
            tr("Ensembles"),
            tr("The number of grids. More give a smoother result, and take longer."),
            default=options.ENSEMBLES,
            minimum=1,
            maximum=options.MAX_ENSEMBLES,
            integer=True,
            advanced=True,
        ),
        _edge("MAX_EDGE", tr("Largest stixel edge (km)"), tr("Left out, half the extent of the origins.")),
        _edge("MIN_EDGE", tr("Smallest stixel edge (km)"), tr("Left out, an eighth of the largest.")),
        _count("MIN_PAIRS", tr("Least pairs in a stixel"), tr("Left out, it follows the amount of data.")),
        _count(
            "MIN_ENSEMBLES",
            tr("Least ensembles that cover a pair"),
            tr("With fewer, the pair gets the global model's prediction. Left out, half of them."),
        ),
        Choice(
            "TIME_AXIS",
            tr("Time windows follow"),
            tr(
                "Seasons go round the year's days, weeks, months or quarters. Automatic uses them once they fill a "
                "year."
            ),
            choices=options.TIME_AXIS,
            titles=titles.TIME_AXIS,
            advanced=True,
        ),
        _count(
            "WINDOW",
            tr("Time window (periods)"),
            tr("Left out, a quarter of the year for seasons. Else half the periods, and at least 3."),
        ),
        _count("WINDOW_STEP", tr("Step between windows (periods)"), tr("Left out, half the window.")),
    ]
    INPUTS = fitting.inputs(SETTINGS)
    OUTPUTS = [
        *fitting.OUTPUTS,
        Polygons(
            "STIXELS",
            tr("Stixels"),
            tr("The squares of every ensemble and time window, from the fit on all data."),
            style=Outlines("ensemble"),
            optional=True,
            advanced=True,
        ),
    ]
    REFITTED_TABLES = {"STIXELS": "stixels"}

    def model_names(self, run: Run) -> list[str]:
        return [run["BASE"]]
