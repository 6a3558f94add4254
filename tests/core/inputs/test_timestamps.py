"""Trip records go straight in: timestamps in any spelling, their unit, and quiet or missing periods."""

import numpy as np
import pandas as pd
import pytest

from flowsim.core import FlowData, InputError

ZONES = pd.DataFrame({"id": ["A", "B"], "lon": [4.9, 5.1], "lat": [52.4, 52.1]})


def read(times, **keywords):
    trips = pd.DataFrame({"o": "A", "d": "B", "when": times})
    ends = {"flow_origin": "o", "flow_destination": "d", "flow_period": "when"}
    return FlowData(origins=ZONES, origin_id="id", flows=trips, **ends, **keywords)


def totals(data):
    return {each.snapshot.period: each.flows.values.sum() for each in data.observed}


def service(first="2025-08-04", days=21, every="5min"):
    """A trip every few minutes from 06:00 to 22:00."""
    times = pd.date_range(first, pd.Timestamp(first) + pd.Timedelta(days=days), freq=every, inclusive="left")
    return times[(times.hour >= 6) & (times.hour < 22)]


TIMES = pd.DatetimeIndex(["2025-08-13 11:05", "2025-08-13 12:00", "2025-08-13 12:59", "2025-08-13 13:30"])
SECONDS = (TIMES - pd.Timestamp(0)) // pd.Timedelta(seconds=1)
FORMATS = [
    *("%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%dT%H:%M:%S+05:30", "%Y-%m-%d %H:%M:%S.%f-07"),
    *("%Y/%m/%d %H:%M:%S UTC", "%Y-%m-%d %H:%M:%S CEST", "%Y-%m-%dT%H:%M+02:00[Europe/Paris]", "%Y-%m-%dT%H"),
    *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%m/%d/%y %I %p", "%d.%m.%Y %H:%M", "%b %d, %Y, %I:%M %p"),
    *("%Y%m%dT%H%M%S", "%Y%m%d%H%M%S", "%Y%m%d%H", "%d%b%Y:%H:%M:%S", "%a, %d %b %Y %H:%M:%S +0100", "%Y-%m-%d %H"),
]
VALUES = [TIMES, TIMES.tz_localize("Asia/Kolkata"), SECONDS, SECONDS * 1000, SECONDS / 86400 + 25569]


@pytest.mark.parametrize("times", [*map(TIMES.strftime, FORMATS), *VALUES], ids=lambda times: str(times[0]))
def test_every_spelling_gives_the_same_hours(times):
    expected = {"2025-08-13 11:00": 1, "2025-08-13 12:00": 2, "2025-08-13 13:00": 1}
    assert totals(read(times, period_unit="hour")) == expected


@pytest.mark.parametrize(("unit", "spelling"), [("hour", "%Y-%m-%d %H:00"), ("day", "%Y-%m-%d"), ("week", "%G-W%V")])
def test_records_are_counted_as_pandas_counts_them(unit, spelling):
    times = service("2024-12-23")
    found = {period: total for period, total in totals(read(times, period_unit=unit)).items() if total}
    assert found == times.strftime(spelling).value_counts().to_dict()


def test_the_day_keeps_its_hours_when_the_clocks_change():
    local = service("2025-10-23", 7).tz_localize("Europe/London")
    expected = totals(read(local.tz_localize(None), period_unit="hour"))
    assert totals(read([time.isoformat() for time in local], period_unit="hour")) == expected


def test_times_in_utc_among_local_ones_are_moved_to_the_local_clock():
    local = service(days=5).tz_localize("America/New_York")
    mixed = [(time.tz_convert("UTC") if at % 2 else time).isoformat() for at, time in enumerate(local)]
    assert totals(read(mixed, period_unit="hour")) == totals(read(local, period_unit="hour"))


@pytest.mark.parametrize(
    ("days", "every", "unit"), [(2, "5min", "hour"), (5, "10s", "hour"), (60, "5min", "day"), (210, "2h", "week")]
)
def test_timestamps_with_no_unit_get_one_that_is_named(days, every, unit):
    times = service(days=days, every=every) + pd.Timedelta(seconds=1)
    data = read(times)
    assert data.periods == read(times, period_unit=unit).periods
    assert any(f"summed by {unit}" in note for note in data.notes)


def test_a_quiet_hour_is_zero_and_a_missing_day_or_hour_is_left_out():
    times = service()
    is_lost = (times.day == 12) | ((times.day == 14) & (times.hour == 9))
    data = read(times[~is_lost], period_unit="hour")
    found = totals(data)
    assert found["2025-08-13 03:00"] == 0
    assert not {"2025-08-12 03:00", "2025-08-12 09:00", "2025-08-14 09:00"} & set(found)
    assert any("2025-08-12, 2025-08-14 09:00" in note for note in data.notes)
    assert not data.warnings[:-1]


def test_a_day_that_never_has_flow_is_zero():
    times = service()
    found = totals(read(times[(times.weekday < 6) & (times.day != 12)], period_unit="day"))
    assert found["2025-08-10"] == 0
    assert "2025-08-12" not in found


def test_a_period_that_the_records_end_within_is_left_out():
    times = service()
    assert read(times[times < "2025-08-24 14:00"], period_unit="day").periods[-1] == "2025-08-23"
    assert read(times[times < "2025-08-22"], period_unit="week").periods == ["2025-W32", "2025-W33"]


@pytest.mark.parametrize(
    ("unit", "following", "typed", "label"),
    [
        ("hour", "2025-08-24 22:00", "2025-08-25T08:20", "2025-08-25 08:00"),
        ("day", "2025-08-25", "30/08/2025", "2025-08-30"),
        ("week", "2025-W35", "2025-09-03", "2025-W36"),
    ],
)
def test_a_typed_period_is_the_one_that_holds_it(unit, following, typed, label):
    geography = read(service(), period_unit=unit).geography
    later = geography.snapshot(typed)
    assert (geography.snapshot().period, later.period) == (following, label)
    assert later.time == np.round(later.time)


def test_hours_need_times_of_day():
    with pytest.raises(InputError, match="no times of day"):
        read(["2025-08-01", "2025-08-02"], period_unit="hour")
    with pytest.raises(InputError, match="Give a time too"):
        read(service(days=2), period_unit="hour").geography.snapshot("2025-08-09")
    with pytest.raises(InputError, match="25:61"):
        read(["2025-08-01 10:00", "2025-08-02 25:61"], period_unit="day")
