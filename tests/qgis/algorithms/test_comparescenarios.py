"""``flowsim:comparescenarios`` on the files that ``flowsim:scenario`` wrote."""

import pandas as pd
import processing
import pytest
from markets import KM
from probe import frame
from qgis.core import QgsProcessingException

from flowsim.core import allocate


def totals_of_closures(folder, suffix):
    """120 people share shops 1, 2 and 2 minutes away as 60, 30 and 30. Option 1 closes the first, and 2 the second."""
    town = pd.DataFrame({"id": ["A"], "people": [120], "lon": 0.0, "lat": 0.0})
    shops = pd.DataFrame({"id": [1, 2, 3], "name": ["Near", "東", "West"], "room": [200, 60, 30]})
    costs = pd.DataFrame({"from": "A", "to": [1, 2, 3], "minutes": [1.0, 2.0, 2.0]})
    allocate(
        origins=town, origin_id="id", origin_mass="people", decay_value=1, flow_unit="shoppers",
        destinations=shops.assign(lon=[KM, 2 * KM, -2 * KM], lat=0.0), destination_capacity="room",
        costs=costs, cost_origin="from", cost_destination="to", cost_value="minutes", cost_unit="minutes",
    ).save(folder / "huff.flowsim")  # fmt: skip
    given = {}
    for shop in (1, 2):
        origins, destinations = (str(folder / f"{side}{shop}.{suffix}") for side in ("origins", "destinations"))
        outputs = {"ORIGIN_TOTALS": origins, "DESTINATION_TOTALS": destinations}
        processing.run("flowsim:scenario", {"MODEL": str(folder / "huff.flowsim"), "CLOSE": str(shop)} | outputs)
        given |= {f"ORIGINS_{shop}": origins, f"DESTINATIONS_{shop}": destinations}
    return given


@pytest.mark.parametrize("suffix", ["gpkg", "csv", "shp"])
def test_the_options_have_the_figures_and_units_of_their_runs(tmp_path, suffix):
    outputs = {"OUTPUT": str(tmp_path / "options.gpkg"), "REPORT": str(tmp_path / "options.html")}
    processing.run("flowsim:comparescenarios", totals_of_closures(tmp_path, suffix) | outputs | {"NAME_1": "Shut Near"})
    table = frame(outputs["OUTPUT"])
    assert table[["scenario", "closed"]].to_numpy().tolist() == [["Shut Near", "Near"], ["Option 2", "東"]]
    expected = {"moved": [30, 30], "unserved": [30, 0], "filled": [1, 0], "mean_distance": [2, 1.25]}
    for field, values in expected.items():
        assert table[field].tolist() == pytest.approx(values, abs=1e-4), field
    page = (tmp_path / "options.html").read_text(encoding="utf-8")
    assert "“Option 2” gives the shortest trips" in page and "30 shoppers would move" in page
    assert "Mean trip (minutes)" in page and ("The places that close or open" in page) == (suffix != "csv")


def test_options_need_their_own_names_and_no_gap(tmp_path):
    given = totals_of_closures(tmp_path, "gpkg") | {"OUTPUT": "TEMPORARY_OUTPUT"}
    wrong = {
        "its own name": {"NAME_1": "Option 2"},
        "DESTINATIONS_3 is empty": {"DESTINATIONS_4": given["DESTINATIONS_1"]},
    }
    for message, parameters in wrong.items():
        with pytest.raises(QgsProcessingException, match=message):
            processing.run("flowsim:comparescenarios", given | parameters)
