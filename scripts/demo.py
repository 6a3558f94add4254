"""Tell the tutorial's story through ``qgis_process``: fit a model, close a pharmacy, and choose the best new site."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from flowsim.core.models.registry import model_title

CLOSED = "F12"
LISTED = 2  # how many of the most affected places are printed
COMPARE = """
    ORIGINS=sample.gpkg|layername=practices ORIGIN_ID=id ORIGIN_MASS=patients ORIGIN_PERIOD=year
    DESTINATIONS=sample.gpkg|layername=pharmacies DESTINATION_MASS=floor_area DESTINATION_REMOTE=online
    FLOWS=sample.gpkg|layername=prescriptions FLOW_ORIGIN=practice FLOW_DESTINATION=pharmacy FLOW_VALUE=items
    FLOW_PERIOD=year FLOW_UNIT=items VALIDATION=destinations
    OUTPUT=flows.gpkg REPORT=model.html SKILL=skill.csv MODEL=best.flowsim
"""
SCENARIO = f"""
    MODEL=best.flowsim CLOSE={CLOSED}
    OUTPUT=closure.gpkg ORIGIN_TOTALS=practices.gpkg DESTINATION_TOTALS=pharmacies.gpkg REPORT=closure.html
"""
CHOOSE = f"""
    MODEL=best.flowsim SITES=1 DESTINATIONS=sample.gpkg|layername=pharmacies|subset=id<>'{CLOSED}'
    OUTPUT=site.gpkg CURVE=curve.csv REPORT=site.html
"""


def run(algorithm: str, parameters: str, folder: Path) -> dict[str, Any]:
    """Run an algorithm in the folder, and return its results."""
    command = ["qgis_process", "run", f"flowsim:{algorithm}", "--json", "--", *parameters.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return json.loads(done.stdout)["results"]


def read_layer(file: str) -> pd.DataFrame:
    """The fields of a GeoPackage's layer, which is named after the file."""
    with closing(sqlite3.connect(file)) as database:
        return pd.read_sql(f'SELECT * FROM "{Path(file).stem}"', database)


def fit(folder: Path) -> None:
    print("\n1. Fit a model. Each is tested on pharmacies that it has not seen, as a new site would be.", flush=True)
    skill = pd.read_csv(run("compare", COMPARE, folder)["SKILL"])
    for model in skill.query("sample == 'held_out'").sort_values("cpc", ascending=False).itertuples():
        baseline = ", the baseline to beat" if model.model == "mean" else ""
        print(f"   {model.cpc:.0%} of items placed correctly: {model_title(model.model)}{baseline}")


def close(folder: Path) -> None:
    results = run("scenario", SCENARIO, folder)
    pharmacies, practices = read_layer(results["DESTINATION_TOTALS"]), read_layer(results["ORIGIN_TOTALS"])
    closed = pharmacies.set_index("id").loc[CLOSED]
    print(f"\n2. Close {closed['name']}. Its {about(closed['baseline'])} items a year go elsewhere.")
    for pharmacy in pharmacies.nlargest(LISTED, "change").itertuples():
        print(f"   {pharmacy.name} gains {about(pharmacy.change)} items, or {pharmacy.change_percent:.0f}%.")
    print("\n3. See who is affected.")
    for practice in practices.nlargest(LISTED, "displaced").itertuples():
        way = f"{abs(practice.extra_distance):.1f} km {'farther' if practice.extra_distance >= 0 else 'less'}"
        print(f"   From {practice.name}, {about(practice.displaced)} items change pharmacy and travel {way}.")


def choose(folder: Path) -> None:
    print("\n4. Choose the best new site, out of one beside each practice.", flush=True)
    results = run("choosesites", CHOOSE, folder)
    site, after = read_layer(results["OUTPUT"]).iloc[0], results["OBJECTIVE"]
    before = after + pd.read_csv(results["CURVE"])["gain"].iloc[0]
    print(f"   A pharmacy at {site['name']} would draw {about(site['flow'])} items a year.")
    print(f"   The city's average trip would fall from {before:.2f} km to {after:.2f} km.")


def about(amount: float) -> str:
    """An estimate, to two significant figures."""
    return f"{float(f'{amount:.2g}'):,.0f}"


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    print("A synthetic city sends prescription items from 60 GP practices to 90 pharmacies.", flush=True)
    run("sampledata", "OUTPUT=sample.gpkg", folder)
    fit(folder)
    close(folder)
    choose(folder)
    print("\nThese are estimates. The first page of each report says how far to trust them.")
    print(f"The results are in {folder}. Open closure.html first, then site.html and model.html.")
    print("For the maps, drag closure.gpkg, pharmacies.gpkg and site.gpkg into QGIS.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
