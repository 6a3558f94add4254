"""Which way a matrix runs, and which of its lines are places."""

import io

import pandas as pd
import pytest

from flowsim.core import InputError, import_matrix

# Where the words for the rows (r) and the columns (c) can stand.
LAYOUTS = [
    "{r} \\ {c},A,B,C\n{body}",
    "{r}/{c},A,B,C\n{body}",
    ",{c},,\n{r},A,B,C\n{body}",
    "{c},A,B,C\n{r},,,\n{body}",
    "Table 2: people by {r} (rows) and {c} (columns) in the three regions of the country\n\n,A,B,C\n{body}",
    "Columns: {c}; rows: {r}\n,A,B,C\n{body}",
    "{c} across the top and {r} down the side\n,A,B,C\n{body}",
    "People by {r} and {c}\n\n,A,B,C\n{body}",
    ",A,B,C\n{body}Note: rows show {r}. Columns show {c}.\n",
    "{c} → / {r} ↓,A,B,C\n{body}",
    ",,{c},,\n,,A,B,C\n{r},A,0,12,7\n,B,30,0,1\n,C,5,90,0\n",
]
BODY = "A,0,12,7\nB,30,0,1\nC,5,90,0\n"
WORDS = [
    ("Home", "Work"),
    ("Place of residence", "Place of work"),
    ("Lives in", "Works in"),
    ("home_zone", "school"),
    ("Departure station", "Arrival station"),
    ("Usual residence", "Workplace"),
    ("Previous residence", "Residence"),
    ("Residence one year ago", "Residence now"),
    ("Residence in 2015", "Residence in 2020"),
    ("Wohnort", "Arbeitsort"),
    ("From", "To"),
    ("StartStation", "EndStation"),
]


@pytest.fixture
def read(tmp_path):
    def run(text, **keywords):
        (tmp_path / "matrix.csv").write_text(text, encoding="utf-8")
        return import_matrix(tmp_path / "matrix.csv", **keywords).set_index(["origin", "destination"])["flow"]

    return run


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_matrix_is_never_read_against_its_words(read, layout):
    for start, end in WORDS:
        assert read(layout.format(r=start, c=end, body=BODY))["A", "B"] == 12, (start, end)
        transposed = layout.format(r=end, c=start, body=BODY)
        with pytest.raises(InputError, match="ORIGINS_IN"):
            read(transposed)
        assert read(transposed, origins_in="columns")["B", "A"] == 12


@pytest.mark.parametrize(
    "text",
    [
        f"D\\O,A,B,C\n{BODY}",
        f"Shift / Home,A,B,C\n{BODY}",
        f"Buyer \\ Seller,A,B,C\n{BODY}",
        f"Workplace,A,B,C\n{BODY}",
        f"School attended\nZone,A,B,C\n{BODY}",
        f",Home area,,\n,A,B,C\n{BODY}",
        f"Each column is a home zone\n\n,A,B,C\n{BODY}",
        f"Moves from the column to the row\n\n,A,B,C\n{BODY}",
        f",Residence,,\nResidence,A,B,C\n{BODY}",
        ",from A,from B,from C\nto A,0,12,7\nto B,30,0,1\nto C,5,90,0\n",
    ],
)
def test_words_on_one_side_or_unclear_ones_stop_the_run(read, text):
    with pytest.raises(InputError, match="ORIGINS_IN"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        f"Journey to work\n,A,B,C\n{BODY}",
        f"Moves from 2010 to 2020 across England\n\n,A,B,C\n{BODY}Rows may not add to totals due to rounding.\n",
        f",Origin-destination matrix,,\n,A,B,C\n{BODY}Source: Office for Statistics\n",
        f"O/D,A,B,C\n{BODY}",
        f"Code/Name,A,B,C\n{BODY}",
        f"Home to work,A,B,C\n{BODY}",
        f"origin → destination,A,B,C\n{BODY}",
        f"Pupils by school\n\nHome,A,B,C\n{BODY}",
    ],
)
def test_other_words_stop_nothing(read, text):
    assert read(text)["A", "B"] == 12


