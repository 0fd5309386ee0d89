"""Compounds interest and fees into the indices with which the account marks a position between fills."""

import numpy as np

from marules._internal.arrays import FloatArray, make_read_only
from marules.trading.account_kernels import Financing


def build_financing(close: FloatArray, interest: FloatArray, carry: FloatArray | None) -> Financing:
    """Return the financing of a position whose cash balance earns `interest` on each bar.

    `carry` is what one unit adds to the cash on each bar, as a fraction of the previous `close`.
    """
    cash_index = np.ones(len(close))
    if interest.any():
        np.cumprod(1 + interest, out=cash_index[1:])
    if carry is None:
        return Financing(make_read_only(cash_index), close)
    discounted_carry = np.concatenate([[0.0], np.cumsum(close[:-1] * carry / cash_index[1:])])
    return Financing(make_read_only(cash_index), make_read_only(close + cash_index * discounted_carry))
