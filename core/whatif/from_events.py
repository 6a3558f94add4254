"""Learns how places substitute from the openings and closures in the flows.

An event's sites have a known flow, so no model is needed: each setting of ``Substitution`` says how that flow is
exchanged with the neighbours, and that is compared with what happened to them. The result is the mode of the posterior
over a grid of settings. The prior is centred on what the cross-section gave, or on the default, so a few noisy events
move it little, and none leave it as it is.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from ..data import PeriodFlows, ratio
from ..inputs.flowdata import FlowData
from ..runtime import checkpoint
from .effects import VARIANCE_POWER, Effects
from .events import Event, find_events
from .moves import MAX_NEIGHBOUR_LOSS
from .neighbours import Neighbours
from .spacing import ByPosition
from .spells import ends_of
from .substitution import CROSS_SECTION, Substitution

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The grid has an axis for the strength, one for new demand, and one for log₂ of the factor on the prior's reach.
SHARES, LOG_REACHES = np.arange(21) / 20, np.arange(-4, 5) / 4
AXES = (SHARES, SHARES, LOG_REACHES)
KNOTS = (SHARES[::10], SHARES[::10], LOG_REACHES[::4])  # Effects are smooth, so they are computed at these alone.
PRIOR_SDS = (0.3, 0.2, 0.7)
MEASURED_SDS = (0.15, 0.2, 0.7)  # the same, where the cross-section has told the strength
EVENT_SD = 0.15  # How much events differ from each other: this share of the largest effect that a setting gives.
FREEDOM = 4.0  # of the Student t distribution of an event's errors. One that no setting fits then counts for little.
MIN_T_VALUE = 3.0  # Homes keep their totals unless the flows show this clearly that they do not.
MAX_EVENTS, MAX_FLOWS = 40, 10_000_000  # The latest events are used, up to this many, and this many flows in windows.


def learn_from_events(data: FlowData, prior: Substitution) -> Substitution:
    """``prior``, updated by the events in ``data``.

    Zones that are both origins and destinations teach nothing: they appear and vanish when boundaries are redrawn.
    """
    if data.geography.same_places and not prior.stations:
        return prior
    evidence, places = [], 0
    for event in find_events(data, MAX_FLOWS)[-MAX_EVENTS:]:
        checkpoint()
        key = Substitution, event.key, prior.stations, prior.reach, tuple(prior.centres.values())
        if (found := event.periods_after[-1].cached(key, partial(_log_likelihood, event, prior))) is not None:
            evidence.append(found)
            places += int(event.changed.sum())
    if not evidence:
        return prior

    grid, means = np.meshgrid(*AXES, indexing="ij"), (prior.strength, prior.new_demand, 0.0)
    sds = MEASURED_SDS if prior.sources.get("strength") == CROSS_SECTION else PRIOR_SDS
    log_posterior = sum(evidence) - sum(np.square((x - at) / sd) for x, at, sd in zip(grid, means, sds)) / 2
    if not prior.stations:
        log_posterior -= (grid[1] > 0) * MIN_T_VALUE**2 / 2
    strength, new_demand, log_reach = (float(axis.flat[np.argmax(log_posterior)]) for axis in grid)
    changes = f"{places:,} openings and closures" if places > 1 else "one opening or closure"
    sources = dict.fromkeys(("strength", "new_demand", "reach"), f"learned from {changes}")
    return replace(prior, strength=strength, new_demand=new_demand, reach=prior.reach * 2**log_reach, sources=sources)


def _log_likelihood(event: Event, prior: Substitution) -> np.ndarray | None:
    """Of the changes at an event's neighbours, for each setting of the grid. None if it has no neighbour."""
    from scipy.interpolate import make_interp_spline

    effects = Effects(event)
    if not len(effects.neighbours):
        return None
    before, after = event.before(), event.after()
    kinds = [(event.closed, before, 1), (event.opened, after, -1)]
    exchanges = [_Exchanges(effects, sites, flows, sign) for sites, flows, sign in kinds if sites.any()]

    def changes(new_demand: float, log_reach: float) -> list[np.ndarray]:
        setting = replace(prior, new_demand=new_demand, reach=prior.reach * 2**log_reach)
        by_strength = effects.before + sum(each.moved(setting, KNOTS[0]) for each in exchanges)
        by_strength = np.maximum(by_strength, (1 - MAX_NEIGHBOUR_LOSS) * effects.before)
        return [effects.change(after)[effects.neighbours] for after in by_strength]

    predicted = np.stack([changes(*knot) for knot in product(*KNOTS[1:])], axis=1).reshape(*map(len, KNOTS), -1)
    variance = effects.variance + np.square(EVENT_SD * np.abs(predicted).max(axis=(0, 1, 2)))
    for axis, (knots, values) in enumerate(zip(KNOTS, AXES, strict=True)):
        predicted = make_interp_spline(knots, predicted, k=2, axis=axis)(values)
    squares = (np.square(effects.observed[effects.neighbours] - predicted) / variance).sum(axis=-1)
    log_likelihood = -(FREEDOM + len(variance)) / 2 * np.log1p(squares / FREEDOM)
    return np.asarray(log_likelihood + (0 if prior.stations else _of_homes_totals(event, before, after)[:, None]))


