"""Log-linear models of flows: one Newton solver for every constraint, and what is built on it.

In reading order:

- ``terms`` names the explanatory variables. ``design`` states the model and its notation, and ``blocks`` cuts its pairs
  into pieces that fit in memory.
- ``families`` holds the likelihoods. Each sums its derivatives in one pass over the blocks, with ``hessian`` and
  ``products``.
- ``solver`` maximises a likelihood. ``step`` finds each of its steps, and ``linear`` solves the equations for that.
- ``problem`` sets up a fit, and ``estimation`` runs it, with ``negative_binomial`` or ``local_decay`` as a second step.
- ``inference`` and ``default_errors`` give a fit's standard errors, from its ``scores`` and ``counts``. ``goodness``
  gives its measures of fit, and ``effects`` extends its place effects to other places and periods.
- ``decay`` has the forms of distance decay. ``shift`` fits the one parameter that is not log-linear, and
  ``decay_search`` chooses among the forms.
- ``support`` keeps predictions sensible beyond the fitted data, with ``short_trips``, its ``guide``, a ``prior`` and
  ``ceilings``.
- ``balancing`` uses the same solver to scale any seed to given totals, and needs no observed flows.
"""
