"""Whether a cost table that lists each pair only once holds both ways.

Half of a symmetric matrix and the routes down a river look alike, so only the user or observed flows can tell.
"""

import numpy as np

from ..data import PairTable, pair_codes
from ..errors import InputError
from .costs import CostTable

_BOTH_WAYS_SHARE = 0.1  # Flows run both ways if at least this share goes each way.


def settled(costs: CostTable, flows: tuple[np.ndarray, np.ndarray, np.ndarray] | None, notes: list[str]) -> CostTable:
    """``costs`` as they are to be used. ``flows`` are the origins, destinations and sizes of those observed."""
    if not costs.is_ambiguous:
        return costs
    if flows is None:
        raise _ask(costs, "There are no observed flows to tell by.")
    i, j, sizes = (each[(flows[0] != flows[1]) & (flows[2] > 0)] for each in flows)
    along, against = (float(sizes[_is_listed(costs.tables(), *ends)].sum()) for ends in ((i, j), (j, i)))
    if along and not against:
        notes.append(f"{costs.name} lists each pair once, and no flow runs against it, so it was read as one-way.")
        return costs.read_as(one_way=True, notes=notes)
    if along and min(along, against) >= _BOTH_WAYS_SHARE * (along + against):
        return costs.read_as(one_way=False, notes=notes)
    raise _ask(costs, f"The flows do not tell: {along:,.6g} run as it is listed, and {against:,.6g} against that.")


def _is_listed(tables: list[PairTable], i: np.ndarray, j: np.ndarray) -> np.ndarray:
    codes = pair_codes(i, j, tables[0].shape[1])
    return np.any([table.has(codes) for table in tables], axis=0)


def _ask(costs: CostTable, reason: str) -> InputError:
    return InputError(
        f"{costs.name} lists each pair of places in one direction only. {reason} Set COST_DIRECTION to both_ways if "
        "each cost holds for the way back too, or to one_way if there is no way back."
    )
