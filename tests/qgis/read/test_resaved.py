"""Saving the sample's tables again, in the everyday ways, changes no result."""

import pandas as pd
import pytest
from openpyxl import Workbook
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from osgeo import gdal
from probe import frame, run
from qgis.core import QgsVectorLayer

from flowsim.core.sample import sample

TABLES = ("origins", "destinations", "flows")


@pytest.fixture(scope="module")
def inputs():
    """The sample's last two years for a dozen practices, with an accent in every id and a date for each year."""
    given = sample().inputs()
    practices = given["origins"]["id"].unique()[:12]
    given["origins"] = given["origins"][given["origins"]["id"].isin(practices)]
    given["flows"] = given["flows"][given["flows"]["practice"].isin(practices)]
    first = given["flows"]["year"].max() - 1
    for name in TABLES:
        table = given[name][given[name]["year"] >= first]
        ids = {field: "é" + table[field] for field in ("id", "practice", "pharmacy") if field in table}
        given[name] = table.assign(**ids, year=pd.to_datetime(table["year"].astype(str) + "-03-31"))
    return given


def fitted(inputs, folder, save):
    given = {name.upper(): save(value, folder / name) if name in TABLES else value for name, value in inputs.items()}
    lines = frame(run("gravity", **given, REPORT=None))
    return lines.set_index(["origin", "destination"]).sort_index()[["distance", "observed", "predicted"]]


def as_text(suffix=".csv", encoding="utf-8", above="", edit=lambda text: text, **keywords):
    def save(table, path):
        text = above + edit(table.to_csv(index=False, **{"lineterminator": "\n"} | keywords))
        path.with_suffix(suffix).write_bytes(text.encode(encoding))
        return str(path.with_suffix(suffix))

    return save


def each_in_its_own_encoding(table, path):
    return as_text(encoding=dict(zip(TABLES, ("cp1252", "utf-16", "utf-8")))[path.name])(table, path)


def in_capitals(table, path):
    return as_text(".CSV", date_format="%d %B %Y")(table.rename(columns=str.upper), path)


def as_delimited_text_layer(table, path):
    as_text(sep=";", decimal=",")(table, path)
    return QgsVectorLayer(f"{path.with_suffix('.csv').as_uri()}?delimiter=;&geomType=none", path.name, "delimitedtext")


def as_workbook(table, path):
    book = Workbook()
    book.epoch = CALENDAR_MAC_1904
    book.active.append(["The data is on the next sheet."])
    sheet = book.create_sheet("Data")
    headings = [[*name.split("_"), None][:2] for name in table.columns]
    for row in [["A title"], [], *zip(*headings), *table.itertuples(index=False), [], ["Source: synthetic"]]:
        sheet.append(list(row))
    book.save(path.with_suffix(".xlsx"))
    return str(path.with_suffix(".xlsx"))


def as_open_document(table, path):
    with gdal.ExceptionMgr():
        source = gdal.OpenEx(as_text()(table, path), open_options=["AUTODETECT_TYPE=YES"])
        gdal.VectorTranslate(str(path.with_suffix(".ods")), source, format="ODS")
    return str(path.with_suffix(".ods"))


WAYS = {
    "continental": as_text(encoding="utf-8-sig", sep=";", decimal=",", lineterminator="\r\n", date_format="%d.%m.%Y"),
    "unicode text": as_text(".txt", "utf-16", sep="\t", date_format="%m/%d/%Y"),
    "titles": as_text(above="sep=,\nPrescriptions, by year\n# synthetic\n\n", date_format="%Y%m%d"),
    "empty rows and a note": as_text(edit=lambda text: text.replace("\n", "\n\n,,\n", 5) + "\nSource: synthetic"),
    "all in quotes": as_text(quoting=1),
    "encodings": each_in_its_own_encoding,
    "capitals": in_capitals,
    "delimited-text layer": as_delimited_text_layer,
    "xlsx": as_workbook,
    "ods": as_open_document,
}


@pytest.fixture(scope="module")
def clean(inputs, tmp_path_factory):
    lines = fitted(inputs, tmp_path_factory.mktemp("clean"), as_text())
    flows = inputs["flows"]
    assert lines["observed"].sum() == flows.loc[flows["year"] == flows["year"].max(), "items"].sum()
    return lines


@pytest.mark.parametrize("save", WAYS.values(), ids=WAYS)
def test_the_result_is_that_of_the_clean_files(inputs, clean, tmp_path, save):
    pd.testing.assert_frame_equal(fitted(inputs, tmp_path, save), clean)
