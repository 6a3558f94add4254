"""The report of a comparison of scenarios."""

import numpy as np
import pandas as pd

from ...report.items import Bullets, Figure, Section, Table, Tile, Trust
from ...report.maps import place_map
from ...report.page import Page
from ...report.palette import TOO_HIGH, TOO_LOW, pens
from ...report.plot import bars
from ...report.provenance import provenance
from ...report.text import DASH, about, column, listed, named, number, shortened
from ...wording import counted, flow_amount, with_unit
from .result import SideBySideResult

MAX_PLACES = 15  # in the table of destinations
MAX_LABELS = 12  # on the map
SAME_TRIP = 0.01  # A change in the mean trip within this share of the best one is no worse than it.
_TRUST = Trust(
    "A guide to large differences only",
    [
        "These are predictions of a model, and a small difference between options may not come true.",
        "Each scenario's own report says how sure its figures are.",
        "What an option costs is not counted.",
    ],
)


def side_by_side_report(result: SideBySideResult, command: str | None) -> Page:
    """Which option leaves the shortest trips, then every figure of each, and the destinations that change most."""
    table, unit = result.table, result.cost_unit
    leaders = _leaders(table)
    changes = table["mean_distance_change"].to_numpy()
    colours = [pen.colour for pen in pens(list(table["scenario"]), ()).values()]
    texts = [number(change, 2, signed=True) for change in changes]
    chart = bars(list(table["scenario"]), changes, _in("Change in the mean trip", unit), colours, texts)
    trips = Figure("How much longer the average trip gets", chart, "Below zero, trips get shorter.", name="trips")
    return Page(
        kind="Comparison of scenarios",
        subject=counted(len(table), "option"),
        headline=_headline(table, leaders),
        summary=[_sentence(row, result) for _, row in table.iterrows()],
        trust=_TRUST,
        tiles=[
            Tile(with_unit(text, unit), "on the average trip", named([name]))
            for name, text in zip(table["scenario"], texts)
        ],
        figure=_map(result),
        table=_in_brief(result),
        cautions=result.warnings,
        sections=[
            Section("Side by side", [_figures(result), trips, Bullets(result.notes)]),
            Section("The destinations that change most", [_destinations(result)]),
            provenance(command, {"Options": ", ".join(table["scenario"])}),
        ],
    )


def _in(title: str, unit: str) -> str:
    """A heading, with its unit if that is known."""
    return f"{title} ({unit})" if unit else title


def _quoted(option: str) -> str:
    """An option's name for a sentence. It is often a sentence itself, such as "Close the clinic"."""
    return f"“{named([option])}”"


def _leaders(table: pd.DataFrame) -> list[str]:
    """The options with the shortest trips, among those that leave the least unserved. A lost trip has no length."""
    unserved = table["unserved"].fillna(0).round()
    changes = table["mean_distance_change"].where(unserved == unserved.min())
    return list(table.loc[changes <= changes.min() + SAME_TRIP * abs(changes.min()), "scenario"])


def _headline(table: pd.DataFrame, leaders: list[str]) -> str:
    if not leaders or len(leaders) == len(table):
        return "The options leave trips about equally long" if leaders else "The options side by side"
    s = "s" * (len(leaders) == 1)
    all_lengthen = (table["mean_distance_change"] > 0).all()
    effect = f"add{s} least to the average trip" if all_lengthen else f"give{s} the shortest trips"
    is_shortest = table.loc[table["mean_distance_change"].idxmin(), "scenario"] in leaders
    among = "" if is_shortest else "Of the options that turn the fewest away, "
    return f"{among}{listed(map(_quoted, leaders))} {effect}"


def _sentence(row: pd.Series, result: SideBySideResult) -> str:
    """What one option does, and what follows."""
    edits = [f"{verb} {named([row[key]])}" for key, verb in (("closed", "closes"), ("opened", "opens")) if row[key]]
    effects = []
    if row["moved"] > 0:
        effects.append(f"{flow_amount('about ' + about(row['moved']), result.flow_unit)} would move")
        if abs(extra := row["extra_distance"]) > 0:
            length = with_unit(about(abs(extra)), result.cost_unit)
            effects[0] += f", on trips {length} {'longer' if extra > 0 else 'shorter'}"
    if row["filled"]:
        effects.append(f"{counted(row['filled'], 'destination')} would fill up")
    if row["unserved"] >= 0.5:
        effects.append(f"{flow_amount(about(row['unserved']), result.flow_unit)} would find no place")
    does = f"{_quoted(row['scenario'])} {listed(edits) or 'changes existing places or costs'}"
    is_forced = bool(row["closed"] and not row["opened"] and row["extra_distance"] < 0)
    no_gain = " The shorter trips are no gain, since people chose to travel farther." * is_forced
    return f"{does}: {'; '.join(effects)}.{no_gain}" if effects else f"{does}."


