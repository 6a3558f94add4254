"""The keywords that name layers, fields and settings."""

import math
from collections.abc import Iterable
from typing import Any

from .. import options
from ..errors import InputError
from ..place_roles import PLACE_ROLES
from . import costs
from .parsing import Notation

NOTATION = ("decimal_mark", "date_order")
_PLACE_FIELDS = {f"{side}_{name}": role for name, role in PLACE_ROLES.items() for side in role.sides}
_FLOW_FIELDS = ("flow_origin", "flow_destination", "flow_value", "flow_period")
_COST_FIELDS = tuple(f"cost_{name}" for name in costs.FIELDS)

# The keywords of ``Geography.edited``, ``read_geography``, ``FlowData`` and ``read_flow_list``.
TABLES = (
    *("origins", "destinations", "costs", "area", *NOTATION, *_PLACE_FIELDS, *_COST_FIELDS),
    *("table_crs", "trusted_places", "no_route", "cost_direction", "flow_unit"),
)
GEOGRAPHY = (*TABLES, "cost_unit", "distance", "max_distance", "intrazonal")
FLOWS = (
    *(name for name in GEOGRAPHY if name not in _PLACE_FIELDS or not _PLACE_FIELDS[name].per_run),
    *("flows", *_FLOW_FIELDS, "period_unit", "first_period", "last_period", "absent", "unmatched"),
    *("flow_segment", "flow_segment_fields", "withheld_below"),
)
FLOW_LIST = (*_FLOW_FIELDS, "period", *NOTATION, "unmatched")
_ID_FIELDS = ("origin_id", "destination_id", "flow_origin", "flow_destination", "cost_origin", "cost_destination")
_SETTINGS = ("cost_unit", "cost_direction", "flow_unit")  # These name no field.
_CHOICES = ("absent", "cost_direction", *NOTATION, "distance", "intrazonal", "period_unit", "unmatched")


def given_among(arguments: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Those of a function's ``arguments`` (its ``locals()``) that are among ``names`` and are not None."""
    return {name: arguments[name] for name in names if arguments.get(name) is not None}


class Keywords:
    """Keywords whose values are checked. None, an empty string and an empty list mean that one was left out.

    A misspelt name never gets this far: the public functions refuse it, through ``options.checks_keywords``.
    """

    def __init__(self, given: dict[str, Any]) -> None:
        self.given: dict[str, Any] = {}
        for name, value in given.items():
            if value is None or (isinstance(value, str | list | tuple) and not value):
                continue
            self.given[name] = value
            if name.endswith("_fields"):
                self.given[name] = list(dict.fromkeys([value] if isinstance(value, str) else map(str, value)))
            elif name in _ID_FIELDS and isinstance(value, list | tuple):
                names = list(dict.fromkeys(map(str, value)))
                self.given[name] = names if len(names) > 1 else names[0]
            elif name in _CHOICES:
                options.check_choice(name, value, getattr(options, name.upper()))
            elif name == "table_crs":
                self.given[name] = str(value)
            elif name.startswith(("origin_", "destination_", "cost_", "flow_")):
                if not isinstance(value, str | int):
                    raise InputError(f"{name.upper()} must be a name, not {type(value).__name__}.")
                self.given[name] = str(value)

    def get(self, name: str) -> Any:
        """A keyword's value, or None."""
        return self.given.get(name)

    def choice(self, name: str) -> str:
        """A choice, or its default."""
        return str(self.given.get(name, getattr(options, name.upper())[0]))

    def notation(self) -> Notation:
        """DECIMAL_MARK and DATE_ORDER."""
        return Notation(*map(self.choice, NOTATION))

    def flow_unit(self) -> str:
        """FLOW_UNIT on one line, or empty text."""
        return " ".join(self.given.get("flow_unit", "").split())

    def required(self, name: str) -> Any:
        """A layer that must be given."""
        if name not in self.given:
            raise InputError(f"{name.upper()} is required.")
        return self.given[name]

    def fields(self, prefix: str) -> dict[str, Any]:
        """The field names given for ``origin``, ``destination``, ``cost`` or ``flow``, without that prefix."""
        names = [name for name in self.given if name.startswith(f"{prefix}_") and name not in _SETTINGS]
        return {name.removeprefix(f"{prefix}_"): self.given[name] for name in names}

    def has_costs(self) -> bool:
        """Whether COSTS is given. One of its fields without it is an error."""
        if "costs" not in self.given and (fields := self.fields("cost")):
            raise InputError(f"COST_{next(iter(fields)).upper()} names a field, but COSTS is not given.")
        if "costs" not in self.given and "no_route" in self.given:
            raise InputError("NO_ROUTE names values of a cost table, but COSTS is not given.")
        return "costs" in self.given

    def listed(self, name: str) -> list[Any]:
        """A keyword that holds one value, several, or text with commas or semicolons between them."""
        value = self.given.get(name, [])
        if isinstance(value, str):
            return [part.strip() for part in value.replace(";", ",").split(",") if part.strip()]
        return list(value) if isinstance(value, Iterable) else [value]

    def cost_settings(self, like: costs.CostTable | None = None) -> costs.Settings:
        """COST_DIRECTION and NO_ROUTE. Those that are left out are as for the table ``like``."""
        try:
            no_route = [float(value) for value in self.listed("no_route")]
        except (TypeError, ValueError) as error:
            raise InputError(f"NO_ROUTE is {self.get('no_route')!r}, but must be numbers, such as 0,99999.") from error
        direction = self.choice("cost_direction")
        if like is None:
            return costs.Settings(direction, no_route)
        return costs.Settings(like.direction if direction == "auto" else direction, no_route or like.no_route)

    def withheld_below(self) -> float | None:
        """WITHHELD_BELOW, or None."""
        limit = self.given.get("withheld_below")
        if limit is not None and not 0 < limit < math.inf:
            raise InputError(f"WITHHELD_BELOW is {limit}, but must be a positive number, such as 5. Or leave it out.")
        if limit is not None and not self.given.keys() & {"flow_value", "flow_segment_fields"}:
            raise InputError("WITHHELD_BELOW is a limit on counts, so it needs FLOW_VALUE, the field that holds them.")
        return None if limit is None else float(limit)

    def cutoff(self) -> float | None:
        """MAX_DISTANCE, or None."""
        cutoff = self.given.get("max_distance", math.inf)
        if not cutoff > 0:
            raise InputError(f"MAX_DISTANCE is {cutoff}, but must be a positive number. Leave it out for no cut-off.")
        return None if math.isinf(cutoff) else float(cutoff)
