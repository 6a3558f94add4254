"""``FlowData``: places, costs and flows, joined by id."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from ..data import Holdout, PeriodFlows, Snapshot
from ..errors import InputError
from ..memo import Memo
from ..options import checks_keywords, one_of
from ..wording import amount, counted
from .geography import Geography
from .keywords import FLOWS, given_among
from .reading import read

if TYPE_CHECKING:
    from shapely import Geometry


class FlowData(Memo):
    """Origins, destinations and the flows between them, over one period or many: what every model is fitted on.

    The keywords are the Toolbox's parameters in lower case, with DataFrames or GeoDataFrames for layers. Field names
    match in any letter case.

    Parameters
    ----------
    origins : DataFrame
        Where flows start: a GeoDataFrame in any CRS, or a table with the fields ``lon`` and ``lat``, or ``X`` and
        ``Y``. With ``costs``, positions are optional.
    destinations : DataFrame, optional
        Where flows end. By default the origins. A second table with the same ids at the same positions is the same
        places, so a flow from an id to itself is then intrazonal.
    origin_id, destination_id : str or list of str
        The field or fields that name each place. The destinations' id, mass and period default to the origins' fields.
    origin_mass, destination_mass : str, optional
        The field with each place's size. Models use its logarithm.
    origin_period, destination_period : str, optional
        The field with the period, if the table has a row for each place and period.
    origin_fields, destination_fields : str or list of str, optional
        More attributes. Numbers enter the models as they are, and text as categories.
    destination_remote : str, optional
        A yes/no field for places that draw from anywhere, such as an online shop.
    destination_capacity : str, optional
        The field with the most flow that each destination can take in one period. It is saved with the model for
        ``scenario``, and plays no part in a fit. An empty value is no limit.
    flows : DataFrame
        A row for each origin, destination and period. Rows of one pair and period are summed.
    flow_origin, flow_destination : str or list of str
        The fields with the ids of each flow's ends. An id in several fields takes a list.
    flow_value : str, optional
        The field with the flow. By default each row is one trip. A range, such as ``<5`` or ``1-4``, is fitted as a
        withheld count. An empty flow, or any other mark, is unknown and not zero.
    flow_period : str, optional
        The field with each flow's year, month, date, timestamp or number.
    flow_segment : str, optional
        A field such as mode, age or income. ``compare`` then fits a model for each of its values. A value such as
        Total, which repeats the others, is left out. A model's own ``fit`` takes the pooled flows, or one ``segment``.
    flow_segment_fields : list of str, optional
        In place of ``flow_segment`` and ``flow_value``, for a table that has a field of flows for each segment.
    period_unit : {"as_is", "month", "quarter", "year", "week", "day", "hour"}
        Groups the periods: flows are summed, and masses and costs averaged. With "as_is", timestamps get a unit that
        suits their span and number.
    first_period, last_period : str or number, optional
        Flows before the first or after the last are left out.
    costs : DataFrame, optional
        Travel times or other costs that replace distance. A pair with no cost is unreachable.
    cost_origin, cost_destination, cost_value, cost_period : str, optional
        The fields of ``costs``. The result of ``distances``, QGIS's distance matrix and QNEAT3's need no names.
        An id in several fields takes a list.
    cost_fields : str or list of str, optional
        More attributes of pairs, such as a shared border.
    cost_unit : str, optional
        A label for the report, such as "minutes".
    distance : {"great_circle", "geodesic", "planar"}
        How distances are measured, in km: on a sphere, on the ellipsoid, or in the origins' projected CRS.
    max_distance : float, optional
        Pairs farther apart are predicted 0. In km, or the unit of the costs.
    absent : {"zero", "unknown"}
        What a pair with no row is. With "unknown", only listed pairs are modelled.
    withheld_below : float, optional
        Says that counts below this limit were withheld: the pairs with no row, and the flows that are empty or a mark
        such as ``*`` or -999. With ``absent="unknown"`` it holds for listed rows alone.
    intrazonal : {"auto", "include", "exclude"}
        Whether flows within a place are modelled. "auto" includes them if any is above zero.
    unmatched : {"error", "skip"}
        What happens to a flow that names an unknown place.
    origin_name, destination_name : str, optional
        The field with what outputs and messages call each place. By default ``name``, in any letter case.
    flow_unit : str, optional
        What the flows count, such as "patients", for reports and messages.
    table_crs : str or int, optional
        The CRS of the fields ``X`` and ``Y``, such as "EPSG:27700". By default they must be WGS 84 degrees.
    trusted_places : id, list of ids or "all", optional
        Places whose positions and costs are real, however far out. Without it, those that look wrong stop the run.
    no_route : number or list of numbers, optional
        Costs that stand for no route, such as 99999 or 0. Empty and negative ones always do.
    cost_direction : {"auto", "one_way", "both_ways"}
        Whether a cost holds for the way back too, where that has no row. If a table lists each pair once, "auto" goes
        by the observed flows, and stops where there are none or they do not tell.
    decimal_mark : {"auto", "point", "comma"}
        Needed only where a table leaves open whether 1.234 or 1,234 is about one or about a thousand.
    date_order : {"auto", "day_first", "month_first"}
        How to read a date such as 03/04/2018, where the other dates do not show it.
    area : GeoDataFrame, GeoSeries or Shapely geometry in WGS 84, optional
        Polygons. Every place takes part, but scores and lines cover only the pairs with an end inside.

    Attributes
    ----------
    periods : list
        The labels of the observed periods, in time order.
    segments : list of str
        The names of the segments, if the flows have any.
    total : float
        The sum of the flows that a fit may use.
    summary : dict
        What was read, matched and left out.
    notes, warnings : list of str
        What reading had to tell, and reasons to doubt a result.

    Examples
    --------
    >>> import pandas as pd
    >>> from flowsim.core import FlowData
    >>> zones = pd.DataFrame({"id": ["A", "B"], "people": [900, 400], "lon": [4.9, 5.1], "lat": [52.4, 52.1]})
    >>> trips = pd.DataFrame({"from": ["A", "B"], "to": ["B", "A"], "count": [120, 80]})
    >>> FlowData(origins=zones, origin_id="id", origin_mass="people",
    ...          flows=trips, flow_origin="from", flow_destination="to", flow_value="count")
    <FlowData: 2 origins, 2 destinations, 1 period, a flow of 200>
    """

    @checks_keywords
    def __init__(
        self,
        *,
        origins: pd.DataFrame | None = None,
        origin_id: str | Sequence[str] | None = None,
        origin_name: str | None = None,
        origin_mass: str | None = None,
        origin_period: str | None = None,
        origin_fields: str | Sequence[str] | None = None,
        destinations: pd.DataFrame | None = None,
        destination_id: str | Sequence[str] | None = None,
        destination_name: str | None = None,
        destination_mass: str | None = None,
        destination_period: str | None = None,
        destination_fields: str | Sequence[str] | None = None,
        destination_remote: str | None = None,
        destination_capacity: str | None = None,
        flows: pd.DataFrame | None = None,
        flow_origin: str | Sequence[str] | None = None,
        flow_destination: str | Sequence[str] | None = None,
        flow_value: str | None = None,
        flow_period: str | None = None,
        flow_segment: str | None = None,
        flow_segment_fields: Sequence[str] | None = None,
        period_unit: str = "as_is",
        first_period: str | float | None = None,
        last_period: str | float | None = None,
        costs: pd.DataFrame | None = None,
        cost_origin: str | Sequence[str] | None = None,
        cost_destination: str | Sequence[str] | None = None,
        cost_value: str | None = None,
        cost_fields: str | Sequence[str] | None = None,
        cost_period: str | None = None,
        cost_unit: str | None = None,
        distance: str = "great_circle",
        max_distance: float | None = None,
        absent: str = "zero",
        withheld_below: float | None = None,
        intrazonal: str = "auto",
        unmatched: str = "error",
        flow_unit: str | None = None,
        decimal_mark: str = "auto",
        date_order: str = "auto",
        table_crs: str | int | None = None,
        trusted_places: str | int | Sequence[str | int] | None = None,
        no_route: str | float | Sequence[float] | None = None,
        cost_direction: str = "auto",
        area: pd.DataFrame | pd.Series | Geometry | None = None,
    ) -> None:
        reading = read(**given_among(locals(), FLOWS))
        self.observed: list[PeriodFlows] = reading.observed  # in time order
        self.geography = reading.geography  # places and costs of every period, with no flows
        self.summary: dict[str, str] = reading.summary  # what was read, matched and left out
        self.notes: list[str] = reading.notes
        self.warnings: list[str] = reading.warnings  # reasons to doubt a result
        self.scheme = self.auto_scheme  # the kind of split that a fit faces
        self.flow_name = str(flow_value or "flow")
        self.seed = 0
        self.segment_name: str | None = None  # set in the result of ``segment``
        self.is_fold = False  # A fit on a fold is only for predicting, and need not work out standard errors.
        self.follows_cycles = True  # whether a fit takes any cycles out of these flows first
        self.has_spread_counts = False  # whether small counts were shared among many pairs, as for a model file
        self.settled = 0  # If positive, a model is fitted on so many periods, and only updated with the later ones.
        self._is_for_one_run = False

    def __repr__(self) -> str:
        sizes = map(counted, (*self.geography.shape, len(self.observed)), ("origin", "destination", "period"))
        return f"<FlowData: {', '.join(sizes)}, a flow of {amount(self.total)}>"

    @property
    def periods(self) -> list[int | float | str | None]:
        """The labels of the observed periods, in time order."""
        return [observed.snapshot.period for observed in self.observed]

    @property
    def snapshot(self) -> Snapshot:
        """The last observed period's places and costs."""
        return self.observed[-1].snapshot

    @property
    def total(self) -> float:
        """The sum of the flows that a fit may use."""
        return float(sum(observed.flows.values.sum() for observed in self.observed))

    @property
    def has_withheld(self) -> bool:
        """Whether some counts are known only to lie in a range. ``total`` leaves those out."""
        return any(observed.withheld is not None for observed in self.observed)

    @property
    def auto_scheme(self) -> str:
        """What ``validation="auto"`` means for this data: a forecast if it has periods, else held-out destinations."""
        return "temporal" if len(self.observed) > 1 else "destinations"

    @property
    def segments(self) -> list[str]:
        """The names of the segments, if the flows have any."""
        return list(self.observed[0].segments)

    def segment(self, name: str) -> FlowData:
        """The flows of one segment, between the same places. If it has few, a model borrows from the pooled ones."""
        if not self.segments:
            raise InputError("These flows have no segments. Set FLOW_SEGMENT.")
        name = one_of("segment", str(name), self.segments)
        observed = [each.segment(name) for each in self.observed]
        return self.cached(
            ("segment", name), lambda: self._copy_with(observed=observed, segment_name=name, notes=[], warnings=[])
        )

    def pooled(self) -> FlowData:
        """The flows of all segments together, as if there were none."""
        if not (self.segments or self.segment_name):
            return self
        observed = [each.all_segments() for each in self.observed]
        return self.cached("pooled", lambda: self._copy_with(observed=observed, segment_name=None))

    def for_one_run(self) -> FlowData:
        """A copy that shares the arrays, but has caches of its own.

        Fits and predictions are cached on the data that they were made from. With this copy they are freed when the
        run's result is, and not only when the user's ``FlowData`` is.
        """
        if self._is_for_one_run:
            return self
        observed = [replace(each, snapshot=copy(each.snapshot)) for each in self.observed]
        return self._copy_with(observed=observed, _is_for_one_run=True)

    def with_validation(self, scheme: str, seed: int) -> FlowData:
        """A copy whose inner splits are of the kind ``scheme``, and whose random draws follow ``seed``."""
        return self._copy_with(scheme=scheme, seed=seed)

    def slice_periods(self, start: int | None, stop: int | None) -> FlowData:
        """A copy with a slice of the periods."""
        return self._copy_with(observed=self.observed[start:stop], is_fold=True)

    def settled_after(self, count: int) -> FlowData:
        """A copy whose periods after the first ``count`` call for no new fit of a model that follows cycles."""
        return self._copy_with(settled=count)

    def without_cycles(self) -> FlowData:
        """A copy whose flows are fitted as they are."""
        return self._copy_with(follows_cycles=False, settled=0)

    def without(self, holdout: Holdout) -> FlowData:
        """A copy without the flows that ``holdout`` covers. A model that is tested is fitted on such a copy."""
        return self._copy_with(observed=[each.without(holdout) for each in self.observed], is_fold=True)

    def with_flows(self, observed: list[PeriodFlows], geography: Geography) -> FlowData:
        """A copy with other flows between the same places."""
        return self._copy_with(observed=observed, geography=geography)

    def _copy_with(self, **attributes: object) -> FlowData:
        data = copy(self)
        vars(data).update(attributes)
        return data
