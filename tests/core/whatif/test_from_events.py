"""Substitution and new demand are learned from events, as far as those are evidence."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from railway import FIELDS, railway
from shopping import SHOPS, town

from flowsim.core import FlowData, compare, load_model, scenario
from flowsim.core.whatif.from_events import learn_from_events
from flowsim.core.whatif.substitution import CROSS_SECTION, Substitution

pytestmark = pytest.mark.usefixtures("frugal")
CENTRES = 12


def closures(count, *, to_centre, lost=0.0, rate=200.0, seed=0):
    """Each year one more centre loses one of its four shops.

    The share ``lost`` of that shop's flow is gone. Of the rest, ``to_centre`` stays in its centre, and what remains is
    shared in proportion.
    """
    rng = np.random.default_rng(seed)
    centre = np.repeat(np.arange(CENTRES), 4)
    at = np.array([centre % 4, centre // 4]) * 0.05 + rng.normal(0, 0.001, (2, len(centre)))
    home = rng.uniform(0, [[0.15], [0.1]], (2, 40))
    mean = rate * np.exp(-30 * np.hypot(*(home[:, :, None] - at[:, None, :])))
    tables = []
    for year in range(count + 1):
        if year:
            shop = 4 * (year - 1)
            moved, mean[:, shop] = mean[:, [shop]] * (1 - lost), 0
            for share, weights in ((1 - to_centre, mean.copy()), (to_centre, mean * (centre == year - 1))):
                mean += share * moved * weights / weights.sum(axis=1, keepdims=True)
        flows = rng.poisson(mean)
        i, j = np.nonzero(flows)
        tables.append(pd.DataFrame({"origin": 100 + i, "destination": j, "period": 2000 + year, "flow": flows[i, j]}))
    homes = pd.DataFrame({"id": 100 + np.arange(40), "lon": 5 + home[0], "lat": 1 + home[1]})
    shops = pd.DataFrame({"id": range(len(centre)), "lon": 5 + at[0], "lat": 1 + at[1]})
    return FlowData(origins=homes, origin_id="id", destinations=shops, flows=pd.concat(tables), **FIELDS)


@pytest.mark.parametrize("to_centre", [0.0, 0.5, 0.9])
def test_the_strength_is_recovered_and_homes_keep_their_totals(to_centre):
    learned = learn_from_events(closures(8, to_centre=to_centre), Substitution())
    assert learned.strength == pytest.approx(to_centre, abs=0.16)
    assert learned.new_demand == 0
    assert "learned from 8 openings and closures" in learned.describe()


def test_lost_demand_is_learned_where_the_homes_totals_show_it():
    learned = learn_from_events(closures(8, to_centre=0.8, lost=0.5, rate=5000), Substitution())
    assert learned.new_demand == pytest.approx(0.5, abs=0.1)


def test_new_places_that_take_from_no_other_teach_only_new_demand():
    activity = np.ones((4, SHOPS))
    activity[:2, :8] = 0
    learned = learn_from_events(FlowData(**town(range(2015, 2019), activity, rate=30)), Substitution())
    assert learned.strength < 0.2 and learned.new_demand > 0.5


def test_more_evidence_moves_the_prior_further():
    prior = Substitution()
    cases = (closures(1, to_centre=0.9, rate=2), closures(1, to_centre=0.9), closures(8, to_centre=0.9))
    weak, one, many = (learn_from_events(data, prior).strength for data in cases)
    assert weak < one < many
    assert 0 < learn_from_events(cases[1], Substitution(sources={"strength": CROSS_SECTION})).strength < one
    assert learn_from_events(closures(0, to_centre=0.9), prior) is prior


def test_a_model_file_has_what_the_events_taught(tmp_path):
    compare(closures(5, to_centre=0.9), ["gravity"]).save(tmp_path / "model.flowsim")
    change = scenario(load_model(tmp_path / "model.flowsim"), close=40).destination_totals.set_index("id")["change"]
    assert change[[41, 42, 43]].sum() / -change[40] == pytest.approx(0.9, abs=0.15)


def test_stations_learn_the_share_of_new_demand():
    """On this railway, 30% of a new station's passengers are new. A terminus's small pool explains some of that."""
    data = FlowData(**railway([3, 6, 9, 12, 15], months=18))
    prior = replace(Substitution.default(stations=True), new_demand=0.7)
    assert learn_from_events(data, prior).new_demand < 0.3
