"""How messages and tables read in a dialog's log. Scripts and ``qgis_process`` get them as plain text."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from qgis.core import QgsApplication

from ..core.metric_definitions import METRICS
from .declare import Choice, Output, Parameter, tr

if TYPE_CHECKING:
    import pandas as pd

_USERS_TEXT = re.compile(r"(?<!\w)'.*?'(?!\w)|[/\\]\S*")  # Messages quote it, unless it is a path.
_NAME = re.compile(r"\b[A-Z][A-Z0-9_]+\b(?!\.\w)")  # of a parameter, and not of a file
_CHOICE = re.compile(r"(?<==)\w+|\b\w+_\w+")  # Any other word may be plain English.


def for_user(message: str, parameters: Iterable[Parameter]) -> str:
    """The message, ``with_labels`` in the desktop program, whose dialogs show no names of parameters."""
    return with_labels(message, parameters) if QgsApplication.platform() == "desktop" else message


def with_labels(message: str, parameters: Iterable[Parameter]) -> str:
    """The message as it is, and then a line with the label of each of the ``parameters`` that it names."""
    own_words = _USERS_TEXT.sub(" ", message)
    words = _CHOICE.findall(own_words)
    by_name = {each.name: each for each in parameters if _needs_label(each, words)}
    named = [by_name[name] for name in dict.fromkeys(_NAME.findall(own_words)) if name in by_name]
    labels = "; ".join(_label(each, words) for each in named)
    return f"{message}\n{tr('In the dialog, {}.').format(labels)}" if named else message


def _needs_label(parameter: Parameter, words: list[str]) -> bool:
    """A name such as ORIGINS, a word of a label in plain sight, needs none unless a choice is among the ``words``."""
    return parameter.advanced or parameter.name not in parameter.label.upper() or bool(_choices(parameter, words))


def _choices(parameter: Parameter, words: list[str]) -> dict[str, str]:
    """The title of each of the parameter's choices that is among the ``words``."""
    shown = parameter.shown if isinstance(parameter, Choice) else {}
    return {choice: title for choice, title in shown.items() if choice in words}


def _label(parameter: Parameter, words: list[str]) -> str:
    """What the dialog calls a parameter, where it is, and what it calls any of its choices among the ``words``."""
    text = tr("{} is “{}”").format(parameter.name, parameter.label)
    if parameter.advanced:
        text += tr(" under Advanced Outputs") if isinstance(parameter, Output) else tr(" under Advanced Parameters")
    return text + "".join(tr(", and {} is “{}”").format(*each) for each in _choices(parameter, words).items())


def table_as_html_and_text(table: pd.DataFrame, digits: int) -> tuple[str, str]:
    """A small table without its index, with fractions to so many significant ``digits``.

    A dialog's log is narrow. It would wrap the lines of the text, but keeps the columns of an HTML table.
    """
    styles = ['align="right" nowrap' if dtype.kind in "iuf" else 'align="left"' for dtype in table.dtypes]

    def number(value: float) -> str:
        return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"

    def row(tag: str, values: Iterable[Any]) -> str:
        texts = (html.escape(number(value) if isinstance(value, float) else str(value)) for value in values)
        cells = (f"<{tag} {style}>{text}</{tag}>" for style, text in zip(styles, texts, strict=True))
        return f"<tr>{''.join(cells)}</tr>"

    headings = (METRICS[name].label if name in METRICS else name for name in table.columns)
    rows = table.astype(object).where(table.notna(), "").itertuples(index=False)
    body = row("th", headings) + "".join(row("td", each) for each in rows)
    text = table.to_string(index=False, na_rep="", float_format=number)
    return f'<table cellspacing="0" cellpadding="4">{body}</table>', text
