"""What a dialog's log adds to messages, and its tables."""

import pandas as pd
import pytest
from qgis.PyQt.QtGui import QTextDocument

from flowsim.flowsim_qgis.algorithms.choosesites import ChooseSites
from flowsim.flowsim_qgis.algorithms.compare import Compare
from flowsim.flowsim_qgis.messages import table_as_html_and_text, with_labels

PARAMETERS = Compare()._parameters


@pytest.mark.parametrize(
    ("message", "labels"),
    [
        ("Set FLOW_VALUE, since FLOW_VALUE is empty.", "FLOW_VALUE is “Size of the flow”"),
        ("The origins' SEED is 'x'.", "SEED is “Random seed” under Advanced Parameters"),
        (
            "VALIDATION=spatial needs more origins for SKILL.",
            "VALIDATION is “Test on”, and spatial is “New areas”; SKILL is “Skill table” under Advanced Outputs",
        ),
    ],
)
def test_a_message_stays_whole_and_is_followed_by_the_labels(message, labels):
    assert with_labels(message, PARAMETERS) == f"{message}\nIn the dialog, {labels}."


@pytest.mark.parametrize(
    "message",
    ["Layer 'SEED' (ORIGINS) has no field 'the farm's AREA'.", "Cannot write C:\\AREA\\x or SKILL.csv.", "No CRS."],
)
def test_the_users_own_text_is_taken_for_no_parameter(message):
    assert with_labels(message, PARAMETERS) == message


def test_a_name_that_is_its_own_label_is_explained_only_for_a_choice():
    assert with_labels("Set GOAL.", ChooseSites.INPUTS) == "Set GOAL."
    assert with_labels("Try GOAL=coverage.", ChooseSites.INPUTS).endswith("coverage is “The most demand covered”.")


def test_a_table_keeps_its_columns_and_its_text():
    table = pd.DataFrame({"group": ["<b>A</b>", "B"], "n": [1, 2], "cpc": [0.123456, None], "rmse": [12345.6, 1.0]})
    markup, text = table_as_html_and_text(table, 4)
    document = QTextDocument()
    document.setHtml(markup)
    (shown,) = document.rootFrame().childFrames()
    assert (shown.rows(), shown.columns()) == (3, 4)
    assert " ".join(document.toPlainText().split()) == "group n CPC RMSE <b>A</b> 1 0.1235 12,346 B 2 1"
    assert text.splitlines()[1].split() == ["<b>A</b>", "1", "0.1235", "12,346"]
