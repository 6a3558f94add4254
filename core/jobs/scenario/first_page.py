"""The first page of a scenario's report: what happens, to whom, and how sure that is."""

import math

import numpy as np
import pandas as pd

from ...data import ratio
from ...data.geometry import great_circle
from ...report.items import Cell, Figure, Table, Tile, Trust
from ...report.palette import TOO_HIGH, TOO_LOW
from ...report.text import about, about_range, about_total, listed, named, percent, sentence_case
from ...wording import counted, flow_amount, with_unit
from ..shared.baseline import baseline_in_words
from ..shared.flow_report import backdrop_of, map_of
from ..shared.group_report import group_findings
from ..shared.trust import error_of_ranges, new_place_test, range_meaning, what_if_trust
from .result import ScenarioResult
from .story import MAX_IN_HEADLINE, MAX_NAMED, MINOR, Story

LOSS, GAIN = TOO_HIGH, TOO_LOW
MAPPED_SHARE = 0.6  # The map is cut to the destinations that have this share of all change, and the named places.
MAX_EDITS_TEXT = 260  # letters. A longer list of edits is left to the next page.
_STATUS_NOTES = {"closed": "closes", "opened": "new", "moved": "moves", "edited": "changed"}
_REMOTE = "remote: distance plays no part"


def headline(story: Story) -> str:
    """The answer in a sentence."""
    edited, action = story.edited, story.action
    if not (story.destinations["change"].any() or len(story.homes)):
        return f"{action} would make no difference" if story.result.differences else "Nothing changes"
    if story.only("opened"):
        who = story.which(edited, f"New {story.noun}" if len(edited) <= MAX_IN_HEADLINE else f"new {story.noun}")
        ranged = len(edited) == 1 and edited["upper"].iloc[0] > 1.001 * edited["lower"].iloc[0]
        likely = f" (likely range {about_range(*edited[['lower', 'upper']].iloc[0])})" if ranged else ""
        return f"{who} would draw {_flow(story, edited['predicted'].sum())}{likely}"
    if len(edited) == 1 and (story.only("edited") or story.only("moved")) and (change := edited["change"].iloc[0]):
        course = f"{'raise' if change > 0 else 'lower'} its total by about {with_unit(about(abs(change)), story.unit)}"
        return f"{action} would {course}, to {about_total(edited['predicted'].iloc[0])}"
    if story.stations:
        is_loss = -story.added > MINOR * story.moved
        ending = f", of which about {about(-story.added)} would be lost" if is_loss else ""
        return f"{action} would affect {_flow(story, max(story.moved, story.added))}{ending}"
    effects = []
    if story.moved > MINOR * abs(story.added):
        effects.append(f"send {_flow(story, story.moved)} elsewhere")
        effects[0] += f", on trips {_longer(story)}" if abs(story.extra_trip) > 0 else ""
    if story.unserved > MINOR * story.moved:
        effects.append(f"leave {_flow(story, story.unserved)} with nowhere to go")
    elif abs(story.added) > MINOR * story.moved:
        total = f"the total by about {with_unit(about(abs(story.added)), story.unit)}"
        effects.append(f"{'raise' if story.added > 0 else 'lower'} {total}")
    shift = f"shift {story.unit or 'flow'} between origins, and leave the total as it is"
    return f"{action} would {', and '.join(effects) or shift}"


def _flow(story: Story, value: float) -> str:
    return flow_amount(f"about {about(value)}", story.unit)


def _longer(story: Story) -> str:
    return f"{about(abs(story.extra_trip))} {story.trip_unit} {'longer' if story.extra_trip > 0 else 'shorter'}"


