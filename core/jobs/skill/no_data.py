"""Finds numbers such as -9999 that stand for no value, among values that may have any sign and size."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

_NINES = 10.0 ** np.arange(2, 13) - 1  # 99, 999 and so on
_DECIMALS = np.r_[_NINES[:4] + 0.9, _NINES[:4] + 0.99].round(2)
_EITHER_SIGN = np.r_[_NINES[1:], _DECIMALS[_DECIMALS > 100], 32767, 65535, 2**31 - 1]
_NEGATIVE = np.r_[
    99, 99.9, 99.99, _NINES[1:] - 1, _NINES[1:] - 2, np.outer([6, 7, 8], _NINES[1:] / 9).flat, 2**15, 2**31
]
_CODES = np.r_[_EITHER_SIGN, -_EITHER_SIGN, -_NEGATIVE]
_FILL_SIZES = 9.96e36, 3.41e38  # from netCDF's fill value to the end of 32-bit floats, which rasters use
_FAR_ABOVE = 10  # A positive code is this many times the size of any other value.
_REPEATS, _NEIGHBOURS = 5, 10  # or a code is this many times as frequent as any of this many values on each side


def no_data_codes(fields: Sequence[np.ndarray]) -> list[float]:
    """The values that are usual codes, and do not fit among the other values of all ``fields``.

    A negative code does not fit if nothing else is negative, or if it lies further below the others than they are
    spread. A positive one does not if it dwarfs them. Nor does one that is far more frequent than the values next to
    it, unless it is positive and among them, as a price of 999 is.
    """
    values = np.concatenate(fields)
    is_code = pd.Series(values).isin(np.r_[_CODES, _CODES[_CODES % 1 > 0].astype(np.float32)]).to_numpy()
    is_code = is_code | ((np.abs(values) >= _FILL_SIZES[0]) & (np.abs(values) <= _FILL_SIZES[1]))
    codes = np.unique(values[is_code]).tolist()
    others = values[~is_code & ~np.isnan(values)]
    if not codes or not len(others):
        return []
    low, high = others.min(), others.max()
    levels, counts = np.unique(others, return_counts=True)

    def is_misfit(code: float) -> bool:
        at = int(np.searchsorted(levels, code))
        is_frequent = (values == code).sum() >= _REPEATS * counts[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS].max()
        if code < 0:
            return bool(low >= 0 or low - code > high - low or is_frequent)
        return bool(code > _FAR_ABOVE * max(high, -low) or (code > high and is_frequent))

    return sorted(filter(is_misfit, codes))
