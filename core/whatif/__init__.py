"""Flows after a change to places or costs, by the pivot-point (or incremental) method.

That method keeps a baseline, and lets a model give only the change to it. See Daly, Fox and Tuinenga (2005),
Pivot-point procedures in practical travel demand forecasting, European Regional Science Association conference paper.
``docs/scenario-method.md`` has the formula on one page, with the symbols that these files use.

- Applying edits: a ``baseline`` is computed once. ``edits`` lines its places and costs up with edited ones, which
  ``study_area`` checks and ``describe`` puts into words. ``edited_flows`` applies them in the two steps of ``moves``.
  ``closed_form`` gives the effect of each of many single openings or closures at once, for choosing sites.
- What a place draws: ``pull`` says how attractive a destination is to an origin. ``new_sites`` corrects that for one
  that opens, partly with a ``decay_spline``, and ``likeness`` makes it take after an existing one.
- Whom it draws from: ``substitution`` records how strongly near places compete. ``neighbours`` applies that to openings
  and closures, and ``resizing`` to changes in size. ``spacing`` says what is near, and ``stations`` tells those from
  homes.
- Learning that strength: ``cross_section`` uses a ``sample`` of one period's pairs, the ``nested_logit`` likelihood and
  a search for ``centres``. ``from_events`` uses the ``effects`` of past ``events``, which lie between the ``spells`` in
  which places were open.
- Limits: ``capacity`` keeps any flows within the destinations' capacities, and ``limited`` does so for a baseline and
  its edits. ``totals`` scales flows to given totals.
"""
