"""Where a shape of several parts stands. QGIS and GeoPandas measure the parts, and this file decides for both."""

import numpy as np

from ...data.geometry import great_circle

_CANDIDATES = 20  # The core is one of this many largest parts.
# A part is far-flung if it lies beyond this many radii of a circle that holds this share of the area.
_RADII_BY_SHARE = {2 / 3: 2, 0.55: 10}


def main_body(lon: np.ndarray, lat: np.ndarray, area: np.ndarray) -> np.ndarray:
    """Which parts of a shape are not far-flung, given their centres and their areas in km².

    Each part counts as a disc of its area. The circles lie around the part that is nearest to the area as a whole (the
    weighted medoid). So France leaves out French Guiana and keeps Corsica, while an archipelago, whose area is spread
    over many islands, keeps them all. Points and lines have no area, and are all kept.
    """
    if not area.sum() > 0:
        return np.ones(len(area), bool)
    largest = np.argsort(-area, kind="stable")[:_CANDIDATES, None]
    from_largest = great_circle(lon[largest], lat[largest], lon, lat)
    km, radius = from_largest[np.argmin(from_largest @ area)], np.sqrt(area / np.pi)
    order = np.argsort(km + radius)
    reach, held = (km + radius)[order], area[order].cumsum() / area.sum()
    return km - radius <= min(radii * reach[np.searchsorted(held, share)] for share, radii in _RADII_BY_SHARE.items())


def centre_across_antimeridian(lon: np.ndarray, lat: np.ndarray, area: np.ndarray) -> tuple[float, float] | None:
    """The centre of parts that lie on both sides of 180°, as Fiji's do, or None if they do not.

    Their plain centroid would be on the far side of the globe.
    """
    if not np.ptp(lon) > 180:
        return None
    weights = area if area.sum() > 0 else np.ones(len(area))
    largest = lon[weights.argmax()]
    east = np.average((lon - largest + 180) % 360 - 180, weights=weights)
    return float(largest + east + 180) % 360 - 180, float(np.average(lat, weights=weights))
