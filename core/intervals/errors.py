"""The errors that a model file holds, from which its intervals are made."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..stored import Stored, file_keys
from .quantiles import ErrorQuantiles
from .shock import CommonShock
from .volatility import Volatility

RANDOM_WALK = 0.5  # Its errors grow as lead ** 0.5.


@dataclass(eq=False)
class HeldOutErrors(Stored):
    """A model's errors in one kind of test."""

    FILE_KEYS = file_keys("lead cpc", pairs="pair_quantiles", totals="total_quantiles", misses="total_error")

    lead: float  # how many usual steps ahead the forecasts were; 0 for held-out places
    cpc: float  # the common part of commuters; NaN where only totals were observed
    pair_quantiles: ErrorQuantiles | None
    total_quantiles: dict[str, ErrorQuantiles]  # by side
    total_error: dict[str, float]  # by side: sum(|predicted total - observed total|) / sum(observed total)

    def quantiles(self, of: str) -> ErrorQuantiles | None:
        """The quantiles of ``pairs``, or of the totals of the side ``origin`` or ``destination``."""
        return self.pair_quantiles if of == "pairs" else self.total_quantiles.get(of)


@dataclass(eq=False)
class ForecastErrors(Stored):
    """The errors of one way of forecasting known places.

    Attributes
    ----------
    by_lead : list of HeldOutErrors
        The own errors of pairs and places, by ascending lead. There are none if the flows have a single period.
    shock : CommonShock or None
        The error that all flows share. None if the flows have no periods, or if ``by_lead`` includes it.
    volatility : dict of Volatility
        By side, how each place's own error compares with those of ``by_lead``.
    lead_exponents : dict of float
        By side, the g in own error ∝ lead ** g. Pairs, and a side that is not listed, follow a random walk.
    flow_unit : float or None
        The least step between flows, if these forecasts start from the flows of a single period. Otherwise None.
    missed_flow : float
        With a ``flow_unit``, the flow that a pair may be due although that period showed none.
    """

    FILE_KEYS = file_keys("by_lead shock volatility lead_exponents flow_unit missed_flow")

    by_lead: list[HeldOutErrors] = field(default_factory=list)
    shock: CommonShock | None = None
    volatility: dict[str, Volatility] = field(default_factory=dict)
    lead_exponents: dict[str, float] = field(default_factory=dict)
    flow_unit: float | None = None
    missed_flow: float = 0.0


@dataclass(eq=False)
class IntervalErrors(Stored):
    """All the held-out errors in a model file.

    Attributes
    ----------
    forecast : ForecastErrors
        The errors of the model's forecasts, where it is given the masses of the period that it forecasts.
    with_old_masses : ForecastErrors or None
        The same where it has only the masses of the last observed period. None if masses did not change.
    persistence : ForecastErrors
        The same for repeating the last observed flows. They serve a forecast that starts from those flows (``pivot``).
    new_places : dict of HeldOutErrors
        By side, the model's errors on places that it was not fitted on.
    new_sites_by_pull : HeldOutErrors or None
        The errors on such destinations of the rule by which a scenario places them (see ``whatif.new_sites``).
    whole_leads : bool
        Whether a lead is rounded to whole steps, as it is for a file of version 1.
    """

    FILE_KEYS = file_keys(
        "forecast with_old_masses whole_leads", pivot="persistence", new="new_places", site="new_sites_by_pull"
    )

    forecast: ForecastErrors = field(default_factory=ForecastErrors)
    with_old_masses: ForecastErrors | None = None
    persistence: ForecastErrors = field(default_factory=ForecastErrors)
    new_places: dict[str, HeldOutErrors] = field(default_factory=dict)
    new_sites_by_pull: HeldOutErrors | None = None
    whole_leads: bool = False

    def of_scenario(self, stations: bool) -> IntervalErrors:
        """A copy with the errors of the rule for new sites, on the sides where a scenario applies that rule."""
        sites = self.new_sites_by_pull or self.new_places.get("destination")  # An allocation is that rule itself.
        by_side = {"origin": self.new_places.get("origin"), "destination": sites}
        if stations and sites is not None and "destination" in sites.total_quantiles:
            # A station sends about as much as it receives.
            quantiles, error = sites.total_quantiles["destination"], sites.total_error["destination"]
            by_side["origin"] = replace(sites, total_quantiles={"origin": quantiles}, total_error={"origin": error})
        return replace(self, new_places={side: errors for side, errors in by_side.items() if errors is not None})