@pytest.mark.parametrize(
    ("places", "label", "values"),
    [
        ("Mill,Quay,Park", "GPs", "4 6 3"),
        ("Mill,Quay,Park", "Vet count", "4 6 3"),
        ("Mill,Quay,Park", "Number of vets", "4 6 3"),
        ("Mill,Quay,Park", "Beds_2019", "4 6 3"),
        ("Mill,Quay,Park", "Quality", "4.5 6 3.1"),
        ("F1,FA22,F3", "Vets", "4 6 3"),
        ("101,102,107", "Vets 2019", "4 6 3"),
        ("Mill Surgery,Quay Surgery,Park Surgery", "Vets", "4 6 3"),
    ],
)
def test_an_attribute_beside_the_places_is_asked_about(read, places, label, values):
    plain = pd.DataFrame([[10, 21, 5], [33, 5, 15], [7, 9, 50]], ["Ash", "Elm", "Oak"], places.split(","))
    for at in (0, 3):
        matrix = plain.copy()
        matrix.insert(at, label, values.split())
        for with_it, without in ((matrix, plain), (matrix.T, plain.T)):
            with pytest.raises(InputError, match=f"describe the places.*'{label}'"):
                read(with_it.to_csv())
            assert read(with_it.to_csv(), skip=label).equals(read(without.to_csv()))


@pytest.mark.parametrize(
    ("subtotal", "total"), [("Subtotal", ""), ("Subtotal", "Total,47,34,70\n"), ("Total upland", "Total,47,34,70\n")]
)
def test_one_place_after_a_subtotal_is_a_place(read, subtotal, total):
    flows = read(f",Mill,Quay,Park\nAsh,10,20,5\nElm,30,5,15\n{subtotal},40,25,20\nOak,7,9,50\n{total}")
    assert (len(flows), flows["Oak", "Park"]) == (9, 50)


def test_small_even_figures_beside_flows_are_asked_about(read):
    with pytest.raises(InputError, match="describe the places.*'Vets'"):
        read(",Vets,Mill,Quay,Park\nAsh,4,120,30,0\nElm,6,10,300,41\nOak,3,77,0,210\nYew,5,8,91,33\n")


def test_in_order_does_not_override_labels_that_match(read):
    assert read(f",B,A,C\n{BODY}", unpaired="in_order")["A", "A"] == 12
    with pytest.raises(InputError, match="different orders: the row 'A' would get the column 'B'"):
        read(f",B,A,See\n{BODY}", unpaired="in_order")


@pytest.mark.parametrize(
    "text",
    [
        f"zone,A,B,C\n{BODY}",
        f",X,Y,Z\n{BODY}",
        "taz,1,2,3\n1,0,12,7\n2,30,0,1\n3,5,90,0\n",
        "practice,11,12\n7,1,12\n8,30,4\n9,5,90\n",
    ],
)
def test_a_dataframe_may_have_its_ids_in_a_column_or_in_its_index(text):
    indexed = pd.read_csv(io.StringIO(text), index_col=0)
    flows = import_matrix(pd.read_csv(io.StringIO(text)))
    assert flows.equals(import_matrix(indexed))
    assert flows["origin"].unique().tolist() == list(map(str, indexed.index))


def test_a_dataframe_with_no_ids_is_numbered_and_the_names_of_its_axes_count():
    frame = pd.DataFrame([[1, 4], [0, 7]])
    assert import_matrix(frame)["origin"].tolist() == ["0", "0", "1", "1"]
    with pytest.raises(InputError, match="ORIGINS_IN"):
        import_matrix(frame.rename_axis(index="destination", columns="origin"))


def test_a_negative_code_is_a_withheld_figure(read):
    text = ",A,B,C,Total,Net\nA,0,-1,7,19,-16\nB,30,0,1,31,71\nC,5,90,0,95,-87\n"
    flows = read(text)
    assert flows.isna().sum() == 1 and pd.isna(flows["A", "B"]) and flows.sum() == 133


@pytest.mark.parametrize(
    "text", [",1,2\n1,1,5\n2,2,7\n", "zone,X,Y\n1,1,5\n2,2,7\n", "taz,X,taz,Y\n1,1,1,5\n2,2,2,7\n"]
)
def test_figures_that_equal_the_row_labels_are_figures_under_a_heading_of_their_own(read, text):
    assert read(text).tolist() == [1, 5, 2, 7]


@pytest.mark.parametrize("label", ["Vets", "2019"])
def test_a_column_with_no_row_in_a_square_matrix_is_asked_about(read, label):
    with pytest.raises(InputError, match=f"no row of the same name: '{label}'"):
        read(f",1,2,3,{label}\n1,10,21,5,40\n2,33,5,15,6\n3,7,9,50,13\n")
