"""Finding the totals and subtotals of a matrix by their labels or by their figures, and checking them."""

from enum import IntEnum

import numpy as np

from ..errors import InputError
from ..inputs.parsing.cells import is_plain_total, is_total
from ..runtime import checkpoint
from ..wording import listing
from .axis import MatrixAxis
from .sheets import label_key

_MIN_SIZE_OF_TOTAL = 0.95  # as a share of two neighbours together
_MAX_PLACES_PAST_TOTAL = 2  # A line with more places than this on its far side can only be a subtotal.
_MAX_SIZE_OF_RUN = 1.5  # as a multiple of the subtotal's size
_SAMPLE_CELLS = 32
_TOTAL_GAP, _SUBTOTAL_GAP, _MIN_CLOSE_SHARE = 0.01, 0.002, 0.75  # within 1%, or 0.2%, in 75% of the cells
_MIN_ROUGH_GAP, _MAX_ROUGH_GAP, _MIN_ROUGH_SHARE = -0.05, 0.25, 0.9  # from -5% to 25%, in 90% of the cells
_MIN_TOTAL_CELLS, _MIN_SUBTOTAL_CELLS, _MIN_ROUGH_CELLS = 2, 3, 4  # Fewer cells could match by chance.


class Sum(IntEnum):
    """What a line's figures add up. Where two of these fit a line, the later one counts."""

    NONE = 0
    SUBTOTAL = 1  # some places beside it
    ROUGH_TOTAL = 2  # somewhat more than all places, as when the total counts cells that are withheld
    TOTAL = 3  # all places


def labelled_totals(axis: MatrixAxis) -> np.ndarray:
    """The mask of the lines whose labels call them totals.

    "Total" and "Grand total" always count. "Total Fitness" or the code SUM may be a place, so such a line counts only
    if it is about as large as the two lines before it together, or as the two after it.
    """
    sizes = np.nansum(np.abs(axis.values), axis=1)
    totals = np.array([is_total(label) for label in axis.labels])
    for line in np.flatnonzero(totals & (sizes > 0)):
        if not is_plain_total(label_key(axis.labels[line])):
            beside = [two.sum() for two in (sizes[:line][-2:], sizes[line + 1 :][:2]) if len(two) == 2]
            totals[line] = sizes[line] >= _MIN_SIZE_OF_TOTAL * min(beside, default=0)
    return totals


def drop_sums(rows: MatrixAxis, columns: MatrixAxis, name: str, square: bool) -> None:
    """Leave out the lines that are certainly sums of others, whatever their labels. Ask about those that may be.

    ::

                 Mill  Quay  Park
        Ash        10    20     5
        Elm        30     5    15
        Upland     40    25    20    <- Ash + Elm: a SUBTOTAL
        Oak         7     9    50
        Country    47    34    70    <- Ash + Elm + Oak: a TOTAL

    A TOTAL is left out. So is a SUBTOTAL that cannot be a place, since it has no label, or has no partner in a
    ``square`` matrix. Any other sum might be a place whose figures match by chance, so the run stops, and the user
    lists it in SKIP or KEEP. A line with a partner is a sum only if its partner is one too, and the two go together.

    A subtotal hides the total that follows it: while Upland is there, Country is only Upland + Oak, and the run asks
    about both. With SKIP=Upland, Country adds up all rows above it, and is left out. For the same reason, the search
    is repeated for as long as it leaves something out.
    """
    both = ((rows, columns), (columns, rows))
    while True:
        sums = {axis: _SumSearch(axis, other).sums() for axis, other in both}
        certain = {}
        for axis, other in both:
            sums[axis][axis.partners_of(sums[other] == Sum.NONE)] = Sum.NONE
            no_place = axis.unlabelled | (axis.unpaired & square)
            certain[axis] = (sums[axis] == Sum.TOTAL) | ((sums[axis] == Sum.SUBTOTAL) & no_place)
        if not (certain[rows].any() or certain[columns].any()):
            break
        for axis, other in both:
            with_partners = certain[axis] | axis.partners_of(certain[other])
            axis.drop(with_partners, "whose figures add up the others", as_totals=True)
    labels = [axis.ids[line] for axis in sums for line in np.flatnonzero((sums[axis] != Sum.NONE) & ~axis.unlabelled)]
    if doubtful := list(dict.fromkeys(labels)):
        raise InputError(
            f"{name}: the figures of {listing([repr(label) for label in doubtful])} are about the sum of those beside "
            f'them. If these are totals, set SKIP="{";".join(doubtful)}". If they are places, list them in KEEP.'
        )


