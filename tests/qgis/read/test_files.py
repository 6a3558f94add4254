"""A text file or a workbook gives the same table however it reaches QGIS, and with whatever was done to its layer."""

import datetime
import gzip
import zipfile

import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from probe import frame, layer, read, received, run, saved, write
from qgis.core import (
    QgsFeature,
    QgsField,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsVectorLayer,
    QgsVectorLayerJoinInfo,
)
from qgis.PyQt.QtCore import QMetaType

from flowsim.core.errors import InputError
from flowsim.core.inputs import Notation, Table
from flowsim.flowsim_qgis import declare as p

TEXT = 'id,name,n\r\n01001,Genève,1.945\r\n\r\n01002,"two\nlines",12\r\n,,\r\n01003,Zürich,7\r\n'
ROWS = [["01001", "Genève", "1.945"], ["01002", "two\nlines", "12"], ["01003", "Zürich", "7"]]


@pytest.fixture(autouse=True)
def empty_project():
    yield
    QgsProject.instance().clear()


def delimited(path, settings="geomType=none"):
    made = QgsVectorLayer(f"{path.as_uri()}?type=csv&{settings}", path.stem, "delimitedtext")
    return QgsProject.instance().addMapLayer(made)


def in_project(path):
    return QgsProject.instance().addMapLayer(QgsVectorLayer(str(path), path.stem))


def table(source, *names, **keywords):
    declared = [p.Layer("INPUT", "", "", narrow=True), p.Field("F", "", "", parent="INPUT", multiple=True)]
    return Table(
        received(declared, INPUT=source, F=list(names))["INPUT"], "INPUT", names, notation=Notation(**keywords)
    )


def cells(source, *names):
    found = table(source, *names)
    return [list(row) for row in zip(*(found.column(name) for name in names))]


def workbook(path, sheets, epoch=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    book.epoch = epoch or book.epoch
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return str(path)


@pytest.mark.parametrize("way", [str, in_project, delimited])
@pytest.mark.parametrize(
    ("encoding", "above"),
    [("utf-8", ""), ("utf-8-sig", "sep=,\r\n"), ("cp1252", "Moves\r\n# synthetic, of course\r\n\r\n"), ("utf-16", "")],
)
def test_a_file_is_the_same_by_path_and_as_any_layer(tmp_path, way, encoding, above):
    (path := tmp_path / "a.csv").write_bytes((above + TEXT).encode(encoding))
    assert cells(way(path), "id", "name", "n") == ROWS
    assert table(way(path), "n", decimal_mark="comma").numbers("n").values.tolist()[0] == 1945


@pytest.mark.parametrize("way", [str, in_project, delimited])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,n\nA,B,1\nCR17,CR17,29,297\nB,A,2\n", "line 3 has 4 cells"),
        ("a,b,n\nA,B,1\n\nA,A\nB,A,2\n", "line 4 has 2 cells"),
        ('a,n,note\nA,1,x\nB,2,"\nC,3,\nD,4,"\n', "quotation mark .* on line 3"),
        ("a,b,n\nA,B,1\n\nA,A,many\n", r"'many' \(line 4\)"),
    ],
)
def test_a_fault_is_named_by_its_line(tmp_path, way, text, message):
    (path := tmp_path / "a.csv").write_text(text, encoding="utf-8")
    with pytest.raises((InputError, QgsProcessingException), match=message):
        table(way(path), "a", "n").numbers("n")


@pytest.mark.parametrize("way", [in_project, delimited])
@pytest.mark.parametrize("above", ["", "Moves,,\r\n\r\n"])
def test_selections_filters_and_added_fields(tmp_path, way, above):
    (path := tmp_path / "a.csv").write_bytes((above + TEXT).encode("cp1252"))
    source, definition = way(path), QgsProcessingFeatureSourceDefinition
    first, _, last = source.fields().names()
    source.selectByExpression(f'try(to_int("{first}")) in (1001, 1003)')
    assert sorted(cells(definition(source.id(), True), "id", "name", "n")) == ROWS[::2]
    assert cells(definition(source.id(), filterExpression=f"\"{last}\" = '12'"), "id") == [["01002"]]
    if not above:
        assert cells(definition(source.id(), featureLimit=2), "id", "name", "n") == ROWS[:2]

    source.addExpressionField(f'try("{last}" * 2)', QgsField("twice", QMetaType.Type.Double))
    join = QgsVectorLayerJoinInfo()
    join.setJoinLayer(QgsProject.instance().addMapLayer(layer("None?field=k:string&field=size:double", [("7", 30.0)])))
    join.setJoinFieldName("k")
    join.setTargetFieldName(last)
    join.setPrefix("")
    source.addJoin(join)
    assert source.setSubsetString(f"\"{last}\" = '7'")
    assert cells(source, "id", "name", "twice", "size") == [["01003", "Zürich", 14, 30]]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".ods"])
