"""A polar code of 2,048 symbols, with list decoding. The frame's tag picks the right word from the list."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

SYMBOLS = 2048
_ONE = 1 << 128  # fixed point: the choice of positions must not depend on a platform's floating point
_DESIGN_ERASURE = _ONE * 13 // 16
# Reliability is assumed, not estimated: this suits the faintest marks, and strong ones decode regardless.
_LLR_RMS = 0.95

Floats = NDArray[np.float32]


@cache
def _ranking() -> list[int]:
    """Input positions from most to least reliable, by their Bhattacharyya parameters."""
    erasures = [_DESIGN_ERASURE]
    while len(erasures) < SYMBOLS:
        erasures = [value for z in erasures for value in (2 * z - z * z // _ONE, z * z // _ONE)]
    return sorted(range(SYMBOLS), key=lambda position: (erasures[position], -position))


@cache
def _positions(size: int) -> NDArray[np.intp]:
    return np.sort(_ranking()[: 8 * size])


def _transform(bits: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The polar transform of each row, which is its own inverse."""
    bits = np.array(bits.T, order="C")
    for stage in range(SYMBOLS.bit_length() - 1):
        pairs = bits.reshape(SYMBOLS >> stage + 1, 2, -1)
        pairs[:, 0] ^= pairs[:, 1]
    return bits.T


def encode(message: bytes) -> Floats:
    """The codeword, as symbols of +1 (bit 0) and -1."""
    inputs = np.zeros(SYMBOLS, np.uint8)
    inputs[_positions(len(message))] = np.unpackbits(np.frombuffer(message, np.uint8))
    return 1 - 2 * _transform(inputs).astype(np.float32)


class _Decoder:
    """Successive cancellation over a list of paths, one to a row."""

    def __init__(self, size: int, width: int) -> None:
        self.width = width
        self.free_before = np.searchsorted(_positions(size), np.arange(SYMBOLS + 1)).tolist()
        self.penalty = np.zeros(1, np.float32)

    def node(self, llr: Floats, start: int) -> tuple[Floats, NDArray[np.intp] | slice]:
        """Each surviving path's symbols for this node, and the row of ``llr`` that it came from."""
        length = llr.shape[1]
        end, half = start + length, length // 2
        free = self.free_before[end] - self.free_before[start]
        if free == 0:
            if self.width > 1:
                self.penalty += _cost(llr)
            return np.ones_like(llr), slice(None)
        if free == 1 and self.free_before[end - 1] == self.free_before[start]:
            return self._repetition(llr)
        if self.width == 1 and free >= length - 1:
            symbols = np.copysign(np.float32(1), llr)
            if free < length and symbols.prod() < 0:  # a single parity check
                symbols[0, np.abs(llr).argmin()] *= -1
            return symbols, slice(None)
        belief = np.tanh(llr / 2)
        left, first = self.node(2 * np.arctanh(belief[:, :half] * belief[:, half:] * np.float32(0.9999999)), start)
        llr = llr[first]
        right, second = self.node(llr[:, half:] + left * llr[:, :half], start + half)
        rows = second if isinstance(first, slice) else first[second]
        return np.concatenate([left[second] * right, right], axis=1), rows

    def _repetition(self, llr: Floats) -> tuple[Floats, NDArray[np.intp] | slice]:
        if self.width == 1:
            return np.full_like(llr, 1 if llr.sum() >= 0 else -1), slice(None)
        as_plus = self.penalty + _cost(llr)
        penalties = np.concatenate([as_plus, as_plus + llr.sum(1)])
        kept = np.argsort(penalties)[: self.width]
        self.penalty = penalties[kept]
        negative, rows = np.divmod(kept, len(llr))
        return np.repeat((1 - 2 * negative.astype(np.float32))[:, None], llr.shape[1], axis=1), rows


def _cost(llr: Floats) -> Floats:
    """Each row's negative log-likelihood of being all +1."""
    return (np.maximum(-llr, 0) + np.log1p(np.exp(-np.abs(llr)))).sum(1)


def decode(soft: NDArray[np.floating], size: int, width: int = 1) -> list[bytes]:
    """Up to ``width`` messages of ``size`` bytes, likeliest first, from soft symbols of any scale."""
    llr = soft * (_LLR_RMS / (np.sqrt(np.mean(soft * soft)) + 1e-20))
    decoder = _Decoder(size, width)
    symbols, _ = decoder.node(llr.astype(np.float32)[None], 0)
    inputs = _transform((symbols[np.argsort(decoder.penalty)] < 0).astype(np.uint8))
    return [row.tobytes() for row in np.packbits(inputs[:, _positions(size)], axis=1)]
