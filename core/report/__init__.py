"""Self-contained HTML reports.

``page`` is the shell and its blocks, ``text`` formats numbers, ``plot`` and ``scales`` draw SVG charts, and ``maps``
draws maps. ``flows`` writes the report of a comparison and ``table`` that of a scored table, from the sections in the
other modules.
"""

from .flows import write_report

__all__ = ["write_report"]
