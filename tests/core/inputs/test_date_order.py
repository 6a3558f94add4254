"""DATE_ORDER. Each result is compared with that of the same dates written as year-month-day."""

import pandas as pd
import pytest

from flowsim.core import FlowData, InputError, allocate, compare, flow_lines, predict, scenario, skill
from flowsim.core.inputs import parse_periods

ZONES = pd.DataFrame({"id": list("ABCD"), "mass": [9, 4, 2, 6], "lon": [4.9, 5.1, 4.5, 5], "lat": [52.4, 52, 51.9, 53]})
FIELDS = {"flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow", "flow_period": "day"}
PLACES = {"origin_id": "id", "origin_mass": "mass", "origin_period": "day"}
ISO = {"day_first": "2018-{:02}-01", "month_first": "2018-01-{:02}"}
OPEN = "01/{:02}/2018"


def flows(spelling):
    rows = [
        (origin, destination, spelling.format(n), 20 + n * (1 + i) + 7 * j)
        for n in range(3, 10)
        for i, origin in enumerate("ABCD")
        for j, destination in enumerate("ABCD")
    ]
    return pd.DataFrame(rows, columns=["origin", "destination", "day", "flow"])


def zones(spelling):
    return pd.concat([ZONES.assign(day=spelling.format(n), mass=ZONES["mass"] + n) for n in range(3, 13)])


def data(spelling, **keywords):
    return FlowData(origins=zones(spelling), flows=flows(spelling), **PLACES, **FIELDS, **keywords)


def test_dates_that_show_nothing_ask_for_the_order():
    with pytest.raises(InputError, match="'01/03/2018' is ambiguous.*DATE_ORDER"):
        data(OPEN)
    with pytest.raises(InputError, match="day_first, month_first"):
        data(OPEN, date_order="dmy")


@pytest.mark.parametrize("order", ISO)
def test_a_saved_model_remembers_the_order_for_typed_periods_and_new_tables(order, tmp_path):
    results = []
    for spelling, keywords in ((OPEN, {"date_order": order}), (ISO[order], {})):
        fitted = data(spelling, first_period=spelling.format(4), **keywords)
        assert len(fitted.periods) == 6
        compare(fitted, models=["gravity"]).save(path := tmp_path / "model.flowsim")
        results.append(predict(path, origins=zones(spelling), period=spelling.format(11)).pairs.drop(columns="period"))
    # The last model was fitted with no order, so the forecast gives it.
    later = {"origins": zones(OPEN), "period": OPEN.format(11), "date_order": order}
    results.append(predict(path, **later).pairs.drop(columns="period"))
    for result in results[1:]:
        pd.testing.assert_frame_equal(result, results[0])
    assert scenario(path, close="A", **later).period == ISO[order].format(11)


@pytest.mark.parametrize("order", ISO)
def test_the_tools_read_dates_in_that_order(order):
    lines = flow_lines(flows(OPEN), ZONES, **FIELDS, period=ISO[order].format(5), date_order=order)
    assert lines["flow"].min() == 25
    with pytest.raises(InputError, match="PERIOD.*DATE_ORDER"):
        flow_lines(flows(ISO[order]), ZONES, **FIELDS, period=OPEN.format(5))
    assert flow_lines(flows(ISO[order]), ZONES, **FIELDS, period=OPEN.format(5), date_order=order).equals(lines)
    table = flows(OPEN).assign(guess=30)
    assert skill(table, "flow", "guess", time="day", date_order=order).best == "guess"
    shares = allocate(origins=zones(OPEN), **PLACES, decay_value=2, date_order=order)
    assert shares.total() == pytest.approx(ZONES["mass"].sum() + 4 * 12)


def test_the_order_outranks_a_likely_reading_but_not_a_certain_one():
    def days(texts, order, notes=None):
        return [pd.Timestamp.fromordinal(int(each.day)).day for each in parse_periods(texts, "", notes, order)[1]]

    assert days(["01/03/2017", "01/04/2018"], "auto") == [1, 1]
    assert days(["01/03/2017", "01/04/2018"], "month_first") == [3, 4]
    assert days(["01.03.2018", "01.04.2018"], "month_first") == [3, 4]
    assert days(["02/03/2018", "13/03/2018"], "month_first", notes := []) == [2, 13]
    assert "in spite of DATE_ORDER" in notes[0]
