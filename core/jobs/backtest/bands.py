"""The effect of openings and closures on their neighbours, pooled by distance band."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from ...data import Places
from ...data.geometry import nearest_km
from ...errors import InputError
from .trials import METHODS, Trial

SPACINGS = (0.5, 1.0, 1.5, 2.5)  # The default bands end at these multiples of the usual distance between places.


def typed_bands(bands: str | Sequence[float]) -> list[float]:
    """The ends of the bands that the user gave."""
    try:
        ends = [float(end) for end in (bands.split(",") if isinstance(bands, str) else np.ravel(bands))]
    except (TypeError, ValueError):
        ends = []
    if not ends or not all(low < high < np.inf for low, high in pairwise([0.0, *ends])):
        raise InputError(f"BANDS is {bands!r}, but must be rising distances in km, such as 0.5,1,2.")
    return ends


def usual_bands(places: Places) -> list[float]:
    """The ends of bands that suit the median distance from a place to the next, to two digits."""
    lon, lat = np.unique(np.array([places.lon, places.lat])[:, ~(places.remote | np.isnan(places.lon))], axis=1)
    spacing = np.median(nearest_km(lon, lat, lon, lat, rank=2)) if len(lon) > 1 else 1.0
    return [float(f"{spacing * multiple:.2g}") for multiple in SPACINGS]


def pooled_effects(trials: list[Trial], ends: list[float]) -> pd.DataFrame:
    """For each band, the change at a neighbour for each unit of flow that a site gains: observed, and by each method.

    With one site to a neighbour, that is the sum of the neighbours' changes over the sum of the sites' flows. Sites may
    share a neighbour n, so all bands are fitted at once::

        change_n = Σ effect_band × (the change at the sites in that band around n)

    A busy time in a district raises the flows of a site and its neighbours alike, which would bias least squares. So
    the instrument for each band is the number of its sites that opened, less the number that closed. Events are
    weighted by how steady the far places were. The standard error is clustered by event, but is at least what the
    far places' noise gives. Each method's effect is the same fit to its own changes, so it shows where flow is taken
    from even if the sites' own flows are misjudged.
    """
    events = [trial.effects for trial in trials]
    in_band = [np.searchsorted(ends, each.km)[..., None] == np.arange(len(ends)) for each in events]
    pairs = np.sum([each.sum(axis=(0, 1)) for each in in_band], axis=0)
    table = pd.DataFrame({"from_km": [0.0, *ends[:-1]], "to_km": ends, "pairs": pairs})[pairs > 0]

    def around(values: list[np.ndarray]) -> np.ndarray:
        """By neighbour and band, the sum of the sites' values."""
        sums = [np.tensordot(own[each.sites], bands, 1) for own, each, bands in zip(values, events, in_band)]
        return np.concatenate(sums)[:, pairs > 0]

    instruments = around([np.where(each.event.opened, 1, -1) / each.noise for each in events]).T
    for name in ("observed", *METHODS) if len(table) else ():
        design = around([trial.changes[name] for trial in trials])
        change = np.concatenate([trial.changes[name][trial.effects.neighbours] for trial in trials])
        influence = np.linalg.pinv(instruments @ design) @ instruments  # by band and neighbour
        table[name] = effect = influence @ change
        if name == "observed":
            starts = np.cumsum([0, *(len(each.neighbours) for each in events[:-1])])
            clustered = np.square(np.add.reduceat(influence * (change - design @ effect), starts, axis=1)).sum(axis=1)
            of_noise = np.square(influence) @ np.concatenate([each.variance for each in events])
            table["std_error"] = np.sqrt(np.maximum(clustered, of_noise))
    columns = ["from_km", "to_km", "pairs", "observed", "std_error", *METHODS]
    return table.reindex(columns=columns).reset_index(drop=True)
