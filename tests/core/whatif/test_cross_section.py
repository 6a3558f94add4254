"""How strongly near shops compete is learned from flows in which none closes."""

import pytest
from centres import NestedWorld
from markets import changes

from flowsim.core import FlowData, compare, scenario


@pytest.mark.parametrize(
    ("nesting", "kind"), [(1, {}), (0.5, {}), (0.3, {}), (0.3, {"centres": 12}), (0.5, {"appeal": 0.3})]
)
def test_a_centre_keeps_the_share_of_a_closed_shops_flow_that_a_nested_logit_model_gives(nesting, kind):
    world = NestedWorld(nesting, **kind)
    saved = compare(FlowData(**world.inputs), ["gravity_production"], validation="none").saved
    for shop in (1, 2, 3, 5, 6, 9, 11, 14, 17):
        result = scenario(saved, close=[shop])
        truth = (world.flows([shop]) - world.flows()).sum(axis=0)
        found = changes(result).sort_index().to_numpy()
        assert world.share_kept(shop, found) == pytest.approx(world.share_kept(shop, truth), abs=0.1)
    assert "learned from the flows' cross-section" in " ".join(result.notes)
    assert "SUBSTITUTION is 0.9 (as given)" in " ".join(scenario(saved, close=[1], substitution=0.9).notes)
