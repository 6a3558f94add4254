"""A model file gives away no small count. Files are opened as a recipient would: as a ZIP, and through ``predict``."""

import io
import json
import zipfile

import markets
import numpy as np
import pytest
import worlds
from markets import matrix

from flowsim.core import FlowData, Gravity, compare, predict, save_model, scenario
from flowsim.core.data import SIDES
from flowsim.core.modelfile.disclosure import OnProtectedFlows, Protection, has_small_counts, shareable_warnings
from flowsim.core.modelfile.values import Encoder
from flowsim.core.models.lookup import as_model
from flowsim.core.models.registry import MODELS
from flowsim.core.runtime import Monitor, monitored

pytestmark = pytest.mark.usefixtures("frugal")


def observed(inputs, period):
    flows = inputs["flows"].query("period == @period")
    return flows.pivot(index="origin", columns="destination", values="flow")


def data_of(counts, **keywords):
    """The ``FlowData`` of one period's matrix."""
    inputs = worlds.world(0, *counts.shape, periods=1)
    flows = inputs["flows"].assign(flow=np.ravel(counts))
    return FlowData(**inputs | {"flows": flows.query("flow != 0")} | keywords)


def told(data, **form):
    """The last period's matrix as a file may tell it."""
    flows = Protection(data).flows(data, **form).observed[-1].flows
    return flows.at(np.arange(np.prod(flows.shape))).reshape(flows.shape)


def swapped(inputs):
    """The same world, but for a count of 1 that has moved around a rectangle of small pairs in each period."""
    flows = inputs["flows"].set_index(["period", *worlds.PAIR])["flow"].copy()
    for period in flows.index.unique("period"):
        counts = observed(inputs, period).to_numpy()
        gives, takes = (counts >= 1) & (counts <= 4), counts <= 3
        corners = np.einsum("aj,bk,ak,bj->abjk", gives, gives, takes, takes)
        a, b, j, k = next(at for at in np.argwhere(corners) if at[0] != at[1] and at[2] != at[3])
        flows.loc[[(period, a, j), (period, b, k), (period, a, k), (period, b, j)]] += [-1, -1, 1, 1]
    return inputs | {"flows": flows.reset_index()}


def contents(path):
    """The objects and the arrays of a file."""
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        arrays = {name[7:-4]: np.load(io.BytesIO(archive.read(name))) for name in names}
        return json.loads(archive.read("model.json")), arrays


def pair_tables(path):
    """The codes and the values of every table of pairs in a file."""
    objects, arrays = contents(path)
    states = [each["state"] for each in objects if each["kind"] == "pair_table"]
    return [(arrays[state["codes"]["array"]], arrays[state["values"]["array"]]) for state in states]


def stored(part):
    """All that a file would hold of an object. Arrays are named by their checksums."""
    encoder = Encoder()
    encoder.value(part)
    return encoder.objects


@pytest.fixture(scope="module")
def twins():
    """Two data sets that differ only in which pairs hold some small counts."""
    inputs = worlds.world(periods=2, level=8)
    return [FlowData(**each).for_one_run() for each in (inputs, swapped(inputs))]


@pytest.mark.parametrize("name", [*MODELS, Gravity("production", local_decay="origin")], ids=str)
def test_no_model_stores_anything_of_where_the_small_counts_are(name, twins):
    protections = [data.cached(Protection, lambda data=data: Protection(data)) for data in twins]
    first, second = (OnProtectedFlows(as_model(name), each).shared_fit(data) for each, data in zip(protections, twins))
    assert stored(first) == stored(second)


@pytest.mark.parametrize("validation", ["temporal", "destinations", "origins"])
def test_twins_give_the_same_file(validation, twins, tmp_path):
    def saved(data, **keywords):
        save_model(compare(data, ["gravity"], validation=validation, folds=2), tmp_path / "model.flowsim", **keywords)
        return contents(tmp_path / "model.flowsim")[0]  # It names every array by its checksum.

    assert saved(twins[0]) == saved(twins[1])
    assert saved(twins[0], keep_small_counts=True) != saved(twins[1], keep_small_counts=True)


