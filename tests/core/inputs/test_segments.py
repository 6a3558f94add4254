"""Reading flows by segment."""

import numpy as np
import pandas as pd
import pytest

from flowsim.core import InputError
from tests.support.modes import modes

WORLD = modes(12)
TOTALS = WORLD.trips.groupby("mode")["trips"].sum().to_dict()


def totals(data):
    return {name: data.segment(name).total for name in data.segments}


def with_total(trips, field, label, by):
    return pd.concat([trips, trips.groupby(by, as_index=False)["trips"].sum().assign(**{field: label})])


def test_segments_add_up_to_the_pooled_flows():
    data = WORLD.data()
    assert totals(data) == TOTALS
    assert data.total == WORLD.data(flow_segment=None).total
    assert not any("repeats a pair" in note for note in data.notes)


@pytest.mark.parametrize("label", ["Total", "all", "All modes", "0"])
def test_a_total_beside_its_parts_is_left_out(label):
    data = WORLD.data(with_total(WORLD.trips, "mode", label, ["from", "to"]))
    assert totals(data) == TOTALS
    assert data.total == sum(TOTALS.values())


def test_totals_of_another_field_count_once_in_each_segment():
    by_sex = pd.concat([WORLD.trips.assign(sex=sex) for sex in ("F", "M")])
    trips = with_total(with_total(by_sex, "sex", "Total", ["from", "to", "mode"]), "mode", "All", ["from", "to", "sex"])
    assert totals(WORLD.data(trips)) == {name: 2 * total for name, total in TOTALS.items()}


def test_a_wide_table_reads_as_the_long_one_and_says_what_its_total_leaves_over():
    wide = WORLD.trips.pivot_table("trips", ["from", "to"], "mode", "sum", 0)
    wide = wide.assign(all=wide.sum(axis=1)).reset_index()
    data = WORLD.data(wide, flow_value=None, flow_segment=None, flow_segment_fields=["all", "car", "FOOT"])
    assert totals(data) == {name: TOTALS[name] for name in ("car", "foot")}
    assert any(f"It is {TOTALS['taxi']} more" in note for note in data.notes)


def test_trip_records_numbers_and_empty_segments():
    ages = {"car": 10, "foot": 5, "taxi": None}
    records = WORLD.trips.loc[WORLD.trips.index.repeat(WORLD.trips["trips"])]
    data = WORLD.data(records.assign(mode=records["mode"].map(ages)).drop(columns="trips"), flow_value=None)
    assert list(totals(data).items()) == [("5", TOTALS["foot"]), ("10", TOTALS["car"]), ("(empty)", TOTALS["taxi"])]


@pytest.mark.parametrize("absent", ["zero", "unknown"])
def test_places_that_one_segment_lacks_are_zeros_and_not_unobserved(absent):
    trips = WORLD.trips[(WORLD.trips["mode"] != "foot") | WORLD.trips["from"].isin(["Z00", "Z01", "Z02", "Z03"])]
    data = WORLD.data(trips, absent=absent)
    assert data.segment("foot").observed[0].usable_count == data.observed[0].usable_count == 12 * 11


def test_a_place_that_all_segments_lack_is_unobserved_in_each():
    data = WORLD.data(WORLD.trips[WORLD.trips["from"] != "Z03"])
    assert np.flatnonzero(data.segment("taxi").observed[0].unobserved_places("origin")).tolist() == [3]


def test_an_empty_flow_is_unknown_in_its_own_segment_alone():
    trips = WORLD.trips.assign(trips=WORLD.trips["trips"].mask(WORLD.trips.index == 0))
    assert [len(each.unknown) for each in WORLD.data(trips).observed[0].segments.values()] == [1, 0, 0]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"flows": WORLD.trips.assign(mode=np.arange(len(WORLD.trips)) % 31)}, "31 segments .* limit is 30"),
        ({"flows": WORLD.trips.assign(mode="")}, "empty in every row"),
        ({"flows": WORLD.trips.replace({"mode": {"taxi": "all"}})}, "'all' that is not the total"),
        ({"flow_segment": "from"}, "also holds the flows' places"),
        ({"flow_segment": "kind"}, "no field 'kind' \\(FLOW_SEGMENT\\)"),
        ({"flow_segment": None, "flow_segment_fields": ["trips"]}, "leave FLOW_VALUE out"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(InputError, match=message):
        WORLD.data(**keywords)
