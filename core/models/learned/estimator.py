"""The model that wraps a user's own estimator."""

from dataclasses import dataclass

from ...inputs.flowdata import FlowData
from ...stored import file_keys
from ..learners.base import Estimator, Learner, as_learner
from .base import LearnedModel


@dataclass(eq=False)
class Learned(LearnedModel):
    """Any scikit-learn estimator as a model. ``compare`` and ``Ensemble`` wrap an estimator in this by themselves.

    The prediction is factor · max(f(x, log g), 0). Here f is the estimator, x holds the log masses, the log distance,
    any attributes and the time, and g is the gravity prediction. The factor matches each period's observed total.
    For a classifier, f is the chance of any flow. A model that holds a scikit-learn estimator cannot be saved.

    Parameters
    ----------
    learner : scikit-learn estimator or Learner
        An unfitted regressor, classifier or pipeline. A copy is fitted, on a weighted sample of the pairs. If its
        ``fit`` takes no ``sample_weight``, the rows are resampled in proportion to their weights.

    Attributes
    ----------
    notes_, warnings_ : list of str
        What the fit found, and reasons to doubt it.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from flowsim.core import FlowData, Learned
    >>> from flowsim.core.sample import sample
    >>> data = FlowData(**sample().inputs(), first_period=2024)
    >>> model = Learned(DecisionTreeRegressor(max_depth=6, random_state=0)).fit(data)
    >>> model.name
    'decisiontreeregressor'
    >>> model.predict(data).columns.tolist()
    ['origin', 'destination', 'predicted', 'origin_name', 'destination_name']
    """

    FILE_KEYS = LearnedModel.FILE_KEYS | file_keys("learner")

    learner: Estimator | Learner

    def _check_settings(self) -> None:
        as_learner(self.learner)

    @property
    def name(self) -> str:
        """The estimator's class, in lower case."""
        return type(self.learner).__name__.lower()

    def _learner(self, train: FlowData) -> Learner:
        return as_learner(self.learner)