def test_the_log_says_what_the_file_holds_and_all_counts_can_be_kept(tmp_path):
    inputs, path, lines = worlds.world(periods=1), tmp_path / "model.flowsim", []
    result, counts = compare(FlowData(**inputs), ["gravity"], validation="none"), observed(inputs, 2001).to_numpy()
    with monitored(Monitor(log=lines.append)):
        result.save(path)
        assert f"in place of {((counts > 0) & (counts < 5)).sum()} small counts" in lines[-1]
        assert "no count under 5" in " ".join(predict(path, pivot=True).notes)
        pairs = scenario(path).pairs
        assert pairs["observed"].isna().equals(pairs["baseline"] < 5)  # An estimate is never called observed.
        result.save(path, keep_small_counts=True)
        assert "with the counts under 5" in lines[-1]
    for model in (path, result):
        np.testing.assert_allclose(matrix(predict(model, pivot=True)), counts)


def test_only_counts_are_protected():
    counts = np.random.default_rng(0).poisson(4, (9, 8)).astype(float)
    assert has_small_counts(data_of(counts))
    assert has_small_counts(data_of(counts + 0.5 * (np.arange(8) < 2)))
    assert not any(has_small_counts(data_of(flows)) for flows in (counts * 0.37, counts * 1e-12, counts * 5))


@pytest.mark.parametrize("others", [0, 50], ids=["beside zeros", "beside large flows"])
def test_a_total_less_its_large_flows_does_not_give_a_lone_count(others):
    counts = np.random.default_rng(1).poisson(3, (9, 8)).astype(float)
    counts[0] = [60, 3, *[others] * 6]
    flows = told(data_of(counts))
    # The origin looks like one with no small count.
    assert (flows[0] % 1 == 0).all() and ((flows[0] == 0) == (counts[0] < 5)).all()
    for axis in (0, 1):
        np.testing.assert_allclose(flows.sum(axis), counts.sum(axis), rtol=1e-6)


def test_a_dense_table_with_one_small_count_keeps_every_total():
    counts = np.random.default_rng(1).poisson(40, (9, 8)).astype(float)
    counts[2, 3] = 3
    flows = told(data_of(counts))
    assert flows[2, 3] == 0 and (flows % 1 == 0).all() and np.abs(flows - counts).max() == 3
    for axis in (0, 1):
        np.testing.assert_array_equal(flows.sum(axis), counts.sum(axis))


def test_drawn_counts_keep_the_zero_that_a_hurdle_needs():
    counts = np.random.default_rng(0).integers(3, 6, (6, 6)).astype(float)
    counts[0, 0] = 0
    assert (told(data_of(counts), drawn=True) == 0).any()


def test_a_small_total_is_not_told_nor_left_over_from_the_others():
    counts = np.random.default_rng(2).poisson(4, (9, 8)).astype(float)
    for total in (1, 4):
        counts[:, 0] = [total, *[0] * 8]
        totals = told(data_of(counts)).sum(axis=0)
        assert totals[0] == pytest.approx(2.5)
        np.testing.assert_allclose(totals[1:], counts.sum(axis=0)[1:], atol=1 + 1e-6)


def test_a_constrained_model_keeps_no_trace_of_a_small_total():
    def kept(total):
        counts = np.random.default_rng(2).poisson(4, (9, 8)).astype(float)
        counts[:, 0] = [total, *[0] * 8]
        data = data_of(counts).for_one_run()
        model = OnProtectedFlows(Gravity("attraction"), Protection(data)).shared_fit(data)
        return model.effects_["destination"].totals(data.snapshot.destinations)[0]

    assert [kept(1), kept(4)] == pytest.approx([2.5, 2.5])


