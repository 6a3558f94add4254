"""The radiation model, and the shares that it rests on. Those need no flows, so ``allocate`` uses them too."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..data import Pairs, PairTable, Predictor, Snapshot
from ..inputs.flowdata import FlowData
from .loglinear import LogLinear
from .solver.terms import REMOTE, Terms

TIE = 1e-9  # Distances this close, relatively, are equal: rounding must not put one place before another.


@dataclass(eq=False)
class Radiation(LogLinear):
    """The radiation model: each origin's total is shared out by the opportunities on the way, with no decay to fit.

    The flow from an origin of mass m to a destination of mass n is in proportion to::

        m n / ((m + s) (m + n + s))

    where s is the mass of all destinations that are strictly nearer, other than the origin itself. Only the order of
    the distances matters, and flows fall as more mass intervenes. Both masses should be in one unit. See Simini,
    González, Maritan and Barabási (2012), Nature 484, doi:10.1038/nature10856.

    The model has no settings. Each origin's flows are scaled to its observed total. The formula says nothing of
    intrazonal pairs and remote destinations, so each of those two gets one factor, fitted by Poisson likelihood.

    Attributes
    ----------
    notes_, warnings_ : list of str
        What the fit found and handled, and any reasons to doubt it.

    Examples
    --------
    A has a mass of 1. B draws 1 * 2 / (1 * 3) from it. C lies beyond B and draws 1 * 2 / (3 * 5), a fifth as much.

    >>> import pandas as pd
    >>> from flowsim.core import FlowData, Radiation
    >>> towns = pd.DataFrame({"id": ["A", "B", "C"], "people": [1, 2, 2], "lon": [0.0, 0.1, 0.2], "lat": 0.0})
    >>> trips = pd.DataFrame({"from": "A", "to": ["B", "C"], "trips": [9, 3]})
    >>> data = FlowData(origins=towns, origin_id="id", origin_mass="people",
    ...                 flows=trips, flow_origin="from", flow_destination="to", flow_value="trips")
    >>> Radiation().fit(data).predict(data).head(2).round(3)
      origin destination  predicted
    0      A           B       10.0
    1      A           C        2.0
    """

    @property
    def learns_only_means(self) -> bool:
        return True

    @property
    def kept_totals(self) -> tuple[str, ...]:
        return ("origin",)

    def _fit(self, train: FlowData) -> None:
        terms = Terms.of([period.snapshot for period in train.observed])
        remote = [name for name in terms.destination if name == REMOTE]
        intrazonal = ["intrazonal"] if train.snapshot.intrazonal else []
        self._fit_terms(train, replace(terms, destination=remote, pair=intrazonal), constrained=["origin"])

    def _offset(self, snapshot: Snapshot) -> Predictor:
        return log_shares(snapshot)

    def _log_undecayed(self, snapshot: Snapshot, period: int) -> Predictor:
        log_terms, log_mass = self._log_terms(snapshot, period), np.log(snapshot.destinations.mass)
        return lambda pairs: log_terms(pairs) + log_mass[pairs.j]


def log_shares(snapshot: Snapshot) -> Predictor:
    """A function from any pairs of ``snapshot`` to the log of their share of their origin's flow: -inf if invalid.

    A share depends on all the pairs of its origin. So for any other list than a whole block, the blocks that hold its
    pairs are computed, and its pairs are looked up in them.
    """
    # A place intervenes even if its pair is not among those that are modelled.
    whole = snapshot if snapshot.only_pairs is None else replace(snapshot, only_pairs=None)
    width = whole.shape[1]
    run_bounds = [0] + [rows.stop * width for rows in whole.runs()]  # as codes of pairs

    def log_share(pairs: Pairs) -> np.ndarray:
        if pairs.snapshot is whole and pairs.rows is not None:
            return _log(_block_shares(pairs))
        codes = pairs.codes.ravel()
        order, values = np.argsort(codes, kind="stable"), np.zeros(len(codes))
        for first, last in pairwise(np.unique(np.searchsorted(codes[order], run_bounds))):
            at = order[first:last]
            block = whole.block(slice(int(codes[at[0]]) // width, int(codes[at[-1]]) // width + 1))
            values[at] = PairTable(whole.shape, block.codes.ravel(), _block_shares(block).ravel()).at(codes[at])
        return _log(values.reshape(pairs.shape))

    return log_share


def _log(shares: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(shares)


def _intervening_mass(block: Pairs) -> np.ndarray:
    """s in the formula of ``Radiation``, for each pair of a whole block. Remote destinations never intervene.

    It is the running sum of mass over an origin's destinations in order of distance. Destinations that tie all take
    the sum before the first of them.
    """
    counted = block.valid & ~block.intrazonal & ~block.remote
    mass = np.where(counted, block.snapshot.destinations.mass[block.j], 0.0)
    if block.is_grid:
        order = np.argsort(block.distance, axis=1) + np.arange(0, mass.size, mass.shape[1])[:, None]
        distance, nearer = block.distance.take(order), mass.take(order)
        nearer = np.cumsum(nearer, axis=1) - nearer
        nearer[:, 1:][distance[:, 1:] <= distance[:, :-1] * (1 + TIE)] = 0
        np.maximum.accumulate(nearer, axis=1, out=nearer)
    else:
        order = np.lexsort((block.distance, block.i))
        distance, nearer = block.distance[order], mass[order]
        nearer = np.cumsum(nearer) - nearer
        first = np.diff(block.i, prepend=-1) > 0
        further = first | (distance > np.roll(distance, 1) * (1 + TIE))
        nearer = np.maximum.accumulate(nearer * further) - np.maximum.accumulate(nearer * first)
    mass.ravel()[order] = np.maximum(nearer, 0)
    return np.where(counted, mass, 0.0)


def _block_shares(block: Pairs) -> np.ndarray:
    """The shares on a whole block, which sum to 1 for each origin.

    A remote destination gets its share of all the mass in reach.
    """

    def normalised(values: np.ndarray) -> np.ndarray:
        sums = block.by_origin(values)
        return values / np.where(sums > 0, sums, 1.0)[block.i]

    m, n = block.snapshot.origins.mass[block.i], block.snapshot.destinations.mass[block.j]
    m_plus_s = m + _intervening_mass(block)
    local = normalised(np.where(block.valid & ~block.remote, m / m_plus_s * n / (m_plus_s + n), 0.0))
    if not block.snapshot.destinations.remote.any():
        return local
    remote = np.where(block.remote, normalised(block.valid * n), 0.0)
    return remote + local * (1 - block.by_origin(remote))[block.i]
