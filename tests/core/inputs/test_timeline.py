"""Time is measured in usual steps, however the observed periods are spaced."""

import pytest

from flowsim.core.inputs import parse_periods
from flowsim.core.inputs.parsing.timeline import Timeline


@pytest.mark.parametrize(
    ("observed", "typed", "step", "time"),
    [
        ([2010, 2015, 2020], 2021, 3, 2.2),
        ([2010, 2015, 2020], 2030, 4, 4),
        ([2010, 2015, 2020], 2012, 0, 0.4),
        ([2010, 2011, 2015, 2020], 2020, 3, 2.5),
        (["2018-01", "2018-02", "2018-04"], "2018-04", 2, 3),
        (["2018-01", "2018-02", "2018-04"], "2019-01", 11, 12),
        (["2018-03-05", "2018-03-12", "2018-03-26"], "2018-04-02", 3, 4),
        ([2020], 2023, 3, 3),
    ],
)
def test_a_period_s_time_counts_the_gaps(observed, typed, step, time):
    timeline = Timeline(parse_periods(observed, "here")[1])
    period, found = timeline.locate(timeline.parse(typed))
    assert (found, timeline.time(period, found)) == (step, pytest.approx(time))
