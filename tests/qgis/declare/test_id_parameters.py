"""An id parameter in the Toolbox: one field as plain text, as released scripts and models give it, or several."""

import pytest
from probe import frame, layer, run

FLOWS = "None?field=a:string&field=b:string&field=c:string&field=d:string&field=flow:integer"


@pytest.mark.parametrize("name", ["id", "code;2020", "code, 2020"])
@pytest.mark.parametrize("origin", ["a;b", "A; B", ["a", "b"]])
def test_one_field_as_text_beside_several(name, origin):
    zones = layer("Point?crs=EPSG:4326&field=x:string", [("04013", "Point(5 52)"), ("11001", "Point(5.1 52)")])
    zones.dataProvider().renameAttributes({0: name})
    zones.updateFields()
    flows = layer(FLOWS, [("4", "13", "11", "1", 7), ("11", "1", "4", "13", 2)])
    for given in (name, [name]):
        lines = run(
            "flowlines", ORIGINS=zones, ORIGIN_ID=given, FLOWS=flows, FLOW_ORIGIN=origin, FLOW_DESTINATION="c;d"
        )
        assert sorted(frame(lines).values.tolist()) == [["04013", "11001", 7], ["11001", "04013", 2]]
