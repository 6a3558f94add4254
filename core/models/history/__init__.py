"""The ``history`` model, which forecasts from each pair's own past.

Start with ``model``, which puts the parts together. ``panel`` holds the past flows, and ``past`` pools them.
``shrinkage`` weighs that against a model's prediction, with the weights that ``calibration`` chooses. ``smoothing``
forecasts the totals, with the help of the masses' ``growth``, and without the ``changes`` that come from openings or
from chance.
"""
