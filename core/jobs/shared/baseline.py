"""A saved model's flows for a period: the result of ``predict``, and the start of a ``scenario``."""

from typing import NamedTuple

import numpy as np

from ...data import SIDES, Pairs, Predictor, Snapshot
from ...modelfile.saved import SavedModel
from ...options import MIN_SHARED_COUNT
from ...whatif.pivot import IncrementalFlows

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
        f"The flow of the {side} {snapshot.side(side).names(stopped)} had stopped, so it is taken as closed. To open "
        "it again, give it a new id."
        for side, stopped in saved.model.closures_.stopped(snapshot).items()
        if stopped.any()
    ]


def baseline_flows(
    saved: SavedModel, snapshot: Snapshot, source: Source, follow_places: bool = True
) -> tuple[Snapshot, Predictor]:
    """The flows for ``snapshot``, after the snapshot whose pairs they must be asked for.

    They are a model's own, unless the ``source`` is the last observed flows. Those are changed by the differences
    between that period's places and costs and these. The snapshot that is returned then lists the places of both.
    Without ``follow_places``, changed masses and attributes are ignored, for a caller who has totals to meet instead.
    """
    if not source.pivot:
        return snapshot, saved.model.predictor(snapshot) if source.name == saved.name else _shared_flows(
            saved, snapshot
        )
    last, observed = saved.observed()
    without_flow = saved.without_flow(last)
    follow_places &= source.grows
    grown = IncrementalFlows(saved.model, saved.pull_model, last, observed, without_flow, snapshot, follow_places)
    return grown.snapshot, grown.predicted


def _shared_flows(saved: SavedModel, snapshot: Snapshot) -> Predictor:
    """The forecaster's flows between known places, and the saved model's on pairs with a new one."""
    known, unseen = saved.models[-1].predictor(snapshot), saved.unseen(snapshot)
    if not any(mask.any() for mask in unseen.values()):
        return known
    new = saved.model.predictor(snapshot)

    def predict(pairs: Pairs) -> np.ndarray:
        return np.where(unseen["origin"][pairs.i] | unseen["destination"][pairs.j], new(pairs), known(pairs))

    return predict
