"""The optimisers against brute force, with the short cuts for small cases out of the way."""

from itertools import combinations

import numpy as np
import pytest

from flowsim.core.siting import branching, median
from flowsim.core.siting.additive import Additive, Terms
from flowsim.core.siting.centre import solve_centre
from flowsim.core.siting.links import Block, LinkList, Links
from flowsim.core.siting.median import Median
from flowsim.core.siting.near_links import NearLinks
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


@pytest.mark.parametrize("seed", range(4))
def test_swaps_from_groups_of_origins_end_where_no_swap_helps(seed, monkeypatch):
    for name, value in {"MANY_LINKS": 0, "SLOW_PASS_LINKS": 0, "MERGED_LINKS": 8 * SITES, "MIN_GROUPS": 1}.items():
        monkeypatch.setattr(median, name, value)
    problem, paid = case(seed)
    chosen = problem.searched(NONE, COUNT, Budget(1e9))
    one_swap_away = chosen[SETS].sum(axis=1) >= COUNT - 1
    assert problem.loss(chosen) == pytest.approx((problem.weight @ paid)[one_swap_away].min())


def test_merged_origins_pay_the_same_for_one_site_and_no_less_for_more(monkeypatch):
    monkeypatch.setattr(median, "MERGED_LINKS", 2 * SITES)
    problem, paid = case(0)
    for one in np.eye(SITES, dtype=bool):
        assert problem._merged.loss(one) == pytest.approx(problem.loss(one))
    for members, loss in zip(SETS[::50], (problem.weight @ paid)[::50], strict=True):
        assert problem._merged.loss(np.isin(np.arange(SITES), members)) >= loss - 1e-9


@pytest.mark.parametrize("count", [1, 2, 5, 20])
def test_the_nearest_open_sites_are_found_however_far_along_a_row_they_lie(count, monkeypatch):
    monkeypatch.setattr("flowsim.core.siting.links._FEW_LINKS", 0)
    cost = np.random.default_rng(count).random((ORIGINS, 200))
    links = Links([Block.of(np.arange(ORIGINS), cost, np.arange(200), 200)], ORIGINS, 200)
    first, second, site = links.nearest(np.arange(200) < count)
    expected = np.sort(np.c_[cost[:, :count], np.full(ORIGINS, np.inf)])[:, :2]
    assert (np.c_[first, second] == expected).all() and (site == cost[:, :count].argmin(axis=1)).all()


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


@pytest.mark.parametrize("count", [0, 1, 2, 7, 30])
def test_links_that_are_measured_again_answer_as_those_that_are_held(count):
    random = np.random.default_rng(count)
    cost = np.where(random.random((ORIGINS, 30)) < random.random((ORIGINS, 1)), random.random((ORIGINS, 30)), np.inf)
    cost[0], cost[1] = np.inf, random.random(30)
    held = Links([Block.of(np.arange(ORIGINS), cost, np.arange(30), 30)], ORIGINS, 30)
    near = NearLinks.of(lambda origins, sites: cost[np.ix_(origins, sites)], ORIGINS, 30, held=5 * ORIGINS)
    is_open, radius = np.arange(30) < count, random.random(ORIGINS)
    np.testing.assert_equal(tuple(near.nearest(is_open)), tuple(held.nearest(is_open)))
    np.testing.assert_equal((near.farthest, near.highest), (cost.max(axis=1), cost[np.isfinite(cost)].max()))
    for ours, theirs in ((near, held), (near.free(), held.free())):
        np.testing.assert_equal(*(tuple(LinkList.joined(each.below(radius)).in_order()) for each in (ours, theirs)))
