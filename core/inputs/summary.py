"""What the user is told about the inputs of a fit: a summary, and the signs that something was read wrongly."""

import numpy as np

from ..data import SIDES, PeriodFlows
from ..place_roles import PLACE_ROLES
from ..wording import counted, flow_amount, listing
from .geography import Geography
from .parsing import Table
from .places import PlaceTable

_OWN_TOTAL_TOLERANCE = 0.01


def summarise(geography: Geography, flows: Table, observed: list[PeriodFlows]) -> dict[str, str]:
    """What was read, as a line of text for each heading."""
    tables = [table for each in observed for table in (each.flows, each.unreachable_flows)]
    total = sum(table.values.sum() for table in tables)
    summary = {
        "Origins": _describe(geography.origins),
        "Destinations": _describe(geography.destinations),
        "Flows": f"{counted(len(flows), 'row')} from {flows.name}; "
        f"{flow_amount(total, geography.flow_unit)} on {counted(sum(map(len, tables)), 'pair')}"
        + (", counting each period" if len(observed) > 1 else ""),
    }
    if labels := geography.periods:
        summary["Periods"] = f"{len(labels):,}, from {labels[0]} to {labels[-1]}" if len(labels) > 1 else str(labels[0])
    if names := list(observed[0].segments):
        summary["Segments"] = listing(names, len(names))
    costs, measure = geography.costs, geography.metric.replace("_", " ")
    if costs is not None and costs.costs:
        measure = f"'{costs.fields['value']}' of {costs.name}"
    limit = "" if geography.cutoff is None else f", up to {geography.cutoff:g}"
    summary["Distance"] = f"{measure}, in {geography.unit}{limit}"
    listed_only = geography.ever_listed_pairs is not None
    summary["Pairs with no row"] = "unknown, and not modelled" if listed_only else "a flow of zero"
    return summary


def _describe(table: PlaceTable) -> str:
    parts = [f"{counted(len(table.ids), 'place')} from {table.name}"]
    parts.append("no mass" if table.mass is None else f"mass '{table.mass.name}'")
    if table.at().has_names and table.fields["name"] is not None:
        parts.append(f"names '{table.fields['name']}'")
    if table.attributes:
        parts.append(f"attributes {listing([each.name for each in table.attributes], 20)}")
    for name, role in PLACE_ROLES.items():
        if role.reader == "flags" and table.columns[name].any():
            parts.append(f"{name}: {table.names(table.columns[name] > 0)}")
        elif role.reader == "amounts" and name != "mass" and table.fields[name] is not None:
            parts.append(f"{name} '{table.fields[name]}'")
    if not (inside := table.columns["inside"] > 0).all():
        parts.append(f"{len(np.unique(table.place[inside])):,} inside AREA")
    return "; ".join(parts)


def places_without_costs(geography: Geography) -> list[str]:
    """Name the places that the cost table leaves out."""
    return [
        f"The cost table has no cost for the {side} {geography.side(side).listing(lost)}, "
        "so those pairs are unreachable."
        for side in SIDES
        if (lost := geography.costless(side)).any()
    ]


def masses_from_flows(last: PeriodFlows) -> list[str]:
    """Warn of a mass that is the flows' own total for most places, since it gives held-out flows away."""
    warnings = []
    for side in SIDES:
        places = last.snapshot.side(side)
        if places.mass_name is None:
            continue
        totals = last.totals(side) + last.unreachable_flows.sum_by(side)
        is_total = (np.abs(places.raw_mass - totals) <= _OWN_TOTAL_TOLERANCE * totals)[totals > 0]
        if 2 * is_total.sum() > len(is_total):
            warnings.append(
                f"The {side} mass '{places.mass_name}' is within {_OWN_TOTAL_TOLERANCE:.0%} of the flows' own total "
                "for most places. It gives held-out flows away, so the scores are better than a real forecast's. "
                "Use a mass that is known in advance."
            )
    return warnings
