"""The report of a scenario."""

import pandas as pd

from ...models.registry import title_and_id
from ...report.page import Bullets, Figure, Page, Section, Tile, provenance
from ...report.palette import TOO_HIGH, TOO_LOW
from ...report.text import number, percent
from ...wording import Topic, counted, listing, with_unit, without_topic
from ..shared.baseline import baseline_in_words
from ..shared.flow_report import (
    MAX_ROWS,
    backdrop_of,
    capacity_tiles,
    frame_table,
    full_table,
    largest_rows,
    map_of,
    unserved_table,
)
from ..shared.group_report import group_findings, group_section
from ..shared.names import labelled_table
from .by_group import EXPLANATION
from .result import ScenarioResult

LOSS, GAIN = TOO_HIGH, TOO_LOW
NEGLIGIBLE = 1e-9  # A difference below this share of the baseline is rounding.
MAX_RANGES = 3  # new destinations whose range the summary gives


def scenario_report(by_segment: ScenarioResult, command: str | None) -> Page:
    """The differences found and the rules that applied, then the largest changes, who is affected, and capacity."""
    result = by_segment.together
    destinations, origins = labelled_table(result.destination_totals), labelled_table(result.origin_totals)
    ranges = [
        _draw(result.level, *row) for row in _opened(destinations).dropna().head(MAX_RANGES).itertuples(index=False)
    ]
    note = result.intervals.new_place_note
    new_places = [
        frame_table(_opened(places), f"New {side}s, with a {result.level * 100:g}% range", note(side))
        for side, places in (("destination", destinations), ("origin", origins))
    ]
    backdrop, chart = backdrop_of(result.snapshot.origins, result.snapshot.destinations), None
    if destinations["change"].any():
        chart = map_of(destinations, "change", ("Loses", "Gains"), (LOSS, GAIN), backdrop)
    sections = [
        _largest_changes(result),
        _affected(result),
        _segments(by_segment),
        group_section(result.by_group, EXPLANATION),
        _capacity(result),
        Section("New places", [*new_places]),
        _method(result),
        provenance(command, {"Model": title_and_id(result.saved.name), "Level": f"{result.level:g}"}),
    ]
    findings = [*ranges, *_filling_up(destinations), *group_findings(result.by_group), *result.rule_notes]
    return Page(
        kind="Scenario report",
        subject=result.subject,
        headline=_headline(destinations, origins, result.snapshot.flow_unit),
        summary=[*result.differences, *findings]
        if result.differences
        else ["No difference from the baseline was found."],
        figure=Figure("Destinations that gain and lose", chart, name="map"),
        tiles=_tiles(result),
        cautions=result.warnings,
        sections=sections,
    )


def _headline(destinations: pd.DataFrame, origins: pd.DataFrame, unit: str) -> str:
    """The largest loss and the largest gain."""
    if not destinations["change"].any():
        return "Nothing changes" if not origins["change"].any() else "No destination's total changes"
    ranked = destinations.sort_values("change")
    ids, changes = ranked["id"].tolist(), ranked["change"].tolist()
    parts = [
        f"{ids[at]} {verb} {with_unit(number(abs(changes[at])), unit)}"
        for at, sign, verb in ((0, -1, "loses"), (-1, 1, "gains"))
        if changes[at] * sign > 0
    ]
    return "Destination " + ", and ".join(parts)


def _draw(level: float, name: object, flow: float, lower: float, upper: float) -> str:
    """A sentence on a new destination's total. A capacity that is sure to be reached leaves it no range."""
    if number(lower) == number(upper):
        return f"{name} should draw {number(flow)}."
    return f"{name} should draw {number(flow)}; its {level * 100:g}% range is {number(lower)} to {number(upper)}."


def _newly_full(destinations: pd.DataFrame) -> pd.Series:
    """Which destinations gain flow until they are full."""
    return destinations["full"] & (destinations["change"] > 0)


def _filling_up(destinations: pd.DataFrame) -> list[str]:
    """A sentence on the destinations that the edits fill."""
    if "full" not in destinations:
        return []
    ids = destinations[_newly_full(destinations)].sort_values("change", ascending=False)["id"].tolist()
    verb = "fills" if len(ids) == 1 else "fill"
    return [
        f"{counted(len(ids), 'destination')} {verb} up: {listing(ids, MAX_ROWS)}."
        if ids
        else "No destination fills up."
    ]


def _tiles(result: ScenarioResult) -> list[Tile]:
    origins, total = result.origin_totals, result.total("baseline")
    displaced = origins["displaced"].sum()
    before, after, unit = result.mean_distance("baseline"), result.mean_distance(), result.snapshot.travel_costs.unit
    tiles = [
        Tile(number(displaced), "flow is displaced", f"{percent(displaced / total if total else 0)} of all flow"),
        Tile(
            number(result.total()),
            f"{result.snapshot.flow_unit or 'flow'} in all",
            f"{_difference(total, result.total(), 3)} against the baseline",
        ),
        Tile(f"{number(after)} {unit}", "mean trip", f"{_difference(before, after, 2)} from {number(before)}"),
    ]
    if result.placement is not None:
        return tiles + capacity_tiles(result.destination_totals, origins)
    return [*tiles, Tile(number(origins["unserved"].sum()), "flow is unserved")]