def test_unsaved_edits(tmp_path, suffix):
    rows = [("01", "a", "x"), ("02", "b", "y"), ("03", "c", "z")]
    path = tmp_path / f"a{suffix}"
    saved(layer("None?field=id:string&field=gone:string&field=n:string", rows), path)
    source = in_project(path)
    first, second, _ = [feature.id() for feature in source.getFeatures()][-3:]
    assert source.startEditing()
    source.deleteAttribute(1)
    source.changeAttributeValue(first, 1, "changed")
    source.deleteFeature(second)
    added = QgsFeature(source.fields())
    added.setAttributes(["04", "new"])
    source.addFeature(added)
    found = read(source)
    source.rollBack()
    assert list(found) == ["id", "n"]
    assert sorted(found.to_numpy().tolist()) == [["01", "changed"], ["03", "z"], ["04", "new"]]


def test_the_settings_of_a_layer_are_respected(tmp_path):
    (path := tmp_path / "a.csv").write_bytes("id,n\nŁódź,1\n".encode("cp1250"))
    source = in_project(path)
    source.setProviderEncoding("windows-1250")
    for each in (source, delimited(path, "encoding=windows-1250")):
        assert cells(each, "id") == [["Łódź"]]
    path.write_text("id:n\nid:n\n01:1,945\n02:3\n", encoding="utf-8")
    found = table(delimited(path, "delimiter=:&skipLines=1&decimalPoint=,"), "id", "n")
    assert (found.column("id").tolist(), found.numbers("n").values.tolist()) == (["01", "02"], [1.945, 3])
    path.write_text("01;'a;b'\n02;c\n", encoding="utf-8")
    assert cells(delimited(path, "delimiter=;&quote='&useHeader=no"), "field_1", "field_2") == [
        ["01", "a;b"],
        ["02", "c"],
    ]


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("id,e,n\n01,3,50\n\n02,x,x\n03,4,51\n", "xField=e&yField=n"),
        ("shape,id\nPOINT(3 50),01\n\n,02\nPOINT(4 51),03\n", "wktField=shape"),
    ],
)
def test_geometry_that_was_set_on_the_layer_stays_with_its_row(tmp_path, text, settings):
    (path := tmp_path / "a.csv").write_text(text, encoding="utf-8")
    source = delimited(path, f"{settings}&crs=EPSG:4326")
    assert read(source, geometry=True).set_index("id")["_lon"].fillna(0).to_dict() == {"01": 3, "02": 0, "03": 4}
    source.selectByExpression("id = 3")
    selected = read(QgsProcessingFeatureSourceDefinition(source.id(), True), geometry=True)
    assert selected[["id", "_lat"]].to_numpy().tolist() == [["03", 51]]


