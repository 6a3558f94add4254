"""Road speeds as OpenStreetMap writes them."""

import pandas as pd
import pytest

from flowsim.core import InputError
from flowsim.core.inputs import Table
from flowsim.core.spatial.speeds import speeds


def read(values):
    return speeds(Table(pd.DataFrame({"id": range(len(values)), "maxspeed": values}), "ROADS"), "maxspeed", 44).tolist()


def test_maxspeed_has_its_openstreetmap_meanings():
    wanted = {"50": 50, "7,5": 7.5, "30 mph": 48.28032, "20mph": 32.18688, "10 knots": 18.52, "60 km/h": 60}
    wanted |= {"50;70": 50, "30 mph; 40": 40, "signals;80": 80, "none": 130, "walk": 6, "DE:zone:30": 30}
    wanted |= {"RO:urban": 50, "GB:nsl_single": 96.56064, "GB:zone20": 32.18688}
    wanted |= dict.fromkeys(["signals", "", None, "0", "N/A", "XX:unheard_of"], 44)
    assert read(list(wanted)) == pytest.approx(list(wanted.values()))


@pytest.mark.parametrize(("value", "message"), [("quick", "'quick' .feature 1."), ("-5", "negative")])
def test_other_text_is_refused(value, message):
    with pytest.raises(InputError, match=message):
        read(["30 mph", value])
