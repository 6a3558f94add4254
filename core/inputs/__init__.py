"""The one place where input is read: fields, numbers, ids, periods, places, costs and flows.

``FlowData`` joins places, costs and flows; ``read_geography`` does the same without flows. Any other table is read with
the same pieces::

    table = Table(frame, "INPUT", ["Observed", "zone"])  # finds the header; drops empty rows and a closing total
    table.numbers("observed").values                     # floats, NaN where empty or suppressed
    codes, labels = table.labels("zone")                 # each row's position among the distinct values, -1 if empty
    codes, periods = table.periods("month")              # the same, with ``Period`` objects in time order
    places.find(labels)                                  # positions in a ``PlaceTable`` or ``Ids``, -1 if unknown
    table.notes                                          # what the user should be told

``parse_numbers``, ``parse_periods`` and ``id_key`` do the same for values that are in no table.
"""

from .geography import Geography
from .parsing import Ids, Notation, Table, text_of
from .parsing.ids import id_key
from .parsing.numbers import parse_numbers
from .parsing.periods import parse_periods
from .reading import read_geography
