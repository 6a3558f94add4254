"""Keeping text from being computed when a spreadsheet opens a CSV file."""

import re

FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.,]*$)")  # What a spreadsheet would compute; not a signed number.


def as_text(text: str) -> str:
    """Text behind an apostrophe, if it needs one."""
    return f"'{text}" if FORMULA.match(text) else text
