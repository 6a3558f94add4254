"""Write the algorithm reference from the provider: ``python scripts/algorithm_reference.py docs/algorithms.md``."""

import sys
from pathlib import Path

from qgis.core import QgsApplication

from flowsim.flowsim_qgis.algorithm import GROUPS
from flowsim.flowsim_qgis.declare import outputs, parameters
from flowsim.flowsim_qgis.provider import FlowSimProvider

LEADERS = ("compare", "predict")  # Each comes first in its group, and the others there refer to its parameters.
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
    return (f"**`{parameter.name}`**" if required else f"`{parameter.name}`") + (" †" if parameter.advanced else "")


def kind(parameter):
    if isinstance(parameter, parameters.Choice):
        choices = (f"`{choice}`: {parameter.title(choice)}" for choice in parameter.choices)
        return ("any of " if parameter.multiple else "") + "; ".join(choices)
    if isinstance(parameter, parameters.Field):
        return f"field{'s' if parameter.multiple or parameter.in_parts else ''} of `{parameter.parent}`"
    if isinstance(parameter, parameters.Number):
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
    if isinstance(output, outputs.Value):
        return [f"`{output.name}`", output.label, "text" if output.text else "number", ""]
    return [f"`{output.name}`", output.label, kind(output) + (", on request" if output.optional else ""), output.help]


def section(algorithm, leader):
    """One algorithm. What it has in common with the ``leader`` of its group is only named."""
    described = [] if leader is algorithm else [*leader.INPUTS, *leader.OUTPUTS]
    inputs, results = algorithm.INPUTS, algorithm.OUTPUTS
    parts = [
        f"## {algorithm.ID}\n",
        f"**{algorithm.displayName()}**, in the group {algorithm.group()}. [Guide]({algorithm.PAGE}.md).\n",
        algorithm.SUMMARY + "\n",
    ]
    as_in = f"as in [`{leader.ID}`](#{leader.ID})"
    if shared := [name(each) for each in inputs if each in described]:
        parts.append(f"Parameters {as_in}: {', '.join(shared)}.\n")
    if rows := [
        [name(each), each.label, kind(each), default(each), each.help] for each in inputs if each not in described
    ]:
        parts.append(table(["Parameter", "Label", "Takes", "Default", "Meaning"], rows))
    if shared := [f"`{each.name}`" for each in results if each in described]:
        parts.append(f"Outputs {as_in}: {', '.join(shared)}.\n")
    if rows := [output_row(each) for each in results if each not in described]:
        parts.append(table(["Output", "Label", "Type", "Holds"], rows))
    return "\n".join(parts)


def reference(provider):
    algorithms = sorted(
        provider.algorithms(), key=lambda each: (list(GROUPS).index(each.GROUP), each.ID not in LEADERS, each.ID)
    )
    leaders = {each.GROUP: each for each in algorithms if each.ID in LEADERS}
    index = [[each.group(), f"[`{each.ID}`](#{each.ID})", each.displayName()] for each in algorithms]
    sections = [section(each, leaders.get(each.GROUP, each)) for each in algorithms]
    return "\n".join([HEADER, table(["Group", "Id", "Name"], index), *sections])


if __name__ == "__main__":
    app = QgsApplication([], False)
    provider = FlowSimProvider()
    provider.refreshAlgorithms()
    Path(sys.argv[1]).write_text(reference(provider), encoding="utf-8")
