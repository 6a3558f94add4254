"""Scoring: one pass over batches of observed and predicted values, into sums that every table and chart reads.

``metrics`` scores two arrays, ``score_flows`` (in ``flows``) scores the pairs of an ``Evaluation``, and ``table``
scores columns that are held in memory. ``metric_sums`` has the sums behind the metrics, and ``value_charts`` and
``flow_charts`` those behind the charts. The metrics are defined in ``core/metric_definitions.py``, which shows how to
add one.

Throughout, o is an observed value and p its prediction. A *subset* is ``all`` values, those with a ``nonzero`` o, or
those with an o ``above`` the user's threshold.
"""

from .flows import score_flows
from .metric_sums import metrics
from .ranking import far_off, rank

__all__ = ["far_off", "metrics", "rank", "score_flows"]
