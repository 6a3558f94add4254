"""The report of a comparison of scenarios."""

import numpy as np
import pandas as pd

from ...report.maps import place_map
from ...report.page import Bullets, Figure, Page, Section, Table, Tile, Trust, provenance
from ...report.palette import TOO_HIGH, TOO_LOW, pens
from ...report.plot import bars
from ...report.text import DASH, about, column, listed, number, shortened
from ...wording import counted, flow_amount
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
    chart = bars(list(table["scenario"]), changes, f"Change in the mean trip ({unit})", colours, texts)
    trips = Figure("How much longer the average trip gets", chart, "Below zero, trips get shorter.", name="trips")
    return Page(
        kind="Comparison of scenarios",
        subject=counted(len(table), "option"),
        headline=_headline(table, leaders),
        summary=[_sentence(row, result) for _, row in table.iterrows()],
        trust=_TRUST,
        tiles=[
            Tile(f"{text} {unit}", "on the average trip", shortened(name, 30))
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


def _leaders(table: pd.DataFrame) -> list[str]:
    """The options with the shortest trips, among those that leave the least unserved. A lost trip has no length."""
    unserved = table["unserved"].fillna(0).round()
    changes = table["mean_distance_change"].where(unserved == unserved.min())
    return list(table.loc[changes <= changes.min() + SAME_TRIP * abs(changes.min()), "scenario"])


def _headline(table: pd.DataFrame, leaders: list[str]) -> str:
    if not leaders or len(leaders) == len(table):
        return "The options leave trips about equally long" if leaders else "The options side by side"
    gives = "gives" if len(leaders) == 1 else "give"
    is_shortest = table.loc[table["mean_distance_change"].idxmin(), "scenario"] in leaders
    if is_shortest:
        return f"{listed(leaders)} {gives} the shortest trips"
    return f"Of the options that turn the fewest away, {listed(leaders)} {gives} the shortest trips"


def _sentence(row: pd.Series, result: SideBySideResult) -> str:
    """What one option does, and what follows."""
    edits = [
        f"{verb} {shortened(row[key], 80)}" for key, verb in (("closed", "closes"), ("opened", "opens")) if row[key]
    ]
    effects = []
    if row["displaced"] > 0:
        effects.append(f"{flow_amount(about(row['displaced']), result.flow_unit)} would be displaced")
    if row["full"]:
        effects.append(f"{counted(row['full'], 'destination')} would be full")
    if row["unserved"] >= 0.5:
        effects.append(f"{flow_amount(about(row['unserved']), result.flow_unit)} would find no place")
    does = f"{row['scenario']} {listed(edits) or 'changes existing places or costs'}"
    return f"{does}: {listed(effects)}." if effects else f"{does}."


def _map(result: SideBySideResult) -> Figure:
    """The places that the options close and open, each labelled with its option."""
    runs = result.runs
    places = pd.concat(run.destinations.assign(option=name) for name, run in runs.items())
    places = places[places["status"].isin(["closed", "opened"])]
    labels = (places["name"] + " (" + places["option"] + ")").to_numpy()
    lon, lat, change = places["_lon"], places["_lat"], places["predicted"] - places["baseline"]
    region = next(iter(runs.values())).destinations
    others = len(region)  # They are on the map too, with no circle, so that it shows the whole region.
    chart = place_map(
        np.r_[lon, region["_lon"]],
        np.r_[lat, region["_lat"]],
        np.r_[change, np.zeros(others)],
        ("Closes", "Opens"),
        ids=np.r_[labels, region["name"]],
        named=np.argsort(-change.abs().to_numpy(), kind="stable")[:MAX_LABELS],
        colours=(TOO_HIGH, TOO_LOW),
    )
    return Figure("What each option closes and opens", chart if len(places) else None, name="map")


def _in_brief(result: SideBySideResult) -> Table:
    """The few figures of the first page."""
    table = result.table
    columns = [table["scenario"], map(about, table["displaced"]), column(table["mean_distance"]), column(table["full"])]
    header = [
        "Option",
        f"Displaced ({result.flow_unit or 'flow'})",
        f"Mean trip ({result.cost_unit})",
        "Full sites",
    ]
    shown = len(header) if table["full"].any() else -1
    return Table(header[:shown], list(zip(*columns[:shown])), "In brief")


def _figures(result: SideBySideResult) -> Table:
    """The table turned on its side, with the rows that say something."""
    table, unit, flow = result.table, result.cost_unit, result.flow_unit or "flow"
    titles = {
        "closed": "Closes",
        "opened": "Opens",
        "displaced": f"Displaced ({flow})",
        "extra_distance": f"Extra length of such a trip ({unit})",
        "mean_distance": f"Mean trip ({unit})",
        "mean_distance_change": f"Change in the mean trip ({unit})",
        "farthest_nearest": f"Longest way to a nearest site ({unit})",
        "new_flow": f"At the new places ({flow})",
        "full": "Destinations that are full",
        "unserved": f"With no place ({flow})",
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
    changes = result.by_destination("predicted") - baseline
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
