"""Withheld counts, such as ``<5``: estimated from the training flows, so that every model can be fitted on them.

Leaving them out would keep only the pairs that happen to be large, and taking them as zero loses their flow. So
``Model.fit`` first fills them in, each period from its own training flows alone. In reading order:

- ``counts`` is the distribution of a count around its mean, and what follows from it for a count in a range.
- ``regression`` fits those means by censored maximum likelihood.
- ``filling`` gives each withheld count its expected value, or a value that is drawn at random.
"""

from .filling import filled, filled_period, withheld_total