def summary(story: Story, by_segment: ScenarioResult) -> list[str]:
    """What was changed, where the flow goes, who is affected, and which places fill up."""
    if not story.result.differences:
        return ["No difference from the baseline was found."]
    paragraphs = [
        [*_closed(story), *_opened(story)],
        [_shift(story, "gain"), _shift(story, "lose")],
        [_who(story), _trips(story), _total(story)],
        [_room(story)],
        [_segments(story, by_segment)],
        group_findings(story.result.by_group),
        [_edits(story)],
    ]
    return [" ".join(filter(None, sentences)) for sentences in paragraphs]


def _edits(story: Story) -> str:
    """The edits as they were found, unless the headline and the next sentence say it all."""
    text = " ".join(story.result.differences)
    if story.only("closed") and len(story.edited) <= MAX_IN_HEADLINE:
        return ""
    is_short = len(text) <= MAX_EDITS_TEXT and len(story.edited) <= MAX_NAMED and story.edited_origins.empty
    return f"What was changed: {text}" if is_short else "The next page lists the changes that were made."


def _closed(story: Story) -> list[str]:
    closed = story.edited[story.edited["status"] == "closed"]
    if closed.empty:
        return []
    amount = flow_amount(about_total(closed["baseline"].sum()), story.unit)
    text = (
        f"Before closing, {story.which(closed, story.noun)} {'receives' if len(closed) == 1 else 'receive'} {amount}."
    )
    if story.stations:
        starting = story.origins.loc[story.origins["status"] == "closed", "baseline"].sum()
        return [text, f"Another {about_total(starting)} start there." * bool(starting)]
    affected = story.moved + story.unserved
    knock_on = affected - closed["baseline"].sum()
    if story.only("closed") and len(story.filled) and knock_on > MINOR * story.moved:
        turned_away = f"Destinations that fill up would also turn away {_flow(story, knock_on)} that they take now"
        return [text, f"{turned_away}, which makes about {about(affected)} in all."]
    return [text]


def _opened(story: Story) -> list[str]:
    opened = story.edited[story.edited["status"] == "opened"]
    if opened.empty or story.only("opened"):
        return []
    return [
        f"On opening, {story.which(opened, f'new {story.noun}')} would draw {_flow(story, opened['predicted'].sum())}."
    ]


def _shift(story: Story, verb: str) -> str:
    """A sentence on the places that ``gain`` most, or ``lose`` most."""
    places = story.gainers if verb == "gain" else story.losers
    first = story.first(places)
    if first.empty:
        return ""
    each = listed(
        f"{named([name])} ({about(change, signed=True)})" for name, change in zip(first["id"], first["change"])
    )
    if len(places) == len(first):
        return f"The {'gain goes to' if verb == 'gain' else 'loss falls on'} {each}."
    share, what = first["change"].sum() / places["change"].sum(), "gains" if verb == "gain" else "losses"
    rest = counted(len(places) - len(first), story.noun)
    return f"The largest {what} are at {each}. The other {percent(1 - share)} of the {what} is spread over {rest}."


def _who(story: Story) -> str:
    first = story.named_origins
    if first.empty:
        return ""
    share = first["affected"].sum() / story.homes["affected"].sum()
    if len(story.homes) == len(first):
        return f"Those affected come from {named(first['id'])}."
    return f"Of those affected, {percent(share)} come from {named(first['id'])}."


def _trips(story: Story) -> str:
    """How much farther those who move have to go."""
    if story.stations:
        closed, first = story.edited.dropna(subset="_lon"), story.first(story.gainers).dropna(subset="_lon")
        if not story.only("closed") or closed.empty or first.empty:
            return ""
        km = great_circle(*first[["_lon", "_lat"]].to_numpy().T[:, :, None], *closed[["_lon", "_lat"]].to_numpy().T)
        return f"The named stations that gain are up to {about(km.min(axis=1).max())} km from a closed one."
    if not abs(story.extra_trip) > 0:
        return ""
    text = f"The trips of those who switch become {_longer(story)} on average."
    if story.only("closed") and story.extra_trip < 0:
        return f"{text} That is no gain to them, since they chose to travel farther."
    if story.only("opened") and story.extra_trip > 0:
        return f"{text} That is their own choice, since not everyone uses the nearest {story.noun}."
    return text