def _largest_changes(result: ScenarioResult) -> Section:
    flows = ["observed", "baseline", "predicted", "change"]
    of_places = ["id", "status", *flows, "change_percent", "lower", "upper"]
    tables = {
        "Destinations": labelled_table(result.destination_totals)[of_places],
        "Origins": labelled_table(result.origin_totals)[of_places],
        "Pairs": labelled_table(result.lines)[["origin", "destination", "distance", *flows]],
    }
    ranges = f"Lower and upper are the {result.level * 100:g}% range of the predicted total."
    shown = {name: largest_rows(table, "change").dropna(axis=1, how="all") for name, table in tables.items()}
    return Section(
        "The largest changes", [frame_table(table, name, ranges * ("lower" in table)) for name, table in shown.items()]
    )


def _affected(result: ScenarioResult) -> Section:
    before, after, unit = result.mean_distance("baseline"), result.mean_distance(), result.snapshot.travel_costs.unit
    origins = labelled_table(result.origin_totals)
    text = f"The mean trip goes from {number(before, 4)} to {number(after, 4)} {unit}."
    moved = origins[(origins["displaced"] > 0) & origins["extra_distance"].notna()]
    if len(moved) and not result.substitution.stations:
        extra = (moved["extra_distance"] * moved["displaced"]).sum() / moved["displaced"].sum()
        text += f" A displaced trip is {number(abs(extra))} {unit} {'longer' if extra > 0 else 'shorter'} on average."
    displaced = origins[["id", "baseline", "displaced", "extra_distance", "baseline_distance", "predicted_distance"]]
    nearest = origins[["id", "baseline", "nearest", "nearest_change"]]
    caption = (
        f"Distances are in {unit}. The extra distance is that of one displaced trip, and the others are of all trips."
    )
    return Section(
        "Who is affected",
        [
            text,
            frame_table(largest_rows(displaced, "displaced"), "Origins with the most displaced flow", caption),
            frame_table(largest_rows(nearest, "nearest_change"), f"Origins whose nearest open site changes, in {unit}"),
            unserved_table(origins),
        ],
    )


def _segments(result: ScenarioResult) -> Section:
    unit, rows = result.snapshot.travel_costs.unit, []
    for name, each in result.segments.items():
        sums = each.origin_totals[["baseline", "displaced", "unserved"]].sum().to_dict()
        trips = {"mean_trip_before": each.mean_distance("baseline"), "mean_trip_after": each.mean_distance()}
        rows.append({"segment": name, **sums, **trips, "pull": each.saved.pull_model.describe(unit)})
    caption = f"Trips are in {unit}. The rest of this report is about the sum of these segments."
    return Section("By segment", [frame_table(pd.DataFrame(rows), "What changes for each segment", caption)])


def _capacity(result: ScenarioResult) -> Section:
    destinations = labelled_table(result.destination_totals)
    if result.placement is None:
        return Section("Capacity", [])
    filled = destinations.loc[_newly_full(destinations), ["id", "observed", "baseline", "capacity", "change"]]
    filled = largest_rows(filled, "change").dropna(axis=1, how="all")
    others = full_table(destinations[~_newly_full(destinations)], "Full destinations that gain nothing")
    return Section("Capacity", [frame_table(filled, "Destinations that fill up"), others])


def _method(result: ScenarioResult) -> Section:
    saved, source = result.saved, result.source
    baseline = baseline_in_words(saved, result.snapshot, source) + ", grown with the masses" * (
        source.pivot and source.grows
    )
    capacity = (
        "No destination has a limit on what it can take."
        if result.placement is None
        else "What a full destination has no room for moves on to the origin's other destinations."
    )
    pull = "each segment's own" if saved.segments else saved.pull_model.describe(result.snapshot.travel_costs.unit)
    text = (
        f"The baseline is {baseline}. A pair keeps its baseline, times the change in its destination's pull: "
        f"{pull}. A new site gets the share that its pull "
        f"gives it, so a nearer or larger one never draws less. An origin's total follows its own mass. {capacity}"
    )
    notes = [note for note in without_topic(result.notes, Topic.NEW_PLACE_RANGE) if note not in result.rule_notes]
    return Section("How this was worked out", [text, Bullets(notes)])


def _opened(places: pd.DataFrame) -> pd.DataFrame:
    return places.loc[places["status"] == "opened", ["id", "predicted", "lower", "upper"]]


def _difference(before: float, after: float, digits: int) -> str:
    return number(0.0 if abs(after - before) <= NEGLIGIBLE * before else after - before, digits, signed=True)
