"""Accessibility: sums of the mass around each place, and the indices that are made of them.

With the demand P, the supply S and the weights w, which are 0 for a pair out of reach:

    potential            A_i = Σ_j w_ij S_j
    floating catchment   A_i = Σ_j w_ij S_j / Σ_k w_kj P_k

The first is that of Hansen (1959), Journal of the American Institute of Planners 25. The second is that of Luo and Wang
(2003), Environment and Planning B 30, 865-884. The learned models' features of accessibility are potentials too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..data import OTHER_SIDE, Pairs, ratio
from ..runtime import steps
from .near_pairs import NearPairs, Reach

Weighting = Callable[[NearPairs], np.ndarray]  # gives each pair's weight


class Bands(NamedTuple):
    """Bands of distance, by which sums are kept apart."""

    of_pairs: np.ndarray | int = 0
    size: int = 1


class Around(NamedTuple):
    """A block's part of the sums around the places of one side."""

    places: slice | np.ndarray
    sums: np.ndarray  # by kind of mass, place and band


def mass_around(
    block: Pairs | NearPairs, side: str, weights: np.ndarray, masses: Sequence[np.ndarray], bands: Bands | None = None
) -> Around:
    """For each of a block's places on ``side``, Σ weight × mass over the other side's places.

    ``masses`` has one or more kinds of mass, such as a population, or ones for a count.
    """
    own, others = block.end(side), block.end(OTHER_SIDE[side])
    if weights.ndim == 2 and bands is None:
        by_place = weights if side == "origin" else weights.T
        return Around(own.ravel(), np.array([by_place @ mass[others.ravel()] for mass in masses])[:, :, None])
    (band, size), (first, stop) = bands or Bands(), (own.min(), own.max() + 1) if own.size else (0, 0)
    cell = ((own - first) * size + band).ravel()
    sums = [np.bincount(cell, (weights * mass[others]).ravel(), (stop - first) * size) for mass in masses]
    return Around(slice(first, stop), np.reshape(sums, (len(masses), stop - first, size)))


def potential(reach: Reach, side: str, weights: Weighting, mass: np.ndarray) -> np.ndarray:
    """For each place on ``side``, Σ weight × ``mass`` over the other side's places. It takes one pass over pairs."""
    total = np.zeros(len(reach.snapshot.side(side)))
    for places, sums in reach.map(lambda block: mass_around(block, side, weights(block), [mass])):
        total[places] += sums.ravel()
    return total


def two_step(reach: Reach, weights: Weighting, demand: np.ndarray, supply: np.ndarray) -> np.ndarray:
    """Each origin's supply per unit of demand. A destination with no demand in reach adds nothing."""
    with steps(1, 1) as next_step:
        per_head = ratio(supply, potential(reach, "destination", weights, demand), otherwise=0)
        next_step()
        return potential(reach, "origin", weights, per_head)


def three_step(reach: Reach, weights: Weighting, demand: np.ndarray, supply: np.ndarray) -> np.ndarray:
    """``two_step`` with the weights w_ij × w_ij / Σ_k w_ik, so that each origin divides its demand.

    See Wan, Zou and Sternberg (2012), International Journal of Geographical Information Science 26, 1073-1089.
    """
    with steps(1, 2) as next_step:
        per_weight = ratio(1.0, potential(reach, "origin", weights, np.ones(len(supply))), otherwise=0)
        next_step()
        return two_step(reach, lambda block: np.square(weights(block)) * per_weight[block.i], demand, supply)
