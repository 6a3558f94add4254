"""Statistical disclosure control: flows from which a model file can be made without giving away small counts.

``remainders`` decides what may be told of a period: its large flows, and the sum of each place's small counts.
``spreading`` shares those sums among the pairs. ``protection`` does both for each period, for models to be fitted on.
"""

from .protection import OnProtectedFlows, Protection, describe_unprotected, has_small_counts, shareable_warnings
