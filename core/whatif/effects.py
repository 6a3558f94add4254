"""What an opening or a closure did to the places around it.

This is a difference in differences. Seasons, weather and growth change every place's flow, so a neighbour's change is
measured after dividing by the change at the places that are far from the event.
"""

from functools import cached_property

import numpy as np

from ..data.geometry import great_circle
from .events import Event
from .spells import grain_of, place_flows

NEIGHBOURS = 8  # of each place that opened or closed
# The variance of a place's change grows as this power of its flow: 1 is chance in counts, and 2 a change in percent.
VARIANCE_POWER = 1.5


class Effects:
    """An event's ``sites``, their ``neighbours``, and the ``far`` half of the places that stayed open.

    Those are positions among the destinations. Flows are ``place_flows`` a period. A place that is nearer to some other
    opening or closure within the windows is no neighbour.
    """

    def __init__(self, event: Event) -> None:
        self.event, self.sites = event, np.flatnonzero(event.changed)
        self.before = place_flows(event.before()) / len(event.periods_before)
        self.after = place_flows(event.after()) / len(event.periods_after)
        km = self._km_from(self.sites)
        to_site = km.min(axis=0)
        steady = np.flatnonzero(event.steady & (self.before > 0) & (self.after > 0))
        near, self.far = np.split(steady[np.argsort(to_site[steady], kind="stable")], [len(steady) // 2])
        near = near[np.unique(np.argsort(km[:, near], axis=1, kind="stable")[:, :NEIGHBOURS])]
        to_other = self._km_from(np.flatnonzero(event.unsettled))[:, near].min(axis=0, initial=np.inf)
        self.neighbours = near[np.isfinite(to_site[near]) & (to_site[near] <= to_other)]
        self.km = km[:, self.neighbours]  # by site and neighbour

    def _km_from(self, some: np.ndarray) -> np.ndarray:
        """From some destinations to all. It is infinite for one that is remote."""
        places = self.event.periods_after[-1].snapshot.destinations
        lon = np.where(places.remote, np.nan, places.lon)
        km = great_circle(lon[some, None], places.lat[some, None], lon, places.lat)
        return np.where(np.isnan(km), np.inf, km)

    def change(self, after: np.ndarray) -> np.ndarray:
        """Each destination's change from ``before`` to ``after``, net of the change at the far places.

        A scenario moves flow at far places too, so its flows must go through this just as the observed ones do.
        """
        return np.asarray(after * (self.before[self.far].sum() / after[self.far].sum()) - self.before)

    @cached_property
    def observed(self) -> np.ndarray:
        """Each destination's ``change`` as it happened."""
        return self.change(self.after)

    @cached_property
    def noise(self) -> float:
        """The variance of the far places' changes, over flow ** ``VARIANCE_POWER``. It is at least that of counts."""
        level, periods = (self.before + self.observed / 2)[self.far], self.event.periods_before
        chance = grain_of(*periods) * level / len(periods)
        return float(max(np.mean(each / level**VARIANCE_POWER) for each in (self.observed[self.far] ** 2, chance)))

    @property
    def variance(self) -> np.ndarray:
        """Of each neighbour's ``observed`` change, to judge by the far places."""
        return np.asarray(self.noise * (self.before + self.observed / 2)[self.neighbours] ** VARIANCE_POWER)


def largest(events: list[Effects], limit: int) -> list[Effects]:
    """The events whose sites have the most flow, in their own order."""
    flows = np.array([np.abs(each.observed[each.sites]).sum() for each in events])
    return [events[at] for at in np.sort(np.argsort(-flows, kind="stable")[:limit])]
