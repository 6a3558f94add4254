"""Join places, costs and flows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data import SIDES, PairTable, PeriodFlows, Snapshot, union
from ..errors import InputError
from ..runtime import checkpoint, log
from ..wording import Note, Topic, counted, flow_amount, listing, with_unit, without_topic
from .cost_direction import settled
from .costs import header_names, read_costs
from .flow_rows import Rows
from .flows import FlowTable
from .geography import UNNAMED_UNIT, Geography
from .keywords import Keywords
from .parsing import Period, Table, Timeline
from .parsing.positions import no_positions
from .segments import Segments
from .sides import read_sides, trusted_ids
from .silence import mark_unobserved, silence_notes
from .summary import masses_from_flows, places_without_costs, summarise
from .withheld import describe_withheld, published_below_limit, with_withheld, withheld_as_zero

_MAX_UNREACHABLE_SHARE = 0.05  # More flow than this on unreachable pairs is a reason to doubt the result.


@dataclass
class Reading:
    """All that ``read`` found."""

    observed: list[PeriodFlows]  # in time order
    geography: Geography
    summary: dict[str, str]  # what was read, matched and left out
    notes: list[str]
    warnings: list[str]  # reasons to doubt a result


def read_locations(*, measured: bool = False, **keywords: Any) -> Geography:
    """Places for a tool that only draws them, or between which distances are ``measured``. The notes are logged.

    Another table of destinations takes the origins' id field but not their period field. Only positions are needed, so
    a field of the same name, such as the year in which a shop opened, must not stop the run.
    """
    keywords["destination_id"] = keywords.get("destination_id") or keywords.get("origin_id")
    geography = _geography(Keywords(keywords), borrow_fields=False)
    for table in (geography.origins, geography.destinations):
        if np.isnan(table.columns["lon"]).all():
            raise no_positions(table.name)
    geography.check_positions(measured=measured)
    for note in geography.notes:
        log(note)
    return geography


def read_geography(*, limit_pairs: bool = True, **keywords: Any) -> Geography:
    """Places and costs with no flows. Intrazonal pairs are included unless ``intrazonal="exclude"``.

    ``keywords`` are those of ``keywords.GEOGRAPHY``. Without ``limit_pairs``, the caller checks the size.
    """
    given = Keywords(keywords)
    geography = _geography(given)
    geography.check_positions()
    geography.check_costs()
    geography.intrazonal = geography.same_places and given.choice("intrazonal") != "exclude"
    if geography.costs is not None:
        geography.costs = settled(geography.costs, None, geography.notes)
    geography.notes += places_without_costs(geography)
    if limit_pairs:
        geography.check_size(geography.snapshot())
    return geography


def read(**keywords: Any) -> Reading:
    """The inputs of a fit. ``keywords`` are those of ``FlowData``."""
    given = Keywords(keywords)
    given.required("flows")
    geography = _geography(given)
    geography.check_positions()
    geography.check_costs()
    notes, warnings = geography.notes, list[str]()
    checkpoint(0.1)
    flows = FlowTable(given, {side: geography.side(side) for side in SIDES}, notes)
    checkpoint(0.5)
    periods: list[Period | None] = [*flows.periods] or [None]
    _check_periods(geography, flows.periods)
    exists = {side: np.array([geography.side(side).at(period).exists for period in periods]) for side in SIDES}
    listed_only = given.choice("absent") == "unknown"
    rows = flows.rows(exists, keep_zeros=listed_only or bool(flows.marks.ranges))
    checkpoint(0.8)

    _settle_zero_masses(geography, periods, rows)
    rows, intrazonal = _settle_intrazonal(geography, rows, given.choice("intrazonal"))
    rows = flows.without_empty_periods(rows)
    rows = rows if listed_only else flows.with_quiet_periods(rows)
    periods = [*flows.periods] or [None]
    geography.timeline, geography.has_flows = Timeline(flows.periods, given.choice("date_order")), True
    if geography.costs is not None:
        geography.costs = settled(geography.costs, (rows.i, rows.j, rows.values), notes)
    rows = withheld_as_zero(flows, rows)
    observed = [
        _period_flows(geography.snapshot_at(period, step), part, listed_only, geography, flows.table)
        for step, (period, part) in enumerate(zip(periods, rows.by_step(len(periods)), strict=True))
    ]
    if flows.segments:
        observed = _with_segments(observed, rows, flows.segments, geography)
    observed = with_withheld(observed, flows, rows, listed_only)
    warnings += published_below_limit(flows, rows)
    if listed_only:
        codes = union([own for each in observed if (own := each.snapshot.only_pairs) is not None])
        geography.ever_listed_pairs = PairTable(geography.shape, codes, np.ones(len(codes), bool))
        geography.original_places = {
            side: np.any([each.snapshot.side(side).exists for each in observed], axis=0) for side in SIDES
        }
    else:
        observed = mark_unobserved(observed)
        warnings += silence_notes(observed)

    summary = summarise(geography, flows.table, observed) | describe_withheld(observed, flows)
    for label, text in summary.items():
        log(f"{label}: {text}.")
    summary["Intrazonal pairs"] = intrazonal
    if geography.same_places:
        notes.append(f"Intrazonal pairs: {intrazonal}.")
    if not flows.periods and flows.value_field is not None:
        _note_repeated_pairs(flows.table, rows, observed[0])
    _check_reach(flows.table, observed, summary, warnings)
    summary["Left out"] = "; ".join(flows.left_out) or "no rows"
    warnings += places_without_costs(geography) + masses_from_flows(observed[-1])
    if flows.value_field is None and all(each.flows.values.max(initial=0) <= 1 for each in observed):
        warnings.append(
            "FLOW_VALUE is not given and no pair has two rows, so every flow is 1. Is a field of counts meant?"
        )
    geography.notes = []  # They tell of flows, which a model file must not.
    return Reading(observed, geography, summary, notes, warnings)


def _geography(given: Keywords, *, borrow_fields: bool = True) -> Geography:
    """The places and the costs, before anything is settled by the flows."""
    notes, cutoff = list[str](), given.cutoff()
    sides, costs = read_sides(given, notes, borrow_fields=borrow_fields), None
    if given.has_costs():
        fields = given.fields("cost")
        table = Table(given.get("costs"), "COSTS", header_names(fields), notes, given.notation())
        costs = read_costs(table, fields, sides, given.cost_settings())
    unit = (given.get("cost_unit") or UNNAMED_UNIT) if costs is not None and costs.costs else "km"
    crs, trusted = given.get("table_crs"), trusted_ids(given, sides.origins, sides.destinations)
    metric, timeline = given.choice("distance"), Timeline([], given.choice("date_order"))
    kept: dict[str, Any] = {"table_crs": crs, "trusted": trusted, "flow_unit": given.flow_unit()}
    return Geography(*sides, costs, metric, cutoff, unit, timeline=timeline, notes=notes, **kept)


def _check_periods(geography: Geography, periods: list[Period]) -> None:
    """Compare the periods of the places and the costs with the flows' ``periods``."""
    for table in dict.fromkeys([geography.origins, geography.destinations, geography.costs]):
        if table is None or not table.periods:
            continue
        if not periods and len(table.periods) > 1:
            raise InputError(
                f"{table.name} has rows for {counted(len(table.periods), 'period')}, but the flows have none. "
                "Set FLOW_PERIOD, or filter that layer to the flows' period."
            )
        carried = [period.label for period in periods if not any(row.overlaps(period) for row in table.periods)]
        note = f"{table.name} has no rows for {listing(carried)}, so its latest earlier rows were used."
        if carried and note not in geography.notes:
            geography.notes.append(note)


