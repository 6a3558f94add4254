"""Spreadsheet formulas: keeping text from being computed, and finding those that never were."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.parsers import expat

from ..errors import InputError
from ..runtime import checkpoint

_TEXT = "#text"
FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.,]*$)")  # What a spreadsheet would compute; not a signed number.


def as_text(text: str) -> str:
    """Text behind an apostrophe, if it needs one."""
    return f"'{text}" if FORMULA.match(text) else text


def from_text(text: str) -> str:
    """The reverse of ``as_text``."""
    return text[1:] if text.startswith("'") and FORMULA.match(text, 1) else text


def uncomputed(path: Path, sheet: str) -> list[tuple[int, int]]:
    """The row and column, from 0, of each formula with no stored value in an .xlsx sheet. Those read as empty."""
    try:
        return _uncomputed(path, sheet)
    except (zipfile.BadZipFile, expat.ExpatError, KeyError, StopIteration, ValueError) as error:
        raise InputError(f"'{path.name}' is damaged, or is no .xlsx workbook ({error}). Save it again.") from error


def _uncomputed(path: Path, sheet: str) -> list[tuple[int, int]]:
    """Go through the sheet's XML.

    A cell is written as ``<c r="B3"><f>10*3</f><v>30</v></c>``, where ``f`` is the formula and ``v`` its value. Each
    formula is listed, and is taken off the list when its value follows. Only a text (``t="str"``) may be empty.
    """
    with zipfile.ZipFile(path) as book:
        sheets = [attributes for tag, attributes in _tags(book, "xl/workbook.xml") if tag == "sheet"]
        ids = [value for attributes in sheets if attributes.get("name") == sheet for value in attributes.values()]
        links = (attributes for _, attributes in _tags(book, "xl/_rels/workbook.xml.rels"))
        target = next(link["Target"] for link in links if link.get("Id") in ids and "sheet" in link["Type"])
        part = target[1:] if target.startswith("/") else f"xl/{target}"
        if not re.search(rb"[<:]f[ >/]", book.read(part)):
            return []
        cells, row, column, is_text, previous = [], -1, -1, False, ""
        for tag, attributes in _tags(book, part):
            if tag == "row":
                row, column = int(attributes.get("r", row + 2)) - 1, -1
            elif tag == "c":
                letters, is_text = attributes.get("r", "").rstrip("0123456789")[::-1], attributes.get("t") == "str"
                column = sum(26**k * (ord(c) - 64) for k, c in enumerate(letters)) - 1 if letters else column + 1
            elif tag == "f":
                cells.append((row, column))
            elif (tag == "v" if is_text else (previous, tag) == ("v", _TEXT)) and cells[-1:] == [(row, column)]:
                cells.pop()
            previous = tag
    return cells


def _tags(book: zipfile.ZipFile, part: str) -> Iterator[tuple[str, dict[str, str]]]:
    """The name and attributes of each element that opens in an XML part, and ``_TEXT`` for text between them."""

    def refuse(*_: object) -> None:
        raise InputError(f"{book.filename} declares XML entities, which no spreadsheet does. Save it again.")

    found: list[tuple[str, dict[str, str]]] = []
    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler = refuse
    parser.StartElementHandler = lambda name, attributes: found.append((name.rpartition(":")[2], attributes))
    parser.CharacterDataHandler = lambda text: found.extend([] if text.isspace() else [(_TEXT, {})])
    with book.open(part) as file:
        while chunk := file.read(1 << 16):
            checkpoint()
            parser.Parse(chunk)
            yield from found
            found.clear()
