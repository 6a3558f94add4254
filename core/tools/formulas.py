"""Spreadsheet formulas: keeping text from being computed, and finding those that never were."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from ..runtime import checkpoint

FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.,]*$)")  # What a spreadsheet would compute; not a signed number.


def as_text(text: str) -> str:
    """Text behind an apostrophe, if it needs one."""
    return f"'{text}" if FORMULA.match(text) else text


def uncomputed(path: Path, sheet: str) -> list[tuple[int, int]]:
    """The row and column, from 0, of each formula with no stored value in an .xlsx sheet. GDAL reads those as empty."""
    with zipfile.ZipFile(path) as book:
        sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        ids = [value for each in sheets if each.get("name") == sheet for value in each.attrib.values()]
        links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
        target = next(
            link.attrib["Target"] for link in links if link.get("Id") in ids and "sheet" in link.attrib["Type"]
        )
        part = target[1:] if target.startswith("/") else f"xl/{target}"
        if not re.search(rb"[<:]f[ >/]", book.read(part)):
            return []
        cells, row = [], -1
        with book.open(part) as file:
            for _, element in ElementTree.iterparse(file):
                if not element.tag.endswith("}row"):
                    continue
                checkpoint()
                row, column = int(element.get("r", row + 2)) - 1, -1
                for cell in element:
                    letters = cell.get("r", "").rstrip("0123456789")[::-1]
                    column = sum(26**k * (ord(c) - 64) for k, c in enumerate(letters)) - 1 if letters else column + 1
                    value = cell.findtext("{*}v")
                    # A formula whose result is the empty text has been computed.
                    if not value and cell.find("{*}f") is not None and (value is None or cell.get("t") != "str"):
                        cells.append((row, column))
                element.clear()
    return cells
