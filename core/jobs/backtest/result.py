"""The tables of a backtest."""

import numpy as np
import pandas as pd

from ...inputs.flowdata import FlowData
from ...inputs.silence import silence_notes
from ...wording import counted
from .bands import pooled_effects
from .trials import METHODS, Trial

NO_CHANGE = "no_change"


class BacktestResult:
    """The tables that the report reads. ``Backtest`` adds the report, and lists the attributes."""

    def __init__(self, data: FlowData, trials: list[Trial], band_ends: list[float], notes: list[str]) -> None:
        self.data, self.trials = data, trials
        self.notes = [*data.notes, *notes]
        # Places with no flow are what a backtest looks for, and no reason to doubt it.
        silent = silence_notes(data.observed)
        self.warnings = [text for text in data.warnings if text not in silent]
        numbered = list(enumerate(trials, 1))
        self.events = pd.concat([self._sites(*each) for each in numbered], ignore_index=True)
        self.neighbours = pd.concat([self._neighbours(*each) for each in numbered], ignore_index=True)
        self.bands = pooled_effects(trials, band_ends)
        groups = {"nearest": self.neighbours[self.neighbours["nearest"]], "all": self.neighbours}
        self.errors = pd.DataFrame([_errors(rows) for rows in groups.values()], pd.Index(groups, name="neighbours"))

    def __repr__(self) -> str:
        ratio = f"the error at the nearest places is {self.error_ratio:.2f} of that of no change"
        return f"<Backtest of {counted(len(self.trials), 'event')} at {counted(len(self.events), 'place')}: {ratio}>"

    @property
    def error_ratio(self) -> float:
        """The scenarios' mean absolute error at the nearest places, as a share of that of "no change"."""
        errors = self.errors.loc["nearest"]
        return float(errors["predicted"] / errors[NO_CHANGE]) if errors[NO_CHANGE] else np.nan

    def _sites(self, number: int, trial: Trial) -> pd.DataFrame:
        effects, places, periods = trial.effects, self.data.snapshot.destinations, self.data.periods
        sites, event = effects.sites, effects.event
        closest = effects.km.argmin(axis=1)
        nearest, km = effects.neighbours[closest], effects.km.min(axis=1)
        at_nearest = {f"nearest_{name}": change[nearest] for name, change in trial.changes.items()}
        table = pd.DataFrame(
            {
                "event": number,
                "id": places.ids[sites],
                "kind": np.where(event.opened[sites], "opened", "closed"),
                "period": [periods[step] for step in event.step[sites]],
                "observed": trial.changes["observed"][sites],
                "predicted": trial.changes["predicted"][sites],
                "nearest_id": places.ids[nearest],
                "nearest_km": km,
                **at_nearest,
                "nearest_std_error": np.sqrt(effects.variance[closest]),
                "substitution": trial.substitution.strength,
                "new_demand": trial.substitution.new_demand,
                "fitted_from": event.periods_before[0].snapshot.period,
                "fitted_to": event.periods_before[-1].snapshot.period,
                "compared_from": event.periods_after[0].snapshot.period,
                "compared_to": event.periods_after[-1].snapshot.period,
                "_lon": places.lon[sites],
                "_lat": places.lat[sites],
                **places.name_field(sites),
                **places.name_field(nearest, "nearest_name"),
            }
        )
        return table[np.isfinite(km)]  # A remote place has no neighbours.

    def _neighbours(self, number: int, trial: Trial) -> pd.DataFrame:
        effects, places = trial.effects, self.data.snapshot.destinations
        at, km = effects.neighbours, effects.km
        site = effects.sites[km.argmin(axis=0)]
        return pd.DataFrame(
            {
                "event": number,
                "id": places.ids[at],
                "site_id": places.ids[site],
                "km": km.min(axis=0),
                "nearest": np.isin(np.arange(len(at)), km.argmin(axis=1)[np.isfinite(km.min(axis=1))]),
                "before": effects.before[at],
                "after": effects.after[at],
                "scenario": trial.scenario[at],
                **{name: change[at] for name, change in trial.changes.items()},
                "std_error": np.sqrt(effects.variance),
                "_lon": places.lon[at],
                "_lat": places.lat[at],
                **places.name_field(at),
                **places.name_field(site, "site_name"),
            }
        )


def _errors(neighbours: pd.DataFrame) -> dict[str, float]:
    """Each method's mean absolute error, and the one that ``noise`` alone gives: σ √(2 / π), for normal errors."""
    observed = neighbours["observed"]
    errors = {name: (neighbours[name] - observed).abs().mean() for name in METHODS}
    noise = neighbours["std_error"].mean() * np.sqrt(2 / np.pi)
    return {"count": len(neighbours), **errors, NO_CHANGE: observed.abs().mean(), "noise": noise}
