"""Flows after a change to places or costs, by the pivot-point (or incremental) method.

That method keeps a baseline, and lets a model give only the change to it. See Daly, Fox and Tuinenga (2005),
Pivot-point procedures in practical travel demand forecasting, European Regional Science Association conference paper.
``docs/scenario-method.md`` has the formula on one page, with the symbols that these files use.

A ``baseline`` is computed once. ``edits`` lines its places and costs up with edited ones, and ``edited_flows`` applies
the differences in the two steps of ``moves``. ``pull`` says how attractive a destination is to an origin, and
``new_sites`` corrects that for a place that opens, partly with a ``decay_spline``. ``likeness`` makes a new site take
after an existing one. ``substitution`` records how strongly ``neighbours`` compete. ``cross_section`` learns that from
a ``sample`` of the pairs, with the ``nested_logit`` likelihood and a search for ``centres``.
``capacity`` keeps any flows within the destinations' capacities, and ``limited`` does so for a baseline and its edits.
``closed_form`` gives the effect of each of many single openings or closures at once, for choosing sites.
``events`` finds past openings and closures, and ``from_events`` learns from their ``effects``.
``totals`` scales flows to given totals, and ``describe`` puts the edits into words.
"""
