"""The rule for a new site that takes after an existing place: OPEN_LIKE."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data import OTHER_SIDE, Pairs, ratio
from ..errors import InputError
from .baseline import Baseline
from .new_sites import SiteRule

STEEPNESS_RANGE = (0.1, 3.0)  # of the place's decay, as a power of the usual one
PRIOR_COUNT = 5  # A pair's own flow tells as much as the place's curve when it is this many of the smallest flow.


class Likeness(NamedTuple):
    """The keys of some new places, and that of the baseline's place which they take after."""

    new: list[str]
    example: str


def rule_like(baseline: Baseline, side: str, key: str) -> SiteRule:
    """The rule for new sites, corrected so that it would give the baseline's place ``key`` the flows that it has.

    With T the place's flows, μ those that the usual rule gives it, and f that rule's decay, a Poisson fit of
    T ≈ μ′ = μ × scale × f ** (power - 1) finds how much more the place draws, and from how much farther. Each place at
    the other end then gets its own factor, (T + prior) / (μ′ + prior), which is near 1 where flows are small.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import logsumexp

    snapshot, rule, other = baseline.snapshot, baseline.site_rule(side), OTHER_SIDE[side]
    sources, place = snapshot.side(other), snapshot.side(side).keys.tolist().index(key)
    ends = {other: np.arange(len(sources)), side: np.full(len(sources), place)}
    pairs = Pairs(snapshot, ends["origin"], ends["destination"])
    per_pull = ratio(baseline.totals[other], baseline.pull_sums(side), otherwise=0)
    flows, expected = baseline.flows(pairs), rule.pull(snapshot)(pairs) * per_pull
    used = (expected > 0) & ~pairs.intrazonal & baseline.is_known(pairs)
    if not flows[used].any():
        raise InputError(
            f"OPEN_LIKE: {snapshot.side(side).labels[place]} has no flow in the baseline. Name another place."
        )
    level, steepness = rule.of_sources(sources)
    log_decay = (1 + steepness) * rule.of_cost(pairs)
    flows, log_expected, log_decay = flows[used], np.log(expected[used]), log_decay[used]

    def log_scale(power: float) -> float:
        return float(np.log(flows.sum()) - logsumexp(log_expected + (power - 1) * log_decay))

    def deviance(power: float) -> float:
        return float(-flows @ (log_scale(power) + (power - 1) * log_decay) + baseline.grain * (power - 1) ** 2)

    power = minimize_scalar(deviance, bounds=STEEPNESS_RANGE, method="bounded").x if np.ptp(log_decay) else 1.0
    fitted = np.exp(log_expected + log_scale(power) + (power - 1) * log_decay)
    prior = PRIOR_COUNT * baseline.grain + 1e-9 * flows.mean()
    level[used] += np.log((flows + prior) / (fitted + prior))
    return replace(
        rule,
        keys=np.r_[sources.keys, [""]],
        level=np.r_[level, rule.level[-1]] + log_scale(power),
        steepness=(1 + np.r_[steepness, rule.steepness[-1]]) * power - 1,
    )
