"""One side's places in one period."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from ..memo import Memo
from ..stored import Stored, file_keys
from ..wording import name_and_id
from .outlines import Outlines


def find_keys(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The position of each of ``keys`` in ``among``, or -1 where it is not there."""
    if np.array_equal(keys, among):
        return np.arange(len(keys), dtype=np.int64)
    position = {key: index for index, key in enumerate(among.tolist())}
    return np.array([position.get(key, -1) for key in keys.tolist()], dtype=np.int64)


def distinct_labels(names: Sequence[str], ids: Sequence[Any]) -> list[str]:
    """The ``names`` of some places, each followed by its id if another place has the same."""
    count = Counter(names)
    return [name if count[name] == 1 else name_and_id(name, own) for name, own in zip(names, ids, strict=True)]


@dataclass(eq=False)
class Places(Stored, Memo):
    """Arrays with one entry a place, in the order of ``keys``, so that the order of a layer's rows changes nothing.

    All periods of one ``FlowData`` list the same places; ``exists`` says which of them are there in this one.
    """

    FILE_KEYS = file_keys(
        "ids keys lon lat x y area exists remote inside mass_name raw_mass mass attributes", "given_names outlines"
    )

    ids: np.ndarray  # the layer's own ids, for outputs: numbers or text, never dtype object
    keys: np.ndarray  # the ids' spelling-proof form, as unique text
    lon: np.ndarray  # WGS 84; NaN only for a remote place, or where a cost table stands in for positions
    lat: np.ndarray
    x: np.ndarray  # km in a projected CRS, else NaN
    y: np.ndarray
    area: np.ndarray  # km², NaN for points
    exists: np.ndarray
    remote: np.ndarray
    inside: np.ndarray  # in AREA; all true where none was given
    mass_name: str | None  # None where there is no mass field; every mass is then 1
    raw_mass: np.ndarray  # as given: may be 0 or NaN
    mass: np.ndarray  # positive: the median stands in for a zero or empty one
    # Finite numbers, under the same names in every period: extra attributes, categories as "field=value", and the
    # indicators "<field>:missing" (for the mass too).
    attributes: dict[str, np.ndarray]
    given_names: np.ndarray  # text, empty for a place that has none. No model reads them.
    outlines: Outlines | None  # of the whole layer, if it has polygons

    def __len__(self) -> int:
        return len(self.keys)

    def arrays(self) -> dict[str, Any]:
        """The fields that are arrays, by name."""
        return {each.name: value for each in fields(self) if isinstance(value := getattr(self, each.name), np.ndarray)}

    def take(self, which: np.ndarray) -> Self:
        """The places that a mask or positions pick."""
        attributes = {name: values[which] for name, values in self.attributes.items()}
        return replace(self, attributes=attributes, **{name: values[which] for name, values in self.arrays().items()})

    def terms(self, side: str) -> dict[str, np.ndarray]:
        """Every explanatory variable by its term name, such as ``origin:population`` for the log of that mass."""
        terms = {} if self.mass_name is None else {self.mass_name: np.log(self.mass)}
        terms |= self.attributes
        if side == "destination" and self.remote.any():
            terms["remote"] = self.remote.astype(float)
        return {f"{side}:{name}": values for name, values in terms.items()}

    def among(self, keys: np.ndarray) -> np.ndarray:
        """Each place's position in ``keys`` (those a model was fitted on, say), or -1 where it is new."""
        return find_keys(self.keys, keys)

    def align(self, keys: np.ndarray, values: np.ndarray, new: float = np.nan) -> np.ndarray:
        """``values``, which are in the order of ``keys``, for these places. A new place gets ``new``."""
        position = self.among(keys)
        return np.where(position >= 0, values[position], new)

    @property
    def has_names(self) -> bool:
        """Whether any place has a name."""
        return self.cached("has_names", lambda: bool((self.given_names != "").any()))

    @property
    def name_or_id(self) -> np.ndarray:
        """Each place's name, or its id as text where it has none."""
        return np.where(self.given_names == "", self.ids.astype(str), self.given_names)

    @property
    def labels(self) -> np.ndarray:
        """What text and charts call each place: ``name_or_id``, with the id where several places share a name."""
        return self.cached(
            "labels", lambda: np.array(distinct_labels(self.name_or_id.tolist(), self.ids.tolist()), str)
        )

    def name_field(self, at: np.ndarray | slice = slice(None), field: str = "name") -> dict[str, np.ndarray]:
        """The ``field`` of names for a table of the places ``at``. There is none if no place has a name."""
        return {field: self.name_or_id[at]} if self.has_names else {}

    def names(self, which: np.ndarray, limit: int = 5, *, with_ids: bool = False) -> str:
        """The first places that a mask or positions pick, for a message. One that asks for an id is ``with_ids``."""
        at = np.arange(len(self))[which]
        first, more = at[:limit], f" and {len(at) - limit:,} more" if len(at) > limit else ""
        if with_ids:
            return ", ".join(map(name_and_id, self.given_names[first].tolist(), self.ids[first].tolist())) + more
        return ", ".join(self.labels[first].tolist()) + more
