"""Run the main job on the synthetic sample through ``qgis_process``, and print the skill table."""

import subprocess
import sys
from pathlib import Path

import pandas as pd

COMPARE = """
    ORIGINS=sample.gpkg|layername=practices ORIGIN_ID=id ORIGIN_MASS=patients ORIGIN_PERIOD=year
    DESTINATIONS=sample.gpkg|layername=pharmacies DESTINATION_ID=id DESTINATION_MASS=floor_area
    DESTINATION_PERIOD=year DESTINATION_REMOTE=online
    FLOWS=sample.gpkg|layername=prescriptions FLOW_ORIGIN=practice FLOW_DESTINATION=pharmacy FLOW_VALUE=items
    FLOW_PERIOD=year OUTPUT=flows.gpkg REPORT=report.html SKILL=skill.csv MODEL=best.flowsim
"""
OUTPUTS = {
    "report.html": "the report: open it in a browser",
    "flows.gpkg": "the best model's flow lines, styled: drag it into QGIS",
    "skill.csv": "every score",
    "best.flowsim": "the best model, for forecasts and scenarios",
    "sample.gpkg": "the synthetic input layers",
}


def run(algorithm: str, parameters: str, folder: Path) -> None:
    command = ["qgis_process", "run", f"flowsim:{algorithm}", "--", *parameters.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in OUTPUTS:
        (folder / name).unlink(missing_ok=True)
    print("A synthetic city: prescriptions from 60 GP practices to 90 pharmacies. Fitting 2021 to 2023...", flush=True)
    run("sampledata", "OUTPUT=sample.gpkg", folder)
    run("compare", COMPARE, folder)

    skill = pd.read_csv(folder / "skill.csv").query("sample == 'held_out'").sort_values("cpc", ascending=False)
    print("\nSkill on 2024, which no model saw (cpc: the share of flow placed correctly, 1 at best)\n")
    formats = {"cpc": "{:.3f}".format, "r2": "{:.3f}".format, "rmse": "{:.0f}".format, "mae": "{:.0f}".format}
    print(skill[["model", *formats]].to_string(index=False, formatters=formats), end="\n\n")
    for name, meaning in OUTPUTS.items():
        print(f"{folder / name!s:<26} {meaning}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
