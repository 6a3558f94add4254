"""Two ways from a model to the flows of segments: a fit for each, or shares of one pooled fit. Neither is saved."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from ...data import Predictor, Snapshot, summed
from ...errors import NotApplicableError
from ...fitting import Model, filled
from ...inputs.flowdata import FlowData
from ...runtime import in_steps
from ...stored import Stored


@dataclass(eq=False, repr=False)
class SumOfSegments(Model):
    """Predicts the sum of the fits of ``model`` to each segment. Its tables and notes are those of the pooled fit."""

    FOLLOWS_CYCLES = False

    model: Model

    def __repr__(self) -> str:
        return f"{self.model!r} for each segment"

    def _training_flows(self, train: FlowData) -> FlowData:
        return train

    def _fit(self, train: FlowData) -> None:
        def fit(flows: FlowData) -> Model:
            try:
                return self.model.shared_fit(flows)
            except NotApplicableError as reason:
                which = f"the segment {flows.segment_name}" if flows.segment_name else "all segments together"
                raise NotApplicableError(f"For {which}: {reason}") from reason

        self.pooled_, *self.segments_ = in_steps(fit, [train.pooled(), *map(train.segment, train.segments)])
        self.notes_, self.warnings_ = self.pooled_.notes_, self.pooled_.warnings_

    def _predictor(self, snapshot: Snapshot) -> Predictor:
        return summed([fit.predictor(snapshot) for fit in self.segments_])

    def tables(self) -> dict[str, pd.DataFrame]:
        return self.pooled_.tables()

    def parts(self) -> Iterator[Stored]:
        return self.pooled_.parts()


@dataclass(eq=False)
class ShareOfPooled(Model):
    """What one would know of a segment without its own model: its share of all flow, times the pooled fit."""

    FOLLOWS_CYCLES = False

    model: Model

    def _training_flows(self, train: FlowData) -> FlowData:
        return train

    def _fit(self, train: FlowData) -> None:
        self.pooled_ = self.model.shared_fit(train.pooled())
        self.share_ = filled(train).total / filled(train.pooled()).total

    def _predictor(self, snapshot: Snapshot) -> Predictor:
        predict = self.pooled_.predictor(snapshot)
        return lambda pairs: self.share_ * predict(pairs)
