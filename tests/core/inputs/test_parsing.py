"""Numbers, ids and periods as people write them."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from flowsim.core import InputError
from flowsim.core.inputs import Ids, Notation, Table, parse_numbers, parse_periods
from flowsim.core.inputs.parsing import Timeline, select

NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", " 2 ", "+3", "1e3", "", None], [1, 2, 3, 1000, NAN, NAN]),
        (["12,5", "3", "1,234"], [12.5, 3, 1.234]),
        (["12.5", "3", "1.234", ".5"], [12.5, 3, 1.234, 0.5]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1.234.567", "1.234", "12"], [1234567, 1234, 12]),
        (["1,234,567", "12,34,567"], [1234567, 1234567]),
        (["1 234", "1\u00a0234,5", "2\u202f000", "1'000", "\u22123"], [1234, 1234.5, 2000, 1000, -3]),
        (["1 234,567", "1,234"], [1234.567, 1.234]),
        (["0,125", "1,250", "1,5E+03"], [0.125, 1.25, 1500]),
        (["1,234", "567"], [1234, 567]),
        ([Decimal("1.234"), Decimal("5"), Decimal("NaN")], [1.234, 5, NAN]),
        (["1.234", "103.002", "0"], [1.234, 103.002, 0]),
        (["1.234", "56789"], [1.234, 56789]),
        (["7", *(f"{k}.500" for k in range(1, 30))], [7, *range(1500, 30000, 1000)]),
        ([1.234, 5, "d", "7"], [1.234, 5, NAN, 7]),
        (["4", "*", "d", "<5", "..", ":", "(D)", "[c]", "N/A", "#N/A", "NULL", "nan"], [4] + [NAN] * 11),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(parse_numbers(cells, "here").values, expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.234", "567"], "ambiguous.*1234.*DECIMAL_MARK"),
        (["1,234", "5,678"], "ambiguous"),
        (["1,234", "5.678", "9"], "ambiguous"),
        (["1.5", "2,5"], "mixes"),
        ([*(f"{k}.5" for k in range(2000)), "2,5"], "mixes"),
        (["1", "many"], r"'many' \(feature 1\)"),
        *(([cell], "not numbers") for cell in ("1_2", "12%", "1 2", "1,2,3", "5-9", date(2018, 1, 1))),
    ],
)
def test_unreadable_numbers_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        parse_numbers(cells, "here")


def test_ambiguous_numbers_follow_the_setting_or_the_other_fields():
    frame = pd.DataFrame({"mass": ["1.234", "5.678"], "lon": ["4,5", "5,25"]})
    table = Table(frame, "INPUT")
    assert table.numbers("mass").values.tolist() == [1234, 5678]
    assert "'1.234' was read as 1234" in table.notes[0]
    assert Table(frame, "INPUT", notation=Notation("point")).numbers("mass").values.tolist() == [1.234, 5.678]


def test_decimal_points_elsewhere_do_not_turn_thousands_into_fractions():
    frame = pd.DataFrame({"mass": ["1.234", "5.678", "14.385", "812"], "lon": "4.5"})
    with pytest.raises(InputError, match="ambiguous"):
        Table(frame, "INPUT").numbers("mass")


def test_ids_match_however_they_are_spelt():
    ids = Ids.of([1001, 20, 3])
    assert ids.values.tolist() == [3, 20, 1001]
    assert (
        ids.find([1001.0, "1001 ", "01001", "1001.0", np.int32(1001), "1001x", "", None]).tolist() == [2] * 5 + [-1] * 3
    )


def test_two_spellings_in_one_layer_stay_two_ids():
    ids = Ids.of(["01", "1", "001", "2"])
    assert ids.values[ids.find(["01", 1, 1.0, "02"])].tolist() == ["01", "1", "1", "2"]
    assert ids.find(["0001"]).tolist() == [-1]


def test_long_ids_keep_every_digit():
    ids = Ids.of([2**60, 2**60 + 1])
    assert ids.find([str(2**60 + 1), 2**60]).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("labels", "following", "seasons"),
    [
        (["8", "9", "10"], 11, 1),
        ([1970.0, 1975.0], 1980, 1),
        (["wave 9", "wave 10"], "wave 11", 1),
        (["wave-98", "wave-99"], "wave-100", 1),
        (["2017JJ00", "2018JJ00"], "2019JJ00", 1),
        (["2017-2018", "2018-2019"], "2019-2020", 1),
        (["2010-11", "2011-12"], "2012-13", 1),
        (["1997/98", "1998/99"], "1999/00", 1),
        (["2005-2009", "2010-2014"], "2015-2019", 1),
        (["2011-11", "2011-12"], "2012-01", 12),
        (["2018-9", "2018-10"], "2018-11", 12),
        (["Sep 2018", "Oct 2018", "Nov 2018", "Dec 2018"], "Jan 2019", 12),
        (["Dec-17", "Jan-18"], "2018-02", 12),
        (["12/2017", "1/2018"], "2018-02", 12),
        (["2018.9", "2018.10"], "2018-11", 12),
        (["2018M09", "2018MM10"], "2018-11", 12),
        ([201711, 201712], 201801, 12),
        (["Q4 2017", "2018Q1", "2018KW02"], "2018Q3", 4),
        (["2017H2", "2018H1"], "2018H2", 1),
        (["2018-W51", "2018-W52"], "2019-W01", 1),
        (["2018-01-31", "2018-02-28"], "2018-03-31", 12),
        (["2017-10-01", "2018-01-01"], "2018-04-01", 4),
        (["01/12/2017", "01/01/2018"], "2018-02-01", 12),
        (["12/1/2017", "1/1/2018"], "2018-02-01", 12),
        (["31/01/2018", "01/02/2018"], "2018-02-02", 1),
        (["1/31/18", "2/1/18"], "2018-02-02", 1),
        (["02.01.2018", "03.01.2018"], "2018-01-04", 1),
        (["30 April 2018", "May 1, 2018", "2-May-18"], "2018-05-03", 1),
        ([20180130, 20180131], "2018-02-01", 1),
        ([43528, 43535], "2019-03-18", 1),
        (["2.018", "2 019", "2,020"], 2021, 1),
        (["1.999", "2.000", "2.001"], 2002, 1),
        (["1.000", "2.000", "3.000"], 4, 1),
        (["2018-01-01 11:00 AM", "2018-01-01 12:00 PM", "2018-01-01T13:00:00Z"], "2018-01-01 14:00:00", 1),
        ([date(2017, 7, 1), datetime(2018, 7, 1), pd.Timestamp(2019, 7, 1)], "2020-07-01", 1),
    ],
)
def test_periods_sort_in_time_and_count_on(labels, following, seasons):
    codes, periods = parse_periods(labels[::-1], "here")
    assert codes.tolist() == list(range(len(labels)))[::-1]
    timeline = Timeline(periods)
    period, step = timeline.locate(None)
    assert (period.label, step, timeline.seasons) == (following, len(labels), seasons)
    assert timeline.locate(timeline.parse(following))[1] == len(labels)
    assert [timeline.locate(timeline.parse(label))[1] for label in labels] == list(range(len(labels)))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["before", "after"], "'after', 'before' cannot be put in time order"),
        (["Jan", "Feb"], "time order"),
        (["2018-02-30"], "time order"),
        (["2018-13", "2018-12"], "time order"),
        (["03/04/2018", "05/06/2018"], "'03/04/2018' is ambiguous"),
        (["13/04/2018", "04/13/2018"], "time order"),
        (["2018", "2018-01"], "different lengths"),
        (["2018", "2018-02"], "different lengths"),
    ],
)
def test_periods_that_cannot_be_ordered_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        select(parse_periods(labels, "here")[1], "as_is", None, None, "here", [])


@pytest.mark.parametrize(
    ("days", "unit", "expected"),
    [
        (pd.date_range("2018-01-02", "2018-04-29"), "month", ["2018-02", "2018-03"]),
        (pd.bdate_range("2018-09-01", "2019-03-31"), "quarter", ["2018Q4", "2019Q1"]),
        (pd.date_range("2017-01-01", "2018-12-31", freq="W-WED"), "year", [2017, 2018]),
        (pd.date_range("2017-03-01", periods=9, freq="3MS"), "year", [2017, 2018]),
    ],
)
def test_a_group_is_complete_by_the_rhythm_of_the_data(days, unit, expected):
    _, groups = select(parse_periods(days.tolist(), "here")[1], unit, None, None, "here", [])
    assert [group.label for group in groups] == expected


@pytest.mark.parametrize("cell", [[1, 2], {"a": 1}, np.array([1, 2])], ids=["list", "dict", "array"])
@pytest.mark.parametrize("reader", ["numbers", "labels", "periods"])
def test_a_cell_with_several_values_is_refused_by_its_field(reader, cell):
    for rows in (3, 1500):
        table = Table(pd.DataFrame({"other": ["x"] * rows, "odd": [cell] * rows}), "FLOWS")
        assert len(table.labels("other")[0]) == rows
        with pytest.raises(InputError, match="field 'odd' must hold one value in each cell"):
            getattr(table, reader)("odd")


def test_fractions_that_lost_their_zeros_are_never_taken_for_thousands():
    fractions = [f"{n}.{n}{n % 9 + 1}" for n in range(10, 40)]
    with pytest.raises(InputError, match="ambiguous"):
        parse_numbers(["5", *fractions], "x")
    assert parse_numbers(["5", "1.230", *fractions], "x").values[:3].tolist() == [5, 1230, 10102]


def test_an_id_with_a_thousands_separator_is_not_another_place():
    assert Ids.of([1, 2, 1000]).find(["1,000", "1.000", "2.000", "1.0"]).tolist() == [-1, -1, 1, 0]


@pytest.mark.parametrize(
    ("dates", "spelling"),
    [
        (pd.date_range("2018-03-28", periods=9), "%y-%m-%d"),
        (pd.date_range("2018-11-01", periods=4, freq="MS"), "%y/%m/%d"),
        (pd.date_range("2018-03-28", periods=9), "%b-%d"),
    ],
)
def test_days_are_never_taken_for_years_of_two_digits(dates, spelling):
    with pytest.raises(InputError, match="4 digits"):
        parse_periods(dates.strftime(spelling).tolist(), "x")


def test_years_of_two_digits_are_read():
    def starts(labels, **keywords):
        return [int(period.start / 12) for period in parse_periods(labels, "x", **keywords)[1]]

    assert starts([f"31/12/{year}" for year in range(10, 20)]) == list(range(2010, 2020))
    assert starts([f"15/06/{year}" for year in range(10, 20)], date_order="day_first") == list(range(2010, 2020))
    assert starts([f"{day}/06/18" for day in range(15, 22)]) == [2018] * 7
    assert starts([f"Mar-{year:02}" for year in range(1, 26)]) == list(range(2001, 2026))
