"""Which flows each scheme holds out."""

import numpy as np
import pytest
from scipy.optimize import linprog
from worlds import data, world

from flowsim.core import FlowData, InputError, compare
from flowsim.core.fitting.folds import Validation, inner_draw, inner_folds, new_place_folds
from tests.support.modes import modes

WITHIN_PERIODS = ("origins", "destinations", "spatial", "pairs")


def grid(flows):
    return flows.snapshot.block(slice(0, flows.snapshot.shape[0]))


def hidden(folds):
    """Fold by origin by destination."""
    pairs = grid(folds[0].train)
    return np.array([np.broadcast_to(fold.tests[0].holdout.covers(pairs), pairs.shape) for fold in folds])


@pytest.mark.parametrize("scheme", WITHIN_PERIODS)
def test_each_pair_is_held_out_once_and_known_to_the_other_folds(scheme):
    flows = data(origins=23, destinations=17)
    folds = Validation(scheme).split(flows)
    masks = hidden(folds)
    assert len(folds) == 5 and (masks.sum(axis=0) == 1).all()
    for fold, mask in zip(folds, masks):
        assert [test.observed for test in fold.tests] == flows.observed
        for train, whole in zip(fold.train.observed, flows.observed):
            assert np.array_equal(train.usable(grid(flows)), ~mask)
            assert np.array_equal(grid(flows).lookup(train.flows), grid(flows).lookup(whole.flows) * ~mask)
    if scheme != "pairs":
        places = masks.all(axis=1 if scheme == "destinations" else 2).sum(axis=1)
        assert places.sum() == (17 if scheme == "destinations" else 23) and np.ptp(places) <= 1


@pytest.mark.parametrize("scheme", WITHIN_PERIODS)
def test_folds_follow_the_seed_and_not_the_flows_or_the_row_order(scheme):
    inputs = world(origins=40, destinations=17)
    masks = hidden(Validation(scheme).split(FlowData(**inputs)))
    other = {name: inputs[name][::-1] for name in ("origins", "destinations")}
    other["flows"] = inputs["flows"].assign(flow=inputs["flows"]["flow"].to_numpy()[::-1])
    assert np.array_equal(hidden(Validation(scheme).split(FlowData(**inputs | other))), masks)
    others = [hidden(Validation(scheme, seed=seed).split(FlowData(**inputs))) for seed in np.arange(1, 6)]
    assert (np.array(others) != masks).any()


@pytest.mark.parametrize("count", [2, 5])
def test_a_straight_line_parts_any_two_spatial_blocks(count):
    flows = data(origins=60, periods=1)
    blocks = hidden(Validation("spatial", folds=count).split(flows))[:, :, 0]
    points = np.column_stack([flows.snapshot.origins.lon, flows.snapshot.origins.lat, np.ones(60)])
    for one, other in zip(*np.triu_indices(count, 1)):
        sides = np.vstack([points[blocks[one]], -points[blocks[other]]])
        assert linprog(np.zeros(3), sides, -np.ones(len(sides)), bounds=(None, None)).success


def test_rolling_forecasts_test_each_period_at_each_lead():
    result = compare(data(periods=6), ["gravity"], test_periods=2, horizon=3)
    ends = [fold.train.periods[-1] for fold in result.evaluation.folds]
    tested = result.predictions[["period", "lead", "fold"]].drop_duplicates().to_numpy().tolist()
    assert sorted(row[:2] for row in tested) == [[period, lead] for period in (2005, 2006) for lead in (1, 2, 3)]
    assert all(ends[fold - 1] == period - lead for period, lead, fold in tested)
    assert all(fold.train.periods[0] == 2001 for fold in result.evaluation.folds)
    last = result.predictions.query("period == 2006 and lead == 1")
    assert result.lines["predicted"].tolist() == last["gravity"].tolist()


def test_auto_is_temporal_from_two_periods_on():
    assert [Validation().scheme_for(data(periods=count)) for count in (1, 2)] == ["destinations", "temporal"]


def test_there_are_no_more_folds_than_places():
    assert len(Validation("origins", folds=10).split(data(origins=3))) == 3


@pytest.mark.parametrize("scheme", WITHIN_PERIODS)
def test_inner_folds_are_of_the_outer_kind_and_lie_in_the_training_data(scheme):
    train = Validation(scheme).split(data(origins=20, destinations=20))[0].train
    known, pairs = train.observed[0].usable(grid(train)), grid(train)
    masks = hidden(inner_folds(train, 5))
    assert (masks.sum(axis=0)[known] == 1).all()
    assert not any(fold.train.observed[0].usable(pairs)[~known].any() for fold in inner_folds(train, 5))
    assert np.ptp(np.bincount((5 * inner_draw(train, scheme, *np.nonzero(known))).astype(int))) < 40
    if scheme != "pairs":
        assert masks[0].all(axis=0 if scheme == "destinations" else 1).sum() in (3, 4)


@pytest.mark.parametrize(
    ("settings", "traits", "message"),
    [
        ({"validation": "random"}, {}, "VALIDATION is 'random'"),
        ({"folds": 1}, {}, "FOLDS is 1, but must be"),
        ({"folds": 2.5}, {}, "FOLDS is 2.5, but must be"),
        ({"horizon": 0}, {}, "HORIZON is 0"),
        ({"seed": -1}, {}, "SEED is -1"),
        ({"seed": None}, {}, "SEED is None"),
        ({"max_lines": -1}, {}, "MAX_LINES is -1"),
        ({"test_periods": 2, "horizon": 2}, {}, "needs 4 periods, and the flows have 3"),
        ({"validation": "origins"}, {"origins": 1}, "needs two origins"),
        ({"validation": "spatial"}, {"costs": "fixed"}, "needs the origins' positions"),
    ],
)
def test_impossible_settings_are_named(settings, traits, message):
    with pytest.raises(InputError, match=message):
        compare(data(**traits), ["gravity"], **settings)


@pytest.mark.parametrize(("places", "count"), [(5, 5), (12, 3)])
def test_a_new_place_is_hidden_on_both_sides_and_every_place_of_a_few_is_tested_once(places, count):
    flows = modes(places).data(flow_segment=None)
    folds, pairs = new_place_folds(flows, ["origin", "destination"]), grid(flows)
    assert len(folds) == count and (sum(fold.tests[0].holdout.origins for fold in folds) == 1).all()
    for fold in folds:
        new = fold.tests[0].holdout.origins
        assert np.array_equal(new, fold.tests[1].holdout.destinations)
        assert np.array_equal(fold.train.observed[0].usable(pairs), pairs.valid & np.outer(~new, ~new))
