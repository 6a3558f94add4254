"""How an output is drawn: a kind of map, and the field that it shows. ``write/renderers.py`` makes the symbols."""

from dataclasses import dataclass, replace
from typing import Self

_FLOW_FIELDS = ("flow", "observed", "predicted", "error", "change", "displaced")


@dataclass(frozen=True)
class Style:
    """The field to show. On points, the field ``size``, if given, sets the symbol's area.

    On points and polygons, a ``Change`` is blue above zero, or with ``orange_above_zero`` the other way round, as for
    a distance. Places with no value are not drawn, unless ``empty`` gives them a label in the legend.

    The legend's numbers are followed by the ``unit``. Left out, that is FLOW_UNIT for a field that holds flow.
    """

    field: str
    size: str | None = None
    orange_above_zero: bool = False
    empty: str | None = None
    unit: str | None = None

    def with_flow_unit(self, flow_unit: str) -> Self:
        """This style for a run with that FLOW_UNIT."""
        return replace(self, unit=flow_unit) if self.unit is None and self.field in _FLOW_FIELDS else self


class Flows(Style):
    """Lines that are wider, darker and higher up the larger the flow, and show its direction."""


class TwoWayFlows(Flows):
    """``Flows`` with no direction."""


class Change(Style):
    """Gains and losses, or errors, in two colours around zero: for lines, points and polygons."""


class Graduated(Style):
    """Points or polygons from light to dark."""


class Sites(Style):
    """A few points that stand out from any map under them, and are larger the higher the field's value."""


class Categories(Style):
    """Points or polygons with a colour for each value."""


class Outlines(Categories):
    """Polygons that overlap: unfilled, with only the first few values switched on."""
