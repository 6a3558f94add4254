"""The strict reader of text tables: encodings, separators, headers, notes, and files that are damaged."""

import random
import re

import pandas as pd
import pytest

from flowsim.core import runtime
from flowsim.core.errors import InputError
from flowsim.core.inputs import Table
from flowsim.core.inputs.parsing.filetables import read_text_table
from flowsim.core.inputs.parsing.textfiles import TextFile

NAMES = ("origin", "destination", "trips")
BODY = "A,B,1\nB,A,20\nB,B,3\n"
ROWS = [["A", "B", "1"], ["B", "A", "20"], ["B", "B", "3"]]


@pytest.fixture
def read(tmp_path):
    """Read these fields of a file with this text. The log is in ``read.log``."""

    def run(text, names=NAMES, encoding="utf-8", *, told=True):
        (path := tmp_path / "a.csv").write_bytes(text.encode(encoding))
        run.log = []
        with runtime.monitored(runtime.Monitor(lambda done: None, lambda: False, run.log.append)):
            table = Table(read_text_table(TextFile(path, "File"), names if told else ()).frame, "INPUT", names)
        run.log += table.notes
        return [list(row) for row in zip(*(table.column(name) for name in names))]

    return run


CLEAN = {
    "a title": "Trips by zone\norigin,destination,trips\n" + BODY,
    "a title with commas": "Trips, by zone, in 2018\nYear:,2018\n\norigin,destination,trips\n" + BODY,
    "a padded title": "Trips,,\n,,\norigin,destination,trips\n" + BODY,
    "many comments": "# synthetic; see a,b\n" * 60 + "origin,destination,trips\n" + BODY,
    "sep=": "sep=;\n" + ("origin,destination,trips\n" + BODY).replace(",", ";"),
    "tabs": ("origin,destination,trips\n" + BODY).replace(",", "\t"),
    "bars": ("origin,destination,trips\n" + BODY).replace(",", "|"),
    "old Mac line ends": ("origin,destination,trips\n" + BODY).replace("\n", "\r"),
    "spaces after commas": ("origin,destination,trips\n" + BODY).replace(",", ", "),
    "a header that ends in a separator": "origin,destination,trips,\n" + BODY,
    "rows that end in a separator": "origin,destination,trips\n" + BODY.replace("\n", ",\n"),
    "an unnamed index": ",origin,destination,trips\n0,A,B,1\n1,B,A,20\n2,B,B,3\n",
    "empty lines": "\n\norigin,destination,trips\n\nA,B,1\n  \nB,A,20\n,\nB,B,3\n\n\n",
    "notes": "origin,destination,trips\n" + BODY + "\nSource: census, 2018\n* provisional\nAll rights reserved",
    "a note with a colon and as many cells": "origin,destination,trips\n" + BODY + "Notes:\nSource: a, b, c\n",
    "lines in quotes": '"origin;""destination"";trips"\n"A;""B"";1"\n"B;""A"";20"\nB;B;3\n',
    "a heading on two lines": '"origin",destination,"\ntrips"\n' + BODY,
    "joined files": 'origin,destination,trips\nA,B,1\n\ufeff"origin",destination,trips\nB,A,20\nB,B,3\n',
    "two rows of headings on each page": "Zone,,trips\norigin,destination,\nA,B,1\n"
    "Zone,,trips\norigin,destination,\nB,A,20\nB,B,3\n",
    "units": "origin,destination,trips\n(code),(code),(per day)\n" + BODY,
    "numbered columns": "origin,destination,trips\n(1),(2),(3)\n" + BODY,
    "a heading over two": "Zone,,trips\norigin,destination,\n" + BODY,
    "headings under a shared one": "Zone,Zone,Count\norigin,destination,trips\n" + BODY,
    "inches and addresses": 'origin,destination,trips,note\nA,B,1,5" pipe\nB,A,20,"1 Mill St, Ely,\nUK"\nB,B,3,\n',
}


@pytest.mark.parametrize("told", [True, False])
@pytest.mark.parametrize("text", CLEAN.values(), ids=CLEAN)
def test_ordinary_files_are_read_as_the_clean_one(read, text, told):
    assert read(text, told=told) == ROWS


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Origin,Destination,Number of\nzone,zone,trips\n", ("Origin zone", "destination_zone", "Number of trips")),
        ("Origin,Destination,Number of\nzone,zone,trips\n", ("Origin", "Destination", "trips")),
        ("Title\nZone,,Number\nfrom,to,of\n,,trips\n", ("Zone from", "Zone to", "Number of trips")),
        ("Place of,,Number of\nhome,work,trips\n", ("Place of home", "Place of work", "Number of trips")),
        ("origin,destination,2018\n", ("origin", "destination", "2018")),
    ],
)
def test_headings_that_take_several_rows(read, header, names):
    assert read(header + BODY, names) == ROWS
    assert read(header + BODY, names, told=False) == ROWS


def test_a_lone_word_above_a_heading_belongs_to_it_if_the_name_says_so(read):
    assert read(",,Number of\nfrom,to,trips\n" + BODY, ("from", "to", "Number of trips")) == ROWS


def test_a_dataframe_with_its_header_among_the_rows():
    rows = [["Zone", None, "trips"], ["origin", "destination", None], *ROWS]
    table = Table(pd.DataFrame(rows, columns=["A title", "Unnamed: 1", "Unnamed: 2"]), "INPUT", NAMES)
    assert [table.column(name).tolist() for name in NAMES] == [list(each) for each in zip(*ROWS)]


