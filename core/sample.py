"""The built-in sample: a synthetic city's GP practices, pharmacies and prescriptions. None of it is real.

The flows come from simulated households, not from a model's formula, so that no model is flattered. A household
registers with a practice near home and names one pharmacy: by the practice, near home, near work, the one that its
practice recommends, or the online one. Most keep it from year to year. A river with two bridges lengthens trips.
The models are told none of this.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

YEARS = (2021, 2022, 2023, 2024, 2025)  # The last has places but no flows: a year to forecast.
PRACTICES, PHARMACIES, HOUSEHOLDS = 60, 90, 9000
CLOSES, CLOSING_YEAR = 6, 2023  # F07 is gone from 2023.
OPENS, OPENING_YEAR = 88, 2023  # F89 is there from 2023.
ONLINE = 89  # F90

# Positions are complex numbers, east + north * 1j, in km from the city centre. A district is (middle, radius, weight).
_DISTRICTS = ((0, 2.0, 1.0), (-5 + 2.5j, 1.3, 0.75), (5.5 + 3j, 1.3, 0.7), (4 - 3.5j, 1.4, 0.7), (-4.5 - 4j, 1.1, 0.6))
_BRIDGES = np.array([-3.0, 1.5])
_CENTRE = (-25.0, 1.0)  # At sea, so that it passes for no real town; near the equator, so that no map stretches it.
_KM_PER_DEGREE = 111.2


@dataclass(frozen=True)
class Sample:
    """The sample's tables. Places have ``lon`` and ``lat`` in WGS 84; practices and pharmacies have a row per year."""

    practices: pd.DataFrame
    pharmacies: pd.DataFrame
    population: pd.DataFrame
    prescriptions: pd.DataFrame

    def __repr__(self) -> str:
        return f"<Sample: {', '.join(f'{name} ({len(table):,} rows)' for name, table in vars(self).items())}>"

    def inputs(self) -> dict[str, Any]:
        """The keywords of ``FlowData`` for the main job."""
        return {
            "origins": self.practices,
            "origin_id": "id",
            "origin_mass": "patients",
            "origin_period": "year",
            "destinations": self.pharmacies,
            "destination_id": "id",
            "destination_mass": "floor_area",
            "destination_period": "year",
            "destination_remote": "online",
            "flows": self.prescriptions,
            "flow_origin": "practice",
            "flow_destination": "pharmacy",
            "flow_value": "items",
            "flow_period": "year",
            "flow_unit": "items",
        }


@dataclass(frozen=True)
class _City:
    cells: np.ndarray
    residents: np.ndarray
    workers: np.ndarray
    practices: np.ndarray
    pharmacies: np.ndarray
    kind: np.ndarray
    floor_area: np.ndarray


def sample(seed: int = 0) -> Sample:
    """Generate the synthetic sample city.

    Parameters
    ----------
    seed : int
        Each seed gives another city, which is the same with every version of numpy.

    Returns
    -------
    Sample
        The DataFrames ``practices``, ``pharmacies``, ``population`` and ``prescriptions``. Its ``inputs()`` are the
        keywords of ``FlowData``.

    Examples
    --------
    >>> from flowsim.core.sample import sample
    >>> list(sample().prescriptions.columns)
    ['practice', 'pharmacy', 'year', 'items']
    """
    generator = np.random.RandomState(seed)  # Unlike Generator's, its stream is frozen.
    city = _build_city(generator)
    home = city.cells[generator.choice(len(city.cells), HOUSEHOLDS, p=city.residents / city.residents.sum())]
    work = city.cells[generator.choice(len(city.cells), HOUSEHOLDS, p=city.workers / city.workers.sum())]
    practice = _pick(generator, _trip(home, city.practices), generator.lognormal(0, 0.3, PRACTICES))
    registered = 45.0 * np.bincount(practice, minlength=PRACTICES)
    growth = np.exp(np.cumsum(generator.normal(0.015, 0.03, (len(YEARS), PRACTICES)), axis=0))

    need = generator.gamma(0.9, 500, HOUSEHOLDS) * generator.lognormal(0, 0.15, PRACTICES)[practice]
    recommended = _pick(generator, 0.5 + _trip(city.practices, city.pharmacies), 1.0 * _shops(YEARS[0]))
    named = np.full(HOUSEHOLDS, CLOSES)
    flows = []
    for step, year in enumerate(YEARS[:-1]):
        choice = _choose(generator, city, year, [city.practices[practice], home, work], recommended[practice])
        rethinks = generator.rand(HOUSEHOLDS) < np.where(choice == OPENS, 0.7, 0.15)
        named = np.where((step == 0) | rethinks | ~_open(year)[named], choice, named)
        items = generator.poisson(need * growth[step, practice] * generator.gamma(12, 1 / 12, HOUSEHOLDS))
        flows.append(pd.DataFrame({"practice": practice, "pharmacy": named, "year": year, "items": items}))
    table = pd.concat(flows).groupby(["year", "practice", "pharmacy"], as_index=False).sum().query("items > 0")
    table["practice"], table["pharmacy"] = _ids("P", PRACTICES)[table.practice], _ids("F", PHARMACIES)[table.pharmacy]

    tables = {
        "practices": _practice_table(city, registered * growth),
        "pharmacies": _pharmacy_table(city),
        "population": _population_table(city),
        "prescriptions": table[["practice", "pharmacy", "year", "items"]].reset_index(drop=True),
    }
    for name, frame in tables.items():
        frame.attrs["name"] = name
    return Sample(**tables)


