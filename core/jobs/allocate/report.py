"""The report of an allocation."""

import numpy as np
import pandas as pd

from ...report.items import Bullets, Figure, ReportItem, Section, Table, Tile, Trust
from ...report.page import Page
from ...report.palette import ACCENT
from ...report.provenance import provenance
from ...report.text import about, about_total, named, number, percent, sentence_case
from ...whatif.pull import PullModel
from ...wording import counted, flow_amount
from ..shared.flow_report import backdrop_of, frame_table, full_table, largest_rows, map_of, unserved_table
from ..shared.names import labelled_table
from ..shared.trust import UNTESTED, grade
from .result import AllocationResult

MAX_NAMED = 5  # destinations on the first page
CONSTRAINT_TEXT = {
    "none": "All flows together sum to the origins' masses",
    "production": "Each origin's flows sum to its mass",
    "attraction": "Each destination's flows sum to its mass",
    "doubly": "Each origin's and each destination's flows sum to its mass",
}


def allocation_report(result: AllocationResult, command: str | None) -> Page:
    """The largest destinations and how far to trust that, and then the formula and where its decay came from."""
    model, unit = result.model, result.snapshot.travel_costs.unit
    destinations, origins = labelled_table(result.destination_totals), labelled_table(result.origin_totals)
    backdrop = backdrop_of(result.snapshot.origins, result.snapshot.destinations)
    top = largest_rows(destinations, "predicted")
    first, flow_unit = top.head(MAX_NAMED), result.snapshot.flow_unit
    tiles = [
        Tile(about_total(result.total()), f"{flow_unit or 'flow'} in all"),
        Tile(f"{about(result.mean_distance())} {unit}", "average trip"),
    ]
    if result.placement is not None:
        limited = f"of {destinations['capacity'].count():,} with a capacity"
        tiles.append(Tile(f"{destinations['full'].sum():,}", "destinations are full", limited))
        tiles.append(Tile(about(origins["unserved"].sum()), f"{flow_unit or 'flow'} with nowhere to go"))
    rows = [[named([place.id]), about(place.predicted), percent(place.share)] for place in first.itertuples()]
    top = top.drop(columns="full", errors="ignore").assign(share=100 * top["share"])
    top = top.rename(columns={"share": "share_percent"})
    tables: list[ReportItem] = [frame_table(top, "The largest destinations")]
    if result.fit is not None:
        errors = destinations.assign(error=destinations["left_out"] - destinations["observed"])
        errors = largest_rows(errors, "error")[["id", "observed", "predicted", "left_out", "error"]]
        caption = "Left out is the prediction of a fit without that destination's total."
        tables.append(frame_table(errors, "The largest leave-one-out errors", caption))
    if result.placement is not None:
        tables += [full_table(destinations, "The largest full destinations"), unserved_table(origins)]
    sections = [
        Section("Destinations", tables),
        Section("How this was worked out", [_formula(result), _decay_source(result), Bullets(result.notes)]),
    ]
    settings = {"Method": model.method, "Constraint": model.constraint}
    if model.method != "radiation":
        settings["Decay"] = model.decay
        settings |= {"Decay value": f"{model.decay_value:.8g}", "Mass exponent": f"{model.mass_exponent:.8g}"}
    return Page(
        kind="Allocation report",
        subject=result.subject,
        headline=_headline(first, flow_unit),
        summary=_summary(result, first),
        trust=_trust(result),
        table=Table(["Destination", sentence_case(flow_unit or "flow"), "Share"], rows, "The largest destinations"),
        figure=Figure(
            f"{sentence_case(flow_unit or 'flow')} to each destination",
            map_of(
                destinations, "predicted", ("", "Estimate"), (ACCENT, ACCENT), backdrop, first["id"], unit=flow_unit
            ),
            name="map",
        ),
        tiles=tiles,
        cautions=result.warnings,
        sections=[*sections, provenance(command, settings)],
    )


def _headline(largest: pd.DataFrame, unit: str) -> str:
    if largest.empty:
        return "Nothing flows"
    top = largest.iloc[0]
    flow = flow_amount(f"about {about(top['predicted'])}", unit)
    return f"{named([top['id']])} would draw the most: {flow}, or {percent(top['share'])} of all"


def _summary(result: AllocationResult, largest: pd.DataFrame) -> list[str]:
    count = len(result.destination_totals)
    share = f"The largest {len(largest)} of {count:,} destinations take {percent(largest['share'].sum())} between them."
    rule = (
        "by their size and nearness"
        if result.snapshot.destinations.mass_name
        else "by nearness, since no size was given"
    )
    unit = result.snapshot.flow_unit or "flow"
    return [
        f"No trips were counted. A formula shares the {unit} among the destinations, {rule}.",
        share * (0 < len(largest) < count),
    ]


def _trust(result: AllocationResult) -> Trust:
    if result.fit is None:
        reasons = ["Nothing here was checked against real flows or totals."]
        if result.model.method != "radiation":
            reasons.append(f"The result depends much on how strongly distance deters, which was {result.decay_source}.")
        return Trust(UNTESTED, [*reasons, "Known totals of some destinations (DESTINATION_TOTAL) would allow a test."])
    test = (
        f"In a test, each of {counted(len(result.fit.tested.observed), 'destination')} with a known total was "
        f"predicted from the others. Their totals were missed by {percent(result.error)} on average."
    )
    return Trust(f"Destinations' totals: {grade(result.error).lower()}", [test, "No single flow was tested."])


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


def _decay_source(result: AllocationResult) -> str:
    """Where the decay came from."""
    model, fit = result.model, result.fit
    if model.method == "radiation":
        return "The radiation model has nothing to fit."
    if fit is None:
        return f"The {model.decay} decay of {number(model.decay_value)} was {result.decay_source}."
    return (
        "The decay, the mass exponent and the scale were fitted to the totals of "
        f"{counted(int(np.isfinite(fit.known).sum()), 'destination')}. The decay is {number(model.decay_value)} "
        f"(standard error {number(fit.decay_std_error, 2)}), and the mass exponent {number(model.mass_exponent)} "
        f"(standard error {number(fit.exponent_std_error, 2)})."
    )
