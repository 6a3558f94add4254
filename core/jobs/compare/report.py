"""The report of a comparison: which model to use, how far to trust it, where it fails, and what drives the flows."""

from functools import cache, partial

import numpy as np

from ...data import PeriodFlows, Places, ratio
from ...metric_definitions import METRICS
from ...models.registry import title_and_id
from ...options import BASELINES
from ...report.items import Bullets, Facts, Figure, Heading, ReportItem, Section
from ...report.page import Page
from ...report.provenance import provenance
from ...report.scales import Slots, extent
from ...report.text import exact, fixed, listed, percent, shortened
from ...scoring.bins import LogBins
from ...scoring.flow_charts import DISTANCES
from ...scoring.flows import StepAndLead
from ...wording import counted
from ..shared import verdict
from ..shared.agreement import histogram, series, value_histogram
from ..shared.score_tables import glossary, skill_tables, trust
from ..shared.scored_models import ScoredModels
from . import first_page
from .drivers import drivers
from .failures import distance_title, failures
from .fit_details import fit_details
from .result import ComparisonResult
from .segment_report import segment_section, segment_summary
from .segments import SegmentedResult
from .withheld import withheld_notes

_BASELINES = {
    "mean": "gives every pair the average flow",
    "persistence": "repeats the last known flows",
    "seasonal": "repeats the flows of the same time one cycle earlier",
}
_NEW_PLACES = "This tests places that the models had not seen. It says nothing about how flows change with time."
# What each validation scheme cannot show.
_LIMITS = dict.fromkeys(("origins", "destinations", "spatial"), _NEW_PLACES) | {
    "temporal": "This tests a forecast for known places. It says nothing about a new site: for that, use "
    "VALIDATION=destinations.",
    "pairs": "This tests filling gaps between known places, which is easier than a forecast or a new site. For those, "
    "use VALIDATION=temporal or destinations.",
}


def comparison_report(result: ComparisonResult, command: str | None) -> Page:
    """The report. ``command`` is the command line that repeats the run."""
    comparison = result.together
    scored, tested = _scored_models(comparison), comparison.sample == "held_out"
    first, later = _warnings(result)
    sections = [
        _trust(comparison, scored),
        failures(comparison, scored),
        drivers(comparison, scored),
        fit_details(comparison, scored),
        _data(result, scored, later),
        glossary(scored),
        provenance(command, _settings(comparison)),
    ]
    paragraphs = verdict.paragraphs(scored, _BASELINES)
    ranking = verdict.ranking_figure(scored, "Scores on held-out flows" if tested else "Fit to the training flows")
    opening: list[ReportItem] = [*(paragraphs if tested else paragraphs[:1])]
    if isinstance(result, SegmentedResult):
        opening.append(segment_summary(result))
        sections.insert(0, segment_section(result))
    if comparison.rising_flows:
        first.remove(comparison.rising_flows)
    misses = first_page.Misses(comparison)
    return Page(
        kind="Skill report",
        subject=_about(comparison),
        headline=first_page.headline(comparison, scored),
        summary=[comparison.rising_flows or "", *first_page.summary(comparison, scored), misses.sentence()],
        trust=first_page.trust(comparison, scored),
        tiles=first_page.tiles(comparison, scored),
        figure=misses.figure(),
        table=first_page.table(comparison, scored),
        cautions=[
            *map(_with_title, first),
            *_doubts(comparison, scored),
            *verdict.doubts(scored),
            *_coverage(comparison),
        ],
        sections=[Section("Which model is best?", [*opening, _LIMITS.get(comparison.scheme), ranking]), *sections],
    )


def _scored_models(comparison: ComparisonResult) -> ScoredModels:
    scores, sample = comparison.scores, comparison.sample
    weights = comparison.table("weights")
    return ScoredModels(
        names=scores.names,
        baselines=[name for name in comparison.ranking if name in BASELINES],
        ranking=comparison.ranking,
        far_off=comparison.far_off,
        rank_by=comparison.rank_by,
        scores=cache(partial(scores.pooled, sample)),
        resampling=scores.resampling(sample, comparison.rank_by, comparison.validation.seed),
        binning=scores.binning,
        charts=scores.charts.values,
        leads={lead: lead for lead in scores.samples[sample].leads},
        lead_title="Lead (periods ahead)",
        noun="flow",
        unit=comparison.data.geography.flow_unit or f"units of “{shortened(comparison.data.flow_name, 20)}”",
        members=list(weights.dropna(subset="weight")["member"]) if len(weights) else [],
    )


