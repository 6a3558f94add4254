"""Distances against QGIS's distance matrix, and how distances and mass in a radius grow with their input.

Every job is a whole ``qgis_process`` command on synthetic layers, start-up and writing included.
"""

from __future__ import annotations

from pathlib import Path

from benchmarks.harness import Measurement, call, measure, scratch, table

CRS, WEST, SOUTH, SIDE = 28992, 100_000, 400_000, 60_000  # a square of 60 km in the Netherlands


def make(folder: str) -> None:
    """Points, street grids, square zones and a raster, in two sizes each."""
    import geopandas as gpd
    import numpy as np
    import shapely
    from osgeo import gdal

    rng = np.random.default_rng(0)

    def save(name: str, shapes: np.ndarray) -> None:
        fields = {"id": [f"P{k}" for k in range(len(shapes))], "value": rng.integers(20, 90, len(shapes))}
        gpd.GeoDataFrame(fields, geometry=shapes, crs=CRS).to_file(Path(folder, f"{name}.gpkg"))

    for name, count in (("shops", 1000), *((f"points{count}", count) for count in (100, 1000, 10_000, 100_000))):
        save(name, shapely.points(rng.uniform(0, SIDE, (count, 2)) + [WEST, SOUTH]))
    for count in (71, 224):
        step = SIDE / count
        x, y = (each.ravel() for each in np.meshgrid(*(start + step * np.arange(count) for start in (WEST, SOUTH))))
        save(f"zones{count}", shapely.box(x, y, x + step, y + step))
        ends = np.round([[x, y, x + step, y], [x, y, x, y + step]], 3).transpose(0, 2, 1).reshape(-1, 2, 2)
        save(f"roads{count}", shapely.linestrings(ends))
    gdal.UseExceptions()
    with gdal.GetDriverByName("GTiff").Create(str(Path(folder, "grid.tif")), 600, 600, 1, gdal.GDT_Float32) as grid:
        grid.SetGeoTransform((WEST, 100, 0, SOUTH + SIDE, 0, -100))
        grid.SetProjection(f"EPSG:{CRS}")
        grid.GetRasterBand(1).WriteRaster(0, 0, 600, 600, rng.random((600, 600), np.float32).tobytes())


def run(algorithm: str, output: str = "out.gpkg", runs: int = 3, **parameters: object) -> Measurement:
    arguments = [f"{name}={value}" for name, value in parameters.items()]
    command = ["qgis_process", "run", algorithm, "--ellipsoid=EPSG:7030", "--", *arguments, f"OUTPUT={output}"]
    (scratch("distances") / output).unlink(missing_ok=True)
    return measure(command, cwd=scratch("distances"), runs=runs)


def against_qgis(runs: int = 3) -> None:
    ours = {"ORIGINS": "points1000.gpkg", "ORIGIN_ID": "id", "DESTINATIONS": "shops.gpkg"}
    theirs = {"INPUT": "points1000.gpkg", "INPUT_FIELD": "id", "TARGET": "shops.gpkg", "TARGET_FIELD": "id"}
    rows = []
    for output in ("out.gpkg", "out.csv"):
        jobs = {"QGIS distance matrix (geodesic)": run("qgis:distancematrix", output, runs, **theirs)}
        for metric in ("geodesic", "great_circle"):
            jobs[f"FlowSim ({metric})"] = run("flowsim:distances", output, runs, **ours, DISTANCE=metric)
        rows += [
            {"Tool": tool, "Output": output[3:], **job.cells(), "CPU (s)": job.cpu_seconds}
            for tool, job in jobs.items()
        ]
    table("1,000 by 1,000 points", rows)


def growth() -> None:
    rows = []

    def add(job: str, algorithm: str, **parameters: object) -> None:
        done = run(f"flowsim:{algorithm}", runs=1, **parameters)
        rows.append({"Job": job, **done.cells(), "CPU (s)": done.cpu_seconds})

    for count in (10_000, 100_000):
        add(f"10 nearest of {count:,} points", "distances", ORIGINS=f"points{count}.gpkg", ORIGIN_ID="id", NEAREST=10)
    for side in (71, 224):
        roads = {"ROADS": f"roads{side}.gpkg", "ROUTE": "fastest", "SPEED_FIELD": "value"}
        job = f"Travel times between 1,000 points on {2 * side**2:,} roads"
        add(job, "distances", ORIGINS="shops.gpkg", ORIGIN_ID="id", **roads)
    for count, side in ((1000, 71), (10_000, 224)):
        places = {"INPUT": f"points{count}.gpkg"}
        within = f"within 1 km of {count:,} places"
        add(f"{10 * count:,} points {within}", "massinradius", **places, SOURCE=f"points{10 * count}.gpkg")
        add(f"{side**2:,} polygons {within}", "massinradius", **places, SOURCE=f"zones{side}.gpkg")
        add(f"100 m cells {within}", "massinradius", **places, RASTER="grid.tif")
    table("Small and larger inputs", rows)


def main() -> None:
    call(make, scratch("distances"), runs=1)
    against_qgis()
    growth()