class _SumSearch:
    """Compares each kept line of an axis with the *runs* of lines that start right before it and right after it.

    In the sheet of ``drop_sums``, the runs before Upland are [Elm] and [Elm, Ash]. ``_nearest_run`` picks the second,
    and ``_compare`` finds that it adds up to Upland. It lacks Oak, so Upland is a subtotal and not a total.

    Attributes
    ----------
    cells
        The lines of the other axis that take part. Those with a negative figure do not: net flows need not add up.
    figures, movers
        Each line's figures in those cells, with 0 for no number. ``movers`` also has 0 on the diagonal, since tables
        of migration often total only those who move.
    sizes, mover_sizes
        The sum of each line's figures, and of its movers.
    places
        The mask of the lines that a total must add up: those with a partner, or all if none has one.
    """

    def __init__(self, axis: MatrixAxis, other: MatrixAxis) -> None:
        self.axis, self.lines = axis, np.flatnonzero(axis.kept)
        self.cells = np.flatnonzero(other.kept & ~(axis.values < 0)[self.lines].any(axis=0))
        self.figures = np.nan_to_num(axis.values.take(self.cells, axis=1), copy=False)
        diagonal = np.arange(len(axis.kept))[:, None] == other.partner[self.cells]
        self.movers = np.where(diagonal, 0, self.figures)
        self.sizes, self.mover_sizes = self.figures.sum(axis=1), self.movers.sum(axis=1)
        paired = axis.kept & (axis.partner >= 0)
        self.places = paired if paired.any() else axis.kept

    def sums(self) -> np.ndarray:
        """The ``Sum`` of each line."""
        found = np.full(len(self.sizes), Sum.NONE)
        enough_figures = (self.figures > 0).sum(axis=1) >= _MIN_TOTAL_CELLS
        for line in np.flatnonzero(self.axis.kept & ~self.axis.confirmed & enough_figures).tolist():
            checkpoint()
            before, after = self.lines[self.lines < line][::-1], self.lines[self.lines > line]
            found[line] = max(self._sum_of(line, before, far_side=after), self._sum_of(line, after, far_side=before))
        return found

    def _sum_of(self, line: int, neighbours: np.ndarray, far_side: np.ndarray) -> Sum:
        """What a line adds up of its ``neighbours``, which are the lines on one side of it, nearest first.

        A total stands at the edge, with no place on its ``far_side``. For a line well inside the matrix, runs that
        are much larger than the line are not tried, which keeps the search fast. At the edge, the longest of the runs
        that come equally near is taken, since it is the likeliest to be all places.
        """
        if len(neighbours) < 2:
            return Sum.NONE
        printed = self.axis.values[line, self.cells]
        places_past = self.places[far_side].sum()
        at_edge, found = places_past == 0, Sum.NONE
        for figures, sizes in ((self.figures, self.sizes), (self.movers, self.mover_sizes)):
            tried = neighbours
            if places_past > _MAX_PLACES_PAST_TOTAL:
                small_runs = np.cumsum(sizes[neighbours]) < _MAX_SIZE_OF_RUN * self.sizes[line]
                tried = neighbours[: small_runs.sum() + 1]
            length = _nearest_run(printed, figures, tried, prefer_long=at_edge)
            run, rest = neighbours[:length], neighbours[length:]
            has_all_places = at_edge and not (self.places[rest] & (self.sizes[rest] > 0)).any()
            found = max(found, _compare(printed, figures[run], has_all_places))
        return found


