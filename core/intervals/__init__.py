"""Prediction intervals, by split conformal prediction.

A model is fitted without some flows, and then predicts them. The quantiles of its errors there become the bounds around
later predictions. See Lei, G'Sell, Rinaldo, Tibshirani and Wasserman (2018), Distribution-free predictive inference for
regression, Journal of the American Statistical Association.

A few tests show thousands of errors, but only a few of the error that all flows of a period share. So a forecast's
error is split in two, and each part is measured apart::

    log(observed / predicted) = common shock + the place's or the pair's own error

When a model is saved, ``measure`` runs the tests, and ``reservoir`` keeps a sample of each test's errors. ``changes``
reads how totals moved between past periods, without the places that opened or closed. From these, ``pooling`` makes the
``errors`` that the model file holds: ``quantiles`` of own errors, each place's ``volatility``, and the common
``shock``, which starts from a forecast of the ``overall`` total. When the model predicts, ``bounds`` applies them.
With one period there are no tests of forecasts, and ``counting`` gives the error that comes from chance alone.
"""
