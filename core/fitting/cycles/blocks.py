"""Several periods as one, with their cycles divided out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...data import SIDES, PairTable, PeriodFlows, Predictor, Snapshot, ratio, union
from ...data.pairtable import sum_of_tables

# Where a cycle leaves a pair less than this share of its usual flow, as at a school on Sunday, what was observed says
# little. The rest of this share is then taken to have had the pair's usual flow.
MIN_EXPOSURE = 0.25


def mean_period(
    periods: Sequence[PeriodFlows],
    snapshot: Snapshot,
    indices: np.ndarray,
    patterns: Sequence[Predictor] = (),
    shares: PairTable | None = None,
) -> PeriodFlows:
    """For each pair, Σ flow / Σ (index × pattern) over the ``periods`` in which its flow is known.

    ``snapshot`` has the places and costs of the result. ``shares`` holds the pairs' usual shares of the total.
    """
    if snapshot.only_pairs is not None:
        snapshot = replace(snapshot, only_pairs=union([each.snapshot.sparse_pairs for each in periods]))  # type: ignore[misc]
    tables = [table for period in periods for table in (period.flows, period.unknown)]
    codes = union([table.codes for table in (*tables, *([] if shares is None else [shares]))])
    pairs = snapshot.pairs(PairTable(snapshot.shape, codes, codes))
    flows = sum_of_tables([period.flows for period in periods]).at(codes)
    known, exposure = np.zeros((2, len(codes)))
    for at, period in enumerate(periods):
        weight = indices[at] * period.usable_from_other_period(pairs)
        known += weight
        exposure += weight * patterns[at](pairs) if patterns else weight
    if shares is not None:
        lacking = (MIN_EXPOSURE * known - exposure).clip(0)
        flows, exposure = flows + lacking * shares.at(codes) * flows.sum() / indices.sum(), exposure + lacking
    means = PairTable(snapshot.shape, codes, ratio(flows, exposure, otherwise=0))
    unknown = sum_of_tables([period.unknown for period in periods])
    unknown = unknown.select(known[np.searchsorted(codes, unknown.codes)] == 0)
    unobserved = {side: np.all([period.unobserved_places(side) for period in periods], axis=0) for side in SIDES}
    return PeriodFlows(
        snapshot,
        means.select((means.values > 0) & pairs.valid),
        replace(unknown, values=np.ones(len(unknown))),
        PairTable.empty(snapshot.shape),
        unobserved={side: places for side, places in unobserved.items() if places.any()},
    )