def _nearest_run(printed: np.ndarray, figures: np.ndarray, neighbours: np.ndarray, prefer_long: bool) -> int:
    """How many of the ``neighbours`` to add up to come nearest to the ``printed`` line.

    For speed, only a sample of the cells is used. Runs tie if they differ by lines that are 0 in that sample.
    """
    filled = np.flatnonzero(printed > 0)
    sample = filled[:: max(1, len(filled) // _SAMPLE_CELLS)]
    running_sums = figures[neighbours[:, None], sample].cumsum(axis=0)
    distances = np.abs(running_sums - printed[sample]).sum(axis=1)
    lengths = 1 + np.flatnonzero(distances == distances.min())
    return int(lengths[-1] if prefer_long else lengths[0])


def _compare(printed: np.ndarray, run: np.ndarray, has_all_places: bool) -> Sum:
    """Whether a ``printed`` line is the sum of the lines of a ``run``, at least two of which must hold figures.

    The gap in a cell is (printed - added) / max(printed, added). Cells where both are 0, or where nothing is printed,
    prove nothing. They are not compared, and may not be more than half of those where the run has figures. Published
    totals are rounded and have misprints, so most gaps must be small, but not all.

    There are many more runs that could match a subtotal by chance. A subtotal must therefore be closer than a total,
    and have figures in half of all cells.
    """
    if run.any(axis=1).sum() < 2:
        return Sum.NONE
    if not has_all_places and (printed > 0).sum() < max(_MIN_SUBTOTAL_CELLS, len(printed) / 2):
        return Sum.NONE
    added = run.sum(axis=0)
    compared = np.isfinite(printed) & ((printed > 0) | (added > 0))
    if compared.sum() < max(_MIN_TOTAL_CELLS, (added > 0).sum() / 2):
        return Sum.NONE
    gaps = (printed - added)[compared] / np.maximum(printed, added)[compared]
    if not has_all_places:
        return Sum.SUBTOTAL if np.mean(np.abs(gaps) <= _SUBTOTAL_GAP) >= _MIN_CLOSE_SHARE else Sum.NONE
    if np.mean(np.abs(gaps) <= _TOTAL_GAP) >= _MIN_CLOSE_SHARE:
        return Sum.TOTAL
    rough = (gaps > _MIN_ROUGH_GAP) & (gaps < _MAX_ROUGH_GAP)
    return Sum.ROUGH_TOTAL if len(gaps) >= _MIN_ROUGH_CELLS and rough.mean() >= _MIN_ROUGH_SHARE else Sum.NONE


def drop_beyond_totals(axis: MatrixAxis, other: MatrixAxis) -> None:
    """Leave out what a square matrix has before its first total or after its last, such as a net flow or a share.

    Such an end of the axis lies beyond the totals if most of its lines have no partner. A line there that does have
    one is a place. It goes, with its partner, only if the printed totals are right without it and wrong with it.
    """
    totals_passed = np.cumsum(axis.totals)
    beyond = np.zeros_like(axis.kept)
    for end in (totals_passed == 0, totals_passed == totals_passed[-1]):
        places_elsewhere = axis.kept & ~end & ~axis.unpaired
        if (end & axis.unpaired).sum() > (end & axis.kept).sum() / 2 and places_elsewhere.any():
            beyond |= end & ~axis.confirmed
    axis.drop(beyond & axis.unpaired, "beyond the totals")
    beyond &= axis.kept
    if beyond.any() and wrong_totals(other, axis, axis.kept) and not wrong_totals(other, axis, axis.kept & ~beyond):
        axis.drop(beyond, "that the printed totals leave out (KEEP restores them)")
        other.drop(other.partners_of(beyond), "of the same places")


def wrong_totals(axis: MatrixAxis, other: MatrixAxis, cells: np.ndarray) -> list[str]:
    """A phrase for each kept line whose ``cells``, a mask of the ``other`` axis, do not add up to its printed total.

    Where each line has several printed totals, the one that is right most often is used.
    """
    if not other.totals.any():
        return []
    values, ids = axis.values[axis.kept], np.array(axis.ids, dtype=object)[axis.kept]
    sums, printed = np.nansum(values[:, cells], axis=1), values[:, other.totals]
    wrong = np.abs(printed - sums[:, None]) > 1e-9 * np.abs(printed)
    best = int((wrong | np.isnan(printed)).sum(axis=0).argmin())
    return [f"'{ids[k]}' {printed[k, best]:,.10g} against {sums[k]:,.10g}" for k in np.flatnonzero(wrong[:, best])]
