"""The places and costs of a job that needs no flows: those of a saved model, or layers as ``allocate`` takes them."""

from typing import Any

import numpy as np

from ...data import Places
from ...errors import InputError
from ...inputs import Geography, read_geography
from ...inputs.additions import Additions
from ...inputs.keywords import TABLES, given_among
from ...options import DISTANCE
from ...wording import Topic, without_topic


def places_and_costs(own: Geography | None, keywords: dict[str, Any], additions: Additions | None = None) -> Geography:
    """The geography that the keywords of ``keywords.GEOGRAPHY`` describe.

    ``own`` is that of a saved model, if one was given. Tables then replace the model's, as in a scenario, and distances
    are measured as they were for it. It also takes ``additions``.
    """
    if own is None:
        if keywords.get("origins") is None:
            raise InputError("Give ORIGINS, or a saved MODEL, which has its own.")
        return read_geography(**keywords)
    settings = {"max_distance": (own.cutoff,), "cost_unit": (own.unit,), "distance": (own.metric, DISTANCE[0])}
    for name, allowed in settings.items():
        if keywords.get(name) not in (None, "", *allowed):
            raise InputError(f"{name.upper()} is {keywords[name]!r}, but a saved MODEL keeps its own. Leave it out.")
    return own.edited(additions, **given_among(keywords, TABLES))


def amounts(geography: Geography, places: Places, side: str) -> np.ndarray:
    """The demand of the origins, or the supply of the destinations: the masses as given, or 1 each without that field.

    A model lets the median stand in for a mass that is zero or empty. Here zero is none, as is the mass of a place that
    does not exist in the period, and an empty one is refused.
    """
    if (empty := np.isnan(places.raw_mass) & places.exists).any():
        raise InputError(
            f"{geography.side(side).name}, field '{places.mass_name}' is empty for the {side} {places.names(empty)}. "
            "Fill in a number, or 0 for none, or filter those places out."
        )
    return np.where(places.exists, places.raw_mass, 0.0)


def notes_without_medians(*geographies: Geography) -> list[str]:
    """The notes of reading, for a job that uses ``amounts`` in place of the models' masses."""
    notes = dict.fromkeys(note for geography in geographies for note in geography.notes)
    return without_topic(list(notes), Topic.MEDIAN_MASS)
