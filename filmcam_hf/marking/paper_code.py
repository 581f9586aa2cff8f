"""A fixed random linear code of any short length, with ordered-statistics decoding of order two."""

import hashlib
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..format import LABEL

Bits = NDArray[np.uint8]


def to_bits(data: bytes) -> Bits:
    return np.unpackbits(np.frombuffer(data, np.uint8))


@cache
def _generator(size: int, length: int) -> Bits:
    """Systematic: a codeword starts with its ``size`` bytes."""
    stream = hashlib.shake_256(f"{LABEL} paper code {size} {length}".encode()).digest(size * (length - 8 * size))
    return np.hstack([np.eye(8 * size, dtype=np.uint8), to_bits(stream).reshape(8 * size, -1)])


def encode(message: bytes, length: int) -> Bits:
    return np.bitwise_xor.reduce(_generator(len(message), length) * to_bits(message)[:, None])


def _reduced(rows: Bits, order: NDArray[np.intp]) -> tuple[Bits, list[int]]:
    """The same code, made systematic on the first independent columns in ``order``, and those columns."""
    rows = rows.copy()
    pivots: list[int] = []
    for column in order:
        done = len(pivots)
        if rows[done:, column].any():
            chosen = done + rows[done:, column].argmax()
            pivot = rows[chosen].copy()
            rows ^= rows[:, column, None] * pivot
            rows[chosen], rows[done] = rows[done], pivot
            pivots.append(column)
    return rows, pivots


def decode(logits: NDArray[np.floating], size: int) -> bytes:
    """The likeliest message among those that contradict at most two of the surest bits. A positive logit is a one."""
    rows, surest = _reduced(_generator(size, len(logits)), np.argsort(-np.abs(logits), kind="stable"))
    word = np.bitwise_xor.reduce(rows * (logits[surest, None] > 0))
    flips = np.vstack([np.zeros_like(word), rows])
    signs = 1.0 - 2 * flips
    agreement = (signs * (logits * (2.0 * word - 1))) @ signs.T
    first, second = divmod(int(agreement.argmax()), len(flips))
    return np.packbits((word ^ flips[first] ^ flips[second])[: 8 * size]).tobytes()
