"""Write the algorithm reference from the provider: ``python scripts/algorithm_reference.py docs/algorithms.md``."""

import sys
from pathlib import Path

from qgis.core import QgsApplication

from flowsim.flowsim_qgis import declare
from flowsim.flowsim_qgis.algorithm import GROUPS, FlowAlgorithm
from flowsim.flowsim_qgis.provider import FlowSimProvider

LEADERS = ("compare", "predict")  # Each comes first in its group.
HEADER = """# Algorithm reference

<!-- Generated from the provider by `make docs`. Edit the algorithms, not this page. -->

Every algorithm is in the Processing Toolbox under FlowSim, and runs as `qgis_process run flowsim:<id> -- NAME=value`.
**Bold** parameters are required; those marked † are under Advanced Parameters in the dialog. Give a choice by its name,
such as `temporal`, where the dialog shows the words beside it. Separate several choices with commas and several fields
with semicolons.
"""


def table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "".join("| " + " | ".join(map(cell, line)) + " |\n" for line in lines)


def cell(text):
    return " ".join(text.split()).replace("|", "\\|").replace("<", "&lt;")


def name(parameter):
    required = not parameter.optional and getattr(parameter, "default", None) is None
    return (f"**`{parameter.name}`**" if required else f"`{parameter.name}`") + ("†" if parameter.advanced else "")


def kind(parameter):
    if isinstance(parameter, declare.Choice):
        choices = (f"`{choice}`: {title}" for choice, title in parameter.shown.items())
        return ("any of " if parameter.multiple else "") + "; ".join(choices)
    if isinstance(parameter, declare.Field):
        return f"field{'s' if parameter.multiple or parameter.in_parts else ''} of `{parameter.parent}`"
    if isinstance(parameter, declare.Number):
        return "integer" if parameter.integer else "number"
    words = {
        "PlaceOutput": "places",
        "Source": "layer",
        "Extended": "layer",
        "Area": "polygons",
        "Flag": "yes or no",
        "Json": "JSON",
        "InputFile": "file",
        "OutputFile": "file",
    }
    return words.get(type(parameter).__name__, type(parameter).__name__.lower())


def default(parameter):
    value = getattr(parameter, "default", None)
    if isinstance(value, bool):
        value = "yes" if value else "no"
    return "" if value is None else f"`{','.join(value) if isinstance(value, list) else value}`"


def output_row(output):
    if isinstance(output, declare.Value):
        return [f"`{output.name}`", "text" if output.text else "number", output.label]
    return [
        f"`{output.name}`",
        kind(output) + (", on request" if output.optional else ""),
        f"*{output.label}.* {output.help}",
    ]


def input_row(parameter):
    takes = kind(parameter) + (f"; default {value}" if (value := default(parameter)) else "")
    return [name(parameter), takes, f"*{parameter.label}.* {parameter.help}"]


def described_once(title, rows, algorithm, first_in):
    """A table of the rows that are new, and links for the others. ``first_in`` has each row's first algorithm."""
    by_algorithm = {}
    for heading, *meaning in rows:
        first = first_in.setdefault((heading.strip("*† "), *meaning), algorithm.ID)
        by_algorithm.setdefault(first, []).append([heading, *meaning])
    own = by_algorithm.pop(algorithm.ID, [])
    links = [f"[`{first}`](#{first}): {', '.join(row[0] for row in same)}." for first, same in by_algorithm.items()]
    return [
        *([table([title, "Type", "Meaning"], own)] if own else []),
        *([f"{title}s as in {' As in '.join(links)}\n"] if links else []),
    ]


def section(algorithm, first_in):
    """One algorithm. A parameter or output that an earlier one has described is only named."""
    parts = [
        f"## {algorithm.ID}\n",
        f"**{algorithm.displayName()}**, in the group {algorithm.group()}. [Guide]({algorithm.PAGE}.md).\n",
        algorithm.SUMMARY + "\n",
        *described_once("Parameter", map(input_row, algorithm.INPUTS), algorithm, first_in),
        *described_once("Output", map(output_row, algorithm.OUTPUTS), algorithm, first_in),
    ]
    return "\n".join(parts)


def reference(provider):
    algorithms = [each for each in provider.algorithms() if isinstance(each, FlowAlgorithm)]
    algorithms.sort(key=lambda each: (list(GROUPS).index(each.GROUP), each.ID not in LEADERS, each.ID))
    first_in = {}
    index = [[each.group(), f"[`{each.ID}`](#{each.ID})", each.displayName()] for each in algorithms]
    sections = [section(each, first_in) for each in algorithms]
    return "\n".join([HEADER, table(["Group", "Id", "Name"], index), *sections])


if __name__ == "__main__":
    app = QgsApplication([], False)
    provider = FlowSimProvider()
    provider.refreshAlgorithms()
    Path(sys.argv[1]).write_text(reference(provider), encoding="utf-8")
