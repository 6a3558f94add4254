"""The first page of a comparison's report: which model to use, what it is good for, and where it is most wrong."""

import numpy as np

from ...data import ratio
from ...models.registry import model_title
from ...models.solver.decay import DECAY_TERMS
from ...options import BASELINES
from ...report.items import Figure, Table, Tile, Trust
from ...report.palette import ACCENT, TOO_HIGH, TOO_LOW
from ...report.text import about, listed, named, percent, sentence_case
from ...wording import counted
from ..shared import verdict
from ..shared.flow_report import backdrop_of, largest_rows, map_of
from ..shared.names import labelled_table
from ..shared.scored_models import ScoredModels
from ..shared.trust import UNTESTED, grade
from .drivers import findings
from .result import NO_DESTINATION_MASS, ComparisonResult
from .withheld import withheld_table

MAX_NAMED = 3  # places with the largest errors
MAX_FINDINGS = 6  # coefficients in words
MET = 1e-4  # Totals that are off by less than this share are met, as by a constrained model.
MIN_CPC = 0.5  # Below this, most of the flow is on the wrong pairs.
_HOW_TO_TEST = "“Test on” (VALIDATION) chooses the test."
# The questions that a model may be asked, by the validation scheme that tests each.
QUESTIONS = {
    "temporal": "Forecasting the next period",
    "destinations": "What a new destination would draw",
    "origins": "What a new origin would send",
    "spatial": "Flows in another region",
    "pairs": "Filling in flows that were not measured",
}


def headline(comparison: ComparisonResult, scored: ScoredModels) -> str:
    """The verdict in a line. A fit to flows that the model has seen gives none, but can tell of distance."""
    if comparison.sample == "held_out" or scored.best in scored.far_off:
        return verdict.headline(scored)
    if scored.ranking[0] in BASELINES:
        return f"No model was tested, and none fits better than {verdict.called(scored, scored.best_baseline)}"
    of_distance = [text for term, text in findings(comparison, scored.best).items() if term in DECAY_TERMS]
    if len(scored.models) == len(of_distance) == 1 and not comparison.rising_flows:
        return f"{of_distance[0].removesuffix('.')} (from a fit that was not tested)"
    return "No model was tested" + (f"; {verdict.called(scored, scored.best)} fits best" * (len(scored.models) > 1))


def summary(comparison: ComparisonResult, scored: ScoredModels) -> list[str]:
    """How the best model and the best baseline did, and what follows from that."""
    snapshot, best = comparison.data.snapshot, scored.best
    own, other = (percent(scored.pooled["cpc"][name]) for name in (best, scored.best_baseline))
    which = "The model" if len(scored.models) == 1 else f"The best of {len(scored.models)} models"
    scores = (
        f"{which}, “{named([model_title(best)])}”, put {own} of the {snapshot.flow_unit or 'flow'} between the right "
        f"places. {sentence_case(verdict.called(scored, scored.best_baseline))} got {other} right."
    )
    paragraphs = [scores if np.isfinite(scored.pooled["cpc"][best]) else ""]
    if comparison.scheme == "temporal" and scored.ranking[0] in ("persistence", "seasonal"):
        paragraphs.append(
            "That is common, since most flows change slowly. But past flows cannot say what an opening or a closure "
            "would change. That takes the model."
        )
    return [*paragraphs, NO_DESTINATION_MASS if snapshot.destinations.mass_name is None else ""]


def trust(comparison: ComparisonResult, scored: ScoredModels) -> Trust:
    """The verdict is on the destinations' totals, which are what most plans need."""
    if scored.best in scored.far_off:
        times = about(scored.far_off[scored.best])
        return Trust("Not to be used", [_test(comparison), f"The model predicts {times} times the real total."])
    if comparison.sample != "held_out":
        return Trust(UNTESTED, [_test(comparison)])
    error, cpc = (float(scored.pooled[metric][scored.best]) for metric in ("destination_error", "cpc"))
    misses = f"The model missed destinations' totals by {percent(error)} on average." if np.isfinite(error) else ""
    if cpc < MIN_CPC:
        unit = comparison.data.snapshot.flow_unit or "flow"
        misses += f" It puts most of the {unit} between the wrong places, so do not rely on any one pair of places."
    reasons = [_test(comparison), misses, verdict.chance_in_words(scored)]
    return Trust(f"Destinations' totals: {grade(error).lower()}", reasons)