def test_packed_files_are_read_and_a_cut_one_is_refused(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(TEXT.encode("cp1252")))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", TEXT.encode("cp1252"))
    for source in (tmp_path / "a.csv.gz", tmp_path / "a.zip", f"/vsizip/{tmp_path}/a.zip/a.csv"):
        assert cells(str(source), "id", "name", "n") == ROWS
    packed = gzip.compress(b"a,b\n" + b"".join(b"%d,%d\n" % (n, 7 * n) for n in range(40_000)))
    (tmp_path / "cut.csv.gz").write_bytes(packed[: len(packed) // 2])
    with pytest.raises(QgsProcessingException, match="cannot be read to its end"):
        read(str(tmp_path / "cut.csv.gz"))


def test_a_file_with_no_header_keeps_its_first_row(tmp_path):
    (path := tmp_path / "a.csv").write_text("A,B,1\nB,A,2\n", encoding="utf-8")
    assert cells(str(path), "field_1", "field_3") == [["A", "1"], ["B", "2"]]


def test_files_that_qgis_does_not_open_get_through_qgis_process(tmp_path, qgis_process):
    (tmp_path / "places.txt").write_text("Places\nid\tlon\tlat\n01\t5,001\t52\nGenève\t6,5\t46\n", encoding="utf-16")
    (tmp_path / "people.TXT").write_text("# people\nlon;lat;n\n5,001;52;1 200\n6,5;46;30\n", encoding="cp1252")
    given = {"INPUT": "places.txt", "SOURCE": "people.TXT", "SOURCE_FIELD": "n", "RADIUS": 1}
    qgis_process("massinradius", **given, OUTPUT="out.gpkg")
    assert frame(tmp_path / "out.gpkg")[["id", "mass"]].to_numpy().tolist() == [["01", 1200], ["Genève", 30]]


def test_an_output_may_not_replace_a_text_file_that_is_read(tmp_path):
    (path := tmp_path / "a.csv").write_text(TEXT, encoding="utf-16")
    with pytest.raises(QgsProcessingException, match="OUTPUT"):
        run("skill", INPUT=str(path), OBSERVED="n", PREDICTED="n", OUTPUT=str(path))
    assert path.read_text(encoding="utf-16").startswith("id,name")


@pytest.mark.parametrize("above", [[], [["A title"], []]])
def test_the_cells_of_a_workbook_keep_their_dates_and_numbers(tmp_path, above):
    rows = [["day", "n"], [datetime.date(2018, 3, 1), 1.945], [datetime.datetime(2018, 3, 2, 6), "*"]]
    found = table(
        workbook(tmp_path / "a.xlsx", {"a": above + rows}, CALENDAR_MAC_1904), "day", "n", decimal_mark="comma"
    )
    assert found.column("day").tolist() == [pd.Timestamp(2018, 3, 1), pd.Timestamp(2018, 3, 2, 6)]
    assert found.numbers("n").values[0] == 1.945


def test_a_formula_that_was_never_computed_is_not_an_empty_cell(tmp_path):
    path = workbook(tmp_path / "a.xlsx", {"a": [["id", "n", "spare"], ["A", 1, "=1+1"], ["B", "=B2*2"]]})
    assert cells(path, "id") == [["A"], ["B"]]
    with pytest.raises(QgsProcessingException, match="formulas in B3 have no stored values"):
        cells(path, "id", "n")


def test_the_sheet_with_the_fields_is_read(tmp_path):
    notes, data = [["Read me"], ["id", "the zone"], ["n", "its trips"]], [["id", "n"], ["A", 1], ["B", 2]]
    path = workbook(tmp_path / "a.xlsx", {"notes": notes, "other": [["id", "x"], ["C", 3]], "data": data})
    assert cells(path, "id", "n") == data[1:]
    assert list(read(workbook(tmp_path / "b.xlsx", {"notes": notes, "data": data}))) == ["id", "n"]
    path = workbook(tmp_path / "c.xlsx", {"notes": notes, "2018": data, "2019": data[:2]})
    with pytest.raises(QgsProcessingException, match=r"2018, 2019 .*c.xlsx\|layername="):
        cells(path, "id", "n")
    assert cells(f"{path}|layername=2019", "id", "n") == data[1:2]


@pytest.mark.parametrize(
    ("name", "first", "second", "rows"),
    [
        ("irs_arizona_outflow_2010_2011.xls", "Origin from Arizona", "Destination to", 1548),
        ("irs_vermont_inflow_2010_2011.xls", "Destination into Vermont", "Origin from", 385),
    ],
)
def test_every_column_of_the_irs_sheets_can_be_named(real_data, name, first, second, rows):
    path = str(real_data / "as_found" / name)
    names = [f"{side} {code} Code" for side in (first, second) for code in ("State", "County")]
    names += ["State", "County Name", "Number of returns", "Number of exemptions"]
    found = cells(path, *names)
    assert len(found) == rows
    assert found[0][2:6] == ["96", "0", found[0][4], "Total Mig - US & For"]
    assert cells(path, *(f"Field{number}" for number in range(1, 9))) == found
    with pytest.raises(InputError, match=f"could be any of the fields {first} State Code"):
        cells(path, "State Code")


def test_ids_that_a_csv_output_protects_are_read_back(tmp_path):
    ids = ["=1+1", "@home", "-x", "+A", "-5", "'s-Hertogenbosch"]
    assert read(write(pd.DataFrame({"id": ids, "n": 1}), tmp_path / "a.csv"))["id"].tolist() == ids


def test_lines_in_a_shapefile_chain(tmp_path, small):
    lines = run("gravity", **small, REPORT=None, OUTPUT=str(tmp_path / "lines.shp"))
    found = run("catchments", FLOWS=lines, ORIGINS=small["ORIGINS"], FLOW_VALUE="observed")
    assert frame(found)["destination"].tolist() == ["04", "04", "04", "03"]


def test_names_that_a_shapefile_cut_alike_are_not_guessed(tmp_path):
    source = layer(
        "Point?crs=EPSG:4326&field=population_2020:integer&field=population_2021:integer", [(1, 2, "POINT(0 0)")]
    )
    with pytest.raises(InputError, match="population, populati_1"):
        cells(saved(source, tmp_path / "a.shp"), "population_2021")
