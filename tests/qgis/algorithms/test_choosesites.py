"""``flowsim:choosesites``, and its sites in ``scenario``."""

import markets
import pandas as pd
import processing
import pytest
from probe import frame
from qgis.core import QgsVectorLayer


@pytest.fixture
def places(tmp_path):
    inputs = markets.market()
    towns, shops = str(tmp_path / "towns.csv"), str(tmp_path / "shops.csv")
    inputs["origins"].assign(half=lambda each: each["lon"] > each["lon"].median()).to_csv(towns, index=False)
    inputs["destinations"].to_csv(shops, index=False)
    return {"ORIGINS": towns, "ORIGIN_ID": "id", "ORIGIN_MASS": "size", "DESTINATIONS": shops}


def test_every_output_is_written_and_the_layers_are_styled(places, tmp_path):
    names = {"OUTPUT": "a.gpkg", "CANDIDATE_SCORES": "b.gpkg", "CURVE": "c.csv", "GROUPS": "d.csv", "REPORT": "e.html"}
    outputs = {name: str(tmp_path / file) for name, file in names.items()}
    done = processing.run("flowsim:choosesites", places | outputs | {"SITES": 3, "GROUP": "half"})
    sites, scores, curve = frame(done["OUTPUT"]), frame(done["CANDIDATE_SCORES"]), pd.read_csv(done["CURVE"])
    assert (done["GAP"], done["SITES"], curve["sites"].tolist()) == (0, 3, [1, 2, 3])
    assert set(scores["id"][scores["chosen"]]) == set(sites["id"]) and (sites["flow"] > 0).all()
    assert curve["objective"].iloc[[0, -1]].tolist() == pytest.approx([scores["objective"].min(), done["OBJECTIVE"]])
    assert pd.read_csv(done["GROUPS"])["mean"].iloc[-1] == pytest.approx(done["OBJECTIVE"])
    assert "It is proven that no other choice of 3 sites" in (tmp_path / "e.html").read_text(encoding="utf-8")
    chosen, scored = QgsVectorLayer(done["OUTPUT"]), QgsVectorLayer(done["CANDIDATE_SCORES"])
    assert '"flow"' in chosen.renderer().symbol().dataDefinedSize().asExpression()
    assert scored.renderer().classAttribute() == "gain"
    assert all(each.label().endswith(" km") for each in scored.renderer().ranges())


def test_the_chosen_sites_draw_the_same_in_a_scenario(places, tmp_path):
    model, sites, totals = (str(tmp_path / name) for name in ("m.flowsim", "sites.gpkg", "totals.csv"))
    processing.run("flowsim:allocate", places | {"DECAY_VALUE": 2, "MODEL": model})
    done = processing.run("flowsim:choosesites", {"MODEL": model, "SITES": 2, "GOAL": "flow", "OUTPUT": sites})
    new_id = "new_id" if "new_id" in frame(sites) else "id"
    given = {"MODEL": model, "NEW_PLACES": sites, "DESTINATION_ID": new_id, "DESTINATION_TOTALS": totals}
    processing.run("flowsim:scenario", given)
    opened = pd.read_csv(totals).query("status == 'opened'")["predicted"]
    assert sorted(opened) == pytest.approx(sorted(frame(sites)["flow"])) and opened.sum() == pytest.approx(
        done["OBJECTIVE"]
    )


def test_a_target_that_is_met_already_gives_no_sites(places):
    done = processing.run("flowsim:choosesites", places | {"TARGET": 1000})
    assert (done["SITES"], len(frame(done["OUTPUT"]))) == (0, 0)
