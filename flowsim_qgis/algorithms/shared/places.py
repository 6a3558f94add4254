"""The layers of places, their fields, and the settings for their positions."""

from dataclasses import replace
from typing import Any

from ....core import options
from ....core.place_roles import PLACE_ROLES
from ...declare import Choice, Crs, Field, Layer, Parameter, Text, titles, tr, without

MASS_NAMES = PLACE_ROLES["mass"].usual
PERIOD_NAMES = PLACE_ROLES["period"].usual
ORIGIN_NAMES = ("origin", "origin_id", "orig", "from", "from_id", "source", "o", "inputid", "practice")
DESTINATION_NAMES = ("destination", "destination_id", "dest", "to", "to_id", "target", "d", "targetid", "pharmacy")
ORIGIN_HELP = tr("The field that holds the origin's id, or several, such as state;county.")
DESTINATION_HELP = tr("The field that holds the destination's id, or several, such as state;county.")


def places() -> list[Layer | Field]:
    """ORIGINS and DESTINATIONS, each followed by its fields."""
    return [
        Layer(
            "ORIGINS",
            tr("Origins"),
            tr("Where flows start: points or polygons in any CRS, or a table with lon and lat, or X and Y."),
            geometry=True,
            usual=("origin", "practice", "zone", "place"),
        ),
        *_place_fields("origin"),
        Layer(
            "DESTINATIONS",
            tr("Destinations, if they are not the origins"),
            tr("Where flows end. Left out, the origins are the destinations too."),
            geometry=True,
            usual=("destination", "pharmac"),
            optional=True,
        ),
        *_place_fields("destination"),
    ]


def _place_fields(side: str) -> list[Field]:
    """A parameter such as ORIGIN_MASS for each of one side's ``PLACE_ROLES``."""
    return [
        Field(
            f"{side}_{name}".upper(),
            *map(tr, label_and_help),
            parent=f"{side}s".upper(),
            usual=role.usual,
            optional=(side, name) != ("origin", "id"),
            by_word=name == "mass",
            multiple=name == "fields",
            in_parts=name == "id",
            advanced=role.advanced or (side, name) == ("destination", "id"),
        )
        for name, role in PLACE_ROLES.items()
        if (label_and_help := role.sides.get(side)) is not None
    ]


def plain_places() -> list[Parameter]:
    """``places`` for an algorithm that fits nothing to their attributes."""
    return without(places(), "ORIGIN_FIELDS", "DESTINATION_FIELDS")


def places_or_model(**changes: dict[str, Any]) -> list[Parameter]:
    """``plain_places`` where a saved model can stand in for them, so that all are optional.

    ``changes`` are by parameter, such as ``ORIGIN_MASS={"label": ...}``.
    """
    return [replace(each, optional=True, **changes.get(each.name, {})) for each in plain_places()]


TABLE_CRS = Crs(
    "TABLE_CRS",
    tr("CRS of X and Y fields"),
    tr("For places in a table, or in a layer with no CRS. Left out, the fields must hold WGS 84 degrees."),
    optional=True,
    advanced=True,
)
TRUSTED_PLACES = Text(
    "TRUSTED_PLACES",
    tr("Places that really are far out"),
    tr("Ids with commas between them, or all. Their positions and costs pass the checks for mistakes."),
    optional=True,
    advanced=True,
)
POSITION_SETTINGS: list[Parameter] = [TABLE_CRS, TRUSTED_PLACES]
INTRAZONAL = Choice(
    "INTRAZONAL",
    tr("Flows within a place"),
    tr("They exist only when the origins are the destinations. Automatic includes them if any is above zero."),
    choices=options.INTRAZONAL,
    titles=titles.INTRAZONAL,
    advanced=True,
)
CLOSURES: list[Parameter] = [
    Text("CLOSE", tr("Destinations to close"), tr("Their ids or names, with commas between them."), optional=True),
    Layer(
        "CLOSE_FEATURES",
        tr("Or: selected destinations to close"),
        tr("The layer of destinations, with Selected features only ticked. Every feature that is given is closed."),
        optional=True,
    ),
]
