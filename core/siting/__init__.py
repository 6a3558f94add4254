"""Optimisers that choose some of many sites. They know arrays, and nothing of layers or models.

Where everyone uses the nearest site, ``links`` holds the costs, or ``near_links`` the least of them. ``median``
improves a set of sites for a sum of costs, and ``branching`` proves how good it is, with the bound of ``lagrangian``.
``centre`` does both for the largest cost. ``transport`` shares demand among sites that have capacities. ``programs``
hands problems to HiGHS.

``search`` needs only a way to judge a set of sites, and ``additive`` is a quick one for goals that follow from sums.
"""