def _test(comparison: ComparisonResult) -> str:
    """How the models were tested."""
    scheme, folds, periods = comparison.scheme, len(comparison.evaluation.folds), comparison.data.periods
    if scheme == "none":
        return (
            "Nothing was held out, so the scores show how well a model fits flows that it has already seen"
            f"{'' if len(periods) == 1 else f' (those of {periods[-1]})'}. They flatter it. {_HOW_TO_TEST}"
        )
    if scheme == "temporal":
        count, horizon = comparison.validation.held_out_periods(comparison.data), comparison.validation.horizon
        hidden = f"{periods[-count]} to {periods[-1]}" if count > 2 else listed(periods[-count:])
        ahead = "one period ahead" if horizon == 1 else f"1 to {horizon} periods ahead"
        alone = " Another period may rank the models differently." if count == 1 else ""
        return f"In the test, each model forecast the flows of {hidden}, {ahead}, from earlier periods alone.{alone}"
    split, groups = ("origins", "regions") if scheme == "spatial" else (scheme, "random groups")
    return (
        f"In the test, the {split} were split into {folds} {groups}, and the flows of each were predicted by models "
        "that had not seen them."
    )


def tiles(comparison: ComparisonResult, scored: ScoredModels) -> list[Tile]:
    """The share of flow in the right place, and the errors in totals."""
    unit, scores = comparison.data.snapshot.flow_unit or "flow", scored.pooled
    right = [
        Tile(percent(scores["cpc"][name]), f"of {unit} placed right", f"by {by}: {named([model_title(name)])}")
        for name, by in ((scored.best, "the model"), (scored.best_baseline, "a simple rule"))
    ]
    of_total = Tile(percent(comparison.total_ratios[scored.best] - 1, True), "error in the grand total")
    if comparison.data.has_withheld:  # The grand total is not known.
        estimated, published = withheld_table(comparison.data)[["estimated", "published"]].sum()
        of_total = Tile(percent(estimated / (estimated + published)), f"of the {unit} withheld", "by estimate")
    error = percent(scores["destination_error"][scored.best])
    return [*right, Tile(error, "error in destinations' totals", "on average"), of_total]


def table(comparison: ComparisonResult, scored: ScoredModels) -> Table:
    """What the test shows, or with no test what the coefficients do."""
    if comparison.sample == "held_out" or not (found := findings(comparison, scored.best)):
        return _uses(comparison, scored)
    rows = [[text] for text in found.values()][:MAX_FINDINGS]
    more = f" The section “What drives the flows?” has all {len(found):,}." * (len(found) > MAX_FINDINGS)
    return Table(
        ["With all else equal"], rows, "What drives the flows", f"These are patterns, not proven causes.{more}"
    )


def _uses(comparison: ComparisonResult, scored: ScoredModels) -> Table:
    """Each question that the model may be asked, and what this run shows about it."""
    answer = f"Tested: {grade(float(scored.pooled['destination_error'][scored.best])).lower()} for totals"
    if scored.best in scored.far_off:
        answer = "Tested: do not use it"
    elif scored.ranking[0] in BASELINES:
        answer = f"Tested: {verdict.called(scored, scored.best_baseline)} did as well or better"
    rows = [[question, answer if scheme == comparison.scheme else UNTESTED] for scheme, question in QUESTIONS.items()]
    rows.sort(key=lambda row: row[1] == UNTESTED)
    caption = f"A score holds only for the use that was tested. {_HOW_TO_TEST}"
    return Table(["Use", "What this run shows"], rows, "What the model is good for", caption, words=(0, 1))


class Misses:
    """The best model's errors in the destinations' totals. If it meets those, the totals themselves."""

    def __init__(self, comparison: ComparisonResult) -> None:
        self._snapshot = snapshot = comparison.scores.samples[comparison.sample].last.snapshot
        totals, places = comparison.totals("destination"), snapshot.destinations
        self._focus = totals["id"].isin(places.ids[places.inside & ~places.remote]).to_numpy()
        self._places = labelled_table(totals)
        self._has_errors = ratio(totals["error"].abs().sum(), totals["observed"].sum()) >= MET
        self._named = largest_rows(self._places, "error" if self._has_errors else "observed")[:MAX_NAMED]

    def sentence(self) -> str:
        """On the largest errors."""
        if not self._has_errors or self._named.empty:
            return ""
        misses = [
            f"{named([name])} ({about(abs(error))} too {'high' if error > 0 else 'low'})"
            for name, error in zip(self._named["id"], self._named["error"], strict=True)
        ]
        return f"Of {counted(len(self._places), 'destination')}, the model is most wrong about {listed(misses)}."

    def figure(self) -> Figure:
        """A map that labels them."""
        unit = sentence_case(self._snapshot.flow_unit or "flow")
        title, column, labels, colours = f"{unit} to each destination", "observed", ("", "Observed"), (ACCENT, ACCENT)
        if self._has_errors:
            title, column = "Errors in destinations' totals", "error"
            labels, colours = ("Predicted too low", "Predicted too high"), (TOO_LOW, TOO_HIGH)
        backdrop = backdrop_of(self._snapshot.origins, self._snapshot.destinations)
        chart = map_of(
            self._places, column, labels, colours, backdrop, self._named["id"], self._focus, self._snapshot.flow_unit
        )
        return Figure(title, chart, name="map")