def _settle_zero_masses(geography: Geography, periods: list[Period | None], rows: Rows) -> None:
    """Decide what a mass of zero means for each place: that it is not open, or that its size is unknown.

    It is unknown if the place ever has a flow in a period in which its mass is zero. One table that serves both sides
    is judged by the flows of both.
    """
    moving = rows.select(rows.values != 0) if _has_zero_mass(geography) else rows.select(slice(0))
    settled = {}
    for table in dict.fromkeys([geography.origins, geography.destinations]):
        is_zero = np.array([table.at(period).raw_mass == 0 for period in periods])
        unknown_size = np.zeros(len(table.ids), bool)
        for end in (moving.end(side) for side in SIDES if geography.side(side) is table):
            unknown_size[end[is_zero[moving.step, end]]] = True
        settled[table] = table.shut_at_zero_mass(~unknown_size)
    geography.origins, geography.destinations = settled[geography.origins], settled[geography.destinations]
    mass_notes = [note for table in settled.values() for note in table.mass_notes()]
    geography.notes[:] = dict.fromkeys([*without_topic(geography.notes, Topic.MEDIAN_MASS), *mass_notes])


def _has_zero_mass(geography: Geography) -> bool:
    return any((geography.side(side).columns["mass"] == 0).any() for side in SIDES)


