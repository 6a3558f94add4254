"""The optimisers against brute force, with the short cuts for small cases out of the way."""

from itertools import combinations

import numpy as np
import pytest

from flowsim.core.siting import branching, median
from flowsim.core.siting.additive import Additive, Terms
from flowsim.core.siting.centre import solve_centre
from flowsim.core.siting.links import Block, Links
from flowsim.core.siting.median import Median
from flowsim.core.siting.search import Search
from flowsim.core.siting.solution import Budget

ORIGINS, SITES, COUNT = 40, 16, 4
SETS = np.array(list(combinations(range(SITES), COUNT)))
NONE = np.zeros(SITES, bool)


def case(seed):
    """Costs with no geometry, which leave gaps between bounds and optima, and weights and ceilings."""
    random = np.random.default_rng(seed)
    cost = np.where(random.random((ORIGINS, SITES)) < 0.2, np.inf, random.uniform(1, 100, (ORIGINS, SITES)))
    weight, ceiling = random.uniform(0, 9, ORIGINS), random.uniform(40, 150, ORIGINS)
    if seed % 2:
        cost, weight, ceiling = np.ceil(cost / 10), weight.round(), (ceiling / 10).round()
    rows = np.array_split(np.arange(ORIGINS), 3)
    links = Links([Block.of(each, cost[each], np.arange(SITES), SITES) for each in rows], ORIGINS, SITES)
    return Median(links, weight, ceiling), np.minimum(cost[:, SETS].min(axis=2), ceiling[:, None])


@pytest.mark.parametrize("seed", range(6))
def test_the_median_is_found_and_proven(seed):
    problem, paid = case(seed)
    found = branching.solve_median(problem, NONE, COUNT)
    assert (found.loss, found.is_optimal) == (pytest.approx((problem.weight @ paid).min()), True)


@pytest.mark.parametrize("seed", range(6))
def test_the_centre_is_found_and_proven(seed):
    problem, paid = case(seed)
    found = solve_centre(problem.links, problem.ceiling, np.arange(SITES) < COUNT)
    assert (found.loss, found.bound, found.chosen.sum()) == (paid.max(axis=0).min(), found.loss, COUNT)


def test_swaps_from_a_sample_end_where_no_swap_helps(monkeypatch):
    monkeypatch.setattr(median, "SAMPLE_LINKS", 100)
    monkeypatch.setattr(median, "MIN_SAMPLE", 3)
    problem, paid = case(0)
    chosen = problem.searched(NONE, COUNT, Budget(1e9))
    one_swap_away = chosen[SETS].sum(axis=1) >= COUNT - 1
    assert problem.loss(chosen) == pytest.approx((problem.weight @ paid)[one_swap_away].min())


def test_a_search_with_useless_estimates_ends_where_no_swap_helps():
    problem, paid = case(2)
    search = Search(problem.loss, lambda chosen: np.zeros(SITES), 1, 1)
    found = search.swapped(search.grown(NONE, COUNT), Budget(1e6))
    assert found.loss == pytest.approx((problem.weight @ paid)[found.chosen[SETS].sum(axis=1) >= COUNT - 1].min())


@pytest.mark.parametrize("peak", [False, True])
def test_sparse_terms_give_the_totals_of_dense_ones(peak):
    random = np.random.default_rng(0)
    terms, start = random.normal(size=(9, 5)) * (random.random((9, 5)) < 0.6), random.uniform(5, 6, 9)
    i, j = np.nonzero(terms)
    blocks = [
        Terms(slice(a, b), i[at], j[at], terms[i, j][None, at])
        for a, b in ((0, 4), (4, 9))
        for at in [(i >= a) & (i < b)]
    ]
    additive = Additive(blocks, 9, 5, lambda i, sums: [(start[i] + sums[0]) ** 2], peak)
    parts = (start[:, None] + terms[:, :1] + terms) ** 2
    assert additive.totals_with_each(np.arange(5) == 0)[0] == pytest.approx(
        parts.max(axis=0) if peak else parts.sum(axis=0)
    )
