"""The report of a choice of sites."""

import math

import numpy as np
import pandas as pd

from ...report.items import Bullets, Figure, ReportItem, Section, Table, Tile, Trust
from ...report.page import Page
from ...report.palette import ACCENT, TOO_HIGH, TOO_LOW, Pen
from ...report.plot import Plot
from ...report.provenance import provenance
from ...report.scales import Linear
from ...report.text import about, about_total, exact, named, number, percent, sentence_case
from ...siting.solution import is_lower
from ...wording import counted, flow_amount
from ..shared.flow_report import MAX_ROWS, backdrop_of, frame_table, map_of
from ..shared.group_report import group_findings, group_section
from ..shared.names import labelled_table, labels_of
from ..shared.trust import new_place_test, what_if_trust
from .modelled import Modelled
from .result import SiteChoiceResult

MAX_NAMED = 8  # chosen sites on the first page
MAX_OTHERS = 3  # sites that it offers instead
NEAR_TIE = 0.05  # A candidate whose gain is within this share of the best one's is about as good.
_NO_CURVE = "To see what each further site adds, ask for the table “Goal by number of sites” (CURVE)."


def site_report(result: SiteChoiceResult, command: str | None, with_curve: bool) -> Page:
    """Which sites, what they achieve, how sure that is, and which others come close."""
    problem, goal = result.problem, result.goal
    kind = "sites that may close" if problem.closes else "candidates"
    settings = {"Action": "close" if problem.closes else "open", "Goal": goal.name, "Sites": result.count}
    given = {"Target": result.target, "Within": goal.within}
    settings |= {name: exact(value) for name, value in given.items() if value is not None}
    flow = "the flow that each has now" if problem.closes else "the flow that each draws, with the others open"
    sections = [
        Section(
            "The chosen sites",
            [frame_table(labelled_table(result.sites), "", f"Flow is {flow}, and mean distance its mean trip.")],
        ),
        Section("How many sites", _curve(result) if with_curve else [_NO_CURVE * (result.count > 1)]),
        Section("Each site on its own", _scores(result)),
        group_section(result.comparison, "Unserved is the share of demand that finds no site."),
        Section("Notes", [Bullets(result.notes)]),
    ]
    origins, existing = counted(problem.origins.exists.sum(), "origin"), counted(len(problem.existing), "existing site")
    return Page(
        kind="Site choice report",
        subject=f"{origins}, {existing}, {len(problem.options):,} {kind}",
        headline=result.headline,
        summary=[*_summary(result), _least_used(result), _near_ties(result), *group_findings(result.comparison)],
        trust=_trust(result),
        table=_table(result),
        figure=_map(result),
        tiles=_tiles(result),
        cautions=result.warnings,
        sections=[*sections, provenance(command, settings)],
    )


def _summary(result: SiteChoiceResult) -> list[str]:
    """How the sites were chosen, and how much flow they concern."""
    problem, goal, sites = result.problem, result.goal, counted(result.count, "site")
    aim = f"{'keep' if problem.closes else 'make'} the {goal.label} as {'short' if goal.is_length else 'large'}"
    choice = f"The choice was made among {counted(len(problem.options), 'possible site')}, to {aim} as it can be."
    if result.target is not None:
        fewest = "most that could close and still" if problem.closes else "fewest that were found to"
        choice = f"The {fewest} reach {goal.text(result.target)} is {sites}."
    flow = flow_amount(f"about {about_total(result.sites['flow'].sum())}", goal.flow_unit)
    effect = f"Closing {sites} displaces {flow}." if problem.closes else f"Opening {sites} would draw {flow}."
    return [choice, effect if result.sites["flow"].any() else ""]


def _least_used(result: SiteChoiceResult) -> str:
    """The closures that displace least, where shorter trips are no reason to close the chosen sites."""
    least = np.argsort(result.before.drawn, kind="stable")[: result.count]
    flow = result.before.drawn[least].sum()
    if not (result.shortens_by_force and is_lower(flow, result.sites["flow"].sum())):
        return ""
    names = named(labels_of(result.problem.options).iloc[least[:MAX_OTHERS]], len(least))
    amount = flow_amount(f"about {about(flow)}", result.goal.flow_unit)
    return f"Closing {names} instead would displace the least: {amount}."


def _near_ties(result: SiteChoiceResult) -> str:
    """How many other sites do about as well on their own as the best."""
    gain = result.candidate_scores["gain"].to_numpy()
    if not gain.any():
        return ""
    close = int(np.count_nonzero(np.abs(gain[1:] - gain[0]) <= NEAR_TIE * abs(gain[0])))
    others = f"{counted(close, 'other site') if close else 'no other site'} {'come' if close > 1 else 'comes'}"
    advice = " Cost and other practical matters may decide among those." * bool(close)
    return f"Taken one at a time, {others} within {NEAR_TIE:.0%} of the best.{advice}"


def _trust(result: SiteChoiceResult) -> Trust:
    """The search may be exact, but what people do is a model's guess or an assumption."""
    problem = result.problem
    if isinstance(problem, Modelled):
        rules = problem.flows.substitution
        error, test = new_place_test(problem.flows.saved, rules.stations)
        return what_if_trust(
            error,
            [test, f"The model's own figures judged the sites. {result.certainty}"],
            rules,
            only_opens=not problem.closes,
        )
    rule = "Everyone is taken to use the nearest site."
    if problem.has_capacities:
        rule = "Demand is shared among the sites within their capacities, as a planner who assigns people would."
    untested = "That was not checked against real flows. Where people pass sites by, use a saved model."
    return Trust("Sound if people go where they are expected to", [f"{rule} {untested}", result.certainty])


