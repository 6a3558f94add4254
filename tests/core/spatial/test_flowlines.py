"""Lines for a table of flows, against sums by hand."""

import pandas as pd
import pytest
from towns import TRIPS, ZONES, rows

from flowsim.core import InputError, flow_lines


def test_directed_two_way_and_net_lines():
    names = "origin", "destination", "flow"
    assert rows(flow_lines(TRIPS, ZONES, max_lines=2), *names) == [("01", "01", 50), ("01", "03", 40)]
    two_way = flow_lines(TRIPS, ZONES, direction="two_way")
    assert rows(two_way, *names) == [("01", "01", 50), ("02", "01", 40), ("01", "03", 80), ("02", "03", 30)]
    net = flow_lines(TRIPS, ZONES, direction="net")
    assert rows(net, *names, "backward", "_lon0", "_lon1") == [("02", "01", 20, 10, 1, 0), ("02", "03", 30, 0, 1, 2)]


def test_lines_between_two_layers_are_never_intrazonal():
    shops = ZONES.assign(lat=51.0)
    assert rows(flow_lines(TRIPS, ZONES, destinations=shops, intrazonal="exclude"), "_lat0", "_lat1") == [(50, 51)] * 6
    with pytest.raises(InputError, match="one layer"):
        flow_lines(TRIPS, ZONES, destinations=shops, direction="net")


def test_unknown_places_are_named_with_their_flow():
    with pytest.raises(InputError, match="4 rows with a flow of 110.*'3'.*UNMATCHED=skip"):
        flow_lines(TRIPS, ZONES[:2])
    assert flow_lines(TRIPS, ZONES[:2], unmatched="skip")["flow"].sum() == 90


def test_lines_of_one_period_from_trip_records():
    trips = pd.DataFrame({"origin": 1, "destination": [2, 2, 2, 3], "month": ["Sep 2018", *["Dec 2018"] * 3]})
    assert flow_lines(trips, ZONES, flow_period="month")["flow"].tolist() == [2, 1]
    with pytest.raises(InputError, match="PERIOD is '2017'"):
        flow_lines(trips, ZONES, flow_period="month", period="2017")


def test_all_periods_are_drawn_with_their_times():
    zones = pd.DataFrame({"id": ["A", "B"], "lon": [4.9, 5.1], "lat": [52.4, 52.1]})
    times = ["2025-08-01 08:10", "2025-08-01 08:50", "2025-08-01 09:05"]
    trips = pd.DataFrame({"origin": list("AAB"), "destination": list("BBA"), "when": times})
    lines = flow_lines(trips, zones, flow_period="when", period="all").sort_values("period")
    assert lines[["origin", "flow"]].to_numpy().tolist() == [["A", 2], ["B", 1]]
    assert lines["start_time"].dt.hour.tolist() == [8, 9]
    assert lines["end_time"].dt.hour.tolist() == [9, 10]