def _settle_intrazonal(geography: Geography, rows: Rows, choice: str) -> tuple[Rows, str]:
    """Decide whether pairs within a place are modelled. Gives the rows that remain, and the decision in words."""
    if not geography.same_places:
        return rows, "none, as origins and destinations are different places"
    within = rows.i == rows.j
    flow = float(np.nansum(rows.values[within]))
    geography.intrazonal = choice == "include" or (choice == "auto" and flow > 0)
    if geography.intrazonal:
        return rows, f"included, with {flow_amount(flow, geography.flow_unit)}"
    reason = f"with their flow of {with_unit(flow, geography.flow_unit)}" if flow else "and none has a flow"
    return rows.select(~within) if within.any() else rows, f"excluded, {reason}"


def _period_flows(snapshot: Snapshot, rows: Rows, listed_only: bool, geography: Geography, table: Table) -> PeriodFlows:
    """One period's rows as flows that are usable, unknown or on unreachable pairs."""
    shape = snapshot.shape
    flows, unknown = rows.summed(shape, table)
    if listed_only:
        snapshot = replace(snapshot, only_pairs=flows.codes[unknown.at(flows.codes) == 0])
        unknown = PairTable.empty(shape)
    if not flows.values.all():
        flows = flows.select(flows.values > 0)
    geography.check_size(snapshot)
    if snapshot.travel_costs.costs is None and geography.cutoff is None and not np.isnan(snapshot.origins.lon).any():
        return PeriodFlows(snapshot, flows, unknown, PairTable.empty(shape))
    valid = snapshot.pairs(flows).valid
    return PeriodFlows(snapshot, flows.select(valid), unknown, flows.select(~valid))


def _with_segments(
    observed: list[PeriodFlows], rows: Rows, segments: Segments, geography: Geography
) -> list[PeriodFlows]:
    """The periods, each with its flows by segment too. A pair that has a row in any segment is known in all."""
    by_name, totals = {}, {}
    for position, name in enumerate(segments.names):
        checkpoint()
        own = rows.select((segments.of_row[rows.at] == position) & (rows.values != 0))
        parts = zip(observed, own.by_step(len(observed)), strict=True)
        by_name[name] = [_period_flows(each.snapshot, part, False, geography, segments.table) for each, part in parts]
        totals[name] = float(sum(each.flows.values.sum() for each in by_name[name]))
    names = segments.with_flow(totals)
    return [replace(each, segments={name: by_name[name][at] for name in names}) for at, each in enumerate(observed)]


def _note_repeated_pairs(table: Table, rows: Rows, observed: PeriodFlows) -> None:
    """Say that rows were summed, since a forgotten period field would otherwise add the years without a word."""
    cells = sum(len(each.flows) + len(each.unreachable_flows) for each in observed.segments.values() or [observed])
    extra = int(np.count_nonzero(rows.values > 0)) - cells
    if extra > 0:
        table.note(
            f"{table.name} repeats a pair in {counted(extra, 'row')}, so each pair's rows were summed. "
            "If they are for different periods, set FLOW_PERIOD."
        )


def _check_reach(table: Table, observed: list[PeriodFlows], summary: dict[str, str], warnings: list[str]) -> None:
    """Refuse flows of which a fit could use none, and report the flow on unreachable pairs."""
    usable = float(sum(each.flows.values.sum() for each in observed))
    unreachable = float(sum(each.unreachable_flows.values.sum() for each in observed))
    if not usable and unreachable:
        raise InputError(
            f"{table.name}: all flow is on pairs that have no cost or are past the cut-off. "
            "Check COSTS and MAX_DISTANCE."
        )
    if not usable:
        raise InputError(
            f"{table.name} has no positive flow on the pairs to model. Check FLOW_VALUE, the ids and INTRAZONAL."
        )
    if unreachable:
        share, flow = unreachable / (usable + unreachable), with_unit(unreachable, observed[0].snapshot.flow_unit)
        pairs = counted(sum(len(each.unreachable_flows) for each in observed), "pair")
        summary["Flow on unreachable pairs"] = f"{flow} ({share:.1%}) on {pairs}"
        text = (
            f"A flow of {flow} ({share:.1%} of all) is on {pairs} with no cost or "
            "past the cut-off: unreachable. It is in no fit, is predicted 0, and counts against every score."
        )
        (warnings if share > _MAX_UNREACHABLE_SHARE else table.notes).append(Note(text, Topic.UNREACHABLE_FLOW))
