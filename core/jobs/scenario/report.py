"""The report of a scenario."""

from os import PathLike

import pandas as pd

from ...report.page import Bullets, Figure, Section, Tile, provenance, write_page
from ...report.palette import TOO_HIGH, TOO_LOW
from ...report.text import number, percent
from ...wording import Topic, without_topic
from ..shared.flow_report import frame_table, largest_rows, map_of
from .result import ScenarioResult

LOSS, GAIN = TOO_HIGH, TOO_LOW
NEGLIGIBLE = 1e-9  # A difference below this share of the baseline is rounding.
MAX_RANGES = 3  # new destinations whose range the summary gives


def scenario_report(result: ScenarioResult, path: str | PathLike[str], command: str | None) -> None:
    """The differences found, then the largest changes, distances, origins left with nothing, and new sites."""
    destinations, origins = result.destination_totals, result.origin_totals
    unserved = origins.loc[result.unserved_origins[result.listed_places("origin")], ["id", "baseline"]]
    ranges = [
        f"{name} should draw {number(flow)}; its {result.level * 100:g}% range is {number(lower)} to {number(upper)}."
        for name, flow, lower, upper in _opened(destinations).dropna().head(MAX_RANGES).itertuples(index=False)
    ]
    note = result.intervals.new_place_note
    new_places = [
        frame_table(_opened(places), f"New {side}s, with a {result.level * 100:g}% range", note(side))
        for side, places in (("destination", destinations), ("origin", origins))
    ]
    chart = map_of(destinations, "change", ("Loses", "Gains"), (LOSS, GAIN)) if destinations["change"].any() else None
    sections = [
        _largest_changes(result),
        _distances(result),
        Section("Origins with nothing in reach", [frame_table(unserved, "Their flow is lost")]),
        Section("New places", [*new_places]),
        _method(result),
        provenance(command, {"Model": result.saved.name, "Level": f"{result.level:g}"}),
    ]
    write_page(
        path,
        kind="Scenario report",
        subject=result.subject,
        headline=_headline(destinations, origins),
        summary=[*result.differences, *ranges] or ["No difference from the baseline was found."],
        figure=Figure("Destinations that gain and lose", chart),
        tiles=_tiles(result, len(unserved)),
        cautions=result.warnings,
        sections=sections,
    )


def _headline(destinations: pd.DataFrame, origins: pd.DataFrame) -> str:
    """The largest loss and the largest gain."""
    if not destinations["change"].any():
        return "Nothing changes" if not origins["change"].any() else "No destination's total changes"
    ranked = destinations.sort_values("change")
    ids, changes = ranked["id"].tolist(), ranked["change"].tolist()
    parts = [
        f"{ids[at]} {verb} {number(abs(changes[at]))}"
        for at, sign, verb in ((0, -1, "loses"), (-1, 1, "gains"))
        if changes[at] * sign > 0
    ]
    return "Destination " + ", and ".join(parts)


def _tiles(result: ScenarioResult, unserved_origins: int) -> list[Tile]:
    change, total = result.destination_totals["change"], result.total("baseline")
    moved = float(min(change[change > 0].sum(), change[change < 0].abs().sum()))
    before, after, unit = result.mean_distance("baseline"), result.mean_distance(), result.snapshot.travel_costs.unit
    return [
        Tile(number(moved), "moves to other destinations", f"{percent(moved / total if total else 0)} of all flow"),
        Tile(number(result.total()), "flow in all", f"{_difference(total, result.total(), 3)} against the baseline"),
        Tile(f"{number(after)} {unit}", "mean trip", f"{_difference(before, after, 2)} from {number(before)}"),
        Tile(f"{unserved_origins:,}", "origins left with nothing in reach"),
    ]


def _largest_changes(result: ScenarioResult) -> Section:
    flows = ["baseline", "predicted", "change"]
    of_places, of_pairs = ["id", "status", *flows, "change_percent"], ["origin", "destination", "distance", *flows]
    tables = {
        "Destinations": result.destination_totals[of_places],
        "Origins": result.origin_totals[of_places],
        "Pairs": result.lines[of_pairs],
    }
    return Section("The largest changes", [frame_table(largest_rows(tables[name], "change"), name) for name in tables])


def _distances(result: ScenarioResult) -> Section:
    before, after, unit = result.mean_distance("baseline"), result.mean_distance(), result.snapshot.travel_costs.unit
    trips = result.origin_totals[["id", "baseline_distance", "predicted_distance"]]
    trips = trips.assign(change=trips["predicted_distance"] - trips["baseline_distance"])
    trips = largest_rows(trips[trips["change"].abs() > NEGLIGIBLE * trips["baseline_distance"]], "change")
    text = f"The mean trip goes from {number(before, 4)} to {number(after, 4)} {unit}."
    return Section("Distance", [text, frame_table(trips, f"Origins whose mean trip changes most, in {unit}")])


def _method(result: ScenarioResult) -> Section:
    saved, source = result.saved, result.source
    last_flows = "the last observed flows" + (", grown with the masses" if source.grows else "")
    baseline = last_flows if source.pivot else f"what {source.name} predicts"
    text = (
        f"The baseline is {baseline}. A pair keeps its baseline, times the change in its destination's pull: "
        f"{saved.pull_model.describe(result.snapshot.travel_costs.unit)}. A new site gets the share that "
        "its pull gives it, so a nearer or larger one never draws less. An origin's total follows its own mass. "
        "No destination has a limit on what it can take."
    )
    return Section("How this was worked out", [text, Bullets(without_topic(result.notes, Topic.NEW_PLACE_RANGE))])


def _opened(places: pd.DataFrame) -> pd.DataFrame:
    return places.loc[places["status"] == "opened", ["id", "predicted", "lower", "upper"]]


def _difference(before: float, after: float, digits: int) -> str:
    return number(0.0 if abs(after - before) <= NEGLIGIBLE * before else after - before, digits, signed=True)