def _warnings(comparison: ComparisonResult) -> tuple[list[str], list[str]]:
    """The warnings for the first page, and those for "What was read", which are about models other than the best."""
    others = tuple(f"{name}: " for name in comparison.models if name != comparison.best)
    warnings = comparison.warnings
    first = [text for text in warnings if not text.startswith(others)]
    later = [text for text in warnings if text.startswith(others)]
    if len(later) < 2:
        return first + later, []
    warned = listed(
        title_and_id(name) for name in comparison.models if any(text.startswith(f"{name}: ") for text in later)
    )
    return [*first, f"There are {len(later)} warnings about {warned}, under “What was read”."], later


def _with_title(warning: str) -> str:
    """A warning, with the model's title beside the id that it may start with."""
    name, colon, text = warning.partition(": ")
    return f"{title_and_id(name)}{colon}{text}"


def _about(comparison: ComparisonResult) -> str:
    snapshot, periods = comparison.data.snapshot, comparison.data.periods
    places = counted(snapshot.shape[0], "place")
    if not snapshot.travel_costs.same_places:
        places = f"{counted(snapshot.shape[0], 'origin')} and {counted(snapshot.shape[1], 'destination')}"
    when = "" if periods[0] is None else f", {periods[0]}" + (f" to {periods[-1]}" if len(periods) > 1 else "")
    return f"Flows between {places}{when}" + ("; scored in an area" if _has_area(comparison) else "")


def _has_area(comparison: ComparisonResult) -> bool:
    snapshot = comparison.data.snapshot
    return not (snapshot.origins.inside.all() or snapshot.destinations.inside.all())


def _coverage(comparison: ComparisonResult) -> list[str]:
    """Which flows the scores leave out."""
    found = list(withheld_notes(comparison.data))
    if _has_area(comparison):
        found.append(
            "Every place took part in the fit, but this report covers only the pairs with an end inside AREA. The "
            "total of a place outside is its flow to or from the area."
        )
    return found


def _doubts(comparison: ComparisonResult, scored: ScoredModels) -> list[str]:
    found, best, error = [], scored.best, comparison.total_ratios[scored.best] - 1
    is_explained = comparison.data.has_withheld and error < 0  # as for ``far_off``
    if abs(error) > 0.1 and not is_explained and best not in scored.far_off:
        way = "high" if error > 0 else "low"
        found.append(f"The grand total of {verdict.called(scored, best)} is {percent(abs(error))} too {way}.")
    if np.isnan(error):
        found.append("No flow was observed on any scored pair, so most scores are undefined.")
    flows = comparison.data.observed[-1].flows
    within = float(ratio(flows.values[flows.i == flows.j].sum(), flows.values.sum()))
    if comparison.data.snapshot.intrazonal and within > 0.5:
        unit = comparison.data.snapshot.flow_unit or "flow"
        found.append(
            f"{percent(within)} of the last period's {unit} stayed within a place, so the scores are mostly about "
            "that. INTRAZONAL=exclude scores the flows between places alone."
        )
    return found


def _trust(comparison: ComparisonResult, scored: ScoredModels) -> Section:
    tested = comparison.sample == "held_out"
    fitted = comparison.scores.pooled("fitted") if tested and "fitted" in comparison.scores.samples else None
    caption = (
        "A pale row is the model's fit to its last training period, in the last fold. If that is far better than the "
        "row above it, the model has memorised flows that it cannot predict."
    )
    title = f"Skill on {'held-out' if tested else 'fitted'} flows, best first by {METRICS[scored.rank_by].label}"
    tables = skill_tables(scored, scored.pooled, title, "" if fitted is None else caption, fitted)
    above = None if comparison.threshold is None else _totals(comparison, scored, "above")
    return trust(scored, tables, [Heading("Totals over time"), _totals(comparison, scored, "all")], above)


def _observed_total(observed: PeriodFlows, floor: float) -> float:
    """The sum of a period's flows that are above ``floor`` and have an end inside AREA."""
    origins, destinations = observed.snapshot.origins, observed.snapshot.destinations
    return sum(
        float(table.values[(origins.inside[table.i] | destinations.inside[table.j]) & (table.values > floor)].sum())
        for table in (observed.flows, observed.unreachable_flows)
    )


