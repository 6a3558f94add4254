"""The flows of several segments: their sum, and each one's part of that sum once it has been scaled."""

from collections.abc import Sequence

import numpy as np

from ...data import Pairs, Predictor, Snapshot, cache_by_block, ratio, summed
from ...modelfile.saved import SavedModel
from ...runtime import checkpoint
from ...whatif.totals import scale_to_totals
from .baseline import Source, baseline_flows


def flows_by_segment(
    saved: SavedModel, snapshot: Snapshot, sources: Sequence[Source], follow_places: bool
) -> tuple[Snapshot, list[Predictor]]:
    """``baseline_flows`` for each of a model's ``by_segment`` with its source, all for the pairs of one snapshot."""
    places, flows = snapshot, {}
    # Last flows come with a list of places of their own, which is alike for all segments. So they go first.
    for at in sorted(range(len(sources)), key=lambda at: not sources[at].pivot):
        checkpoint()
        start = snapshot if sources[at].pivot else places
        places, flows[at] = baseline_flows(saved.by_segment[at], start, sources[at], follow_places)
    return places, [flows[at] for at in range(len(sources))]


def scale_sum_to_totals(
    saved: SavedModel,
    snapshot: Snapshot,
    seeds: Sequence[Predictor],
    fallback_seed: Predictor,
    totals: dict[str, np.ndarray],
    notes: list[str],
) -> list[Predictor]:
    """The ``seeds`` of a model's ``by_segment``, scaled so that their sum meets the ``totals``.

    Each keeps its share of a pair. On a pair that none of them had, each takes its share of the last observed flows.
    """
    if len(seeds) == 1:
        return [scale_to_totals(snapshot, seeds[0], fallback_seed, totals, notes)]
    whole = cache_by_block(snapshot, summed(seeds))
    scaled = scale_to_totals(snapshot, whole, fallback_seed, totals, notes)
    sizes = np.array([each.last.flows.values.sum() if each.last else 0.0 for each in saved.by_segment])

    def part(seed: Predictor, overall_share: float) -> Predictor:
        def predict(pairs: Pairs) -> np.ndarray:
            return np.asarray(scaled(pairs) * ratio(seed(pairs), whole(pairs), otherwise=overall_share))

        return predict

    return list(map(part, seeds, sizes / sizes.sum()))
