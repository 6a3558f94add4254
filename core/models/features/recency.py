"""How old each training period is, and so how much it counts."""

import numpy as np

from ...inputs.flowdata import FlowData

MAX_HALVINGS = 6  # of the weight, over all the training periods
BLANK_WEIGHT = 1e-9


def ages(train: FlowData) -> np.ndarray:
    """How long before the last period each one starts: in years for months or quarters, and else in usual steps."""
    last = train.snapshot
    steps = last.time - np.array([observed.snapshot.time for observed in train.observed])
    if last.seasons == 1:
        return steps
    return np.round(steps * train.geography.timeline.seasons_per_step) / last.seasons


def recency(train: FlowData) -> np.ndarray:
    """Each period's weight, 0.5 ** (age / half-life), with the ages of ``ages``.

    The half-life is 1, or longer where a long series would otherwise halve too often. A period with no flow at all is
    a gap in the records, and counts for next to nothing.
    """
    age = ages(train)
    span = age[0] + 1 / train.snapshot.seasons  # to the end of the last period
    recorded = np.array([len(observed.flows) > 0 for observed in train.observed])
    return 0.5 ** (age / max(1, span / MAX_HALVINGS)) * np.where(recorded, 1, BLANK_WEIGHT)
