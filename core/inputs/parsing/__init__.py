"""Values as people write them: cells, numbers, ids, periods and positions, and the tables that hold them.

A *mark* is one of two things, as in everyday use. The decimal mark is a point or a comma. The mark of a withheld value
is what a table prints in its place, such as ``*`` or ``<5``.
"""

from .cells import is_total, text_of
from .grouping import flow_periods, select
from .ids import Ids
from .periods import Label, Period
from .tables import Notation, Table
from .timeline import Timeline, covering
