"""What a model is, and how it is tested: the base class, validation folds, and predictions beside held-out flows."""

from .closures import Closures
from .cycles import Adjustment, Cycles, adjustment_of, closures_of, tested_cycle
from .evaluation import Batch, Evaluation
from .folds import Fold, TestSet, Validation, inner_draw, inner_folds, inner_scheme, new_place_folds
from .model import Model, can_fit_side_by_side, check_data
from .withheld import filled, filled_period, withheld_total
