"""``choose_sites``: where to open sites, or which to close."""
