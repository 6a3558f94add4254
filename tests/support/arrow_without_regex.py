"""A pytest plugin that makes Arrow as OSGeo4W builds it, with ``ARROW_WITH_RE2=OFF``."""

import pyarrow.compute

for name in [name for name in vars(pyarrow.compute) if "_regex" in name or name == "match_like"]:
    delattr(pyarrow.compute, name)
