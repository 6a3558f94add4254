"""Reading wide matrices. Expected values are worked by hand, or are those printed in the real files."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from flowsim.core import InputError, export_matrix, import_matrix, runtime
from flowsim.core.data.pair_frames import joined
from flowsim.core.matrices.importing import matrix_blocks

FLOWS = {
    ("North", "South"): 12,
    ("North", "West"): 7,
    ("South", "North"): 30,
    ("South", "West"): 1,
    ("West", "North"): 5,
    ("West", "South"): 90,
}
IN_ORDER, TRANSPOSED = {"unpaired": "in_order"}, {"origins_in": "columns"}
PLAIN = "origin,North,South,West\nNorth,,12,7\nSouth,30,,1\nWest,5,90,\n"


@pytest.fixture
def read(tmp_path):
    def run(text, **keywords):
        path = tmp_path / "matrix.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return cells(import_matrix(path, **keywords))

    return run


def cells(table):
    assert not table.duplicated(["origin", "destination"]).any()
    return {(o, d): None if np.isnan(flow) else flow for o, d, flow in table.itertuples(index=False)}


SAME = {
    "plain": PLAIN,
    "bare title and footnotes": f"Moves, by region, in 2020\nYear,2020\n\n{PLAIN}\nSource: a census; table 2\n",
    "semicolons under a bare title": "Moves, 2020\n" + PLAIN.replace(",", ";").replace("12", "12,0"),
    "tabs, a byte order mark and CRLF": "\ufeff" + PLAIN.replace(",", "\t").replace("\n", "\r\n"),
    "offset, with gaps": ",,,,,\n,,North,,South,West\n,North,,,12,7\n\n,South,30,,,1\n,West,5,,90,\n",
    "columns in another order": ",West,North,South\nNorth,7,-,12\nSouth,1,30,-\nWest,-,5,90\n",
    "totals": ",North,South,West,Total\nNorth,,12,7,19\nSouth,30,,1,31\nWest,5,90,,95\nGrand Total,35,102,8,145\n",
    "totals first": ",Land,North,South,West\nLand,145,35,102,8\nNorth,19,,12,7\nSouth,31,30,,1\nWest,95,5,90,\n",
    "totals by two names": ",North,South,West,Out,Net\nNorth,,12,7,19,16\nSouth,30,,1,31,71\nWest,5,90,,95,-87\n"
    "In,35,102,8,,\n",
    "totals with no name": ",North,South,West,\nNorth,,12,7,19\nSouth,30,,1,31\nWest,5,90,,95\n,35,102,8,145\n",
    "a share column": ",North,South,West,Total,Share\nNorth,,12,7,19,13%\nSouth,30,,1,31,21%\nWest,5,90,,95,66%",
    "margins of error": ",North,,South,,West,\n,Estimate,MOE,Estimate,MOE,Estimate,MOE\nNorth,N/A,N/A,12,3,7,2\n"
    "South,30,4,N/A,N/A,1,1\nWest,5,2,90,9,N/A,N/A\n",
    "headings and labels repeated": ",North,South,,West\nNorth,,12,North,7\n,North,South,,West\nSouth,30,,South,1\n"
    "West,5,90,West,\n",
    "numbered headings": ",NORTH (2),South (3), west (4)\n(1),(2),(3),(4)\nNorth,,12,7\nSouth,30,,1\nWest ,5,90,\n",
    "codes beside the names": "code,name,North,South,West\n7,North,,12,7\n8,South,30,,1\n9,West,5,90,\n",
    "a pivot table": "Sum of flow,,Destination,,\n,,North,South,West\nOrigin,North,,12,7\n,South,30,,1\n,West,5,90,\n",
    "R's table with no corner": '"North","South","West"\n"North",NA,12,7\n"South",30,NA,1\n"West",5,90,NA\n',
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_ways_of_saving_one_matrix_give_the_same_flows(read, text):
    assert read(text) == FLOWS


REFUSED = {
    "no headings": ("0,1,2\n1,0,3\n2,3,0\n", "HEADER_ROW"),
    "labels but no headings": ("North,0,12,7\nSouth,30,0,1\nWest,5,90,0\n", "HEADER_ROW"),
    "headings but no labels": ("North,South,West\n0,12,7\n30,0,1\n5,90,0\n", "seems to hold figures"),
    "labels on the right": ("F1,F2,shop\n4,12,A\n30,0,B\n5,90,C\n8,1,D\n", "seems to hold figures"),
    "a list of pairs": ("origin,destination,flow\n1,2,5\n2,3,7\n3,1,9\n", "use it as FLOWS"),
    "two years": (PLAIN + "\n2021\n" + PLAIN, "'North' labels both row 2 and row 8"),
    "two tables": (",F1,F2,F3\nP1,1,5,2\nP2,4,1,9\n,G1,G2,G3\nP3,8,2,4\n", "second table"),
    "a column that may be a place": (",Pop,North,South,West\nNorth,900,,12,7\nSouth,70,30,,1\nWest,9,5,90,\n", "'Pop'"),
    "origins in the columns": (PLAIN.replace("origin", "to/from"), "ORIGINS_IN"),
    "a typing error": (PLAIN.replace("90", "9O"), "'9O' in C4"),
    "a negative figure": (PLAIN.replace("90", "-4"), "'-4' in C4"),
    "figures with no label": (PLAIN + ",4,4,4\n", "no label in row 5"),
    "thousands or decimals": (",A,B\nA,1.234,5\nB,2,7\n", "DECIMAL_MARK"),
    "two measures": (",A,,B,\n,Men,Women,Men,Women\nA,1,2,3,4\nB,5,6,7,9\n", "MEASURE"),
    "cut short in quotes": (PLAIN[:-4] + '"9', "cut short"),
    "cut short in a row": (",A,B,C\nA,1,2,9\nB,4,5,7\nC,3", "cut short"),
    "empty": ("", "no cell holds a number"),
    "a long row": (",A,B,C\nA,1,2,9\nB,4,29,297,7\nC,3,1,2\n", "row 3 has 5 cells"),
    "a short row": (",A,B,C\nA,1,2\nB,4,5,7\nC,3,1,2\n", "row 2 has 3 cells"),
    "a short last row": (",A,B,C\nA,1,2,9\nB,4,5,7\nC,3,1", "row 4 has 3 cells"),
    "stray quotes": (',A,B,C\nA,1,2,"\nB,4,5,"\nC,3,1,2\n', "quotation mark .* on line 2"),
    "another code page": (PLAIN.replace("West", "Košťany").encode("cp1250"), "ENCODING"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_doubtful_matrices_are_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_each_refusal_has_a_setting_that_decides(read):
    assert read(REFUSED["a column that may be a place"][0], unpaired="drop") == FLOWS
    assert read(REFUSED["a column that may be a place"][0], keep="pop")["South", "Pop"] == 70
    assert read(REFUSED["origins in the columns"][0], origins_in="columns")["South", "North"] == 12
    assert read(REFUSED["thousands or decimals"][0], decimal_mark="comma")["A", "A"] == 1234
    assert list(read(REFUSED["two measures"][0], measure="women").values()) == [2, 4, 6, 9]
    assert read(REFUSED["another code page"][0], encoding="cp1250")["Košťany", "South"] == 90
    for encoding in ("cp1252", "utf-16", "utf-8-sig"):
        assert read(PLAIN.replace("West", "Süd").encode(encoding))["Süd", "South"] == 90
    assert read("0,7,8\n7,0,3\n8,4,0\n", header_row=1, zeros=False) == {("7", "8"): 3, ("8", "7"): 4}
    assert read(PLAIN.replace("North,South,West", "N,S,W"), unpaired="in_order") == FLOWS


def test_a_matrix_of_lists_is_refused():
    with pytest.raises(InputError, match=r"one value in each cell, but has the list \[1, 2\]"):
        import_matrix(pd.DataFrame({"A": [3, [1, 2]], "B": [4, 5]}, index=["A", "B"]))


def test_withheld_cells_are_unknown_and_empty_ones_absent(read):
    assert read(",A,B,C\nA,*,x,0\nB,,3,..\nC,2,8,1\n") == {
        **{("A", "A"): None, ("A", "B"): None, ("A", "C"): 0, ("B", "B"): 3, ("B", "C"): None},
        **{("C", "A"): 2, ("C", "B"): 8, ("C", "C"): 1},
    }


def test_labels_that_look_empty_or_alike_stay_apart(read):
    ids = ["NA", "NULL", "None", "01", "1", "SUM", "D"]
    rows = [",".join([label, *(str(3 + (i * 7 + j * 11) % 17) for j in range(7))]) for i, label in enumerate(ids)]
    assert set(read("\n".join([",".join(["", *ids]), *rows]))) == {(o, d) for o in ids for d in ids}


def test_labels_that_differ_in_a_letter_are_merged_only_when_asked(read):
    text = ",Cairo,Kalyubla,Giza\nCairo,,12,7\nKalyubia,30,,1\nGiza,5,90,\n"
    with pytest.raises(InputError, match="'Kalyubia'.*'Kalyubla'.*UNPAIRED.*in_order"):
        read(text)
    assert read(text, unpaired="in_order")["Cairo", "Kalyubia"] == 12
    assert read(text, unpaired="keep")["Cairo", "Kalyubla"] == 12


def test_a_subtotal_is_asked_about_unless_it_can_be_no_place(read):
    """The sheet in the docstring of ``drop_sums``."""
    text = ",Mill,Quay,Park\nAsh,10,20,5\nElm,30,5,15\nUpland,40,25,20\nOak,7,9,50\nCountry,47,34,70\n"
    with pytest.raises(InputError, match='SKIP="Upland;Country"'):
        read(text)
    flows = read(text, skip="Upland")
    assert {origin for origin, _ in flows} == {"Ash", "Elm", "Oak"}
    assert read(text.replace("Upland", ""), unpaired="keep") == flows
    assert read(text, keep="Upland", skip="Country")["Upland", "Mill"] == 40


def test_the_toolbox_and_python_import_with_the_same_keywords_and_defaults():
    matrix = pd.DataFrame([[0, 20], [30, 10]], index=["A", "B"], columns=["A", "B"])
    for keywords in ({}, {"zeros": False, "origins_in": "columns", "field_name": "minutes"}):
        assert joined(matrix_blocks(matrix, **keywords)).equals(import_matrix(matrix, **keywords))
    with pytest.raises(InputError, match="Did you mean 'origins_in'"):
        import_matrix("matrix.csv", origin_in="rows")


def test_subtotals_and_totals_over_withheld_cells_are_not_read_as_places(read):
    flows = pd.DataFrame(np.random.default_rng(0).integers(20, 99, (6, 6)), list("ABCDEF"), list("ABCDEF"))
    nested = flows.copy()
    for _ in range(2):
        nested.insert(3, "Upland", nested[list("ABC")].sum(axis=1))
        nested = nested.T
    with pytest.raises(InputError, match='SKIP="Upland"'):
        read(nested.to_csv())
    assert read(nested.to_csv(), skip="Upland") == flows.stack().to_dict()
    withheld = flows.assign(Land=flows.sum(axis=1) + 9)
    withheld.loc["Land"] = withheld.sum() + 9
    with pytest.raises(InputError, match='SKIP="Land"'):
        read(withheld.to_csv())


@pytest.mark.parametrize("seed", range(60))
def test_random_matrices_come_back_whole_with_or_without_unnamed_totals(read, seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(5, 30, 2)
    rows = [f"{'P' * (seed % 2)}{k + 1}" for k in range(height)]
    columns = rows if seed % 3 else [f"{'F' * (seed % 4 < 2)}{k + 101}" for k in range(width)]
    means = rng.lognormal(rng.uniform(0, 5), 1, (height, 1)) * rng.lognormal(0, 1, len(columns))
    flows = pd.DataFrame(rng.poisson(means), rows, columns)
    printed = flows.copy()
    if seed % 5 < 2:
        printed["Everywhere"] = printed.sum(axis=1)
        printed.loc["Everywhere"] = printed.sum()
    assert read(printed.to_csv(index_label=["", "zone"][seed % 7 < 3])) == flows.stack().to_dict()


@pytest.mark.parametrize(
    ("name", "keywords", "pairs", "total", "pair", "flow", "told"),
    [
        ("egypt_1960_matrix.csv", IN_ORDER, 121, 25_772_042, ("Cairo", "Kalyubia"), 23_837, "'Kalyubla (6)'"),
        ("us_divisions_matrix.csv", {}, 72, 10_122_578, ("New England", "Pacific"), 103_119, "'Net Migration'"),
        ("us_states_2016_matrix.xls", TRANSPOSED, 2550, 7_552_536, ("California", "Texas"), 69_945, "'Puerto Rico'"),
    ],
)
def test_published_matrices(real_data, name, keywords, pairs, total, pair, flow, told):
    log = []
    with runtime.monitored(runtime.Monitor(log=log.append)):
        found = cells(import_matrix(real_data / "as_found" / name, **keywords))
    assert (len(found), sum(found.values()), found[pair]) == (pairs, total, flow)
    assert told in "\n".join(log)


@pytest.mark.parametrize("name", ["italy_by_age.csv", "irs_vermont_inflow_2010_2011.xls", "cbs_regions_2016_2018.csv"])
def test_published_lists_are_no_matrices(real_data, name):
    with pytest.raises(InputError, match="use it as FLOWS"):
        import_matrix(real_data / "as_found" / name)


def test_omx_by_its_own_library(tmp_path):
    openmatrix = pytest.importorskip("openmatrix")
    with openmatrix.open_file(tmp_path / "skims.omx", "w") as file:
        file.create_matrix("car", obj=np.array([[1, -1], [3, 4]]), attrs={"NA": -1})
        file["bus"] = np.ones((2, 2))
        file.create_mapping("taz", [20, 10])
        file.create_mapping("district", [1, 1])
    with pytest.raises(InputError, match="SHEET.*bus, car"):
        import_matrix(tmp_path / "skims.omx")
    with pytest.raises(InputError, match="LOOKUP"):
        import_matrix(tmp_path / "skims.omx", sheet="car")
    flows = import_matrix(tmp_path / "skims.omx", sheet="car", lookup="taz")
    assert cells(flows) == {(20, 20): 1, (10, 20): 3, (10, 10): 4}
    export_matrix(flows, tmp_path / "out.omx")
    with openmatrix.open_file(tmp_path / "out.omx") as file:
        assert file.map_entries("zone") == [10, 20]
        assert file["flow"][:].tolist() == [[4, 3], [0, 1]]


@pytest.mark.parametrize("suffix", [".xlsx", ".omx"])
@pytest.mark.parametrize("share", [0, 0.5, 0.95])
def test_truncated_files_are_refused(tmp_path, suffix, share):
    path = tmp_path / f"matrix{suffix}"
    export_matrix(
        pd.DataFrame([(*pair, flow) for pair, flow in FLOWS.items()], columns=list("odf")),
        path,
        flow_origin="o",
        flow_destination="d",
        flow_value="f",
    )
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="damaged"):
        import_matrix(path)


def test_oversized_matrices_are_refused_before_they_are_read(tmp_path, read, monkeypatch):
    openmatrix = pytest.importorskip("openmatrix")
    with openmatrix.open_file(tmp_path / "huge.omx", "w") as file:
        file.create_matrix("trips", shape=(10**6, 10**6), dtype=np.float64)
    with pytest.raises(InputError, match="1,000,000 by 1,000,000"):
        import_matrix(tmp_path / "huge.omx")
    with pytest.raises(InputError, match="25,000,000 cells"):
        read("," * 100_000 + "\n" + "1\n" * 100_000)
    monkeypatch.setattr("flowsim.core.matrices.sheets.MAX_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b" " * 2**21)
    with pytest.raises(InputError, match="2 MB of data"):
        import_matrix(tmp_path / "packed.xlsx")
    ids = np.arange(30_000)
    with pytest.raises(InputError, match="30,000 origins by 30,000"):
        export_matrix(pd.DataFrame({"origin": ids, "destination": ids, "flow": 1}), tmp_path / "huge.csv")


def test_a_sheet_is_never_read_without_its_last_columns(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for label in (None, "A", "B"):
        book.active.append([label, *range(2001)])
    book.save(tmp_path / "wide.xlsx")
    with pytest.raises(InputError, match="too many columns"):
        import_matrix(tmp_path / "wide.xlsx")


@pytest.mark.parametrize(
    ("heading", "figures", "total"),
    [("Population 2020", (9, 8, 7, 6), ""), ("Einwohner", (900, 800, 700, 600), ""), ("Beds", (9, 8, 2, 6), "Total")],
)
def test_an_attribute_in_a_rectangular_matrix_is_no_destination(read, heading, figures, total):
    rows = {"P": (1, 20, 3), "Q": (40, 5, 6), "R": (7, 0, 19), "S": (2, 2, 11)}
    text = f"id,{heading},Mill,Quay,Park,{total}\n" + "".join(
        f"{name},{figure},{a},{b},{c},{a + b + c if total else ''}\n"
        for (name, (a, b, c)), figure in zip(rows.items(), figures, strict=True)
    )
    with pytest.raises(InputError, match=f"seem to describe the places.*'{heading}'"):
        read(text)
    assert sum(read(text, skip=heading).values()) == sum(read(text, unpaired="drop").values()) == 116
    assert sum(read(text, keep=heading).values()) == 116 + sum(figures)


def test_a_formula_with_no_stored_value_is_not_an_empty_cell(tmp_path):
    def book(south):
        rows = [["", "North", "South", "Total"], ["North", 1, 12, "=B2+C2"], ["South", *south], ["Total", "=B2+B3"]]
        table = pd.DataFrame({"origin": ["a", "b"], "destination": ["b", "a"], "flow": 1})
        export_matrix(table, tmp_path / "plain.xlsx")

        def cell(value, at):
            if not isinstance(value, str):
                return f'<c r="{at}"><v>{value}</v></c>'
            if value.startswith("="):
                return f'<c r="{at}"><f>{value[1:]}</f><v/></c>'
            return f'<c r="{at}" t="inlineStr"><is><t>{value}</t></is></c>'

        body = "".join(
            f'<row r="{r}">{"".join(cell(value, f"{c}{r}") for c, value in zip("ABCD", row, strict=False))}</row>'
            for r, row in enumerate(rows, 1)
        )
        space = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
        sheet = f'<worksheet xmlns="{space}"><sheetData>{body}</sheetData></worksheet>'
        with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain, zipfile.ZipFile(tmp_path / "m.xlsx", "w") as made:
            for name in plain.namelist():
                made.writestr(name, sheet if name.endswith("sheet1.xml") else plain.read(name))
        return tmp_path / "m.xlsx"

    assert import_matrix(book([30, 2]))["flow"].tolist() == [1, 12, 30, 2]
    with pytest.raises(InputError, match="formulas in B3 have no stored values"):
        import_matrix(book(["=10*3", 2]))


def test_a_subtotal_of_movers_is_found_beside_a_large_diagonal():
    random = np.random.RandomState(0)
    places = list("ABCDEFGH")
    movers = pd.DataFrame(random.randint(10, 90, (8, 8)) * (1 - np.eye(8, dtype=int)), places, places)
    sheet = movers + 5000 * np.eye(8, dtype=int)
    sheet.insert(4, "North", movers[list("ABCD")].sum(axis=1))
    sheet.loc["North"] = movers.loc[list("ABCD")].sum()
    sheet = sheet.loc[sheet.columns]
    with pytest.raises(InputError, match='SKIP="North"'):
        import_matrix(sheet)
    assert import_matrix(sheet, skip="North")["flow"].sum() == movers.sum().sum() + 8 * 5000


@pytest.mark.parametrize("decimal_mark", ["auto", "comma"])
def test_a_cell_that_is_stored_as_a_number_has_no_thousands_separator(tmp_path, decimal_mark):
    matrix = pd.DataFrame([[1.234, 5], [7, 2.345]], ["A", "B"], ["A", "B"])
    matrix.to_excel(tmp_path / "numbers.xlsx")
    for source in (matrix, tmp_path / "numbers.xlsx"):
        assert import_matrix(source, decimal_mark=decimal_mark)["flow"].tolist() == [1.234, 5, 7, 2.345]
    matrix.map("{:g}".format).to_excel(tmp_path / "text.xlsx")
    assert import_matrix(tmp_path / "text.xlsx", decimal_mark="comma")["flow"].tolist() == [1234, 5, 7, 2345]
