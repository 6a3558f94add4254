"""Reads what a scenario is asked to change: edited tables, and places to add."""

from typing import Any

from ...inputs import Geography
from ...inputs.additions import Additions
from ...inputs.keywords import NOTATION, Keywords, given_among
from ...whatif.likeness import Likeness

_FOR_EVERY_TABLE = (*NOTATION, "table_crs", "trusted_places", "flow_unit")


def geographies(
    own: Geography, base_tables: dict[str, Any], keywords: dict[str, Any], additions: Additions
) -> tuple[Geography, Geography]:
    """The baseline's places and costs, and the edited ones, from the model's ``own``.

    A keyword that names a field holds for the baseline's table and the edited one alike, whichever of them are given.
    The totals to meet are the scenario's alone. With no edited destinations, their field names are those of NEW_PLACES.
    """

    def applies_to(tables: dict[str, Any], keyword: str) -> bool:
        table = "costs" if keyword == "no_route" else keyword.split("_")[0] + "s"  # origin_mass belongs to origins
        in_origins = table == "destinations" and own.one_layer and tables.get("origins") is not None
        return keyword in _FOR_EVERY_TABLE or tables.get(table) is not None or in_origins

    for_base = [name for name in keywords if applies_to(base_tables, name) and not name.endswith("_total")]
    for_edit = [name for name in keywords if name not in for_base or applies_to(keywords, name)]
    base = own.edited(**base_tables, **given_among(keywords, for_base))
    if additions.layer is not None:
        named = Keywords(keywords).fields("destination")
        additions.named = {
            role: name for role, name in named.items() if role != "total" and not applies_to(keywords, "destination_")
        }
        for_edit = [name for name in for_edit if name.removeprefix("destination_") not in additions.named]
    if additions.period is not None:
        additions.period = base.timeline.respelt(additions.period, keywords.get("date_order", "auto"))
    return base, base.edited(additions, **given_among(keywords, for_edit))


def likeness(additions: Additions, base: Geography) -> Likeness | None:
    """Which of the places that were added take after which, if OPEN_LIKE is given."""
    if additions.like is None:
        return None
    return Likeness(additions.keys, str(base.destinations.ids.keys[base.destinations.find([additions.like])[0]]))
