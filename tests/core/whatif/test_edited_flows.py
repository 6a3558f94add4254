"""Pivoting on a baseline gives the flows that the edited places and costs should have."""

import markets
import numpy as np
import pandas as pd
import pytest
from markets import KM, changes, cost_table, edited, matrix

from flowsim.core import FlowData, InputError, allocate, compare, scenario

INPUTS = markets.market(towns=12, shops=8, decay=-2.5)
TOWNS, SHOPS = INPUTS["origins"], INPUTS["destinations"]


def huff(**inputs):
    return allocate(**markets.places_of(INPUTS) | inputs, decay_value=2, mass_exponent=0.7)


@pytest.mark.parametrize("limits", [{}, {"max_distance": 9}, {"max_distance": 4}, {"decay": "exponential"}], ids=str)
def test_a_huff_scenario_equals_a_huff_model_of_the_edited_places(limits):
    shops = markets.with_shop(edited(edited(SHOPS, 1, size=900), 4, lon=3 * KM).drop(index=6), id=0)
    towns = pd.concat([edited(TOWNS, 3, size=50, lat=12 * KM).drop(index=0), TOWNS[5:6].assign(id="New", lon=9 * KM)])
    result = scenario(huff(**limits), origins=towns, destinations=shops)
    direct = huff(origins=towns, destinations=shops, **limits).pairs
    both = result.pairs.merge(direct, "outer", ["origin", "destination"]).fillna({"predicted_y": 0})
    np.testing.assert_allclose(both["predicted_x"], both["predicted_y"], rtol=1e-9, atol=1e-12)
    assert result.total("baseline") == pytest.approx(huff(**limits).total())
    assert result.destination_totals.set_index("id")["status"][[7, 0, 5, 2]].tolist() == [
        "closed",
        "opened",
        "moved",
        "edited",
    ]


def test_edited_costs_act_as_in_a_huff_model_of_them():
    before, after = (
        cost_table(TOWNS, SHOPS).drop(index=[3, 20]),
        edited(cost_table(TOWNS, SHOPS), 9, distance=0.5).drop(index=[40]),
    )
    result = scenario(huff(costs=before), costs=after)
    np.testing.assert_allclose(matrix(result).fillna(0), matrix(huff(costs=after)).fillna(0), rtol=1e-9)
    assert result.differences == ["Costs change on 4 pairs: 1 fall, 2 are new, 1 are gone."]
    shops = markets.with_shop(SHOPS)
    opened = scenario(huff(costs=cost_table(TOWNS, SHOPS)), destinations=shops, costs=cost_table(TOWNS, shops))
    np.testing.assert_allclose(matrix(opened), matrix(huff(destinations=shops)), rtol=1e-9)
    assert len(opened.differences) == 1
    with pytest.raises(InputError, match="BASE_COSTS"):
        scenario(huff(), costs=after)


def test_an_unrelated_opening_or_deletion_is_no_change_of_cost():
    # Shop 1 is inside town T0, so that half the distance to the next shop stands in for its own.
    shops = edited(SHOPS, 0, lon=TOWNS["lon"][0], lat=TOWNS["lat"][0])
    nearest = markets.km(TOWNS[:1], shops)[0].argsort()[1]
    next_door = markets.with_shop(shops, lon=TOWNS["lon"][0] + 0.2 * KM, lat=TOWNS["lat"][0])
    for after in (shops.drop(index=nearest), next_door):
        pairs = scenario(huff(destinations=shops), destinations=after).pairs
        kept = pairs.query("origin == 'T0' and baseline > 0 and predicted > 0")
        assert np.ptp(kept["predicted"] / kept["baseline"]) < 1e-9


def test_moving_onto_an_origin_never_loses_it():
    close_by = edited(SHOPS, 0, lon=TOWNS["lon"][0] + 0.01 * KM, lat=TOWNS["lat"][0])
    result = scenario(huff(destinations=close_by), destinations=edited(close_by, 0, lon=TOWNS["lon"][0]))
    assert matrix(result, "change").loc["T0", 1] >= 0


def test_flow_that_all_went_to_a_closed_place_is_shared_out():
    flows = INPUTS["flows"].query("origin != 'T0' or destination == 1")
    result = scenario(compare(FlowData(**INPUTS | {"flows": flows}), ["gravity"]), close=[1], pivot=True)
    assert matrix(result).loc["T0"].sum() == pytest.approx(matrix(result, "baseline").loc["T0", 1])


def test_a_first_mass_below_the_median_is_no_loss():
    shops = edited(SHOPS, 0, size=0)
    for model in (compare(FlowData(**INPUTS | {"destinations": shops}), ["gravity"]), huff(destinations=shops)):
        assert changes(scenario(model, destinations=edited(shops, 0, size=5)))[1] >= 0


@pytest.mark.parametrize("with_new_site", [False, True])
@pytest.mark.parametrize("baseline_is_sparse", [False, True])
def test_no_list_of_all_pairs_is_made_when_only_one_cost_table_is_sparse(baseline_is_sparse, with_new_site):
    shops = markets.with_shop(SHOPS) if with_new_site else SHOPS

    def costs(shops, sparse):
        table = cost_table(TOWNS, shops)
        return table.iloc[[*range(0, len(table), 7), 5, -1]].drop_duplicates() if sparse else table

    before, after = costs(SHOPS, baseline_is_sparse), costs(shops, not baseline_is_sparse)
    model, direct = huff(costs=before), huff(destinations=shops, costs=after)
    assert (model.snapshot.sparse_pairs is None) != (direct.snapshot.sparse_pairs is None)
    result = scenario(model, destinations=shops, costs=after)
    assert result.snapshot.sparse_pairs is None and result.edits.with_new_sites.only_pairs is None
    for flow, expected in (("baseline", model), ("predicted", direct)):
        found = matrix(result, flow).fillna(0)
        np.testing.assert_allclose(found, matrix(expected).reindex_like(found).fillna(0), rtol=1e-9)
