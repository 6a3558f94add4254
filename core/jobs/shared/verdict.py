"""The verdict of a report: which model is best, and whether its margin over the others is more than noise."""

import numpy as np

from ...metric_definitions import METRICS
from ...report.items import Figure
from ...report.palette import INK, Pen
from ...report.plot import rows_plot
from ...report.scales import Linear
from ...report.text import listed, named, number, percent, sentence_case
from ...scoring.metric_sums import MIN_UNITS
from ...wording import counted
from .scored_models import ScoredModels, scores_text

_FLOW_BASELINES = {
    "mean": "a guess of the same flow everywhere",
    "persistence": "simply repeating the last flows",
    "seasonal": "simply repeating the last cycle",
}


class Margin:
    """The ``size`` by which one model scores better than another, and its 95% interval from ``low`` to ``high``.

    Both models are scored on the same bootstrap draws, so the noise that they share cancels.
    """

    def __init__(self, scored: ScoredModels, better: str, worse: str) -> None:
        loss, rows = METRICS[scored.rank_by].loss, [scored.index(name) for name in (better, worse)]
        with np.errstate(invalid="ignore"):
            self.size = np.diff(loss(scored.pooled[scored.rank_by].to_numpy()[rows])).item()
            margins = np.diff(loss(scored.resampling.values[rows]), axis=0)[0]
        self.low, self.high = _interval(scored, margins)
        self.is_clear = self.low > 0  # whether the margin is more than noise
        self.is_beyond_chance = self.is_clear or self.high < 0  # in either direction

    def words(self) -> str:
        """The end of a sentence about the margin."""
        if self.size == 0:
            return "is nil: they score the same"
        if np.isnan(self.low):
            return "cannot be told from noise on this data"
        interval = f"{number(self.size, 2)}; 95% interval {number(self.low, 2)} to {number(self.high, 2)}"
        return f"{'is more than noise' if self.is_clear else 'could be noise'} ({interval})"


def _interval(scored: ScoredModels, draws: np.ndarray) -> tuple[float, float]:
    """The middle 95% of bootstrap draws. It is NaN if too little was resampled, or over a tenth are undefined."""
    defined = draws[np.isfinite(draws)]
    if scored.resampling.count < MIN_UNITS or len(defined) < 0.9 * len(draws):
        return np.nan, np.nan
    low, high = np.quantile(defined, [0.025, 0.975])
    return float(low), float(high)


def _score_text(scored: ScoredModels, model: str) -> str:
    """A model's score on the metric that models are ranked by."""
    return scores_text(scored.rank_by, scored.pooled[scored.rank_by])[scored.index(model)]


def called(scored: ScoredModels, name: str) -> str:
    """What a plain sentence calls a model or a baseline."""
    if name in scored.baselines:
        return _FLOW_BASELINES[name] if scored.noun == "flow" else f"the {named([name])} baseline"
    title = scored.plain_title(name)
    return f"the {named([name])} model" if title == name else f"“{title}”"


def headline(scored: ScoredModels) -> str:
    """The verdict in one line."""
    best, baseline = called(scored, scored.best), called(scored, scored.best_baseline)
    if scored.best in scored.far_off:
        return (
            f"Do not use {best if len(scored.models) == 1 else 'any of these models'}: the predicted total is far off"
        )
    if np.isnan(scored.pooled.loc[scored.best, scored.rank_by]):
        return f"The models cannot be ranked: {METRICS[scored.rank_by].label} is undefined here"
    margin = Margin(scored, scored.best, scored.best_baseline)
    if margin.size <= 0:
        return f"No model beats {baseline}"
    if np.isnan(margin.low):
        return f"{sentence_case(best)} scores best, on too little data to be sure"
    if not margin.is_clear:
        return f"{sentence_case(best)} scores best, but not clearly better than {baseline}"
    if len(scored.models) == 1:
        return f"{sentence_case(best)} beats {baseline}"
    close = [called(scored, name) for name in _close(scored)]
    rivals = f"{close[0]} does" if len(close) == 1 else f"{len(close)} others do"
    return f"Use {best}" + (f", though {rivals} about as well" if close else "")


def chance_in_words(scored: ScoredModels) -> str:
    """A plain sentence on whether the gap between the best model and the best baseline could be chance."""
    gap = Margin(scored, scored.best, scored.best_baseline)
    if scored.best in scored.far_off or not np.isfinite(gap.size):
        return ""
    verdict = "is too large to be chance" if gap.is_beyond_chance else "could be chance"
    way = "lead over" if gap.size > 0 else "shortfall against"
    return f"The best model's {way} {called(scored, scored.best_baseline)} {verdict}."


