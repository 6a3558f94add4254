"""Whether the words around a matrix agree that its origins are in the rows.

::

    Commuters by home and workplace    <- a title: it counts if it names the rows or columns, or if nothing else does
               Place of work           <- above the headings: it names the columns
    Home       North    South          <- the corner names the rows. "Home / Work" names the columns too
    North      80       20
    South      30       10
    Rows are where people live.        <- a note: it counts if it names the rows or columns

Words never turn a matrix round. Where they point to the columns, or are unclear, the user is asked.
"""

import re
from collections.abc import Collection, Iterator
from enum import IntEnum
from typing import NamedTuple

from .find_matrix import MatrixLayout
from .sheets import TEXT, Sheet, label_key


class Stage(IntEnum):
    """Where a word puts a place along a move. Home comes before work, but after a place of birth."""

    START = 0
    HOME = 1
    END = 2


ROWS, COLUMNS = "rows", "columns"
_STAGE_WORDS = {
    Stage.START: r"orig\w*|from|sources?(?!:)|previous\w*|former\w*|prior|earlier|before|ago|last year|old|birth\w*"
    r"|born|send\w+|export(?:ers?|ing)|depart(?:ures?|ing|ed|s)?|leaving|start(?:s|ing)?|boarding|entry|pick ?up"
    r"|shippers?|suppliers?|productions?|van|von|herkomst\w*|vertrek\w*|herkunft\w*|quell\w*|départ|naissance"
    r"|desde|partenza|emigr\w+|outflows?",
    Stage.HOME: r"homes?|r[eé]sid\w+|live[sd]?|living|domicil\w*|woon\w*|wohn\w*|bostad\w*|bosted\w*|bopæl\w*"
    r"|sleeps?",
    Stage.END: r"dest\w*|to|into|targets?|current\w*|present|now|new(?= (?:home|resid|addr))|receiv\w+|recipients?"
    r"|import(?:ers?|ing)|arriv\w+|end(?:s|ing)?|alighting|exit|drop ?off|attractions?|enumeration|work(?:s|ed|ing)?"
    r"|work(?:place|site)s?|job|employ(?:ment|ers?|ed)|offices?|schools?|colleges?|universit\w+|study|studies|attend\w*"
    r"|hospitals?|treat(?:ment|ed)|providers?|pharmac(?:y|ies)|stores?|shops?|naar|nach|bestemming\w*|vestiging\w*"
    r"|werk\w*|arbeits\w*|ziel\w*|schul\w*|travail|école|trabajo|hacia|lavoro|trabalho|arbets\w*|arbeids\w*|arbejds\w*"
    r"|immigr\w+|inflows?|host|asylum|jobs(?= (?:in|at))",
}
_CLAUSE_END = r"(?: the (?:top|side|left|page)|(?=\s*[,;:).=]|$| and\b))"
_AXIS_WORDS = {
    ROWS: rf"\b(?:rows?|down{_CLAUSE_END}|the (?:left|side)|vertical\w*|zeilen?|rij(?:en)?|lignes?|filas?)\b|[↓▼]",
    COLUMNS: rf"\b(?:col(?:umn)?s?|across{_CLAUSE_END}|the top|on top|horizontal\w*|spalten?|kolom(?:men)?|colonnes?"
    r"|columnas?)\b|(?:[→►]|->)(?=\s*(?:$|[,;)/\\])|.*[↓▼])",
}
_STAGE = re.compile("|".join(rf"\b(?P<{stage.name}>{words})\b" for stage, words in _STAGE_WORDS.items()))
_AXIS = re.compile("|".join(rf"(?P<{axis}>{words})" for axis, words in _AXIS_WORDS.items()))
# Phrases that have such words, but name no side.
_IDIOMS = re.compile(
    r"\b(?:(?:journey|travel|trip|commut)\w*[ -]to[ -](?:work|school)|(?:work|school) (?:trips|journeys|travel|year)"
    r"|(?:add|sum|due|refer|round|equal|subject)\w*(?: up)? to|(?:from|to)(?= \d)|years old|working[ -]age|row labels"
    r"|column labels)\b"
)
_BETWEEN_CLAUSES = re.compile(r"[/\\|,;\n→↓]|\.\s|-|\b(?:by|and|vs|versus|x)\b|(?<=home) to |(?<=residence) to ")
_TWO_SIDES = re.compile(r"([^/\\]+?)\s*[/\\]\s*([^/\\]+)")
_ABBREVIATIONS = {"o": "origin", "d": "destination", "por": "residence", "pow": "work"}
_NO_ROLE = re.compile(r"\b(id|code|name|zones?|taz|area|region|country|i|j|rows?|col(umn)?s?|\d+)\b", re.IGNORECASE)
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_MAX_HEADING_LENGTH = 50
_LABELS_COMPARED = 20


class _Mention(NamedTuple):
    """One end of a move, as a text names it."""

    stage: Stage
    year: int  # as in "residence in 2015", or 0
    text: str


