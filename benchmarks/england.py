"""The default comparison on a synthetic England: 6,500 by 11,500 places and 12 months, with no cut-off."""

from .country import country, files
from .harness import table
from .process import process


def main() -> None:
    folder = country(6500, 11500, 12)
    outputs = {
        name: folder / file
        for name, file in (("output", "lines.gpkg"), ("report", "report.html"), ("skill", "skill.csv"))
    }
    run = process("compare", files(folder) | outputs, runs=1, timeout=3600)
    table("Synthetic England", [{"Job": "Default compare"} | run.cells() | run.result])
