"""The roles that a field of a layer of places can have, such as its id or its mass. No heavy imports.

To add a role, add an entry to ``PLACE_ROLES``, and its keyword (``destination_parking``, say) to the public functions
that take it. The rest follows from the entry: reading and checking the field, in edited tables too, the keyword lists,
the summary of the data, the Toolbox's parameter, and the default in older model files. ``Geography.values`` gives the
values by place and period.
"""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class PlaceRole:
    """What one field of a layer of places stands for.

    Attributes
    ----------
    sides
        For ``origin``, ``destination`` or both, the label and the help of the Toolbox's parameter. With None, each
        algorithm that takes the field declares the parameter itself.
    reader
        ``amounts`` reads numbers that are not negative, NaN where empty. ``flags`` reads yes or no as 1 or 0. None is
        for the fields that hold no single number, which ``read_places`` reads by name.
    default
        Every place's value where no field is named.
    usual
        The field names that the dialog preselects.
    per_run
        Whether the field belongs to one forecast or allocation. A fit does not take it, and neither the destinations
        nor an edited table inherit its name.
    advanced
        Whether the dialog shows it under Advanced.
    """

    sides: dict[str, tuple[str, str] | None]
    reader: Literal["amounts", "flags"] | None = None
    default: float = math.nan
    usual: tuple[str, ...] = ()
    per_run: bool = False
    advanced: bool = False


_PERIOD_HELP = "The period, if the layer has a row for each place and period."
_FIELDS_HELP = "Numbers enter the models as they are, and text as categories."
_NAME_HELP = "What reports, messages and outputs call each place. Left out, a field called name, or else the id."
_AS_ORIGINS = "Left out, it is named as the origins' is."

# In the order of the Toolbox's parameters. Model files hold the names, so a role is never renamed.
PLACE_ROLES = {
    "id": PlaceRole(
        {
            "origin": ("Origin id", "The field that names each origin, or several, such as state;county."),
            "destination": ("Destination id", f"The field or fields that name each destination. {_AS_ORIGINS}"),
        },
        usual=("id", "code", "zone_id", "zone", "geoid", "fips", "iso3", "name"),
    ),
    # It needs no usual names, since a field called name is read without being asked for.
    "name": PlaceRole(
        {"origin": ("Origin name", _NAME_HELP), "destination": ("Destination name", _NAME_HELP)}, advanced=True
    ),
    "mass": PlaceRole(
        {
            "origin": ("Origin mass, such as population", "The size of each origin. Models use its logarithm."),
            "destination": (
                "Destination mass, such as floor space (recommended)",
                "The pull of each destination. Without one, the totals of new places are much less accurate. "
                f"{_AS_ORIGINS}",
            ),
        },
        reader="amounts",
        default=1.0,
        usual=(
            *("mass", "population", "pop", "patients", "residents"),
            *("size", "floor_area", "jobs", "employment", "capacity"),
            *("floor_space", "floorspace", "floor", "workers", "employees", "staff", "doctors", "beds", "seats"),
            *("students", "pupils", "enrolment", "enrollment", "docks", "households", "dwellings", "gdp"),
        ),
    ),
    "period": PlaceRole(
        {"origin": ("Origin period", _PERIOD_HELP), "destination": ("Destination period", _PERIOD_HELP)},
        usual=("period", "year", "month", "date"),
        advanced=True,
    ),
    "fields": PlaceRole(
        {
            "origin": ("More origin attributes", _FIELDS_HELP),
            "destination": ("More destination attributes", _FIELDS_HELP),
        },
        advanced=True,
    ),
    "remote": PlaceRole(
        {
            "destination": (
                "Remote destinations",
                "A yes/no field for places that draw from anywhere, such as an online pharmacy. Distance is ignored.",
            )
        },
        reader="flags",
        default=0.0,
        usual=("remote", "online"),
        advanced=True,
    ),
    # It has no usual names. A field called capacity is often in another unit than the flows, as docks are for trips.
    "capacity": PlaceRole(
        {
            "destination": (
                "Destination capacity",
                "The most flow that each destination can take in one period, in a forecast, a scenario or an "
                "allocation. An empty value is no limit.",
            )
        },
        reader="amounts",
        advanced=True,
    ),
    "total": PlaceRole({"origin": None, "destination": None}, reader="amounts", per_run=True),
}
