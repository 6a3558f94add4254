"""Daily, weekly and yearly cycles, which every model follows in the same way.

It is forecasting by seasonal adjustment. The cycles are estimated from the training flows and divided out of them, a
model is fitted on what remains, and its prediction is multiplied by the cycles again.

``phases`` says which cycles periods can have. ``total`` forecasts the sum of all flows, and ``pattern`` how that is
shared among places and pairs. ``cycles`` is what a fitted model keeps of both. ``adjustment`` estimates them, and
makes the flows to fit on from ``blocks`` of periods.
``ratios`` estimates the pattern's factors, ``unusual`` finds holidays, and ``testing`` the cycle that a test covers.
"""

from .adjustment import Adjustment, adjustment_of, closures_of
from .cycles import Cycles
from .testing import tested_cycle
