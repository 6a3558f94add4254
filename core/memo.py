"""Caching of work that several models share."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    """Gives an object a cache, which lasts as long as the object does. A copy or a pickle starts with an empty one.

    The caching rule: put a result on the object that it was computed from, under a key that names everything else it
    depends on, and never change either afterwards. Whatever holds a fitted model belongs on a ``FlowData``, a
    ``PeriodFlows``, a ``Snapshot`` or ``Pairs``, which last for one run. ``TravelCosts`` and the tables of inputs
    outlive a run.
    """

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """``compute()``, run once for each ``key``."""
        memo = vars(self).setdefault("_memo", {})
        if key not in memo:
            memo[key] = compute()
        return memo[key]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_memo"}