def _map(result: SideBySideResult) -> Figure:
    """The places that the options close and open. The text says which option that is."""
    places = pd.concat(run.destinations for run in result.runs.values())
    is_edited = places["status"].isin(["closed", "opened"])
    places = places.assign(change=places["change"].where(is_edited, 0), is_edited=is_edited)
    # Each place is drawn once. Those that stay have no circle, but make the map show the whole region.
    places = places.sort_values(["is_edited", "change"], key=abs, ascending=False)
    places = places.drop_duplicates(["name", "_lon", "_lat"])
    lon, lat, change, names = (places[field].to_numpy() for field in ("_lon", "_lat", "change", "name"))
    edited = np.flatnonzero(places["is_edited"])[:MAX_LABELS]
    labels, colours = ("Closes", "Opens"), (TOO_HIGH, TOO_LOW)
    chart = place_map(lon, lat, change, labels, ids=names, labelled=edited, colours=colours, unit=result.flow_unit)
    return Figure("The places that close or open", chart if len(edited) else None, name="map")


def _in_brief(result: SideBySideResult) -> Table:
    """The few figures of the first page."""
    table = result.table
    columns = {
        "Option": [named([name]) for name in table["scenario"]],
        _in("Moved", result.flow_unit): [about(flow) for flow in table["moved"]],
        _in("Mean trip", result.cost_unit): column(table["mean_distance"]),
    }
    if table["filled"].any():
        columns["Places that fill up"] = column(table["filled"])
    return Table(list(columns), list(zip(*columns.values(), strict=True)), "In brief")


def _figures(result: SideBySideResult) -> Table:
    """The table turned on its side, with the rows that say something."""
    table, unit, flow = result.table, result.cost_unit, result.flow_unit
    titles = {
        "closed": "Closes",
        "opened": "Opens",
        "moved": _in("Moved", flow),
        "extra_distance": _in("Extra length of such a trip", unit),
        "mean_distance": _in("Mean trip", unit),
        "mean_distance_change": _in("Change in the mean trip", unit),
        "farthest_nearest": _in("Longest way to a nearest site", unit),
        "new_flow": _in("At the new places", flow),
        "filled": "Destinations that fill up",
        "unserved": _in("With no place", flow),
        "total_change": "Change in the total",
        "largest_gain_at": "Gains most",
        "largest_gain": "Its gain",
        "largest_loss_at": "Loses most, and stays open",
        "largest_loss": "Its loss",
    }
    rows = []
    for field, title in titles.items():
        values = table[field]
        if not pd.api.types.is_numeric_dtype(values):
            rows += [[title, *(shortened(text, 120) or DASH for text in values)]] if any(values) else []
        elif values.fillna(0).any():
            rows.append([title, *column(values, signed=field.endswith("_change") or field == "extra_distance")])
    return Table(["", *table["scenario"]], rows, words=range(len(table) + 1))


def _destinations(result: SideBySideResult) -> Table:
    baseline, full = result.by_destination("baseline"), result.by_destination("full").eq(True)
    changes = result.by_destination("change")
    # New places of different options may have the same id, so only those that exist today are set side by side.
    is_old = ~result.by_destination("status").eq("opened").any(axis=1)
    size = changes[is_old].abs().max(axis=1)
    shown = size[size > 0].nlargest(MAX_PLACES).index
    names = result.by_destination("name").loc[shown].apply(lambda row: row.dropna().iloc[0], axis=1)
    cells = np.reshape(column(changes.loc[shown].to_numpy().ravel(), signed=True), (len(shown), changes.shape[1]))
    marked = np.char.add(cells.astype(str), np.where(full.loc[shown], " (full)", ""))
    today = column(baseline.loc[shown].max(axis=1))
    rows = [[name, flow, *row] for name, flow, row in zip(names.to_numpy(), today, marked.tolist())]
    caption = f"Each option's column has the change in {result.flow_unit or 'flow'}."
    return Table(["Destination", "Today", *changes.columns], rows, caption=caption)
