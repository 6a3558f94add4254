"""Learns how strongly near destinations compete from one period, in which none has to open or close.

Places are joined into centres by single linkage, at each of several distances. If the flows clearly follow a
``nested_logit`` model with any of those, ``centres`` refines it. The test comes first, since a search that may choose
centres by their flows would find some in any data.
"""

import numpy as np

from ..data import PeriodFlows
from .centres import refined, spread
from .nested_logit import STRENGTHS, NearPairs, NestedLogit
from .pull import PullModel
from .sample import Sample, known_share
from .spacing import nearest_others, points_of, spot_names
from .stations import are_stations
from .substitution import CROSS_SECTION, Substitution

MIN_PLACES = 6
# The distances to try, as shares of the usual distance to a place's eighth nearest. A longer one would join the whole
# district, and mistake a district with more places than it needs for competition between next-door neighbours.
LINKS, NEAR_PLACES = 2.0 ** np.arange(-7, -1.4, 0.25), 8
SHORTER_LINKS = (0, 2, 4)  # The search starts from the best of those, and from so many before it, which join less.
MAX_PAIR_DISTANCE = 0.6  # between two places whose flows are compared, as the same share
REACH = 3.5  # in units of ``spread``. Of two places in a centre, 95% are nearer to each other than this.
NOISY_COUNT = 20  # A place whose total is this many times the smallest flow gets half the weight in the fit.
# Differences in log-likelihood. The usual 2 of a test at 5% would be too little for the best of many distances.
MIN_EVIDENCE = 3.0
CLEAR_STRENGTH = 0.5  # Flows that are evidence against this show that σ is small. Others show nothing.


def learn_substitution(period: PeriodFlows, pull_model: PullModel) -> Substitution:
    """What a period's flows show of substitution, and the default for the rest.

    Stations get the default. They are built closer together where there is more demand, which hides that they share it.
    """
    if are_stations(period):
        return Substitution.default(stations=True)
    places, sample = period.snapshot.destinations, Sample.of(period, pull_model)
    points, placed = points_of(places)
    used = np.flatnonzero(placed & (np.bincount(sample.place, sample.observed, len(places)) > 0))
    if len(used) < MIN_PLACES:
        return Substitution()
    points = points[used]
    distance, neighbour = nearest_others(points, NEAR_PLACES)
    scale = float(np.median(distance[:, -1]))
    place, rank = np.nonzero(distance < MAX_PAIR_DISTANCE * scale)
    if not len(place):
        return Substitution()
    pairs = np.unique(np.sort([place, neighbour[place, rank]], axis=0), axis=1)
    model = _nested_logit(
        sample, known_share(period, pull_model), np.log(places.mass), pull_model.mass_exponent, used, pairs
    )

    km = np.linalg.norm(points[pairs[0]] - points[pairs[1]], axis=1)
    candidates = [_linked(pairs[:, km <= link], len(used)) for link in scale * LINKS]
    evidence = np.array([model.fit(centre).evidence for centre in candidates])
    if evidence.max() <= MIN_EVIDENCE:
        is_small = np.interp(CLEAR_STRENGTH, STRENGTHS, evidence[-1]) < -MIN_EVIDENCE
        return Substitution(sources={"strength": CROSS_SECTION} if is_small else {})
    best = int(evidence.max(axis=1).argmax())
    starts = [candidates[max(best - shorter, 0)] for shorter in SHORTER_LINKS]
    centre = refined(model, points, distance.shape[1] / (np.pi * scale**2), starts)
    return Substitution(
        strength=model.fit(centre).strength,
        reach=max(REACH * spread(points, centre), float(scale * LINKS[best])),
        centres=dict(zip(spot_names(places)[used].tolist(), centre.tolist(), strict=True)),
        sources=dict.fromkeys(("strength", "reach"), CROSS_SECTION),
    )


def _nested_logit(
    sample: Sample, known: np.ndarray, log_mass: np.ndarray, mass_exponent: float, used: np.ndarray, pairs: np.ndarray
) -> NestedLogit:
    """The model of the places ``used``. ``pairs`` has a column for each two of them that are near.

    A place's total is scaled up from the ``known`` share of its flow, or its share of its centre would be off.
    """
    sample, factors = sample.balanced()
    totals, log_mass = np.bincount(sample.place, sample.observed)[used], log_mass[used] - np.median(log_mass[used])
    near = NearPairs.of(sample, *used[pairs])._replace(first=pairs[0], second=pairs[1])
    weights = totals / (totals + NOISY_COUNT * sample.grain)
    return NestedLogit(np.log(factors[used]) + mass_exponent * log_mass, log_mass, totals / known[used], weights, near)


def _linked(pairs: np.ndarray, count: int) -> np.ndarray:
    """The number of each place's centre, if the two places in each column of ``pairs`` share one."""
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import connected_components

    links = csr_matrix((np.ones(pairs.shape[1]), tuple(pairs)), (count, count))
    return np.asarray(connected_components(links, directed=False)[1])
