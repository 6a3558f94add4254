"""Files as people save them, read by QGIS and fitted."""

import pandas as pd
import pytest
from qgis.core import QgsProcessingFeedback
from towns import FIELDS, region


@pytest.fixture
def fit(tmp_path):
    """Run ``gravity``. Gives its lines without geometry, with the log in ``attrs``."""
    import processing

    def run(**parameters):
        feedback = QgsProcessingFeedback()
        given = {name.upper(): value for name, value in FIELDS.items()} | parameters
        given = {name: str(value) if hasattr(value, "suffix") else value for name, value in given.items()}
        outputs = {"OUTPUT": "TEMPORARY_OUTPUT", "REPORT": None}
        layer = processing.run("flowsim:gravity", given | outputs, feedback=feedback)["OUTPUT"]
        lines = pd.DataFrame([feature.attributes() for feature in layer.getFeatures()], columns=layer.fields().names())
        lines.attrs["log"] = feedback.textLog()
        return lines.astype({"origin": str, "destination": str}).set_index(["origin", "destination"]).sort_index()

    return run


def continental(frame, path):
    def spelt(value):
        return f"{value:,}".translate(str.maketrans(",.", ".,"))

    numbers = {name: frame[name].map(spelt) for name in ("mass", "lon", "lat", "flow", "distance") if name in frame}
    frame.assign(**numbers).to_csv(path, sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n")


def tabulated(frame, path):
    numbers = {name: frame[name].map("{:,}".format) for name in ("mass", "flow", "distance") if name in frame}
    ids = {name: frame[name].map(" {:05} ".format) for name in ("origin", "destination") if name in frame}
    body = frame.assign(**numbers, **ids).rename(columns=str.upper).to_csv(index=False)
    blank = "," * (frame.shape[1] - 1)
    path.write_text(f"Synthetic moves{blank}\n{blank}\n{body}{blank}\nTotal{blank}1\nSource: made up{blank}\n")


def test_ordinary_ways_of_saving_give_the_clean_result(fit, tmp_path):
    places, flows = region(0)
    flows["flow"] *= 37
    costs = flows[["origin", "destination"]].assign(distance=(2e5 / (flows["flow"] + 50)).round(2))
    results = []
    for at, save in enumerate([lambda frame, path: frame.to_csv(path, index=False), continental, tabulated]):
        paths = {name: tmp_path / f"{name}{at}.csv" for name in ("ORIGINS", "FLOWS", "COSTS")}
        for frame, path in zip((places, flows, costs), paths.values(), strict=True):
            save(frame, path)
        results.append(fit(**paths)[["distance", "observed", "predicted"]])
    assert results[0]["observed"].sum() == flows["flow"].sum()
    for result in results[1:]:
        pd.testing.assert_frame_equal(result, results[0])
