"""Files as people save them, read by QGIS and fitted. Published totals are those of ``as_found/README.md``."""

import pandas as pd
import pytest
from qgis.core import QgsProcessingException, QgsProcessingFeedback, QgsVectorLayer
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


def test_statistics_netherlands_file_is_read_though_its_lines_are_wrapped_in_quotes(fit, real_data):
    path = real_data / "as_found" / "cbs_regions_2016_2018.csv"
    inputs = {
        "ORIGINS": real_data / "nl_regional_migration" / "zones.csv",
        "ORIGIN_MASS": "population",
        "ORIGIN_PERIOD": "period",
        "FLOW_ORIGIN": "RegioVanVertrek",
        "FLOW_DESTINATION": "RegioVanVestiging",
        "FLOW_VALUE": "TussenGemeentenVerhuisdePersonen_1",
        "FLOW_PERIOD": "Perioden",
    }
    uri = f"{path.as_uri()}?type=csv&geomType=none&delimiter=;%22&quote=&escape=&skipEmptyFields=yes"
    for flows in (path, QgsVectorLayer(uri, "cbs", "delimitedtext")):
        lines = fit(FLOWS=flows, **inputs)
        assert lines.loc[[("CR23", "CR40"), ("CR40", "CR23")], "observed"].tolist() == [4620, 2707]
        assert "2,322,382" in lines.attrs["log"]


def test_italian_age_groups_are_summed(fit, real_data, tmp_path):
    areas = ["North-West", "North-East", "Center", "South", "Islands"]
    pd.DataFrame({"id": areas, "lon": [8.5, 12, 12.5, 16, 13], "lat": [45.3, 45.5, 42.8, 40.7, 38]}).to_csv(
        tmp_path / "areas.csv"
    )
    inputs = {
        "ORIGINS": tmp_path / "areas.csv",
        "ORIGIN_MASS": None,
        "FLOWS": real_data / "as_found" / "italy_by_age.csv",
    }
    inputs |= {"FLOW_ORIGIN": "orig", "FLOW_DESTINATION": "dest", "FLOW_PERIOD": "year"}
    assert "2,120,516" in fit(**inputs).attrs["log"]
    assert fit(**inputs, LAST_PERIOD="1970").loc[("South", "North-West"), "observed"] == 101_519


def test_chicago_workbook_is_read_from_its_second_sheet(fit, real_data):
    path, folder = real_data / "as_found" / "chicago_charter_schools.xlsx", real_data / "chicago_high_schools"
    inputs = {
        "ORIGINS": folder / "origins.csv",
        "ORIGIN_MASS": "resident_students",
        "ORIGIN_PERIOD": "period",
        "DESTINATIONS": folder / "destinations.csv",
        "FLOW_ORIGIN": "ZONESCH_ID",
        "FLOW_DESTINATION": "ATTSCH_ID",
        "FLOW_VALUE": "TOTAL_RESIDING",
        "FLOW_PERIOD": "SCHOOL_YEAR",
    }
    # 2,461 rows (8,705 students) have no high school area, and 27 (127) go to schools that the layer lacks.
    with pytest.raises(QgsProcessingException, match=r"2,488 rows with a flow of 8,832 .*\(empty\).*UNMATCHED=skip"):
        fit(FLOWS=f"{path}|layername=Data", **inputs)
    lines = fit(FLOWS=path, UNMATCHED="skip", LAST_PERIOD="2018", **inputs)
    assert lines.loc[("609756", "400085"), "observed"] == 183


@pytest.mark.parametrize(
    ("name", "first", "second", "pair", "flow", "pairs", "total"),
    [
        ("irs_arizona_outflow_2010_2011.xls", "origin", "destination", ("04013", "04021"), 5360, 1351, 96_433),
        ("irs_vermont_inflow_2010_2011.xls", "destination", "origin", ("50011", "50007"), 330, 214, 8668),
    ],
)
def test_irs_sheets_need_an_expression_for_their_ids(
    fit, real_data, tmp_path, name, first, second, pair, flow, pairs, total
):
    import processing

    sheet = str(real_data / "as_found" / name)
    for field, state, county in ((first, 1, 2), (second, 3, 4)):
        formula = f'try("Field{state}" * 1000 + "Field{county}")'
        step = {"INPUT": sheet, "FIELD_NAME": field, "FIELD_TYPE": 1, "FORMULA": formula, "OUTPUT": "TEMPORARY_OUTPUT"}
        sheet = processing.run("native:fieldcalculator", step)["OUTPUT"]
    # Every county in the sheet, at a made-up spot: the real layer of counties lacks Alaska and Hawaii.
    codes = {feature[end] for feature in sheet.getFeatures() for end in (first, second) if feature[end]}
    counties = [
        {"id": f"{code:05}", "lon": code % 1000 / 50, "lat": code // 1000}
        for code in codes
        if code % 1000 and code < 57_000
    ]
    pd.DataFrame(counties).to_csv(tmp_path / "counties.csv", index=False)
    inputs = {"ORIGINS": tmp_path / "counties.csv", "ORIGIN_MASS": None, "FLOWS": sheet, "FLOW_VALUE": "Field7"}
    inputs |= {"INTRAZONAL": "exclude", "ABSENT": "unknown"}
    with pytest.raises(QgsProcessingException, match="Number of returns"):
        fit(**inputs)
    sheet.setSubsetString('"origin" IS NOT NULL')
    with pytest.raises(QgsProcessingException, match="UNMATCHED=skip"):
        fit(**inputs)
    lines = fit(**inputs, UNMATCHED="skip")
    assert (len(lines), lines["observed"].sum(), lines.loc[pair, "observed"]) == (pairs, total, flow)