class _Exchanges:
    """The flow that an event's closed ``sites`` give to other places (``sign`` is 1), or its new ones take (-1).

    This is ``EditedFlows`` summed by place, with the flows ``present`` in the window in which the sites were open. It
    takes no pass over all pairs, so that many settings can be tried.
    """

    def __init__(self, effects: Effects, sites: np.ndarray, present: PeriodFlows, sign: int) -> None:
        from scipy.sparse import csr_array

        event, flows = effects.event, present.flows
        self._sites, self._sign = sites, sign
        stays = ~event.changed & (effects.before > 0)
        self._totals = np.where(sites, np.abs(effects.observed), effects.before)
        places = present.snapshot.destinations
        self._neighbours = partial(
            Neighbours, ByPosition(replace(places, exists=~event.shut_before), places), sites, stays
        )
        matrix = csr_array((flows.values, (flows.i, flows.j)), flows.shape)
        ends = [matrix if side == "destination" else matrix.T.tocsr() for side in ends_of(present)]
        at = np.flatnonzero(sites)
        sources = [_row_shares(each[:, at].T.toarray()) for each in ends]  # by site, where its flow comes from
        # By site and place: the share of its flow that sharing in proportion gives the place, and that is with it.
        self._in_proportion = np.mean([_spread(each, end, stays) for each, end in zip(sources, ends)], axis=0)
        self._with_site = np.mean(sources, axis=0) * stays if len(ends) > 1 else np.zeros_like(self._in_proportion)

    def moved(self, setting: Substitution, strengths: np.ndarray) -> np.ndarray:
        """A row for each of ``strengths``, with the change in the flow of each place that stays."""
        neighbours, totals = self._neighbours(setting), self._totals
        exchanged, with_neighbours, rate = np.stack([neighbours.exchange(totals, each) for each in strengths], axis=1)
        shared, lost = ((share * totals)[:, self._sites] for share in (exchanged - with_neighbours, 1 - exchanged))
        return np.asarray(self._sign * (rate * totals + shared @ self._in_proportion - lost @ self._with_site))


def _row_shares(table: np.ndarray) -> np.ndarray:
    return ratio(table, table.sum(axis=1, keepdims=True), otherwise=0)


def _spread(sources: np.ndarray, flows: csr_array, stays: np.ndarray) -> np.ndarray:
    """Each row of amounts by source, shared among the places that stay in proportion to that source's ``flows``."""
    return np.asarray(ratio(sources, flows @ stays.astype(float), otherwise=0) @ flows * stays)


def _of_homes_totals(event: Event, before: PeriodFlows, after: PeriodFlows) -> np.ndarray:
    """The log likelihood of each share of new demand, from whether the homes that used the sites changed their totals.

    Each origin's total after is regressed on its total before, and on the flow that it gained or lost at the sites.
    """
    was, now = before.totals("origin"), after.totals("origin")
    now = now * (scale := was.sum() / now.sum())
    gained = scale * after.flows.select(event.opened[after.flows.j]).by_origin()
    gained -= before.flows.select(event.closed[before.flows.j]).by_origin()
    used = (was > 0) & (now > 0)
    weight = ((was + now)[used] / 2) ** (-VARIANCE_POWER / 2)
    design, target = np.column_stack([was, gained])[used] * weight[:, None], now[used] * weight
    if len(target) <= FREEDOM or np.linalg.matrix_rank(design) < 2:
        return np.zeros(len(SHARES))
    inverse = np.linalg.pinv(design)
    estimates = inverse @ target
    # The sandwich estimator, since the few homes that used the sites may be the least steady.
    variance = np.square(inverse[1]) @ np.square(target - design @ estimates)
    variance = max(variance, np.square(inverse[1]).sum() * np.var(target - design @ estimates, ddof=2))
    return np.asarray(-np.square(SHARES - estimates[1]) / (variance + EVENT_SD**2) / 2)
