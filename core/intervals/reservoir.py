"""What is kept of one test on held-out flows, since there may be too many pairs to keep them all."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import kl_div

from ..data import SIDES, hash_to_unit_interval, pair_codes
from ..fitting import Batch, TestSet
from .changes import BySide, Outcomes, like_for_like

PAIRS_PER_BIN = 3000
BINS = 128
BINS_PER_DOUBLING = 2
LEAD_DECIMALS = 4  # Equal gaps between periods must give equal leads, despite rounding in their times.
MEAN_BIN = 0.7 * BINS  # where the mean flow falls. Most pairs are predicted far less, so most bins lie below.


class PairSample(NamedTuple):
    """Some pairs of a test. Each field has a value for each pair."""

    predicted: np.ndarray
    observed: np.ndarray
    size_bin: np.ndarray
    draw: np.ndarray  # a pseudo-random number from 0 to 1

    @property
    def outcomes(self) -> Outcomes:
        """The predicted and the observed flows."""
        return Outcomes(self.predicted, self.observed)

    def take(self, at: np.ndarray) -> PairSample:
        """The pairs that positions or a mask pick."""
        return PairSample(*(values[at] for values in self))


class BatchSummary(NamedTuple):
    """What one batch of pairs adds to a reservoir."""

    candidates: PairSample
    totals: BySide  # as ``ErrorReservoir._totals``
    common_flow: float
    deviance: float


class ErrorReservoir:
    """One model's results in one test: the exact totals of every place, and a random sample of the pairs.

    Most pairs have tiny flows, so a simple random sample would hold few large ones. This is reservoir sampling within
    bins of predicted size instead. Each pair gets a pseudo-random draw, which is a hash of the pair and ``salt``, and
    each bin keeps the ``PAIRS_PER_BIN`` pairs with the lowest draws. So the sample does not depend on the order of the
    batches, or on the number of threads.

    The pairs carry no weights, since the quantiles are later taken among pairs of about one size. Those *bands* are as
    narrow as these bins where pairs are many. A band spans several bins only where pairs are few, and all are kept.

    Only the places that ``stayed`` open, and the pairs between them, are tested.

    Attributes
    ----------
    start, lead : float
        The time of the last training period, and how far after it the test is. The lead is 0 for held-out places.
    new_side : str or None
        The side whose places were held out, if any were.
    pairs : PairSample
        The sample.
    common_flow : float
        The sum of min(predicted, observed) over all the tested pairs, for the common part of commuters (CPC).
    deviance : float
        Half the Poisson deviance of those pairs. The mean flow of a pair is first added to every value, so that a
        prediction of zero has a finite error. The expected flow still scores best, which is not so with the CPC.
    """

    def __init__(self, test: TestSet, start: float, stayed: BySide, mean_flow: float, salt: int) -> None:
        self.start, self.common_flow, self.deviance, self._stayed = start, 0.0, 0.0, stayed
        self.lead = round(test.observed.snapshot.time - start, LEAD_DECIMALS) if test.lead else 0.0
        self.pairs = PairSample(np.empty(0), np.empty(0), np.empty(0, int), np.empty(0))
        # By side: [with the places that stayed open, with all places] × [predicted, observed] × place
        self._totals = {side: np.zeros((2, 2, len(stayed[side]))) for side in SIDES}
        self._mean_flow, self._salt = mean_flow, salt
        self._mean_of_all = test.observed.flows.values.sum() / max(test.observed.snapshot.size, 1)
        self.new_side = test.holdout and ("origin" if test.holdout.destinations is None else "destination")
        self._max_draw = np.ones(BINS)  # Once a bin is full, a pair with a higher draw than this cannot enter it.

    def summarise(self, batch: Batch) -> BatchSummary:
        """Reduce a batch of one model's predictions to what ``fill`` needs. This may run on any thread."""
        (predicted,), observed, snapshot = batch.predicted.values(), batch.observed, batch.snapshot
        if self.new_side == "destination" and snapshot.destinations.remote.any():
            # A fit without the remote destinations cannot predict them, which says nothing about a new local site.
            is_local = ~snapshot.destinations.remote[batch.destination]
            predicted, observed = predicted * is_local, observed * is_local
        stayed = self._stayed["origin"][batch.origin] & self._stayed["destination"][batch.destination]
        parts = Outcomes(predicted * stayed, observed * stayed), Outcomes(predicted, observed)
        totals = {
            side: np.array([part.by_place(place, size) for part in parts])
            for side, place, size in zip(SIDES, (batch.origin, batch.destination), snapshot.shape, strict=True)
        }
        codes = pair_codes(batch.origin, batch.destination, snapshot.shape[1])
        pairs = PairSample(predicted, observed, self._size_bins(predicted), hash_to_unit_interval(codes, self._salt))
        candidates = pairs.take(np.flatnonzero(stayed & (pairs.draw <= self._max_draw[pairs.size_bin])))
        deviance = kl_div(parts[0].observed + self._mean_of_all, parts[0].predicted + self._mean_of_all)
        return BatchSummary(candidates, totals, float(np.minimum(*parts[0]).sum()), float(deviance.sum()))

    def fill(self, batches: Iterable[BatchSummary]) -> None:
        """Take in all the batches of the test."""
        for batch in batches:
            self._totals = {side: self._totals[side] + batch.totals[side] for side in SIDES}
            self.common_flow += batch.common_flow
            self.deviance += batch.deviance
            self.pairs = PairSample(*map(np.concatenate, zip(self.pairs, batch.candidates, strict=True)))
            if len(self.pairs.draw) > BINS * PAIRS_PER_BIN:
                self._keep_lowest_draws()
        self._keep_lowest_draws()

    @property
    def totals(self) -> dict[str, Outcomes]:
        """By side, each place's total, like for like."""
        return {
            side: like_for_like(Outcomes(*with_stayers), Outcomes(*with_all), self._stayed[side])
            for side, (with_stayers, with_all) in self._totals.items()
        }

    @property
    def sums(self) -> Outcomes:
        """The sums over all the tested pairs."""
        return Outcomes(*self._totals["origin"][0].sum(axis=1))

    def _size_bins(self, predicted: np.ndarray) -> np.ndarray:
        """Bin 0 holds predictions of zero. The others are relative to the mean flow, so the unit does not matter."""
        doublings = np.log2(np.maximum(predicted / self._mean_flow, 1e-300))
        return np.where(predicted > 0, np.clip(MEAN_BIN + BINS_PER_DOUBLING * doublings, 1, BINS - 1), 0).astype(int)

    def _keep_lowest_draws(self) -> None:
        # A draw is less than 1, so this sorts by bin and then by draw.
        pairs = self.pairs.take(np.argsort(self.pairs.size_bin + self.pairs.draw))
        rank_in_bin = np.arange(len(pairs.draw)) - np.searchsorted(pairs.size_bin, pairs.size_bin)
        last_of_full_bins = pairs.take(rank_in_bin == PAIRS_PER_BIN - 1)
        self._max_draw[last_of_full_bins.size_bin] = last_of_full_bins.draw
        self.pairs = pairs.take(rank_in_bin < PAIRS_PER_BIN)
