"""Pull never favours a smaller or farther destination, whatever the flows say."""

import markets
from markets import changes, edited

from flowsim.core import FlowData, compare, scenario


def test_slopes_of_the_wrong_sign_or_none_are_guarded():
    inputs = markets.market(mass=-1, decay=1)
    shops = edited(inputs["destinations"], 0, size=5000, lon=0.0)
    result = scenario(compare(FlowData(**inputs), ["gravity"]), destinations=shops)
    said = " ".join(result.warnings)
    assert not changes(result).any() and "draw less" in said and "draw more" in said

    alike = inputs["destinations"].assign(size=10)
    result = scenario(
        compare(FlowData(**inputs | {"destinations": alike}), ["gravity"]), destinations=edited(alike, 0, size=20)
    )
    assert changes(result)[1] > 0 and "cannot tell the effect of mass" in result.warnings[0]
