"""``flowsim:scenario``: edits made on the map, and the example Processing model."""

import subprocess

import markets
import processing
import pytest
from probe import frame
from pyproj import Transformer
from qgis.core import QgsProcessingException, QgsProcessingFeatureSourceDefinition, QgsProject, QgsVectorLayer

from flowsim.core import allocate, scenario


def test_a_click_opens_a_place_and_a_selection_closes_one(tmp_path):
    places = markets.places_of(markets.market(towns=8, shops=6, years=1))
    places["destinations"]["seats"] = 900
    huff, spot = allocate(**places, destination_capacity="seats", decay_value=2), (0.08, 0.1)
    huff.save(tmp_path / "huff.flowsim")
    places["destinations"].to_csv(tmp_path / "shops.csv", index=False)
    shops = QgsProject.instance().addMapLayer(QgsVectorLayer(str(tmp_path / "shops.csv"), "shops"))
    shops.selectByExpression("id = '2'")
    given = {
        "MODEL": str(tmp_path / "huff.flowsim"),
        "CLOSE_FEATURES": QgsProcessingFeatureSourceDefinition(shops.id(), selectedFeaturesOnly=True),
        "OPEN_AT": "{},{} [EPSG:3857]".format(*Transformer.from_crs(4326, 3857, always_xy=True).transform(*spot)),
        "OPEN_LIKE": "3",
        "OPEN_CAPACITY": 100,
    }
    outputs = {name: str(tmp_path / f"{name}.gpkg") for name in ("ORIGIN_TOTALS", "DESTINATION_TOTALS")}
    processing.run("flowsim:scenario", given | outputs)

    expected = scenario(huff, close=2, open_at=spot, open_like=3, open_capacity=100).destination_totals
    found = frame(outputs["DESTINATION_TOTALS"])
    assert found["predicted"].tolist() == pytest.approx(expected["predicted"].tolist())
    assert found["full"].tolist() == expected["full"].tolist() and found["full"].iloc[-1]
    origins = QgsVectorLayer(outputs["ORIGIN_TOTALS"])
    assert origins.renderer().classAttribute() == "displaced"
    with pytest.raises(QgsProcessingException, match="Selected features only"):
        processing.run("flowsim:scenario", {"MODEL": given["MODEL"], "CLOSE_FEATURES": shops.id()})
    QgsProject.instance().removeMapLayer(shops)


def test_the_example_model_closes_one_pharmacy_and_opens_another(checkout, tmp_path):
    processing.run("flowsim:sampledata", {"OUTPUT": str(tmp_path / "sample.gpkg")})
    layers = {
        name.upper(): f"sample.gpkg|layername={name}"
        for name in ("practices", "pharmacies", "population", "prescriptions")
    }
    outputs = {name: f"{name}.gpkg" for name in ("flow_changes", "pharmacy_changes", "catchments", "new_share")}
    model = checkout / "resources" / "models" / "close-and-open.model3"
    given = layers | outputs | {"skill_report": "skill.html", "scenario_report": "scenario.html"}
    given |= {"CLOSE": "F01", "SITE": "-25.035,1.015 [EPSG:4326]", "FLOOR_AREA": 150, "YEAR": 2025}
    command = ["qgis_process", "run", model, "--", *(f"{name}={value}" for name, value in given.items())]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr

    pharmacies = frame(tmp_path / "pharmacy_changes.gpkg").set_index("id")
    assert pharmacies.query("status != 'kept'")["status"].to_dict() == {"F01": "closed", "NEW": "opened"}
    new = pharmacies.loc["NEW"]
    assert 0 < new["lower"] < new["predicted"] < new["upper"] and abs(pharmacies["change"].sum()) < 1e-3
    assert "F01" not in set(frame(tmp_path / "catchments.gpkg")["destination"])
    assert frame(tmp_path / "new_share.gpkg")["flow"].sum() == pytest.approx(new["predicted"])
    assert "1 destination opened: NEW" in (tmp_path / "scenario.html").read_text(encoding="utf-8")
