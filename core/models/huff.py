"""The model behind ``allocate``: flows from masses and costs alone."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..data import SIDES, Pairs, Places, Predictor, Snapshot, cache_by_block
from ..fitting import Closures, Model
from ..options import CONSTRAINED_SIDES
from ..stored import file_keys
from .radiation import log_shares
from .solver.balancing import Balanced, balance
from .solver.decay import POWER, RATE, DecayCurve
from .solver.terms import pair_values


@dataclass(eq=False)
class Allocator(Model):
    """Flows from given parameters, with nothing fitted to observed flows::

        T_ij ∝ O_i × D_j ** mass_exponent × f(c_ij)

    O and D are the masses of the origin and the destination, and c is the cost. f(c) is c ** ``decay_value`` for power
    decay, or exp(``decay_value`` × c). The totals of a constrained side are its masses times ``scale``. With no
    constraint, all flows together sum to the origins' masses times ``scale``. A power has no bound near zero, so
    one very short trip could then take nearly all of that. No pair therefore exceeds ``pair_ceiling`` times its
    origin's mass times ``scale``.

    A remote destination has no cost, and one value of f for all origins.

    The production-constrained case is the model of Huff (1964), Defining and estimating a trading area, Journal of
    Marketing 28, 34-38. The method ``radiation`` replaces D and f by the radiation model's shares.
    """

    FILE_KEYS = Model.FILE_KEYS | file_keys(
        "method constraint decay decay_value mass_exponent scale pair_ceiling remote"
    )

    method: str = "huff"
    constraint: str = "production"
    decay: str = "power"
    decay_value: float = 0.0  # never positive
    mass_exponent: float = 1.0
    scale: float = 1.0
    pair_ceiling: float = 4.0
    remote: float | None = None  # log f to a remote destination. By default it is each snapshot's ``average_decay``.

    def __post_init__(self) -> None:
        self.notes_, self.warnings_ = [], []
        self.closures_, self.cycles_ = Closures.none(), None

    @property
    def curve(self) -> DecayCurve:
        """f(c)."""
        return DecayCurve(rate=self.decay_value) if self.decay == "exponential" else DecayCurve(power=self.decay_value)

    def _predictor(self, snapshot: Snapshot) -> Predictor:
        return self.balanced(snapshot)

    def balanced(self, snapshot: Snapshot, start: Balanced | None = None) -> Balanced:
        """The flows of ``snapshot``. ``start`` is the result for similar settings, from which balancing is quicker."""
        seed = self._log_seed(snapshot)
        totals = {side: self.scale * effective_mass(snapshot.side(side)) for side in SIDES}
        if constrained := {f"{side}_totals": totals[side] for side in CONSTRAINED_SIDES[self.constraint]}:
            return balance(snapshot, seed, **constrained, log=True, start=start)
        return _share_one_total(snapshot, seed, totals["origin"], self.pair_ceiling)

    def is_held(self, pairs: Pairs, flows: np.ndarray) -> np.ndarray:
        """Which of this model's ``flows`` are at the ``pair_ceiling``, if it has no constraint."""
        return flows >= (1 - 1e-9) * self.pair_ceiling * self.scale * pairs.snapshot.origins.mass[pairs.i]

    def decay_term(self, snapshot: Snapshot) -> Predictor:
        """What ``decay_value`` multiplies: each pair's cost, or its logarithm."""
        term = RATE if self.decay == "exponential" else POWER
        return snapshot.cached(("costs", term), lambda: cache_by_block(snapshot, partial(pair_values, term)))

    def average_decay(self, snapshot: Snapshot) -> float:
        """The log of the f with which remote destinations draw as average places of their mass, in any unit of cost.

        With R and L the sums of D ** mass_exponent over the remote and the other destinations, the remote ones then get
        R / (R + L) of the flow of the origins that have a choice. With none, R is that of one average destination.
        """
        from scipy.optimize import brentq
        from scipy.special import expit, logsumexp

        mass, is_remote = effective_mass(snapshot.destinations), snapshot.destinations.remote
        local, remote = (self.mass_exponent * np.log(mass[(mass > 0) & which]) for which in (~is_remote, is_remote))
        if not len(local):
            return 0.0
        local_seed = replace(self, remote=-np.inf)._log_seed(snapshot)
        log_sums = -balance(snapshot, local_seed, np.ones(snapshot.shape[0]), log=True).origin
        if not (has_choice := np.isfinite(log_sums)).any():
            return 0.0
        sent = effective_mass(snapshot.origins)[has_choice]
        log_mean_f = log_sums[has_choice] - np.log(sent) - logsumexp(local)  # for each origin
        if "origin" not in CONSTRAINED_SIDES[self.constraint]:
            return float(logsumexp(log_mean_f, b=sent / sent.sum()))
        log_odds = logsumexp(remote) - logsumexp(local) if len(remote) else -np.log(len(local))

        def excess_share(log_f: float) -> float:
            return float(np.average(expit(log_odds + log_f - log_mean_f), weights=sent) - expit(log_odds))

        low, high = log_mean_f.min() - 1, log_mean_f.max() + 1
        # The share is 1 whatever f is, if the remote masses dwarf the others.
        return float(brentq(excess_share, low, high, maxiter=500)) if excess_share(low) < 0 else float(low)

    def _log_seed(self, snapshot: Snapshot) -> Predictor:
        """The log of the right side of the formula, which steep decay cannot underflow."""
        origins, destinations = snapshot.origins, snapshot.destinations
        no_origin, no_destination = effective_mass(origins) == 0, effective_mass(destinations) == 0
        if self.method == "radiation":
            with_mass = snapshot.without(no_origin & origins.exists, no_destination & destinations.exists)
            return cache_by_block(snapshot, log_shares(with_mass))
        of_origin = np.where(no_origin, -np.inf, np.log(origins.mass))
        of_destination = np.where(no_destination, -np.inf, self.mass_exponent * np.log(destinations.mass))
        if destinations.remote.any():
            of_destination[destinations.remote] += self.average_decay(snapshot) if self.remote is None else self.remote
        decay_term = self.decay_term(snapshot)
        return lambda pairs: self.decay_value * decay_term(pairs) + of_destination[pairs.j] + of_origin[pairs.i]


