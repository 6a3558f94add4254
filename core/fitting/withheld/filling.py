"""Flows in which each withheld count is filled in."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import default_rng

from ...data import Cells, Pairs, PairTable, PeriodFlows, Withheld
from ...inputs.flowdata import FlowData
from ...runtime import in_steps
from ..closures import Closures
from ..cycles import closures_of
from .counts import CountDistribution, Grid
from .regression import CensoredRegression, Sample, draw_sample, fit_regression, in_units

MAX_DENSE_PAIRS = 250_000  # A period with more is kept sparse: see ``_fill``.
FILL_SEED = 104_729  # keeps these random numbers apart from any that a model draws


class WithheldTotal(NamedTuple):
    """How many cells of a table are withheld, and the flow that they are estimated to hold."""

    cells: int
    flow: float


class _Filled(NamedTuple):
    flows: PairTable
    total: WithheldTotal


def filled(data: FlowData, draw: int | None = None) -> FlowData:
    """``data`` with its withheld counts filled in, as ``filled_period`` does it."""
    if not data.pooled().has_withheld:  # A segment that has none may still borrow from flows that have some.
        return data

    def fill() -> FlowData:
        result = data.with_flows(in_steps(partial(filled_period, draw=draw), data.observed), data.geography)
        # Estimates never stop as flows do, so closures are judged by what was published.
        result.cached(Closures, lambda: closures_of(data))
        return result

    return fill() if draw else data.cached((filled, draw), fill)


def filled_period(period: PeriodFlows, draw: int | None = None) -> PeriodFlows:
    """``period`` with a value for each usable withheld count, from a regression on its usable flows alone.

    With no ``draw``, that is its expected value, which is all that a Poisson likelihood needs. Otherwise it is a count
    that is drawn at random, so that zeros are as common as they would be in the whole table. Each ``draw`` from 1 on
    also refits the regression with random weights (the Bayesian bootstrap), so that together they show its uncertainty.
    """
    if period.all_segments().withheld is None:
        return period

    def fill() -> PeriodFlows:
        if period.segments:  # Each has its own regression, and the pooled flows are their sum.
            segments = {name: filled_period(period.segment(name), draw) for name in period.segments}
            codes = np.concatenate([each.flows.codes for each in segments.values()])
            values = np.concatenate([each.flows.values for each in segments.values()])
            flows = PairTable.summed(period.flows.shape, codes, values)
            flows = flows.select(period.usable(period.snapshot.pairs(flows)))
            return replace(period, flows=flows, withheld=None, segments=segments)
        flows = period.flows if period.withheld is None else _filled(period, period.withheld, draw).flows
        # A thin segment borrows from these. One draw of them serves for all of its own.
        pooled = period.pooled and filled_period(period.pooled, None if draw is None else 0)
        return replace(period, flows=flows, withheld=None, pooled=pooled)

    return fill() if draw else period.cached((filled_period, draw), fill)


def withheld_total(period: PeriodFlows) -> WithheldTotal:
    """What is withheld on the usable pairs of a period."""
    if period.segments:
        return _summed(withheld_total(period.segment(name)) for name in period.segments)
    return WithheldTotal(0, 0.0) if period.withheld is None else _filled(period, period.withheld, None).total


def _summed(totals: Iterable[WithheldTotal]) -> WithheldTotal:
    return WithheldTotal(*map(sum, zip(*totals, strict=True)))


def _filled(period: PeriodFlows, withheld: Withheld, draw: int | None) -> _Filled:
    sample = period.cached(Sample, lambda: draw_sample(period, withheld))
    if not len(sample.i):
        return _Filled(period.flows, WithheldTotal(0, 0.0))
    if draw:  # It is used once, so it is not cached.
        weights = default_rng([FILL_SEED, period.snapshot.step, draw]).exponential(size=len(sample.i))
        return _fill(period, withheld, fit_regression(period, sample._replace(weight=sample.weight * weights)), draw)
    regression = period.cached(CensoredRegression, lambda: fit_regression(period, sample))
    return period.cached((_Filled, draw), lambda: _fill(period, withheld, regression, draw))


def _fill(period: PeriodFlows, withheld: Withheld, regression: CensoredRegression, draw: int | None) -> _Filled:
    """Fill in one block at a time.

    Every withheld pair has an expected value above zero, which on a large input would make a table of all pairs. There,
    a value v under one unit becomes a unit with the chance v, and else zero. That leaves every sum unbiased.
    """
    snapshot, counts = period.snapshot, regression.counts

    def fill(block: Pairs) -> tuple[np.ndarray, np.ndarray, WithheldTotal]:
        cells = withheld.cells(block, period.usable(block))
        cells = in_units(cells.select(cells.is_withheld), withheld.unit)
        log_mean = regression.log_mean(block).take(cells.at)
        rng = default_rng([FILL_SEED, snapshot.step, draw or 0, (block.rows or slice(0, 0)).start + 1])
        values = _expected(counts, log_mean, cells) if draw is None else _drawn(counts, log_mean, cells, rng)
        total = WithheldTotal(int(cells.repeats.sum()), float(values.sum()) * withheld.unit)
        values = np.bincount(cells.at, values, block.codes.size)
        if snapshot.size > MAX_DENSE_PAIRS:
            values = np.where(values < 1, rng.random(len(values)) < values, values)
        values = values * withheld.unit + block.lookup(period.flows).ravel()
        return block.codes.ravel()[values > 0], values[values > 0], total

    codes, values, totals = zip(*snapshot.map(fill), strict=True)
    flows = PairTable(snapshot.shape, np.concatenate(codes), np.concatenate(values))
    return _Filled(flows, _summed(totals))


def _expected(counts: CountDistribution, log_mean: np.ndarray, cells: Cells) -> np.ndarray:
    """The expected sum of each cell's rows."""
    values = Grid(log_mean, cells.low, cells.high).values(counts.expected)
    return np.asarray(np.clip(values, cells.low, cells.high) * cells.repeats)


def _drawn(counts: CountDistribution, log_mean: np.ndarray, cells: Cells, rng: np.random.Generator) -> np.ndarray:
    """The sum of a random count for each of a cell's rows."""
    values = np.zeros(len(log_mean))
    for row in range(int(cells.repeats.max(initial=0))):
        at = np.flatnonzero(cells.repeats > row)
        values[at] += counts.quantile(log_mean[at], cells.low[at], cells.high[at], 1 - rng.random(len(at)))
    return values
