"""The report of an allocation."""

import numpy as np

from ...report.page import Bullets, Figure, Page, ReportItem, Section, Tile, provenance
from ...report.palette import ACCENT
from ...report.text import number, percent
from ...whatif.pull import PullModel
from ...wording import counted
from ..shared.flow_report import (
    backdrop_of,
    capacity_tiles,
    frame_table,
    full_table,
    largest_rows,
    map_of,
    unserved_table,
)
from ..shared.names import labelled_table
from .result import AllocationResult

CONSTRAINT_TEXT = {
    "none": "All flows together sum to the origins' masses",
    "production": "Each origin's flows sum to its mass",
    "attraction": "Each destination's flows sum to its mass",
    "doubly": "Each origin's and each destination's flows sum to its mass",
}


def allocation_report(result: AllocationResult, command: str | None) -> Page:
    """The formula, where its decay came from, and the destinations' totals."""
    model, unit = result.model, result.snapshot.travel_costs.unit
    destinations, origins = labelled_table(result.destination_totals), labelled_table(result.origin_totals)
    backdrop = backdrop_of(result.snapshot.origins, result.snapshot.destinations)
    top = largest_rows(destinations, "predicted")
    headline = "Nothing flows"
    if len(top):
        headline = f"Destination {top['id'].iloc[0]} draws the most: {percent(top['share'].iloc[0])} of all flow"
    decay_source, decay_tiles = _decay_source(result)
    tiles = [
        Tile(number(result.total()), f"{result.snapshot.flow_unit or 'flow'} in all"),
        Tile(f"{number(result.mean_distance())} {unit}", "mean trip"),
    ]
    top = top.drop(columns="full", errors="ignore").assign(share=100 * top["share"])
    top = top.rename(columns={"share": "share_percent"})
    tables: list[ReportItem] = [frame_table(top, "The largest destinations")]
    if result.fit is not None:
        errors = destinations.assign(error=destinations["left_out"] - destinations["observed"])
        errors = largest_rows(errors, "error")[["id", "observed", "predicted", "left_out", "error"]]
        caption = "Left out is the prediction of a fit without that destination's total."
        tables.append(frame_table(errors, "The largest leave-one-out errors", caption))
    if result.placement is not None:
        tiles += capacity_tiles(destinations, origins)
        tables += [full_table(destinations, "The largest full destinations"), unserved_table(origins)]
    sections = [Section("Destinations", tables), Section("Notes", [Bullets(result.notes)])]
    settings = {"Method": model.method, "Constraint": model.constraint}
    if model.method != "radiation":
        settings["Decay"] = model.decay
        settings |= {"Decay value": f"{model.decay_value:.8g}", "Mass exponent": f"{model.mass_exponent:.8g}"}
    return Page(
        kind="Allocation report",
        subject=result.subject,
        headline=headline,
        summary=[_formula(result), decay_source],
        figure=Figure(
            "Flow to each destination",
            map_of(destinations, "predicted", ("", "Flow"), (ACCENT, ACCENT), backdrop),
            name="map",
        ),
        tiles=[*tiles, *decay_tiles],
        cautions=result.warnings,
        sections=[*sections, provenance(command, settings)],
    )


def _formula(result: AllocationResult) -> str:
    """What draws flow to a destination (its pull), and which totals the flows keep."""
    model, unit = result.model, result.snapshot.travel_costs.unit
    totals = CONSTRAINT_TEXT[model.constraint] + ("" if result.fit is None else f", times {number(model.scale)}")
    if result.placement is not None:
        totals += ", except for what the destinations in reach have no room for"
    if model.method == "radiation":
        return f"A destination's pull falls with the mass of the destinations that are nearer. {totals}."
    pull = PullModel(model.mass_exponent, model.curve)
    formula = pull.describe_decay(unit) if model.constraint in ("attraction", "doubly") else pull.describe(unit)
    return f"A destination's pull is {formula}. {totals}."


def _decay_source(result: AllocationResult) -> tuple[str, list[Tile]]:
    """Where the decay came from and how far it was tested, and tiles with the figures."""
    model, fit = result.model, result.fit
    if model.method == "radiation":
        return "The radiation model has nothing to fit, and no flow was observed, so nothing here was tested.", []
    if fit is None:
        text = f"The decay was {result.decay_source}. No flow was observed, so nothing here was tested."
        return text, [Tile(number(model.decay_value), f"{model.decay} decay")]
    text = (
        "The decay, the mass exponent and the scale were fitted to the totals of "
        f"{counted(int(np.isfinite(fit.known).sum()), 'destination')}. With {len(fit.tested.observed):,} of them left "
        f"out in turn, their totals were off by {percent(result.error)} on average. No single flow was tested."
    )
    return text, [
        Tile(number(model.decay_value), "decay", f"standard error {number(fit.decay_std_error, 2)}"),
        Tile(number(model.mass_exponent), "mass exponent", f"standard error {number(fit.exponent_std_error, 2)}"),
        Tile(percent(result.error), "leave-one-out error"),
    ]
