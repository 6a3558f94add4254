"""Road speeds: plain numbers in km/h, or the values of OpenStreetMap's key ``maxspeed``.

See https://wiki.openstreetmap.org/wiki/Key:maxspeed.
"""

import re

import numpy as np

from ..inputs import Table, text_of
from ..inputs.parsing.numbers import parse_numbers
from ..wording import counted

_KMH_PER_UNIT = {"": 1.0, "km/h": 1.0, "kmh": 1.0, "kph": 1.0, "mph": 1.609344, "knots": 1.852}
_WITH_UNIT = re.compile(rf"(\d+(?:\.\d+)?)\s*({'|'.join(_KMH_PER_UNIT)})")
_ZONE = re.compile(r"([a-z]{2})(?:-[a-z]+)?:(?:zone:?(\d+)|([a-z_:\d]+))")  # DE:zone30, or RO:urban
_MPH_COUNTRIES = ("gb", "uk", "us")
# In km/h. "none" has no limit, and takes Germany's advisory speed. The others are not known in advance.
_WORDS = {"none": 130.0, "walk": 6.0, "signals": np.nan, "variable": np.nan}
# In km/h. The law differs by country, so these are usual values. The first two are Britain's national limits.
_ZONES = {
    "nsl_single": 60 * _KMH_PER_UNIT["mph"],
    "nsl_dual": 70 * _KMH_PER_UNIT["mph"],
    "living_street": 10.0,
    "urban": 50.0,
    "rural": 90.0,
    "trunk": 100.0,
    "motorway": 120.0,
}


def speeds(table: Table, field: str | None, default: float) -> np.ndarray:
    """Each road's speed in km/h. One that is empty, zero or not known is the ``default``."""
    values = np.zeros(len(table)) if field is None else _read(table, field)
    if lacking := int((~(values > 0)).sum()):
        table.note(f"{lacking:,} of {counted(len(table), 'road')} have no speed, and take {default:g} km/h.")
    return np.where(values > 0, values, default)


def _read(table: Table, field: str) -> np.ndarray:
    codes, labels = table.labels(field, "SPEED_FIELD")
    tagged = [_maxspeed(text_of(label)) for label in labels]
    is_tag = np.array([speed is not None for speed in tagged] + [False])[codes]
    if not is_tag.any():
        return table.amounts(field)
    plain = parse_numbers(table.column(field).astype(object).mask(is_tag), table.where(field), mark=table.mark).values
    table.refuse(field, plain < 0, plain, "negative", "If these mark missing values, empty them.")
    return np.where(is_tag, np.array([*tagged, None], float)[codes], plain)


def _maxspeed(text: str) -> float | None:
    """A tag's speed, NaN if it gives none, and None for a plain number or other text. Of several, the lowest holds."""
    if text == "None" or text.replace(".", "").isdigit():  # Python writes a missing value as None.
        return None
    found = [_one_speed(part.strip()) for part in re.split("[;|]", text.lower()) if part.strip()]
    return None if not found or None in found else float(np.fmin.reduce(np.array(found, float)))


def _one_speed(text: str) -> float | None:
    if number := _WITH_UNIT.fullmatch(text):
        return float(number[1]) * _KMH_PER_UNIT[number[2]]
    if zone := _ZONE.fullmatch(text):
        country, limit, kind = zone.groups()
        unit = "mph" if country in _MPH_COUNTRIES else "km/h"
        return float(limit) * _KMH_PER_UNIT[unit] if limit else (_WORDS | _ZONES).get(kind, np.nan)
    return _WORDS.get(text)
