"""The report of a scenario."""

import pandas as pd

from ...models.registry import title_and_id
from ...report.items import Bullets, Section
from ...report.page import Page
from ...report.provenance import provenance
from ...report.text import number
from ...wording import Topic, without_topic
from ..shared.baseline import baseline_in_words
from ..shared.flow_report import frame_table, full_table, largest_rows, unserved_table
from ..shared.group_report import group_section
from ..shared.names import labels_of
from . import first_page
from .by_group import EXPLANATION
from .result import ScenarioResult
from .story import Story


def scenario_report(by_segment: ScenarioResult, command: str | None) -> Page:
    """The first page, and then the edits, the largest changes, who is affected, and capacity."""
    result = by_segment.together
    story, note = Story(result), result.intervals.new_place_note
    new_places = [
        frame_table(_opened(places), f"New {side}s, with a {result.level * 100:g}% range", note(side))
        for side, places in (("destination", story.destinations), ("origin", story.origins))
    ]
    sections = [
        Section("What was changed", [Bullets(result.differences), *result.rule_notes]),
        _largest_changes(story),
        _affected(story),
        _segments(by_segment),
        group_section(result.by_group, EXPLANATION),
        _capacity(story),
        Section("New places", [*new_places]),
        _method(result),
        provenance(command, {"Model": title_and_id(result.saved.name), "Level": f"{result.level:g}"}),
    ]
    return Page(
        kind="Scenario report",
        subject=result.subject,
        headline=first_page.headline(story),
        summary=first_page.summary(story, by_segment),
        trust=first_page.trust(story),
        tiles=first_page.tiles(story),
        figure=first_page.figure(story),
        table=first_page.table(story),
        cautions=result.warnings,
        sections=sections,
    )


def _largest_changes(story: Story) -> Section:
    result, flows = story.result, ["observed", "baseline", "predicted", "change"]
    of_places = ["id", "status", *flows, "change_percent", "lower", "upper"]
    pairs = largest_rows(result.lines, "change")
    ends = {
        side: pairs[side].map(labels_of(totals).set_axis(totals["id"]))
        for side, totals in (("origin", result.origin_totals), ("destination", result.destination_totals))
    }
    tables = {
        "Destinations": story.destinations[of_places],
        "Origins": story.origins[of_places],
        "Pairs": pd.DataFrame(ends).join(pairs[["distance", *flows]]),
    }
    ranges = f"Lower and upper are the {result.level * 100:g}% range of the predicted total."
    shown = {name: largest_rows(table, "change").dropna(axis=1, how="all") for name, table in tables.items()}
    return Section(
        "The largest changes", [frame_table(table, name, ranges * ("lower" in table)) for name, table in shown.items()]
    )


def _affected(story: Story) -> Section:
    origins, unit = story.origins, story.trip_unit
    before, after = (number(story.result.mean_distance(flow), 4) for flow in story.result.FLOWS)
    text = f"The mean trip goes from {before} to {after} {unit}."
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


def _capacity(story: Story) -> Section:
    if story.result.placement is None:
        return Section("Capacity", [])
    filled = story.filled[["id", "observed", "baseline", "capacity", "change"]].dropna(axis=1, how="all")
    others = full_table(story.destinations.drop(story.filled.index), "Full destinations that gain nothing")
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
