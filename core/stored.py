"""How a class declares what a model file holds of it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar


def file_keys(*keys: str, **renamed: str) -> dict[str, str]:
    """A map from the keys in a model file to the attributes that hold their values.

    ``keys`` lists, with spaces between them, the keys that have their attribute's name. ``renamed`` gives any other.

    >>> file_keys("period step", separation="travel_costs")
    {'period': 'period', 'step': 'step', 'separation': 'travel_costs'}
    """
    return {key: key for key in " ".join(keys).split()} | renamed


class Stored:
    """An object that a model file can hold. Its class must be in the table of ``modelfile/kinds.py``.

    ``FILE_KEYS`` lists what is stored, and must cover every attribute that does not start with an underscore. The keys
    are the file format, so they never change: to rename an attribute, add ``old_key="new_name"`` to ``file_keys``. To
    add or remove a key, see ``modelfile/upgrade.py``. A key that ends in an underscore holds something that a fit has
    learnt, so an unfitted object is stored without all of those.

    A value may be None, a bool, a number, str or bytes, a numpy array that is not of dtype object, a DataFrame, another
    ``Stored``, or a list, tuple or str-keyed dict of these. Loading sets the attributes on a bare instance and runs no
    ``__init__``, so an attribute that is not stored needs a default in the class.
    """

    FILE_KEYS: ClassVar[dict[str, str]] = {}

    def state(self) -> dict[str, Any]:
        """The values to store, by their keys in the file."""
        return {key: vars(self)[attribute] for key, attribute in self.FILE_KEYS.items() if attribute in vars(self)}

    def after_loading(self) -> None:
        """Work out what is not stored. It is called once the attributes have been read from a file."""

    def parts(self) -> Iterator[Stored]:
        """This object and every ``Stored`` that it holds, however deep."""
        pending: list[Any] = [self]
        while pending:
            value = pending.pop()
            if isinstance(value, Stored):
                yield value
                value = value.state()
            if isinstance(value, dict | list | tuple):
                pending += value.values() if isinstance(value, dict) else value
