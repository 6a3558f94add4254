"""Tables that are too long for a spreadsheet are refused before the work."""

import processing
import pytest
from probe import frame
from qgis.core import QgsProcessingException

from flowsim import core
from flowsim.flowsim_qgis.write import formats


@pytest.mark.parametrize("algorithm", ["gravity", "allocate", "predict", "scenario", "massinradius"])
def test_the_rows_are_counted_exactly_and_first(algorithm, small, tmp_path, monkeypatch):
    zones, model = small["ORIGINS"], str(tmp_path / "a.flowsim")
    places = {name: value for name, value in small.items() if "FLOW" not in name} | {"DECAY_VALUE": 1}
    if algorithm in ("predict", "scenario"):
        processing.run("flowsim:allocate", places | {"MODEL": model})
    work, output, parameters = {
        "gravity": ("compare", "PREDICTIONS", small | {"VALIDATION": "pairs"}),
        "allocate": ("allocate", "PAIRS", places | {"MAX_DISTANCE": 240}),
        "predict": ("predict", "PAIRS", {"MODEL": model, "ORIGINS": zones}),
        "scenario": ("scenario", "PAIRS", {"MODEL": model, "CLOSE": "02"}),
        "massinradius": ("mass_in_radius", "OUTPUT", {"INPUT": zones, "SOURCE": zones, "FIELD_NAME": "near"}),
    }[algorithm]
    parameters[output] = str(tmp_path / "a.xlsx")
    rows = len(frame(processing.run(f"flowsim:{algorithm}", parameters)[output]))

    monkeypatch.setattr(core, work, lambda *_, **__: 1 / 0)
    for limit, error in {rows: "ZeroDivisionError", rows - 1: f"{output} has too many rows"}.items():
        monkeypatch.setattr(formats, "MAX_SHEET_ROWS", limit)
        with pytest.raises(QgsProcessingException, match=error):
            processing.run(f"flowsim:{algorithm}", parameters)
