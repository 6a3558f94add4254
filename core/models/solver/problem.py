"""Lay out a log-linear model for its first fit, with coefficients to start from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...data import SIDES, PeriodFlows, Predictor
from .decay import POWER, RATE, SHIFT, DecayCurve
from .design import Design, Point, lay_out
from .families import Family, LogNormal, Poisson
from .terms import REMOTE, Terms

NO_FLOW_COEFFICIENT = -40.0  # stands for minus infinity, for an indicator of places that have no flow at all
MAX_MEASURED_FLOWS = 20_000  # A sample of this many gives the typical trip.
SAMPLE_RUNS = 8


@dataclass
class Problem:
    """A design that is ready for its first fit, which is Poisson or log-normal. Its place terms are centred."""

    design: Design
    family: type[Family]
    start: Point
    free: np.ndarray  # by term: whether the solver fits its coefficient
    centres: np.ndarray  # by term: what was subtracted from its values
    no_flow: np.ndarray  # by term: whether it is an indicator of places with no flow

    @classmethod
    def of(
        cls,
        observed: list[PeriodFlows],
        terms: Terms,
        has_effects: tuple[bool, bool],
        family: str,
        offsets: Sequence[Predictor] = (),
        decay: DecayCurve | None = None,
    ) -> Self:
        """The problem of some periods' flows. ``decay`` is a curve to start from."""
        fixed = np.array([name == SHIFT for name in terms.names], bool)
        if family == "lognormal":
            positive = [
                replace(each, snapshot=replace(each.snapshot, only_pairs=each.flows.codes)) for each in observed
            ]
            design = lay_out(positive, terms, has_effects, False, offsets)
            return cls(design, LogNormal, design.zero(), ~fixed, _centre_place_terms(design), np.zeros_like(fixed))
        design = lay_out(observed, terms, has_effects, True, offsets)
        no_flow = _no_flow_indicators(design, observed)
        start = replace(design.zero(), theta=np.where(no_flow, NO_FLOW_COEFFICIENT, _guess(observed, terms, decay)))
        if has_effects[1]:
            start.effects[1][:] = np.log(np.where(design.active[1], design.totals[1], 1.0))
        return cls(design, Poisson, start, ~fixed & ~no_flow, _centre_place_terms(design), no_flow)


def typical_trip(observed: list[PeriodFlows]) -> float:
    """The median distance or cost of a unit of flow, other than to remote places. It is 1 if there is no such flow."""
    lengths, flows = [], []
    for period in observed:
        some = period.flows.select(slice(None, None, 1 + len(period.flows) * len(observed) // MAX_MEASURED_FLOWS))
        some = some.select(~period.snapshot.destinations.remote[some.j])
        lengths.append(period.snapshot.pairs(some).distance)
        flows.append(some.values)
    if not any(map(len, flows)):
        return 1.0
    order = np.argsort(values := np.concatenate(lengths))
    running = np.cumsum(np.concatenate(flows)[order])
    return float(values[order[np.searchsorted(running, running[-1] / 2)]])


def sampled_runs(observed: list[PeriodFlows], pairs: int, origins: int) -> list[slice]:
    """Evenly spaced runs with about so many ``pairs`` a period, and at least so many ``origins`` that have flow.

    There are none where that would be over half of those origins.
    """
    senders = np.flatnonzero(sum(period.totals("origin") for period in observed))
    snapshot = max((period.snapshot for period in observed), key=lambda each: each.size)
    wanted = max(origins, pairs * snapshot.shape[0] // max(snapshot.size, 1))
    if len(senders) < 2 * wanted:
        return []
    length = wanted // SAMPLE_RUNS
    runs = [part[(len(part) - length) // 2 :][:length] for part in np.array_split(senders, SAMPLE_RUNS)]
    return [slice(int(run[0]), int(run[-1]) + 1) for run in runs]


def _no_flow_indicators(design: Design, observed: list[PeriodFlows]) -> np.ndarray:
    """The indicators of places that have data and no flow. Newton's method would only crawl after minus infinity."""
    no_flow = np.zeros(design.term_count, bool)
    for side, name in enumerate(SIDES):
        for term, values in enumerate(design.place_values[side], design.place_terms[side].start):
            marked = values == 1
            if marked.any() and not design.totals[side][marked].any() and (marked | (values == 0)).all():
                no_flow[term] = any(each.places_with_data(name)[row].any() for each, row in zip(observed, marked))
    return no_flow


def _centre_place_terms(design: Design) -> np.ndarray:
    """Subtract from each place term, other than the intercept, its mean weighted by flow. Return those means."""
    centres = np.zeros(design.term_count)
    for terms, values, totals in zip(design.place_terms, design.place_values, design.totals, strict=True):
        centres[terms] = np.einsum("ktn,tn->k", values, totals) / design.totals[0].sum()
        if not any(design.has_effects):
            centres[0] = 0.0
        values -= centres[terms, None, None]
    return centres


def _guess(observed: list[PeriodFlows], terms: Terms, decay: DecayCurve | None) -> np.ndarray:
    """Coefficients to start from: flows nearly in proportion to the masses, with ``decay`` or else a mild one."""
    if decay is None:
        decay = DecayCurve(rate=-0.3 / typical_trip(observed)) if terms.pair[:1] == [RATE] else DecayCurve(power=-1.2)
    guess = dict.fromkeys(terms.masses, 0.8) | {POWER: decay.power, RATE: decay.rate}
    # A remote destination has no decay, so it starts as one at the shift's distance.
    guess[REMOTE] = decay.power * np.log(2 * terms.shift) if terms.shift else 0.0
    return np.array([guess.get(name, 0.0) for name in terms.names])