def _build_city(generator: np.random.RandomState) -> _City:
    cells = (np.arange(-9, 9.1, 0.4)[None, :] + 1j * np.arange(-7, 7.1, 0.4)[:, None]).ravel()
    density = sum(weight * np.exp(-0.5 * (abs(cells - middle) / radius) ** 2) for middle, radius, weight in _DISTRICTS)
    lived_in = (density > 0.04) & (abs(cells.imag - _river(cells.real)) > 0.25)
    cells, density = cells[lived_in], np.asarray(density)[lived_in]
    residents = density * generator.lognormal(0, 0.35, len(cells))
    workers = density**2 * (1 + 6 * np.exp(-abs(cells))) * generator.lognormal(0, 0.6, len(cells))

    def sites(count: int, weight: np.ndarray, gap: float) -> np.ndarray:
        chosen = []
        for _ in range(count):
            chosen.append(generator.choice(cells, p=weight / weight.sum()))
            weight = weight * (abs(cells - chosen[-1]) > gap)
        return np.array(chosen) + generator.uniform(-0.15, 0.15, (count, 2)) @ np.array([1, 1j])

    practices = sites(PRACTICES, residents, 0.6)
    beside, high_street, supermarket = 22, 57, 10
    kind = np.repeat(["health centre", "high street", "supermarket", "online"], [beside, high_street, supermarket, 1])
    shops = sites(high_street + supermarket, residents / residents.sum() + 0.5 * workers / workers.sum(), 0.5)
    # The online pharmacy's warehouse stands at the edge of town.
    pharmacies = np.concatenate([practices[:beside] + 0.05, shops, [8.2 - 0.5j]])
    floor_area = np.repeat([70, 90, 190, 600], [beside, high_street, supermarket, 1])
    floor_area = np.round(floor_area * generator.lognormal(0, 0.35, PHARMACIES))
    return _City(cells, residents, workers, practices, pharmacies, kind, floor_area)


def _river(east: np.ndarray) -> np.ndarray:
    return -1.3 + 0.7 * np.sin(east / 2.2)


def _trip(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Kilometres from each start to each end: straight, or over the better bridge."""
    start, end = start[:, None], end[None, :]
    crosses = (start.imag > _river(start.real)) != (end.imag > _river(end.real))
    detours = [abs(start - bridge) + abs(bridge - end) for bridge in _BRIDGES + 1j * _river(_BRIDGES)]
    return np.where(crosses, np.min(detours, axis=0) + 0.4, abs(start - end))


def _pick(generator: np.random.RandomState, trip: np.ndarray, appeal: np.ndarray) -> np.ndarray:
    """For each row, the place that feels nearest: people misjudge trips, and go further for a place they like."""
    felt = (0.15 + trip) * generator.lognormal(0, 0.5, trip.shape)
    return np.argmax(appeal / felt, axis=1)


def _open(year: int) -> np.ndarray:
    is_open = np.ones(PHARMACIES, dtype=bool)
    is_open[CLOSES], is_open[OPENS] = year < CLOSING_YEAR, year >= OPENING_YEAR
    return is_open


def _shops(year: int) -> np.ndarray:
    return _open(year) & (np.arange(PHARMACIES) != ONLINE)


def _choose(
    generator: np.random.RandomState, city: _City, year: int, starts: list[np.ndarray], advised: np.ndarray
) -> np.ndarray:
    """The pharmacy that each household would name if it chose afresh this year.

    Habits 0 to 2 look for one near the household's ``starts``: its practice, its home and its work. Habit 3 takes the
    one that its practice has ``advised``, or if that has closed, one near home. Habit 4 goes online.
    """
    online = 0.02 + 0.03 * (year - YEARS[0])
    habit = generator.choice(5, HOUSEHOLDS, p=[0.36 - online, 0.42, 0.04, 0.18, online])
    practice, home, work = starts
    start = np.select([habit == 0, habit == 2], [practice, work], home)
    nearby = _pick(generator, _trip(start, city.pharmacies), city.floor_area**0.4 * _shops(year))
    follows_advice = (habit == 3) & _open(year)[advised]
    return np.select([follows_advice, habit == 4], [advised, ONLINE], nearby)


def _ids(letter: str, count: int) -> np.ndarray:
    return np.array([f"{letter}{number:0{len(str(count))}}" for number in range(1, count + 1)], dtype=object)


def _degrees(points: np.ndarray) -> dict[str, np.ndarray]:
    lon, lat = _CENTRE
    east = points.real / (_KM_PER_DEGREE * np.cos(np.radians(lat)))
    return {"lon": np.round(lon + east, 6), "lat": np.round(lat + points.imag / _KM_PER_DEGREE, 6)}


def _places(letter: str, noun: str, points: np.ndarray, **fields: Any) -> pd.DataFrame:
    names = [f"Synthetic {noun} {number}" for number in range(1, len(points) + 1)]
    return pd.DataFrame({"id": _ids(letter, len(points)), "name": names, **fields, **_degrees(points)})


def _practice_table(city: _City, patients: np.ndarray) -> pd.DataFrame:
    counts = zip(YEARS, patients.round().astype(int))
    years = [_places("P", "practice", city.practices, year=year, patients=count) for year, count in counts]
    return pd.concat(years, ignore_index=True)


def _pharmacy_table(city: _City) -> pd.DataFrame:
    online = np.where(city.kind == "online", "yes", "no")
    fields = {"floor_area": city.floor_area.astype(int), "kind": city.kind, "online": online}
    years = [_places("F", "pharmacy", city.pharmacies, year=year, **fields)[_open(year)] for year in YEARS]
    return pd.concat(years, ignore_index=True)


def _population_table(city: _City) -> pd.DataFrame:
    people = 45 * HOUSEHOLDS * (0.55 * city.residents / city.residents.sum() + 0.45 * city.workers / city.workers.sum())
    fields = {"id": _ids("C", len(people)), "daytime_population": people.round().astype(int)}
    return pd.DataFrame(fields | _degrees(city.cells))
