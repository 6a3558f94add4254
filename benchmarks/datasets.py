"""The real data sets as ``FlowData`` inputs, set up as the accuracy benchmark states."""

import pandas as pd

from benchmarks.harness import REAL_DATA

# The origins' and the destinations' mass, and which of them are totals of the flows.
MASSES = {
    "nl_regional_migration": ("population", "population", []),
    "nl_municipal_migration": ("population", "population", []),
    "chicago_high_schools": ("resident_students", "enrolment_2017", ["resident_students"]),
    "world_trade": ("output", "expenditure", ["output", "expenditure"]),
    "kansas_commuting": ("population", "population", []),
    "us_county_migration": ("population", "population", []),
}


def read(name: str, table: str) -> pd.DataFrame | None:
    """One table of a data set, or None where it has none."""
    path = next((REAL_DATA / name).glob(f"{table}.csv*"), None)
    return None if path is None else pd.read_csv(path, dtype=dict.fromkeys(("id", "origin", "destination"), str))


def inputs(name: str, *, forecast: bool) -> dict:
    """For a ``forecast``, all periods, with masses that are totals of the flows lagged by one. Else the last period."""
    origin_mass, destination_mass, totals = MASSES[name]
    zones, flows = read(name, "zones"), read(name, "flows")
    origins = read(name, "origins") if zones is None else zones
    found = {"origin_id": "id", "origin_mass": origin_mass, "destination_mass": destination_mass}
    found |= {"flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow", "intrazonal": "exclude"}
    if zones is None:
        found |= {"destinations": read(name, "destinations"), "destination_id": "id"}
    if forecast:
        origins = origins.sort_values("period")
        # The first period has no earlier total, and keeps its own. It is never held out.
        origins[totals] = origins.groupby("id")[totals].shift().fillna(origins[totals])
        found |= {"origin_period": "period", "flow_period": "period"}
    elif "period" in flows:
        origins, flows = (table[table["period"] == flows["period"].max()] for table in (origins, flows))
    return found | {"origins": origins, "flows": flows}