def doubtful_text(sheet: Sheet, layout: MatrixLayout) -> str:
    """A text by which the origins may be in the columns, or ``""``."""
    named = {ROWS: _shared_by(layout.rows.values()), COLUMNS: _shared_by(layout.columns.values())}
    titles = []
    for text, axis, is_above in _texts(sheet, layout):
        mentions = _mentions(text)
        if mentions and _AXIS.search(_plain(text)):
            if not (stated := _stated(text)):
                return text
            for each, mention in stated:
                named[each].append(mention)
        elif axis == ROWS and (sides := _TWO_SIDES.fullmatch(text)):
            found = [_mentions(_ABBREVIATIONS.get(side.casefold(), side)) for side in sides.groups()]
            if not any(found) and _are_unknown_ends(sides, layout):
                return text
            for each, side in zip((ROWS, COLUMNS), found, strict=True):
                named[each] += [mention._replace(text=text) for mention in side[:1]]
        elif axis == ROWS or (axis == COLUMNS and len(mentions) == 1):
            named[axis] += mentions[:1]
            named[COLUMNS] += mentions[1:][-1:]
        elif mentions and is_above:
            titles.append(mentions)
    if named[ROWS] or named[COLUMNS]:
        return _against_rows(named[ROWS], named[COLUMNS])
    # A title tends to name the rows first.
    return next(filter(None, (_against_rows(each[:1], each[1:][-1:]) for each in titles)), "")


def _are_unknown_ends(sides: re.Match[str], layout: MatrixLayout) -> bool:
    """Whether a corner such as ``Buyer \\ Seller`` tells two roles of the same places apart."""
    first, second = map(label_key, sides.groups())
    is_square = not set(map(label_key, layout.rows.values())).isdisjoint(map(label_key, layout.columns.values()))
    return is_square and first != second and not _NO_ROLE.search(sides[0])


def _against_rows(rows: list[_Mention], columns: list[_Mention]) -> str:
    """The text of a mention that does not fit with moves from the rows to the columns, or ``""``."""
    against = [each for each in rows if each.stage == Stage.END]
    for column in columns:
        follows_rows = any(row.stage == Stage.START or 0 < row.year < column.year for row in rows)
        if column.stage == Stage.START or (column.stage == Stage.HOME and not follows_rows):
            against.append(column)
    return against[0].text if against else ""


def _texts(sheet: Sheet, layout: MatrixLayout) -> Iterator[tuple[str, str | None, bool]]:
    """Each text around the figures, the axis that it names by where it stands, and whether it is above the figures."""
    header, stub, rows = layout.header, layout.stub, layout.rows
    start, corner = min(rows), _mentions(sheet.text(header, stub))
    # With a heading under it, as pandas writes one, the corner names the columns.
    has_lower_corner = any(_mentions(sheet.text(row, stub)) for row in range(header + 1, start))
    for row in range(len(sheet.kinds)):
        width = stub if row in rows else stub + 1 if row == header else None
        cells = (sheet.kinds[row, :width] == TEXT).nonzero()[0].tolist()
        for column in cells:
            text, axis = sheet.text(row, column), None
            if row in rows:  # Left of the labels, a heading stands only once. Names of places stand in every row.
                axis = ROWS if (sheet.kinds[start:, column] == TEXT).sum() <= 2 else None
            elif (header - 2 <= row < start and column > stub) or (row == header and has_lower_corner):
                axis = COLUMNS
            elif header <= row < start or (row == header - 1 and len(cells) > 1):
                axis = ROWS
            elif row == header - 1 and len(text) <= _MAX_HEADING_LENGTH and len(mentions := _mentions(text)) == 1:
                # Alone above the corner, it heads the rows, unless the corner does.
                axis = ROWS if not corner else COLUMNS if mentions[0][:2] != corner[0][:2] else None
            if axis or row not in rows:
                yield text, axis, row < start


def _plain(text: str) -> str:
    """A text in lower case, with the words of ``homeZone`` and ``home_zone`` apart, and without idioms."""
    return _IDIOMS.sub(" ", re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", text).lower())


def _mentions(text: str) -> list[_Mention]:
    """The ends that a text names, in order. "Previous residence" is one end, and not two."""
    return [each for clause in _BETWEEN_CLAUSES.split(_plain(text)) for each in _in_clause(clause, text)]


def _in_clause(clause: str, text: str) -> list[_Mention]:
    stages = list(dict.fromkeys(Stage[str(match.lastgroup)] for match in _STAGE.finditer(clause)))
    year = _YEAR.search(clause)
    return [
        _Mention(each, int(year[0]) if year else 0, text) for each in stages if each != Stage.HOME or len(stages) == 1
    ]


def _stated(text: str) -> list[tuple[str, _Mention]]:
    """The ends that a text puts in the rows or the columns, as in "origins across, destinations down"."""
    mentions, axes = _mentions(text), [str(match.lastgroup) for match in _AXIS.finditer(_plain(text))]
    if len(mentions) == len(axes):
        return list(zip(axes, mentions, strict=True))
    stated: list[tuple[str, _Mention]] = []
    for clause in _BETWEEN_CLAUSES.split(_plain(text)):
        mentions, axes = _in_clause(clause, text), [str(match.lastgroup) for match in _AXIS.finditer(clause)]
        if len(mentions) == len(axes):
            stated += zip(axes, mentions, strict=True)
    return stated


def _shared_by(labels: Collection[str]) -> list[_Mention]:
    """The end that most labels of an axis name, as "to North" and "to South" do."""
    first = [_mentions(label)[:1] for label in list(labels)[:_LABELS_COMPARED]]
    for stage in Stage:
        alike = [each[0] for each in first if each and each[0].stage == stage]
        if len(alike) > max(1, len(first) / 2):
            return alike[:1]
    return []