def test_a_warning_does_not_give_the_sum_of_a_small_and_a_large_unreachable_flow():
    def warnings(unreachable):
        counts = np.full((3, 3), 20.0)
        counts[0, 1], counts[1, 2] = unreachable
        inputs = worlds.world(0, 3, 3, periods=1, costs="fixed")
        inputs["costs"] = inputs["costs"].drop([1, 5])
        return " ".join(shareable_warnings(FlowData(**inputs | {"flows": inputs["flows"].assign(flow=counts.ravel())})))

    assert "A flow of 56" in warnings([50, 6]) and "A flow of" not in warnings([50, 2])


def test_a_list_of_pairs_does_not_mark_the_small_counts():
    counts = np.random.default_rng(3).poisson(1.5, (9, 8)).astype(float)
    data = data_of(counts, absent="unknown")
    protected = Protection(data).flows(data)
    assert len(protected.geography.ever_listed_pairs) == len(protected.snapshot.only_pairs) == counts.size
    np.testing.assert_allclose(protected.observed[0].totals("origin"), counts.sum(axis=1))


def test_a_large_table_stays_sparse_and_keeps_its_totals(monkeypatch):
    monkeypatch.setattr("flowsim.core.modelfile.disclosure.spreading.MAX_SPREAD_PAIRS", 1000)
    data = worlds.data(origins=300, destinations=200, periods=1, level=0.15)
    true, protected = data.observed[0], Protection(data).flows(data).observed[0]
    assert len(protected.flows) < 2 * true.flows.values.sum()
    for side in SIDES:
        is_told = true.totals(side) >= 5
        np.testing.assert_allclose(protected.totals(side)[is_told], true.totals(side)[is_told], atol=1.01)


@pytest.mark.parametrize("traits", [name for name in worlds.TRAITS if "unit" not in name and name != "fractional"])
def test_awkward_data_is_protected(traits):
    data = worlds.data(**worlds.with_traits(traits))
    if not has_small_counts(data):
        pytest.skip("This world has no small count.")
    protection = Protection(data)
    for drawn in (False, True):
        for true, period in zip(data.observed, protection.flows(data, drawn=drawn).observed, strict=True):
            flows = period.flows
            assert (flows.values > 0).all() and period.usable(period.snapshot.pairs(flows)).all()
            assert flows.values.sum() == pytest.approx(true.flows.values.sum(), rel=0.05, abs=8)


def test_chicago_shares_no_small_count_and_forecasts_as_well(real_data, tmp_path):
    inputs, path = markets.real(real_data, "chicago_high_schools"), tmp_path / "model.flowsim"
    result = compare(FlowData(**inputs, last_period=2018), ["history"], validation="none")
    result.save(path)
    forecasts = [predict(path, period=2018), predict(path, period=2018, pivot=True), predict(path)]
    matrices = [*map(matrix, forecasts), matrix(scenario(path, period=2018, pivot=True), "baseline")]
    counts = observed(inputs, 2018).fillna(0)
    matrices = [flows.reindex_like(counts) for flows in matrices]
    is_small = ((counts > 0) & (counts < 5)).to_numpy()
    for flows in matrices:
        assert np.isclose(flows, counts, atol=0.005)[is_small].mean() < 0.02
        # Rounding does little better than to guess that every count is 1.
        assert (flows.round() == counts).to_numpy()[is_small].mean() < (counts == 1).to_numpy()[is_small].mean()
    for _, values in pair_tables(path):
        assert np.isin(values, [1, 2, 3, 4]).sum() < 10
    for axis in (0, 1):
        np.testing.assert_allclose(matrices[1].sum(axis=axis), counts.sum(axis=axis), rtol=1e-6, atol=1e-6)

    later = observed(inputs, 2019).sum()
    shared, whole = ((matrix(each).sum() - later).abs().mean() for each in (forecasts[2], predict(result)))
    assert shared <= 1.02 * whole