def _share_one_total(snapshot: Snapshot, seed: Predictor, totals: np.ndarray, pair_ceiling: float) -> Balanced:
    """Flows of min(k × exp(``seed``), ``pair_ceiling`` × the origin's total), with the k that meets the sum of totals.

    Each round holds the pairs that are over their ceilings, and shares the rest of the flow among the others. That
    raises k, until no further pair goes over.
    """
    scaled_to_one = balance(snapshot, seed, np.ones(snapshot.shape[0]), log=True)  # This finds each origin's sum.
    log_sums = -scaled_to_one.origin
    sending = np.isfinite(log_sums)
    if not sending.any():
        return scaled_to_one
    total, log_ceilings = totals[sending].sum(), np.log(pair_ceiling * np.where(sending, totals, 1.0))
    log_k = np.log(total) - np.logaddexp.reduce(log_sums[sending])
    if not (log_sums + log_k > log_ceilings)[sending].any():
        return replace(scaled_to_one, origin=np.full(len(totals), log_k))

    def held_and_log_rest(pairs: Pairs) -> tuple[float, float]:
        values, ceilings = np.where(pairs.valid, seed(pairs), -np.inf), log_ceilings[pairs.i]
        over = values + log_k > ceilings
        rest = values[~over & np.isfinite(values)]
        top = rest.max(initial=-np.inf)
        return (np.exp(ceilings) * over).sum(), top + np.log(max(np.exp(rest - top).sum(), 1.0))

    while True:
        held, log_rest = np.transpose(list(snapshot.map(held_and_log_rest)))
        raised = np.log(max(total - held.sum(), np.finfo(float).tiny)) - np.logaddexp.reduce(log_rest)
        if raised <= log_k:
            break
        log_k = raised

    def held_seed(pairs: Pairs) -> np.ndarray:
        return np.minimum(seed(pairs), log_ceilings[pairs.i] - log_k)

    return replace(scaled_to_one, seed=held_seed, origin=np.full(len(totals), log_k))


def effective_mass(places: Places) -> np.ndarray:
    """The masses that an allocation uses. Unlike in a fit, zero stays zero. The median stands in for an empty one."""
    return np.where(places.exists & (places.raw_mass != 0), places.mass, 0.0)