def test_joined_files_must_have_their_fields_in_one_order(read):
    with pytest.raises(InputError, match="line 5 repeats the header with the fields in another order"):
        read(f"o,d,n\n{BODY}d,o,n\n{BODY}", ["o", "d", "n"])


def test_two_columns_of_one_name_must_be_told_apart(read):
    assert read("id,n,n\nA,1,2\n", ["id", "n (column 3)"]) == [["A", "2"]]
    with pytest.raises(InputError, match=r"n \(column 2\), n \(column 3\)"):
        read("id,n,n\nA,1,2\n", ["id", "n"])


@pytest.mark.parametrize("text", ["", "\n\n", ",,\n"])
def test_an_empty_file_has_no_fields(read, text):
    with pytest.raises(InputError, match="has no field 'origin'"):
        read(text)


def test_spaces_separate_where_the_header_shows_it(read):
    assert read(("origin,destination,trips\n" + BODY).replace(",", "  ")) == ROWS
    assert read("name\nNew York\nSan Jose\n", ["name"]) == [["New York"], ["San Jose"]]


@pytest.mark.parametrize("name", ["Genève", "Ñ", "L’Aquila", "Tromsø", "€", "Уфа", "Łódź", "東京", "≤5"])
def test_a_short_file_with_one_accent(read, name):
    western = ["cp1252"] if name.encode("cp1252", "ignore").decode("cp1252") == name else []
    for encoding in ["utf-8", "utf-8-sig", "utf-16", *western]:
        assert read(f'"id",n\n{name},1\n', ["id"], encoding) == [[name]]


def test_a_long_file_is_read_in_pieces_and_its_last_line_counts(read):
    text = "origin,destination,trips\n" + BODY * 60_000
    rows = read(text + "origin,destination,trips\nGenève,A,4\n", encoding="cp1252")
    assert rows == [*ROWS * 60_000, ["Genève", "A", "4"]]
    with pytest.raises(InputError, match="line 180,002 has 2 cells"):
        read(text + "A,B")


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("A,B,29,297\n", 2),
        ("A,B,29,297\nA,A,1,200\nB,B,3\n", 2),
        ("A,B\nB,A\nB,B,3\n", 2),
        (BODY + "# a comment\n" + BODY, 5),
        ("New York,B,1\nNew York,A,2\nNew York", 4),
        (BODY + "A,B,1\0\0\0", 5),
    ],
)
def test_rows_that_do_not_fit_are_refused(read, body, line):
    with pytest.raises(InputError, match=rf"line {line}\b"):
        read("origin,destination,trips\n" + body)


def mutated(lines, separator, chance):
    """The text of a table's lines after one accident, and the numbers of the lines that it may be blamed on."""
    lines, at = list(lines), chance.randrange(1, len(lines))
    cells = lines[at].split(separator)
    accident = chance.choice(["cell lost", "cell added", "line broken", "lines joined", "quotes", "cut off"])
    if accident == "cut off":
        return "\n".join([*lines[:at], lines[at][: chance.randrange(1, len(lines[at]) + 1)]]), {at + 1}
    blamed = {at + 1}
    if accident == "cell lost":
        del cells[chance.randrange(len(cells))]
    elif accident == "cell added":
        cells.insert(chance.randrange(len(cells) + 1), chance.choice(["297", "x y"]))
    elif accident == "line broken":
        cells[chance.randrange(len(cells) - 1)] += "\n"
        blamed.add(at + 2)
    elif accident == "lines joined" and at + 1 < len(lines):
        cells[-1] += lines.pop(at + 1)
    lines[at] = separator.join(cells)
    if accident == "quotes":
        for at in chance.sample(range(1, len(lines)), chance.choice([1, 2, 2, 3])):
            lines[at] = lines[at].replace("note", chance.choice(['"', '"note', 'note"', '""', '"no"te']))
            blamed.add(at + 1)
    return "\n".join(lines) + "\n", blamed


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_table_gives_the_clean_rows_or_an_error_that_names_the_line(read, seed):
    chance, outcomes = random.Random(seed), set()
    for _ in range(200):
        separator, spare = chance.choice(",;\t"), chance.randrange(4)
        ids = chance.choice([["A", "B", "C"], ["01001", "7", "20"], ["New York", "Ely", "Rio de Janeiro"]])
        rows = [[*chance.choices(ids, k=2), str(chance.randrange(999))] for _ in range(chance.randrange(3, 12))]
        table = [[*NAMES[:spare], "remark", *NAMES[spare:]], *([*row[:spare], "note", *row[spare:]] for row in rows)]
        text, blamed = mutated([separator.join(row) for row in table], separator, chance)
        try:
            found = read(text)
        except InputError as error:
            assert int(re.search(r"line (\d+)", str(error))[1]) in blamed, text
            outcomes.add("refused")
            continue
        outcomes.add("read")
        if text.endswith("\n"):
            assert found == rows, text
        else:  # A file that ends inside its last cell is a valid one. Every line is there, and the log names the last.
            last = max(blamed)
            assert found[: last - 2] == rows[: last - 2], text
            assert any(f"line {last}" in line for line in read.log), text
    assert outcomes == {"read", "refused"}
