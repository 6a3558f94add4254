"""The flows before any edit, and all else that edits to them have in common."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..data import (
    OTHER_SIDE,
    SIDES,
    Pairs,
    PairTable,
    PeriodFlows,
    Predictor,
    Snapshot,
    pair_codes,
    place_totals,
    ratio,
    union,
)
from ..data.predictors import MAX_CACHED_PAIRS
from ..fitting import Model
from ..memo import Memo
from .new_sites import SiteRule
from .pull import PullModel
from .sums import sums_by


@dataclass(eq=False)
class Baseline(Memo):
    """The first section of ``docs/scenario-method.md``. Each part is computed when it is first needed, and then kept.

    ``flows`` and ``pattern`` also take the pairs of an edited snapshot, which lists more places after these.

    Attributes
    ----------
    predict : Predictor
        The flows of the pairs of ``snapshot``.
    model : Model
        What gives the flows of a new home.
    idle : dict of arrays
        By side, the places that are known to have no flow. One of them is new if it gets its first mass.
    observed : PeriodFlows or None
        The flows from which the rule for new sites learns.
    grain : float
        g, the smallest flow that can be observed. It is 0 where the flows are to be their own pattern.
    unlisted : PairTable or None
        With ABSENT=unknown, 1 on the pairs that ``snapshot`` has only so that flow can move to them. They have no flow.
    """

    snapshot: Snapshot
    predict: Predictor
    model: Model
    pull_model: PullModel
    idle: dict[str, np.ndarray]
    observed: PeriodFlows | None = None
    grain: float = 0.0
    unlisted: PairTable | None = None

    def open_to(self, centres: list[np.ndarray]) -> Baseline:
        """A copy in which flow can move within a centre to the pairs that ABSENT=unknown has left out.

        Each of ``centres`` has the number of every destination's centre, or -1.
        """
        listed = self.snapshot.only_pairs
        if listed is None or not centres:
            return self
        added = np.setdiff1d(np.concatenate([_pairs_to_centres(listed, centre) for centre in centres]), listed)
        if not len(added):
            return self
        unlisted = PairTable(self.snapshot.shape, added, np.ones(len(added)))
        return replace(
            self,
            snapshot=replace(self.snapshot, only_pairs=union([listed, added])),
            predict=lambda pairs: _where_in(unlisted, pairs, 0.0, self.flows(pairs)),
            unlisted=unlisted,
        )

    @cached_property
    def flows(self) -> Predictor:
        """T."""
        return _for_edited_pairs(self.snapshot, self.predict)

    @cached_property
    def totals(self) -> dict[str, np.ndarray]:
        """O and D, by side."""
        return place_totals(self.snapshot, self.flows)

    def is_known(self, pairs: Pairs) -> np.ndarray:
        """Which pairs have a flow in the baseline, even if it is 0. With ABSENT=unknown, those with no row do not."""
        listed = self.snapshot.only_pairs
        is_listed = np.ones(pairs.shape, bool) if listed is None else np.isin(pairs.codes, listed)
        return _where_in(self.unlisted, pairs, False, is_listed)

    def pull(self, pairs: Pairs, side: str = "destination") -> np.ndarray:
        """p, for sharing out the baseline's totals. Those have no part on ``unlisted`` pairs, so it is 0 there."""
        return _where_in(self.unlisted, pairs, 0.0, self.pull_model.pull(pairs, side))

    def pull_sums(self, side: str) -> np.ndarray:
        """Σ p: for each place at the other end, the summed pull of the places of ``side`` that have flow."""

        def compute() -> np.ndarray:
            has_flow = self.totals[side] > 0
            return sums_by(
                OTHER_SIDE[side],
                self.snapshot,
                lambda pairs: [self.pull(pairs, side) * has_flow[pairs.end(side)]],
            )[0]

        return self.cached(("pull_sums", side), compute)

    def site_rule(self, side: str) -> SiteRule:
        """The rule for a new place on one side."""
        return self.cached(("site_rule", side), lambda: SiteRule.fit(self.observed, self.pull_model, side))

    @cached_property
    def pattern(self) -> Predictor:
        """B = w T + (1 - w) μ, with w = (T + μ) / (T + μ + g). This shrinks small flows towards what pull expects.

        μ is scaled to each origin's total, and then to each destination's. On ``unlisted`` pairs, B is μ.
        """
        flows = self.flows
        if not self.grain and self.unlisted is None:
            return flows
        sent, received = (self.totals[side] for side in SIDES)
        per_pull = ratio(sent, self.pull_sums("destination"), otherwise=0)
        (by_pull,) = sums_by("destination", self.snapshot, lambda pairs: [self.pull(pairs) * per_pull[pairs.i]])
        appeal = ratio(received, by_pull, otherwise=0)

        def pattern(pairs: Pairs) -> np.ndarray:
            own, expected = flows(pairs), self.pull_model.pull(pairs) * per_pull[pairs.i] * appeal[pairs.j]
            shrunk = ratio((own + expected) * own + self.grain * expected, own + expected + self.grain, otherwise=0)
            return _where_in(self.unlisted, pairs, expected, shrunk)

        return _for_edited_pairs(self.snapshot, pattern)


def _pairs_to_centres(listed: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The codes of the pairs from each origin to all places of the centres to which it has a ``listed`` pair."""
    width = len(centre)
    i, j = np.divmod(listed, width)
    visits = pd.DataFrame({"i": i, "centre": centre[j]})[centre[j] >= 0].drop_duplicates()
    pairs = visits.merge(pd.DataFrame({"j": np.arange(width), "centre": centre}))
    return pair_codes(pairs["i"].to_numpy(), pairs["j"].to_numpy(), width)


def _where_in(table: PairTable | None, pairs: Pairs, inside: np.ndarray | float, outside: np.ndarray) -> np.ndarray:
    """``inside`` on the pairs that ``table`` has, and else ``outside``. ``pairs`` may be of an edited snapshot."""
    if table is None:
        return outside
    width = table.shape[1]
    return np.where((pairs.j < width) & table.has(pair_codes(pairs.i, pairs.j, width)), inside, outside)


def _for_edited_pairs(snapshot: Snapshot, predict: Predictor) -> Predictor:
    """``predict``, with 0 for the pairs of places that ``snapshot`` lacks. Its values are kept if they are few."""
    (height, width), listed = snapshot.shape, snapshot.sparse_pairs
    values = np.concatenate(list(snapshot.map(predict))) if snapshot.size <= MAX_CACHED_PAIRS else None

    def of_rows(rows: slice) -> np.ndarray:
        return predict(snapshot.block(rows)) if values is None else values[rows]

    def of_list(i: np.ndarray, j: np.ndarray) -> np.ndarray:
        pairs = Pairs(snapshot, i, j)
        if values is None:
            return predict(pairs)
        return values[i, j] if listed is None else pairs.lookup(PairTable(snapshot.shape, listed, values))

    def of_any_pairs(pairs: Pairs) -> np.ndarray:
        found = np.zeros(pairs.shape)
        if pairs.is_grid and listed is None and pairs.rows is not None:
            rows = slice(pairs.rows.start, min(pairs.rows.stop, height))
            if rows.start < height:
                found[: rows.stop - rows.start, :width] = of_rows(rows)
        elif len(at := np.flatnonzero((pairs.i < height) & (pairs.j < width))):
            found.flat[at] = of_list(*pairs.ends(at))
        return found

    return lambda pairs: pairs.cached(of_any_pairs, lambda: of_any_pairs(pairs))
