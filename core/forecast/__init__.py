"""Saved models, and the questions asked of them: ``predict``, ``scenario`` and ``allocate``.

``archive`` is the file format and ``saved`` what a file holds. ``calibration`` measures held-out errors, ``spread``
keeps them and ``intervals`` applies them. ``edits`` lines up two sets of places, ``response`` says how flows react to
the differences, and ``pivot`` applies that to a baseline. ``results`` streams any of it into lines and totals.
"""

from .allocation import allocate
from .prediction import predict
from .saved import SavedModel, load_model, save_model
from .scenarios import scenario

__all__ = ["SavedModel", "allocate", "load_model", "predict", "save_model", "scenario"]
