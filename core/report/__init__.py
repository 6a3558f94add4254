"""Self-contained HTML reports.

``page`` is the shell and its blocks, ``text`` formats numbers, ``plot`` and ``scales`` draw SVG charts, and ``maps``
draws maps. The other modules write the sections of the skill reports.
"""
