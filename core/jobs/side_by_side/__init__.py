"""``compare_scenarios``: the totals of several scenario runs, side by side."""