def _close(scored: ScoredModels) -> list[str]:
    """The models that the best one does not clearly beat."""
    return [name for name in scored.rivals if not Margin(scored, scored.best, name).is_clear]


def paragraphs(scored: ScoredModels, meanings: dict[str, str]) -> list[str]:
    """A paragraph on the best scores, and one on the margins. ``meanings`` says what each baseline does."""
    best, baseline, about = scored.best, scored.best_baseline, METRICS[scored.rank_by]
    score = float(scored.pooled.loc[best, scored.rank_by])
    if best in scored.far_off:
        return [f"{_far_off_sentence(scored)} No score can make up for that."]
    if np.isnan(score):
        return [f"{about.label} has no value on this data, so the order means nothing. Choose another RANK_BY."]
    gloss = f": it puts {percent(score)} of the {'flow' if scored.noun == 'flow' else 'total'} in the right place"
    if scored.rank_by != "cpc":
        gloss = f" ({about.meaning[0].lower()}{about.meaning[1:]}; {about.best} is best)"
    own = f"has {about.label} {_score_text(scored, best)}{gloss}."
    other = f"The baseline {scored.title(baseline)}, which {meanings[baseline]}, has {about.label} "
    other += _score_text(scored, baseline)
    margin = Margin(scored, best, baseline)
    if margin.size <= 0:
        scores = f"{other}. The best model, {scored.title(best)}, {own}"
        sentences = [f"The baseline's margin {Margin(scored, baseline, best).words()}."]
    else:
        scores = f"The model {scored.title(best)} {own} {other}."
        sentences = [f"The margin over that baseline {margin.words()}."]
    if scored.rivals:
        second = scored.rivals[0]
        margin = Margin(scored, best, second)
        sentences.append(f"The best model's margin over the next, {scored.title(second)}, {margin.words()}.")
        if close := [name for name in _close(scored) if name != second]:
            sentences.append(f"It is not clearly ahead of {listed(map(scored.title, close))}.")
    if scored.far_off:
        sentences.append(f"{_far_off_sentence(scored)} Such a model is ranked last, whatever its score.")
    return [scores, " ".join(sentences)]


def _far_off_sentence(scored: ScoredModels) -> str:
    parts = [f"{scored.title(name)} predicts {number(times, 2)} times" for name, times in scored.far_off.items()]
    return f"The model {listed(parts)} the observed total."


def ranking_figure(scored: ScoredModels, title: str) -> Figure:
    """Each model's score as a bar, with its 95% interval."""
    values = scored.pooled.loc[scored.ranking, scored.rank_by].to_numpy()
    draws = [scored.resampling.values[scored.index(name)] for name in scored.ranking]
    ends = np.array([_interval(scored, row) for row in draws])
    scale = Linear(scored.metric_axis(scored.rank_by), values, ends, 0, METRICS[scored.rank_by].best, margin=0.01)
    titles = [scored.plain_title(name) for name in scored.ranking]
    plot = rows_plot(titles, scale, scores_text(scored.rank_by, values))
    for row, name in enumerate(scored.ranking):
        plot.bar(row, (0, values[row]), scored.pens[name].colour)
        plot.line(ends[row], [row, row], Pen(INK, width=1.6))
    units = counted(scored.resampling.count, scored.resampling.unit)
    intervals = f"Black lines are 95% intervals, from resampling the {units}."
    if np.isnan(ends).all():
        intervals = f"No intervals are shown, as there is too little to resample ({units})."
    return Figure(title, plot.chart(), f"Baselines are grey. {intervals}", name="ranking")


def doubts(scored: ScoredModels) -> list[str]:
    """What the scores themselves say against the best model."""
    scores, found = scored.pooled.loc[scored.best], []
    if scores["r2"] < 0:
        found.append(
            f"Some errors of {called(scored, scored.best)} are very large. If those count most, it does worse than "
            f"guessing the average {scored.noun}: its R² is negative ({number(scores['r2'], 2)})."
        )
    if scored.rank_by != "r2" and METRICS[scored.rank_by].is_useless(scores[scored.rank_by]):
        found.append(
            f"Even the best {METRICS[scored.rank_by].label}, {_score_text(scored, scored.best)}, is no better than a "
            "blind guess would score, so the ranking says little. Choose another RANK_BY."
        )
    if scores["n"] < 100:
        found.append(f"The scores rest on only {counted(scores['n'], scored.row)}.")
    if scored.resampling.unit == "row" and scored.resampling.count >= MIN_UNITS:
        found.append(
            "The intervals take the rows as independent. They are too narrow if rows share errors, as those of one "
            "day or place do: TIME or BY allows for that."
        )
    return found
