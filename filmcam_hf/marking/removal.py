"""Candidates for an image without its mark, best first. The caller decodes each, and keeps the first that is clean."""

from collections.abc import Iterator
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from ..format.maps import TILE, lay, to_complex, to_real
from ..images.resample import add_residual, to_canvas
from ..models.features import analyse, to_rgb
from ..models.filmcam import FilmCamEmbedder, apply_gain
from ..reading.geometry import fft_size, pad_to
from ..reading.pilot import power, split_bands
from ..reading.reader import Mark
from ..reading.salvage import TEXTURES, texture_masks
from ..reading.view import View
from ..reading.weighing import REGIONS, shift_ramp
from .residual import Carrier, Pattern, Spectra, cell_size, gain_for
from .strength import are_grey, unclipped_share

EXACT_ROUNDS = 3
LARGE_CELL = 3.0  # pixels, from which the canvas averages out so much of the error that one round less will do
# Levels by which a pure black or white value may have been moved there by the mark. Most were there already, but a
# page of 254 is all of the other kind.
CLIPPED_REACHES = (0, 1, 2, 255)
MOSTLY_UNCLIPPED = 0.88  # in such a picture they are highlights and shadows, for which halfway is the best guess
BRIGHTNESS = (0.299, 0.587, 0.114)
ADAPTIVE_ROUNDS = 20
QUIET_SCORE = 6.0  # standard score of the whole mark, under which its pilot is lost in chance


def exact_attempts(embedder: FilmCamEmbedder, spectra: Spectra, pattern: Pattern, mark: Mark) -> Iterator[Tensor]:
    """Re-encode and subtract. The gain barely depends on the mark, so a few rounds find nearly every pixel."""
    pixels, features = mark.view.pixels, mark.view.features
    if are_grey(features)[0] and not mark.frame.luma_only:
        return  # its colour was taken away after marking
    carrier = Carrier([pattern], [mark.lock.whole_shift], mark.view.size, pixels.device)
    restored = offered = None
    first: list[int | Literal["half"]] = ["half"] if unclipped_share(pixels)[0] > MOSTLY_UNCLIPPED else []
    for reach in (*first, *CLIPPED_REACHES):
        for _ in range(EXACT_ROUNDS - (cell_size(pixels) >= LARGE_CELL)):
            if restored is not None:
                features = analyse(to_canvas(restored, carrier.size))
            gain = gain_for([mark.frame], embedder(features, cell_size(pixels)), features)
            restored = add_residual(pixels, carrier.residual(features, -gain, spectra), reach)
        assert restored is not None
        if offered is None or not torch.equal(offered, restored):
            yield (offered := restored)


def _bands_on_canvas(embedder: FilmCamEmbedder, spectra: Spectra, pattern: Pattern, mark: Mark) -> Tensor:
    """``(bands, 2, height, width)``: the mark as it would lie on the edited image, had the edit not weakened it."""
    view = mark.view
    tile = torch.fft.fft2(to_complex(pattern.chips)) * spectra.full(TILE, TILE)
    tile += torch.fft.fft2(to_complex(pattern.lines))
    bands = torch.fft.ifft2(split_bands(tile * shift_ramp(mark.lock.shift, (TILE, TILE)).conj()))
    gain = gain_for([mark.frame], embedder(view.features, cell_size(view.pixels)), view.features)[0].cpu()
    moved = [mark.geometry.to_canvas(to_real(lay(band, (0, 0), mark.geometry.plane))) for band in bands]
    shaped = apply_gain(pad_to(torch.stack(moved), (4 * gain.shape[1], 4 * gain.shape[2])), gain[None])
    return torch.stack([to_complex(band) for band in pad_to(shaped, fft_size(view.size))])


def _masks(view: View, size: tuple[int, int]) -> Tensor:
    """``(2, parts, cells)``: for luma and for chroma, overlapping regions and then classes of texture."""
    regions = F.interpolate(torch.eye(REGIONS**2).view(-1, 1, REGIONS, REGIONS), size, mode="bilinear")
    masks = torch.cat([regions.expand(-1, 2, -1, -1), pad_to(texture_masks(view.features, 1), size)])
    return masks.flatten(2).transpose(0, 1).contiguous()


def _scores(evidence: Tensor, bands: Tensor, masks: Tensor) -> Tensor:
    """``(2, bands, parts, 2)`` standard scores of the mark in each colour, band and part."""
    products = (to_complex(evidence) * bands.conj()).flatten(2).transpose(0, 1)
    sums = torch.stack([products.real @ masks.mT, products.imag @ masks.mT], -1)
    return sums * (power(products) @ masks.square().mT + 1e-12).rsqrt()[..., None]


def adaptive_attempts(
    embedder: FilmCamEmbedder, spectra: Spectra, pattern: Pattern, mark: Mark, pixels: Tensor
) -> Iterator[Tensor]:
    """Subtract from an edited copy as much of each colour, band, region and texture of the mark as the edit left.

    The amounts are found by bisection against the extractor, since codecs and rounding are far from linear.
    """
    view = mark.view
    bands, size = _bands_on_canvas(embedder, spectra, pattern, mark), fft_size(view.size)
    if mark.frame.luma_only:
        bands[:, 1] = 0
    grey = are_grey(view.features)[0]
    masks = _masks(view, size)
    amounts = torch.zeros(2, len(bands), len(masks[0]), 2)  # real and imaginary
    steps, previous = torch.full_like(amounts, 0.15), torch.zeros_like(amounts)
    for round_ in range(ADAPTIVE_ROUNDS):
        # The reader has three kinds of evidence, and all must end up blind.
        kinds = (view.plain, view.quick, view.careful())
        scores = torch.stack([_scores(pad_to(evidence, size), bands, masks) for evidence in kinds]).mean(0)
        left = (scores[:, :, -TEXTURES:].square().sum() - 3 * len(bands) * TEXTURES).clamp(min=0).sqrt()
        if round_ and left < QUIET_SCORE + round_ / 2:
            attempt = pixels.clone()
            attempt[:, *mark.view.box] = view.pixels
            yield attempt
        steps *= torch.where(scores * previous < 0, 0.5, 1.1)
        amounts += steps * torch.tanh(scores / 3)
        previous = scores
        weights = torch.complex(amounts[..., 0] @ masks, amounts[..., 1] @ masks).transpose(0, 1)
        estimate = to_real((bands * weights.unflatten(2, size)).sum(0))
        residual = to_rgb(estimate[None, :, : view.size[0], : view.size[1]]).to(pixels.device)
        if grey:  # it stays grey, and holds some of chroma's pattern in its brightness
            residual = (residual * residual.new_tensor(BRIGHTNESS).view(3, 1, 1)).sum(1, True).expand_as(residual)
        restored = add_residual(mark.view.pixels, -residual)
        (view,) = View.of_batch(view.extractor, restored)
