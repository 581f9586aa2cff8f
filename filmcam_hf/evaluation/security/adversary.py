"""What someone without the key can do with an image, the public weights and the public format."""

import math
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ...format.filters import blur
from ...format.maps import TILE, lay, to_complex, to_real
from ...images.resample import to_canvas
from ...marking.residual import cell_size
from ...models.features import analyse, to_opponent, to_rgb
from ...models.filmcam import fast_dtype
from ...reading.geometry import fft_size, fold, pad_to
from ..internals import Internals

DITHER_POWER = 1 / 6  # what random rounding adds to the squared error


def allowed_power(psnr: float) -> float:
    """The mean square of a change that leaves ``psnr`` once it is rounded."""
    return 255**2 / 10 ** (psnr / 10) - DITHER_POWER


def _scale_for(levels: Tensor, psnr: float) -> float:
    return math.sqrt(allowed_power(psnr) / (float(levels.square().mean()) + 1e-20))


def tile_spectrum(planes: Tensor) -> Tensor:
    """``(2, TILE, TILE)`` spectrum of luma and chroma at the tile's own frequencies, where its lines fall on bins."""
    return torch.fft.fft2(to_complex(fold(planes)), norm="ortho")


def from_tile_spectrum(spectrum: Tensor, size: tuple[int, int]) -> Tensor:
    return lay(to_real(torch.fft.ifft2(spectrum, norm="ortho")), (0, 0), size)


class Target:
    """An image in the adversary's hands. Planes are ``(3, *size)``, on its canvas, in opponent colours."""

    def __init__(self, image: Image.Image, internals: Internals) -> None:
        self.image, self.scheme, self.view = image, internals.scheme, internals.view(image)
        self.size = self.view.size

    @cached_property
    def canvas(self) -> Tensor:
        return to_opponent(to_canvas(self.view.pixels, self.size))[0]

    @cached_property
    def gain(self) -> Tensor:
        """The public embedder shows where the mark is strong."""
        quarter = self.scheme.embedder(self.view.features, cell_size(self.view.pixels))
        return F.interpolate(quarter, scale_factor=4, mode="bilinear")[0, :, : self.size[0], : self.size[1]]

    @cached_property
    def carrier(self) -> Tensor:
        """An estimate of the mark before its gain: evidence in the mark's band, capped where it is certain."""
        padded = fft_size(self.size)
        spectrum = torch.fft.rfft2(pad_to(self.view.careful(), padded)) * self.scheme.spectra.half(*padded).sqrt()
        evidence = torch.fft.irfft2(spectrum)[:, : self.size[0], : self.size[1]]
        energy = blur(evidence.square()[None], 8)[0]
        return evidence * (energy + energy.mean((1, 2), keepdim=True) / 4 + 1e-12).rsqrt()

    def evidence_after(self, change: Tensor, careful: bool = False) -> Tensor:
        """The extractor's evidence, with gradients, for the canvas plus ``change``."""
        features = analyse(to_rgb((self.canvas + change)[None]))
        evidence = self.scheme.extractor(features, careful, fast_dtype(change.device))
        return evidence[0, :, : self.size[0], : self.size[1]]

    def enlarged(self, change: Tensor) -> Tensor:
        """``(height, width, 3)`` RGB at the image's size."""
        size = (self.image.height, self.image.width)
        return F.interpolate(to_rgb(change[None]), size, mode="bicubic", antialias=True)[0].permute(1, 2, 0)

    @cached_property
    def _dithered(self) -> Tensor:
        # Plain rounding would swallow any change under half a level, and most attacks here are that small.
        pixels = self.view.pixels[0]
        return pixels + torch.from_numpy(np.random.default_rng(0).random(pixels.shape, np.float32))

    def plus(self, levels: Tensor) -> Image.Image:
        """The image with a full-size RGB change."""
        return Image.fromarray((self._dithered + levels).clamp_(0, 255).to(torch.uint8).numpy())

    def on_canvas(self, levels: Tensor) -> Tensor:
        """The inverse of `enlarged`, as the reader would take it."""
        return to_opponent(to_canvas(levels[None] / 255, self.size))[0]

    def changed(self, change: Tensor, psnr: float = 0.0) -> Image.Image:
        """The image whose canvas differs by ``change``, or by as much of it as leaves ``psnr``."""
        # Scaling up and down again softens a change, so what that loses is added in advance.
        levels = self.enlarged(2 * change - self.on_canvas(self.enlarged(change)))
        return self.plus(levels * min(1.0, _scale_for(levels, psnr)))

    def plus_at(self, direction: Tensor, psnr: float) -> Image.Image:
        """The image with as much of a full-size change as leaves ``psnr``."""
        return self.plus(direction * _scale_for(direction, psnr))

    @property
    def response(self) -> Tensor:
        return self.scheme.spectra.full(TILE, TILE)
