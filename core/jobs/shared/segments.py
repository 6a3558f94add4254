"""Joins the results of segments: tables with a column ``segment``, and notes that name theirs."""

from collections.abc import Iterable, Iterator, Mapping

import pandas as pd


def labelled(name: str, tables: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Each of one segment's ``tables``, with its name in a first column."""
    return (table.assign(segment=name)[["segment", *table]] for table in tables)


def stacked(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One table from a table for each segment."""
    filled = {name: table for name, table in tables.items() if len(table)} or tables
    return pd.concat([part for name in filled for part in labelled(name, [filled[name]])], ignore_index=True)


def lines_each(max_lines: int, segments: int) -> int:
    """How many lines each of some ``segments`` gets, so that small ones are on the map too."""
    return max(max_lines // segments, 1)


def by_segment(texts: Mapping[str, list[str]], said: list[str]) -> list[str]:
    """The segments' notes or warnings that are not ``said`` already, each once, after the segments that it is for."""
    segments: dict[str, list[str]] = {}
    for name, own in texts.items():
        for text in own:
            if text not in said:
                segments.setdefault(text, []).append(name)
    return [
        f"{'Every segment' if len(names) == len(texts) else 'Segment ' + ', '.join(names)}: {text}"
        for text, names in segments.items()
    ]
