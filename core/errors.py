"""The errors that FlowSim raises on purpose."""


class InputError(ValueError):
    """Something the user can fix. The message names the layer, the field, the first bad values and the fix."""


class NotApplicableError(InputError):
    """A model cannot be fitted to this data. A comparison goes on without it, and says why."""


class CancelledError(Exception):
    """The user stopped the run."""
