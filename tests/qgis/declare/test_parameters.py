"""The plain value of each kind of parameter, and the values that are refused."""

import processing
import pytest
from probe import received
from qgis.core import (
    QgsProcessingException,
)

from flowsim.flowsim_qgis import declare as p


@pytest.mark.parametrize(
    ("parameter", "given", "expected"),
    [
        (p.Flag("P", "", "", default=True), "no", False),
        (p.Flag("P", "", "", default=True), None, True),
        (p.Number("P", "", "", optional=True), None, None),
        (p.Number("P", "", "", integer=True), "3", 3),
        (p.Choice("P", "", "", choices=("a", "b")), None, "a"),
        (p.Choice("P", "", "", choices=("a", "b"), multiple=True), "b,a", ["b", "a"]),
        (p.Choice("P", "", "", choices=("a", "b"), optional=True), None, None),
        (p.Text("P", "", ""), 2018, "2018"),
        (p.Json("P", "", ""), '{"a": [1]}', {"a": [1]}),
    ],
)
def test_values(parameter, given, expected):
    assert received([parameter], P=given)["P"] == expected


@pytest.mark.parametrize(
    ("parameter", "given", "message"),
    [
        (p.Number("LIMIT", "", "", optional=True), {"LIMIT": "1,5"}, "must be a number"),
        (p.Flag("LIMIT", "", ""), {"LIMIT": "maybe"}, "must be one of"),
        (p.Json("LIMIT", "", ""), {"LIMIT": "{a: 1}"}, "not valid JSON"),
        (p.Flag("LIMIT", "", ""), {"limits": 1}, "no parameter limits. Did you mean LIMIT"),
    ],
)
def test_what_qgis_would_misread_is_refused(parameter, given, message):
    with pytest.raises(QgsProcessingException, match=message):
        received([parameter], **given)


def test_a_wrong_choice_is_answered_with_the_right_ones(small):
    with pytest.raises(QgsProcessingException, match="'double', but must be one of: none, production"):
        processing.run("flowsim:gravity", small | {"CONSTRAINT": "double"})