def _total(story: Story) -> str:
    """What is unserved, and any other change in the total that is more than minor."""
    place = "place in reach" + " that has room" * (story.result.placement is not None)
    texts = [f"{sentence_case(_flow(story, story.unserved))} would find no {place}."] * (story.unserved > 0)
    if abs(other := story.added + story.unserved) > MINOR**2 * story.moved:
        course = f"{'rises' if other > 0 else 'falls'} by about {with_unit(about(abs(other)), story.unit)}"
        texts.append(f"Demand in all {course}.")
    return " ".join(texts)


def _room(story: Story) -> str:
    """Which destinations fill up, or that nothing is known of that."""
    if story.result.placement is not None:
        count = len(story.filled)
        names = named(story.first(story.filled)["id"], count)
        fill = f"{counted(count, story.noun)} {'fills' if count == 1 else 'fill'} up: {names}."
        return fill if count else f"No {story.noun} fills up."
    if story.steepest.empty:
        return ""
    growth = percent(story.steepest["change_percent"].iloc[0] / 100)
    unknown = "No capacities were given, so this cannot say which places fill up."
    return f"{unknown} Of the main gainers, {named(story.steepest['id'])} grows most for its size, by {growth}."


def _segments(story: Story, by_segment: ScenarioResult) -> str:
    """A sentence on the segment of which the largest share is displaced."""
    totals = {name: each.origin_totals[["displaced", "baseline"]].sum() for name, each in by_segment.segments.items()}
    shares = pd.Series({name: float(ratio(*sums)) for name, sums in totals.items()}, dtype=float).dropna()
    if len(shares) < 2 or not shares.any():
        return ""
    most, least = (f"{percent(shares[name])} of “{named([name])}”" for name in (shares.idxmax(), shares.idxmin()))
    return (
        f"The segments are not affected alike: from {least} to {most}."
        if np.ptp(shares) > MINOR * shares.max()
        else "All segments are affected about alike."
    )


def trust(story: Story) -> Trust | None:
    """Where the flows before come from, and what tests say of the changes."""
    result, edited = story.result, story.edited
    if not result.differences:
        return None
    new_origins = story.edited_origins.query("status == 'opened'")
    side = "origin" if len(new_origins) and edited.empty else "destination"
    error, test = new_place_test(result.saved, story.stations, side)
    start = baseline_in_words(result.saved, result.snapshot, result.source)
    before = f"The figures start from {start}{'' if result.source.pivot else ', and not from counts'}."
    opened = new_origins if side == "origin" else edited[edited["status"] == "opened"]
    reasons = [before, test]
    if not math.isnan(error):
        reasons[1] += "" if len(opened) else " Each gain or loss here may be at least as far off."
        error = float(np.fmax(error, error_of_ranges(opened, result.level)))
        destinations = result.edits.destinations
        if destinations.after.mass_name and np.isnan(destinations.after.raw_mass[destinations.new]).any():
            reasons.append("A new place's size was not given, which makes its range wider.")
    others = story.named_destinations.query("status == 'kept'")
    if others["baseline"].between(others["lower"], others["upper"]).mean() > 0.5:
        reasons.append("Most of the other places' changes are smaller than their ordinary ups and downs.")
        if result.intervals.tested_forecast is None:
            reasons[-1] += " The size of those ups and downs is assumed, since no forecast could be tested."
    opens_or_closes = edited["status"].isin(["opened", "closed"]).any()
    return what_if_trust(error, reasons, result.substitution if opens_or_closes else None, story.only("opened"))


def tiles(story: Story) -> list[Tile]:
    """How much flow moves, how far, and what finds no room."""
    return [*_flow_tiles(story), _trip_tile(story), *_room_tiles(story)]


