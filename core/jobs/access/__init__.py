"""``accessibility``: how well each origin is served."""