def _totals(comparison: ComparisonResult, scored: ScoredModels, subset: str) -> Figure | None:
    """The observed total of every period, and the predicted totals of the scored ones at the shortest lead."""
    periods, sums = comparison.data.observed, comparison.scores.samples[comparison.sample]
    if len(periods) < 2:
        return None
    floor = (comparison.threshold or 0.0) if subset == "above" else 0.0
    observed = np.array([_observed_total(period, floor) for period in periods])
    predicted = np.full((len(scored.names), len(periods)), np.nan)
    for at, period in enumerate(periods):
        if found := sums.periods.get(StepAndLead(period.snapshot.step, sums.leads[0])):
            predicted[:, at] = found.subsets[subset].predicted[:, 0]
    chart = series(scored, Slots("Period", comparison.data.periods), scored.axis("Total"), observed, predicted, None)
    title = "Total flow" if subset == "all" else f"Total on the pairs with an observed flow above {exact(floor)}"
    ahead = ", one period ahead" if comparison.scheme == "temporal" else ""
    caption = f"Predictions are shown for the scored periods{ahead}. The axis need not start at zero."
    return Figure(title, chart, caption + scored.drawn_note, name="over_time" if subset == "all" else "over_time_above")


def _masses(places: Places, whose: str, span: int) -> Figure | None:
    masses = places.raw_mass[places.exists & (places.raw_mass > 0)]
    if places.mass_name is None or not len(masses):
        return None
    bins = LogBins(*extent(masses))
    counts = np.bincount(bins.index(masses), minlength=bins.size)
    chart = histogram(f"Mass ({places.mass_name})", "Places", bins, counts, span)
    caption = f"The {counted(len(masses), 'place')} with a mass in the last period."
    return Figure(f"Masses of the {whose}", chart, caption, name="masses", which=whose)


def _data(comparison: ComparisonResult, scored: ScoredModels, warnings: list[str]) -> Section:
    snapshot = comparison.data.snapshot
    sides = {"origins": snapshot.origins, "destinations": snapshot.destinations}
    if snapshot.travel_costs.same_places and snapshot.origins.mass_name == snapshot.destinations.mass_name:
        sides = {"places": snapshot.origins}
    span = 2 if sum(places.mass_name is not None for places in sides.values()) == 1 else 3
    counts = comparison.scores.charts.by_distance.count
    distances = histogram(distance_title(snapshot), "Pairs", DISTANCES, counts, span)
    items: list[ReportItem] = [Facts(comparison.data.summary), Heading("Notes"), Bullets(comparison.notes)]
    items += [Heading("More warnings"), Bullets(warnings)]
    items += [Heading("The data at a glance"), value_histogram(scored, span)]
    items += [
        Figure("How far apart places are", distances, "The scored pairs, with a flow or without.", name="distances")
    ]
    items += [_masses(places, whose, span) for whose, places in sides.items()]
    return Section("What was read", items)


def _settings(comparison: ComparisonResult) -> dict[str, object]:
    plan, snapshot = comparison.validation, comparison.data.snapshot
    travel_costs, intrazonal = snapshot.travel_costs, "include" if snapshot.intrazonal else "exclude"
    settings: dict[str, object] = {"VALIDATION": comparison.scheme}
    if comparison.scheme == "temporal":
        settings |= {"TEST_PERIODS": plan.held_out_periods(comparison.data), "HORIZON": plan.horizon}
    elif comparison.scheme != "none":
        settings["FOLDS"] = len(comparison.evaluation.folds)
    settings |= {
        "SEED": plan.seed,
        "RANK_BY": comparison.rank_by,
        "THRESHOLD": "none" if comparison.threshold is None else exact(comparison.threshold),
        "DISTANCE": travel_costs.metric if travel_costs.costs is None else f"the cost table, in {travel_costs.unit}",
        "MAX_DISTANCE": "none" if travel_costs.cutoff is None else exact(travel_costs.cutoff),
        "ABSENT": "zero" if snapshot.only_pairs is None else "unknown",
        "INTRAZONAL": intrazonal if travel_costs.same_places else "no such pairs",
        "MAX_LINES": fixed(comparison.max_lines, 0),
    }
    return settings | {f"Model {name}": repr(comparison.tested(name)) for name in comparison.models}