def _table(result: SiteChoiceResult) -> Table:
    sites, goal = labelled_table(result.sites)[:MAX_NAMED], result.goal
    rows = [[named([site.id]), about_total(site.flow), about(site.mean_distance)] for site in sites.itertuples()]
    header = ["Site", sentence_case(goal.flow_unit or "flow"), f"Average trip ({goal.unit})"]
    more = f"These are the largest {MAX_NAMED} of {result.count:,}." * (result.count > MAX_NAMED)
    return Table(header, rows, "What each has now" if result.problem.closes else "What each would draw", more)


def _tiles(result: SiteChoiceResult) -> list[Tile]:
    goal, after, before = result.goal, result.after, result.before
    had_sites = bool(len(result.problem.existing))
    tiles = [
        Tile(f"{result.count:,}", f"site{'s' * (result.count != 1)} to {'close' if result.problem.closes else 'open'}")
    ]
    detail = [f"{goal.text(result.baseline)} before"] * had_sites
    detail += [] if goal.is_length else [f"{percent(result.objective / after.demand.sum())} of all demand"]
    tiles.append(Tile(goal.text(result.objective), goal.label, "; ".join(detail)))
    if goal.name != "distance":
        was = f"{number(before.mean_trip)} {goal.unit} before" if had_sites else ""
        tiles.append(Tile(f"{number(after.mean_trip)} {goal.unit}", "mean trip", was))
    if goal.name != "coverage" and goal.within is not None:
        now, was = (percent(each.covered.sum() / each.demand.sum()) for each in (after, before))
        tiles.append(Tile(now, f"served within {exact(goal.within)} {goal.unit}", f"{was} before" * had_sites))
    return [
        *tiles,
        Tile(
            about_total(result.sites["flow"].sum()),
            f"{goal.flow_unit or 'flow'} {'moved' if result.problem.closes else 'drawn'}",
        ),
    ]


def _map(result: SiteChoiceResult) -> Figure:
    """The chosen sites among the origins."""
    origins, closes, sites = result.problem.origins, result.problem.closes, labelled_table(result.sites)
    others = pd.DataFrame({"id": "", "flow": 0.0, "_lon": origins.lon, "_lat": origins.lat})
    places = pd.concat([sites[others.columns], others], ignore_index=True)
    colour = TOO_HIGH if closes else ACCENT
    unit = sentence_case(result.goal.flow_unit or "flow")
    labels, names = ("", f"{unit} now" if closes else f"{unit} drawn"), sites["id"][:MAX_NAMED]
    chart = map_of(places, "flow", labels, (colour, colour), backdrop_of(origins), names, unit=result.goal.flow_unit)
    caption = f"The pale {'dots' if origins.outlines is None else 'areas'} are the origins."
    return Figure("The sites to close" if closes else "The sites to open", chart, caption, name="map")


def _curve(result: SiteChoiceResult) -> list[ReportItem]:
    curve, goal = result.curve, result.goal
    if len(curve) < 2:
        return []
    sites, values = np.r_[0, curve["sites"]], np.r_[result.baseline, curve["objective"]]
    across = Linear("Sites closed" if result.problem.closes else "Sites opened", sites, whole=True)
    plot = Plot(across, Linear(goal.unit if goal.is_length else sentence_case(goal.flow_unit or "flow"), values))
    plot.line(sites, values, Pen(), dots=len(sites) < 40)
    if result.target is not None:
        plot.rule(y=result.target, label="Target")
    table = curve.assign(gap=100 * curve["gap"]).rename(columns={"objective": goal.label, "gap": "gap_percent"})
    if "names" in table:
        table = table.drop(columns="ids")
    table = table.drop(
        columns=[table.columns[-1]] * (len(curve) > MAX_ROWS) + ["unserved"] * (not curve["unserved"].any())
    )
    caption = (
        "Each row is a choice of its own, so it may drop sites of the row above. Gain is the improvement on that row. "
        "Gap is how much better another choice could at most be, where that is proven."
    )
    return [Figure(goal.label.capitalize(), plot.chart(), name="curve"), frame_table(table, "", caption)]


def _scores(result: SiteChoiceResult) -> list[ReportItem]:
    scores, goal = labelled_table(result.candidate_scores), result.goal
    text = (
        f"On its own, {scores['id'].iloc[0]} is the best to {'close' if result.problem.closes else 'open'}. "
        "The best sites together need not be the best on their own."
    )
    base = "the worst candidate" if math.isnan(result.baseline) else "changing nothing"
    caption = f"Gain is by how much the {goal.label} is better than with {base}."
    if "estimated" in scores:
        caption += f" It is an estimate for {counted(scores['estimated'].sum(), 'site')}."
    top = scores.head(MAX_ROWS)[["id", "gain", "objective", *(["unserved"] * ("unserved" in scores)), "chosen"]]
    top = top.assign(chosen=np.where(top["chosen"], "yes", "")).rename(columns={"objective": goal.label})
    backdrop = backdrop_of(result.problem.origins)
    chart = map_of(scores, "gain", ("Loss", "Gain"), (TOO_HIGH, TOO_LOW), backdrop, unit=goal.value_unit)
    return [
        text,
        Figure("Gain of each site on its own", chart, name="candidates"),
        frame_table(top, "The best on their own", caption),
    ]
