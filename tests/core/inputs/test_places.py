"""A layer of places as people have it: the names of its coordinates, its codes for no value, and its encoding."""

import numpy as np
import pandas as pd
import pytest

from flowsim.core import FlowData, InputError

FIELDS = {"origin_id": "id", "flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow"}
LON, LAT = [19.4, 19.9, 18.6], [51.7, 50.1, 54.3]


def places(ids=("A", "B", "C"), **fields):
    return pd.DataFrame({"id": ids, "lon": LON, "lat": LAT, **fields})


def pairs(ids=("A", "B", "C")):
    rows = [(start, end, 3 + at) for at, start in enumerate(ids) for end in ids if start != end]
    return pd.DataFrame(rows, columns=["origin", "destination", "flow"])


@pytest.mark.parametrize(
    ("x", "y"), [("POINT_X", "POINT_Y"), ("x_coord", "y_coord"), ("xcoord", "ycoord"), ("stop_lon", "stop_lat")]
)
def test_coordinates_under_the_names_that_programs_give_them(x, y):
    origins = places().rename(columns={"lon": x, "lat": y})
    found = FlowData(origins=origins, flows=pairs(), **FIELDS).snapshot.origins
    assert (found.lon.tolist(), found.lat.tolist()) == (LON, LAT)


def test_a_code_for_a_missing_value_is_an_empty_mass_or_attribute():
    def read(mass, income):
        origins = places(mass=[10, mass, 30], income=[income, 5, 7], trend=[-1, 0, 1])
        return FlowData(origins=origins, origin_mass="mass", origin_fields=["income", "trend"], flows=pairs(), **FIELDS)

    data = read(-999, -666666666)
    coded, empty = data.snapshot.origins, read(np.nan, np.nan).snapshot.origins
    assert coded.mass.tolist() == empty.mass.tolist() == [10, 20, 30]
    np.testing.assert_equal(coded.attributes, empty.attributes)
    assert coded.attributes["trend"].tolist() == [-1, 0, 1]
    assert any("-999 was read as a code" in note for note in data.notes)


@pytest.mark.parametrize(("name", "page"), [("Łódź", "cp1250"), ("Αθήνα", "cp1253"), ("Genève", "utf-8")])
def test_an_id_in_the_wrong_encoding_is_never_taken_for_another_place(name, page):
    right, wrong = (name, "B", "C"), (name.encode(page).decode("cp1252"), "B", "C")
    inputs = {"origins": places(right), "flows": pairs(right), "unmatched": "skip"} | FIELDS
    costs = pairs(wrong).rename(columns={"flow": "distance"})
    for change in (
        {"flows": pairs(wrong)},
        {"origins": places(wrong)},
        {"destinations": places(wrong)},
        {"costs": costs},
    ):
        with pytest.raises(InputError, match=f"'{wrong[0]}' was read in the wrong encoding.*{page}"):
            FlowData(**inputs | change)
    with pytest.raises(InputError, match="wrong encoding"):
        FlowData(**inputs).geography.edited(origins=places(wrong))
    assert FlowData(**inputs | {"origins": places(wrong), "flows": pairs(wrong)}).total == 24
