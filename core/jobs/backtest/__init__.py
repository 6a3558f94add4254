"""``backtest``: scenarios of past openings and closures, beside what happened."""
