"""A command as text to paste into a terminal: a POSIX shell, or cmd.exe on Windows. It needs no QGIS."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple


def _quote_for_cmd(text: str) -> str:
    """One argument of a batch file that hands its arguments on to a program.

    The program takes a quotation mark after a backslash as text, and doubled backslashes before a mark as single ones.
    cmd.exe knows no such escape, so to it the text between two inner marks is unquoted. Its operators there get a
    caret, and that twice over, since the batch file reads the line again.
    """
    if re.fullmatch(r"[\w.:/\\-]+", text, re.ASCII):
        return text
    escaped = re.sub(r'(\\*)("|$)', lambda found: 2 * found[1] + ('\\"' if found[2] else ""), text)
    parts = escaped.split('"')
    parts[1::2] = [re.sub(r"[&|<>^]", r"^^^\g<0>", unquoted) for unquoted in parts[1::2]]
    return '"' + '"'.join(parts) + '"'


class Shell(NamedTuple):
    """How a terminal quotes an argument, starts a comment and continues a line."""

    quote: Callable[[str], str]
    comment: str
    continuation: str

    def command(self, start: str, arguments: Mapping[str, str], comments: Sequence[str] = ()) -> str:
        """The ``comments``, and then ``start`` with a line for each ``NAME=value``."""
        lines = [start, *(f"{name}={self.quote(value)}" for name, value in arguments.items())]
        return "\n".join([*(f"{self.comment} {text}" for text in comments), f" {self.continuation}\n  ".join(lines)])


POSIX = Shell(shlex.quote, "#", "\\")
CMD = Shell(_quote_for_cmd, "rem", "^")


def program_name(environment: Mapping[str, str]) -> str:
    """What ``qgis_process`` is called, from the variables that QGIS was started with.

    QGIS's Windows installers start it through a batch file that is named after the package, such as ``qgis-ltr``.
    """
    package = re.split(r"[/\\]", environment.get("QGIS_PREFIX_PATH", "").rstrip("/\\"))[-1]
    return f"qgis_process-{package}.bat" if package and "OSGEO4W_ROOT" in environment else "qgis_process"