def _flow_tiles(story: Story) -> list[Tile]:
    result, unit, total = story.result, story.unit or "flow", story.result.total("baseline")
    found = [
        Tile(
            about(story.moved),
            f"{unit} {'affected' if story.stations else 'moved'}",
            f"{percent(float(ratio(story.moved, total)))} of {about_total(total)} in all",
        )
    ]
    if abs(story.added + story.unserved) > MINOR**2 * story.moved:
        found = found if story.moved > MINOR**2 * abs(story.added) else []
        found.append(Tile(about(story.added, signed=True), f"{unit} in all", f"to {about_total(result.total())}"))
    return found


def _trip_tile(story: Story) -> Tile:
    unit = story.trip_unit
    before, after = (about(story.result.mean_distance(flow), 3) for flow in story.result.FLOWS)
    if math.isnan(story.extra_trip):
        return Tile(f"{after} {unit}", "average trip", f"{before} {unit} before")
    overall = f"stays at {after}" if before == after else f"goes from {before} to {after}"
    extra = f"{about(story.extra_trip, signed=True)} {unit}"
    return Tile(extra, "for those who switch", f"the average of all trips {overall} {unit}")


def _room_tiles(story: Story) -> list[Tile]:
    found, has_capacities = [], story.result.placement is not None
    if has_capacities:
        count = len(story.filled)
        already = story.destinations["full"].sum() - count
        label = f"{story.noun} fills up" if count == 1 else f"{story.noun}s fill up"
        found.append(Tile(f"{count:,}", label, f"besides {already:,} already full" if already else ""))
    if has_capacities or story.unserved:
        unserved, label = story.origins["unserved"].sum(), f"{story.unit or 'flow'} with nowhere to go"
        found.append(Tile(about(unserved), label, f"{about(unserved - story.unserved)} before" if unserved else ""))
    return found


def figure(story: Story) -> Figure:
    """A map of the gains and losses, around the places that the page names."""
    places, homes, names = story.destinations, story.named_origins, list(story.named_destinations["id"])
    if story.result.snapshot.travel_costs.same_places:
        names += list(homes["id"])
    else:
        labels = homes["id"].mask(homes["id"].isin(places["id"]), homes["id"] + " (origin)")
        places = pd.concat([places, homes[["_lon", "_lat"]].assign(id=labels, change=0.0, _remote=False)])
        names += list(labels)
    size = places["change"].abs()
    focus = (places["id"].isin(names) | (size.cumsum() - size < MAPPED_SHARE * size.sum())) & ~places["_remote"]
    backdrop = backdrop_of(story.result.snapshot.origins, story.result.snapshot.destinations)
    chart = map_of(places, "change", ("Loses", "Gains"), (LOSS, GAIN), backdrop, names, focus.to_numpy(), story.unit)
    return Figure(f"{story.noun.capitalize()}s that gain and lose", chart if size.any() else None, name="map")


def table(story: Story) -> Table:
    """The named destinations, before and after."""
    rows: list[list[str | Cell]] = []
    for place in story.named_destinations.to_dict("records"):
        notes = [_STATUS_NOTES.get(place["status"]), place.get("full") and "full", place["_remote"] and _REMOTE]
        after = about_range(place["lower"], place["upper"]) if place["upper"] >= 0 else about_total(place["predicted"])
        name = Cell(named([place["id"]]), note=", ".join(filter(None, notes)))
        change = about(place["change"], signed=True)
        change = about_total(place["change"]) if place["status"] == "closed" else change
        rows.append([name, about_total(place["baseline"]), change, after])
    has_ranges = (story.named_destinations["upper"] > 0).any()
    header = [story.noun.capitalize(), "Before", "Change", "Likely range after" if has_ranges else "After"]
    title = f"{sentence_case(story.unit or 'flow')} {'arriving ' * story.stations}at the places most affected"
    caption = f"{range_meaning(story.result.level)} It allows for ordinary ups and downs as well as for this change."
    return Table(header, rows, title, caption if has_ranges else "")
