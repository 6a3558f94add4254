"""``backtest``: scenarios of past openings and closures, beside what happened."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from ...fitting import check_data
from ...inputs.flowdata import FlowData
from ...options import MAX_EVENTS, PLACES_ARE, check_choice, check_whole, checks_keywords
from ...report.page import Page
from ...report.reported import Reported
from ...runtime import in_steps, log, steps
from ...whatif.effects import Effects, largest
from ...whatif.events import find_events
from ...whatif.substitution import Substitution
from ...wording import counted
from .bands import typed_bands, usual_bands
from .result import BacktestResult
from .trials import Settings, Trial


@checks_keywords
def backtest(
    data: FlowData,
    *,
    substitution: float | None = None,
    new_demand: float | None = None,
    places_are: str = "auto",
    bands: str | Sequence[float] | None = None,
    max_events: int = MAX_EVENTS,
) -> Backtest:
    """Find the openings and closures in the flows, and test what ``scenario`` would have said before each.

    Places that open or close at about the same time are one event. Each scenario is made from the flows before its
    event alone. It is compared with the change at the neighbours, net of the change at far places, and with two
    baselines: no change, and each origin's flow shared out in proportion to its other flows.

    Parameters
    ----------
    data : FlowData
        The places, costs and observed flows, with two periods or more.
    substitution, new_demand : float, optional
        As for ``scenario``, to test values of your own. By default each event's are learned from the flows before it.
    places_are : {"auto", "homes", "stations"}
        As for ``scenario``.
    bands : list of float or str, optional
        The km at which the distance bands end. By default they follow the usual distance between destinations.
    max_events : int
        With more events than this, those with the largest flows are tested.

    Returns
    -------
    Backtest
        The tables ``events``, ``neighbours``, ``bands`` and ``errors``. It writes the report.

    Examples
    --------
    >>> from flowsim.core import FlowData, backtest
    >>> from flowsim.core.sample import sample
    >>> result = backtest(FlowData(**sample().inputs()))
    >>> list(result.events.columns[:6])
    ['event', 'id', 'kind', 'period', 'observed', 'predicted']
    >>> result.report("backtest.html")
    """
    check_data(data)
    check_whole("max_events", max_events, 1)
    check_choice("places_are", places_are, PLACES_ARE)
    Substitution().with_given(substitution, new_demand)  # Refuses bad values before any work.
    settings = Settings(substitution, new_demand, places_are)
    band_ends = None if bands is None else typed_bands(bands)
    _check_testable(data)
    data = data.for_one_run()
    with steps(1, 19) as next_step:
        tested, notes = _events_to_test(data, max_events)
        next_step()
        trials = in_steps(lambda effects: Trial.of(data, effects, settings), tested)
    return Backtest(data, trials, band_ends or usual_bands(data.snapshot.destinations), notes)


def _check_testable(data: FlowData) -> None:
    if len(data.observed) < 2:
        raise InputError(
            "FLOWS has one period, and a backtest needs flows from before and after an opening or a closure. "
            "Set FLOW_PERIOD, and check PERIOD_UNIT, FIRST_PERIOD and LAST_PERIOD."
        )
    if np.isnan(data.snapshot.destinations.lon).all():
        raise InputError(
            f"{data.geography.destinations.name} has no positions, and a backtest finds a place's neighbours by them. "
            "Give a layer with geometry, or with the fields lon and lat."
        )


def _events_to_test(data: FlowData, max_events: int) -> tuple[list[Effects], list[str]]:
    """The events that have neighbours to compare, and notes on any that are left out."""
    events = find_events(data)
    if not events:
        raise InputError(
            f"FLOWS shows no opening or closure from {data.periods[0]} to {data.periods[-1]}, so there is nothing to "
            "test. A destination's flow must start or stop, by more than chance explains, while others stay open. "
            "Give flows over a longer time. With ABSENT=unknown, set DESTINATION_PERIOD to say when each place is open."
        )
    usable = [effects for effects in map(Effects, events) if len(effects.neighbours)]
    if not usable:
        raise InputError(
            f"FLOWS shows {counted(len(events), 'event')}, but too few other destinations stay open to measure an "
            "effect. It takes one near the event and one far from it, and a remote place has neither. Give the flows "
            "of more destinations."
        )
    notes = ["Changes are those of the published flow, without the withheld counts."] if data.has_withheld else []
    if len(usable) < len(events):
        notes.append(f"Left out, with no neighbour that stayed open: {counted(len(events) - len(usable), 'event')}.")
    if len(usable) > max_events:
        notes.append(f"Of {len(usable):,} events, the {max_events:,} largest are tested. MAX_EVENTS sets that number.")
    log(f"Found {counted(len(events), 'event')} at {counted(sum(each.changed.sum() for each in events), 'place')}")
    return largest(usable, max_events), notes


class Backtest(BacktestResult, Reported):
    """The result of ``backtest``. Changes are in flow a period, net of the change at far places.

    Each table has them as ``observed``, as the scenario ``predicted``, and by ``proportional`` redistribution.

    Attributes
    ----------
    events : DataFrame
        A row for each place that opened or closed, with its own change and that of its nearest neighbour.
    neighbours : DataFrame
        A row for each event and neighbour.
    bands : DataFrame
        By distance band, the change at a neighbour for each unit of flow that a site gains, with a ``std_error``.
    errors : DataFrame
        The mean absolute error of each method, and of ``no_change``, at the ``nearest`` neighbours and at ``all``.
    error_ratio : float
        The scenarios' error at the nearest neighbours, as a share of that of no change.
    notes, warnings : list of str
        What the run found and handled, and reasons to doubt its result.
    """

    def _page(self, command: str | None) -> Page:
        from .report import backtest_report

        return backtest_report(self, command)
