"""The gravity family.

``model`` has the settings and the steps of a fit. ``standard_errors`` says how sure that fit is, with ``imputation``
where counts are withheld. ``tables`` and ``notes`` tell the user what it found.
"""

from .model import Gravity

__all__ = ["Gravity"]
