"""Colours that readers with colour blindness can tell apart: Okabe and Ito's, then Paul Tol's muted set."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import cycle

INK, SOFT, GREY, PALE = "#1c2430", "#56606d", "#6b7480", "#c9ced6"
TOO_LOW, TOO_HIGH = "#2166ac", "#b2182b"
ACCENT = "#0072b2"

_COLOURS = (
    *(ACCENT, "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"),
    *("#332288", "#999933", "#882255", "#44aa99", "#aa4499", "#117733", "#cc6677", "#ddcc77"),
)
# The usual models have the same colour in every report.
_USUAL = dict(zip(("gravity", "xgboost", "boosted_gravity", "hurdle", "history"), _COLOURS))
SHAPES = ("circle", "square", "triangle", "diamond")


@dataclass(frozen=True)
class Pen:
    """How a series is drawn. The shape of its marks tells it apart in a grey print too."""

    colour: str = ACCENT
    dash: str = ""  # the lengths of a dash and a gap, such as "4 2"
    shape: str = "circle"
    width: float = 2.0


OBSERVED = Pen(INK, width=2.4)
GUIDE = Pen(GREY, "4 4", width=1.0)


def pens(names: Sequence[str], baselines: Collection[str]) -> dict[str, Pen]:
    """A pen for each model. Baselines are grey and dashed."""
    taken = {_USUAL[name] for name in names if name in _USUAL}
    free, shapes = cycle([colour for colour in _COLOURS if colour not in taken]), cycle(SHAPES)
    chosen = {}
    for name in names:
        if name not in baselines:
            chosen[name] = Pen(_USUAL.get(name) or next(free), shape=next(shapes))
        elif name == "mean":
            chosen[name] = Pen("#a4abb5", "2 4", "diamond", 1.8)
        else:
            chosen[name] = Pen("#5c6470", "7 4", "square", 1.8)
    return chosen
