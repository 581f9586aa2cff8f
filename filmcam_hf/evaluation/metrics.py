"""Picture quality, channel quality, and intervals for counts."""

import math
from collections.abc import Iterable
from statistics import NormalDist, fmean, median, stdev

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import stdtrit
from skimage.metrics import structural_similarity

from ..images.quality import Picture

IDENTICAL_PSNR = 100.0  # JSON has no infinity
SMOOTH_BLOCK, SMOOTH_SIGMA, SMOOTH_DETAIL = 32, 4, 1.5  # pixels, pixels, and 8-bit levels
CONFIDENCE = 0.95


def difference(first: Picture, second: Picture) -> np.ndarray:
    return np.subtract(np.asarray(first), np.asarray(second), dtype=np.float32)


def psnr(first: Picture, second: Picture) -> float:
    error = float(np.square(difference(first, second)).mean(dtype=np.float64))
    return min(IDENTICAL_PSNR, 10 * math.log10(255**2 / error)) if error else IDENTICAL_PSNR


def ssim(first: Picture, second: Picture) -> float:
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": -1, "data_range": 255}
    return float(structural_similarity(np.asarray(first), np.asarray(second), **options))


def _rms_by_block(levels: np.ndarray) -> np.ndarray:
    down, across = (side // SMOOTH_BLOCK for side in levels.shape[:2])
    squares = np.square(levels[: down * SMOOTH_BLOCK, : across * SMOOTH_BLOCK])
    return np.sqrt(squares.reshape(down, SMOOTH_BLOCK, across, -1).mean((1, 3)))


def smooth_area_error(cover: Picture, marked: Picture) -> float | None:
    """The 95th percentile, over the cover's smooth blocks, of the RMS change in 8-bit levels. ``None`` without any."""
    levels = np.asarray(cover, np.float64)
    detail = levels - gaussian_filter(levels, SMOOTH_SIGMA, axes=(0, 1))
    changes = _rms_by_block(np.asarray(marked) - levels)[_rms_by_block(detail) < SMOOTH_DETAIL]
    return float(np.quantile(changes, 0.95)) if len(changes) else None


def bit_accuracy(soft: np.ndarray, truth: np.ndarray) -> float:
    """The share of code symbols with the right sign, before error correction. A blank symbol counts as a guess."""
    return float(1 + np.sign(soft * truth).mean()) / 2


def channel(soft: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """The symbols as parallel Gaussian channels: their summed SNR, and Shannon's capacity of them all in bits."""
    agreement = soft.astype(np.float64) * truth
    each = float(agreement.mean() ** 2 / agreement.var()) if agreement.var() else 0.0
    return {
        "bit_accuracy": bit_accuracy(soft, truth),
        "snr": len(soft) * each,
        "capacity_bits": len(soft) / 2 * math.log2(1 + each),
    }


def interval(hits: int, trials: int) -> tuple[float, float]:
    """Wilson's interval for a rate, at `CONFIDENCE`."""
    z2 = NormalDist().inv_cdf((1 + CONFIDENCE) / 2) ** 2
    centre, reach = hits + z2 / 2, math.sqrt(z2 * hits * (trials - hits) / trials + z2 * z2 / 4)
    return max(0.0, (centre - reach) / (trials + z2)), min(1.0, (centre + reach) / (trials + z2))


def mean_interval(values: Iterable[float | None]) -> tuple[float, float] | None:
    """Student's interval for a mean, at `CONFIDENCE`."""
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return None
    reach = float(stdtrit(len(known) - 1, (1 + CONFIDENCE) / 2)) * stdev(known) / math.sqrt(len(known))
    return fmean(known) - reach, fmean(known) + reach


def mean_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def median_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None
