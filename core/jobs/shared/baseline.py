"""A saved model's flows for a period: the result of ``predict``, and the start of a ``scenario``."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data import SIDES, Pairs, Predictor, Snapshot
from ...errors import InputError
from ...inputs.parsing import text_of
from ...modelfile.saved import SavedModel
from ...models.registry import model_title
from ...options import MIN_SHARED_COUNT
from ...whatif.baseline import Baseline
from ...whatif.edited_flows import GrownFlows
from ...whatif.spells import grain_of
from ...whatif.stations import are_stations
from ...whatif.substitution import Substitution

PERSISTENCE = "persistence"  # the name of the last observed flows as a forecast. No model can have it.


class Source(NamedTuple):
    """What gives the flows of the known places, and sentences that say why."""

    name: str
    notes: list[str]
    grows: bool = True  # whether the last observed flows follow changes in the masses

    @property
    def pivot(self) -> bool:
        """Whether it is the last observed flows, and not a model."""
        return self.name == PERSISTENCE


def source_of(saved: SavedModel, snapshot: Snapshot, pivot: bool, places_given: bool) -> Source:
    """The last observed flows if the user asks to ``pivot``, and else what was chosen when the model was saved.

    The saved model stands in where that choice has nothing to go on: no known places, or a period before the flows.
    Last flows that were chosen are repeated as they were tested. They follow the masses only if ``places_given``.
    """
    forecaster, unseen = saved.forecaster, saved.unseen(snapshot)
    estimates = f"The model file holds no count under {MIN_SHARED_COUNT}, so flows of that size start from estimates."
    notes = [estimates] if saved.hides_small_counts else []
    if pivot:
        return Source(PERSISTENCE, notes)
    if forecaster is None or not all((snapshot.side(side).exists & ~unseen[side]).any() for side in SIDES):
        return Source(saved.name, [])
    if forecaster.model is None and snapshot.step < saved.geography.timeline.last_step:
        return Source(saved.name, [])
    return Source(forecaster.name, [forecaster.reason, *notes], grows=places_given)


def closure_notes(saved: SavedModel, snapshot: Snapshot) -> list[str]:
    """A sentence for each side with places that are taken as closed."""
    return [
        f"The flow of the {side} {snapshot.side(side).names(stopped, with_ids=True)} had stopped, so it is taken as "
        "closed. To open it again, give it a new id."
        for side, stopped in saved.model.closures_.stopped(snapshot).items()
        if stopped.any()
    ]


def baseline_flows(
    saved: SavedModel, snapshot: Snapshot, source: Source, follow_places: bool = True
) -> tuple[Snapshot, Predictor]:
    """The snapshot whose pairs must be asked for, and the flows for the places and costs of ``snapshot``.

    They are a model's own, unless the ``source`` is the last observed flows. Those are changed by the differences
    between that period's places and costs and these. The snapshot that is returned then lists the places of both.
    Without ``follow_places``, changed masses and attributes are ignored, for a caller who has totals to meet instead.
    """
    if not source.pivot:
        is_best = source.name == saved.name
        return snapshot, saved.model.predictor(snapshot) if is_best else _known_and_new_flows(saved, snapshot)
    last, observed = saved.observed()
    baseline = Baseline(last, observed, saved.model, saved.pull_model, saved.without_flow(last))
    grown = GrownFlows(baseline, snapshot, follow_places and source.grows)
    flows = grown.predicted
    return grown.snapshot, saved.cycles.from_average(grown.snapshot, flows) if saved.cycles else flows


def scenario_source(saved: SavedModel, snapshot: Snapshot, pivot: bool) -> Source:
    """The last observed flows if the model has any and ``pivot`` is set, and else a model's own flows."""
    source = source_of(saved, snapshot, pivot and saved.last is not None, places_given=True)
    return Source(saved.name, []) if source.pivot and not pivot else source


def scenario_period(saved: SavedModel, snapshot: Snapshot, period: object) -> Snapshot:
    """``snapshot``, or an average period in its place if the flows have cycles and no ``period`` was asked for."""
    has_cycles = any(each.cycles for each in (saved, *saved.by_segment))
    return replace(snapshot, is_average=True) if has_cycles and not text_of(period) else snapshot


def baseline_in_words(saved: SavedModel, snapshot: Snapshot, source: Source) -> str:
    """What the baseline of a scenario is."""
    predicted = f"what the model “{model_title(source.name)}” predicts"
    if saved.cycles is None:
        return "the last observed flows" if source.pivot else predicted
    average = saved.cycles.average_in_words()
    if snapshot.is_average:
        return f"the observed flows of {average}" if source.pivot else f"{predicted} for {average.split(' of ')[0]}"
    if source.pivot:
        return f"the observed flows of {average}, changed as the cycles usually change them for {snapshot.period}"
    return f"{predicted} for {snapshot.period}"


def scenario_baseline(
    saved: SavedModel, snapshot: Snapshot, source: Source, whole: SavedModel | None = None
) -> Baseline:
    """The baseline that edits to the places and costs of ``snapshot`` are applied to.

    If ``saved`` is a segment, ``whole`` is the pooled model. All segments must have the same pairs.
    """
    snapshot, flows = baseline_flows(saved, snapshot, source)
    observed, grain = saved.last.as_period() if saved.last else None, 0.0
    if observed is not None and source.pivot and len(observed.flows):
        has_estimates = saved.hides_small_counts or (saved.last is not None and saved.last.estimated is not None)
        grain = 1.0 if has_estimates else grain_of(observed)
    baseline = Baseline(snapshot, flows, saved.model, saved.pull_model, saved.without_flow(snapshot), observed, grain)
    whole = whole or saved
    rules = [each.substitution for each in (whole, *whole.segments.values())]
    return baseline.open_to([each.centre_of(snapshot.destinations) for each in rules if each and each.centres])


def substitution_of(saved: SavedModel, places_are: str = "auto") -> Substitution:
    """How a model's places substitute: as learned when it was saved, unless ``places_are`` of the other kind."""
    if places_are == "stations" and not saved.geography.same_places:
        raise InputError(
            "PLACES_ARE is stations, but the model's origins are not its destinations. Leave it at auto, or fit the "
            "model on one layer of places."
        )
    learned = saved.substitution
    if learned is None:
        learned = Substitution.default(are_stations(saved.last.as_period())) if saved.last else Substitution()
    stations = learned.stations if places_are == "auto" else places_are == "stations"
    return learned if stations == learned.stations else Substitution.default(stations)


def _known_and_new_flows(saved: SavedModel, snapshot: Snapshot) -> Predictor:
    """The forecaster's flows between known places, and the saved model's on pairs with a new one."""
    known, unseen = saved.models[-1].predictor(snapshot), saved.unseen(snapshot)
    if not any(mask.any() for mask in unseen.values()):
        return known
    new = saved.model.predictor(snapshot)

    def predict(pairs: Pairs) -> np.ndarray:
        return np.where(unseen["origin"][pairs.i] | unseen["destination"][pairs.j], new(pairs), known(pairs))

    return predict
