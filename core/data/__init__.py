"""Places, the pairs between them and the flows on those pairs, as arrays.

A ``Snapshot`` is one period's places and costs, with no flows: it is all that a model sees when it predicts. A
``PeriodFlows`` adds that period's flows. Values of pairs are computed for one block of ``Pairs`` at a time.

Other packages import these names from here, the measuring of distances from ``geometry``, and dates from ``calendar``.
"""

from .hashing import hash_to_unit_interval
from .outlines import Outlines
from .pair_frames import joined, line_frame, line_table, name_fields, pair_frame, time_fields
from .pairtable import PairTable, pair_codes, pair_ends, union
from .period_flows import Holdout, PeriodFlows
from .places import Places
from .predictors import cache_by_block, mean_distance, place_totals, summed, travel_terms
from .ratios import ratio
from .snapshot import OTHER_SIDE, SIDES, Pairs, Predictor, Snapshot
from .top_values import Columns, largest, largest_first
from .travel_costs import TravelCosts
from .withheld import Cells, Withheld
