"""One image as the reader sees it, with each network run at most once however many keys ask."""

from functools import cached_property

import torch
from torch import Tensor

from ..format.binding import coarse_structure
from ..format.filters import halve
from ..format.maps import canvas_size
from ..images.limits import is_readable
from ..images.resample import to_canvas
from ..models.features import Features, analyse, plain_evidence
from ..models.filmcam import FilmCamExtractor, fast_dtype
from .geometry import Geometry, fft_size, fold, pad_to
from .pilot import limited_spectrum
from .salvage import Parts
from .search import Spectrum

BORDER_LEVELS = 6.0  # a row or column that varies less than this is blank
FRAMED_AREA = 0.6  # the search itself finds a picture that fills more of the page


class View:
    """``pixels`` is one ``(1, height, width, channels)`` image, or the ``box`` of one. Results are on the CPU."""

    def __init__(self, extractor: FilmCamExtractor, pixels: Tensor, features: Features, quick: Tensor) -> None:
        self.extractor, self.pixels, self.features, self.quick = extractor, pixels, features, quick
        self.size = canvas_size(*pixels.shape[1:3])
        self.box = (slice(None), slice(None))
        self._careful: dict[float, Tensor] = {}

    @classmethod
    def of_batch(cls, extractor: FilmCamExtractor, pixels: Tensor) -> list["View"]:
        size = canvas_size(*pixels.shape[1:3])
        features = analyse(to_canvas(pixels, size))
        quick = extractor(features, False, fast_dtype(pixels.device))[..., : size[0], : size[1]].cpu()
        return [cls(extractor, pixels[i : i + 1], features[i : i + 1], quick[i]) for i in range(len(pixels))]

    def careful(self, zoom: float = 1.0) -> Tensor:
        """The careful network's evidence, on a larger canvas when the mark has shrunk."""
        enlarge = max(1.0, round(4 / zoom) / 4)
        if enlarge not in self._careful:
            size = (round(self.size[0] * enlarge), round(self.size[1] * enlarge))
            features = self.features if enlarge == 1 else analyse(to_canvas(self.pixels, size))
            evidence = self.extractor(features, True, fast_dtype(self.pixels.device))
            self._careful[enlarge] = evidence[0, :, : size[0], : size[1]].cpu()
        return self._careful[enlarge]

    @cached_property
    def tile_spectrum(self) -> Tensor:
        return limited_spectrum(fold(self.quick))

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum(self.quick)

    @cached_property
    def plain(self) -> Tensor:
        return plain_evidence(self.features)[0, :, : self.size[0], : self.size[1]].cpu()

    def _with_plain(self, learned: Tensor) -> Tensor:
        """The networks suppress a mark that has been tampered with, and plain evidence does not."""
        return self.plain / (self.plain.norm() + 1e-12) + learned / (learned.norm() + 1e-12)

    @cached_property
    def quick_parts(self) -> Parts:
        return Parts(self._with_plain(self.quick), self.features)

    @cached_property
    def careful_parts(self) -> list[Parts]:
        """Several splits, whose errors differ: their sum is a decibel better than the best."""
        kinds = ((self._with_plain(self.careful()), 0), (self.careful(), 2), (self.plain, 4))
        return [Parts(evidence, self.features, radius) for evidence, radius in kinds]

    def structure(self, geometry: Geometry) -> Tensor:
        """The picture's coarse structure on the mark's plane, and zero where the picture does not reach."""
        half_luma, size = self.features.colour[:, :1].cpu(), fft_size(geometry.plane)
        if geometry.homography is None:
            return pad_to(coarse_structure(half_luma)[0, 0], size)
        half_luma = half_luma[0, :, : -(-self.size[0] // 2), : -(-self.size[1] // 2)]
        luma, inside = pad_to(geometry.to_plane(torch.cat([half_luma, torch.ones_like(half_luma)])), size)
        return coarse_structure(halve(luma[None, None]))[0, 0] * (inside > 0.5)

    @cached_property
    def unframed(self) -> "View | None":
        """The picture inside wide blank borders, if there is one."""
        luma = self.features.colour[0, 0, : self.size[0] // 2, : self.size[1] // 2]
        box = []
        for axis, pixels in enumerate(self.pixels.shape[1:3]):
            busy = (luma.amax(1 - axis) - luma.amin(1 - axis) > BORDER_LEVELS).nonzero()[:, 0].tolist()
            if not busy:
                return None
            box.append(slice(busy[0] * pixels // luma.shape[axis], (busy[-1] + 1) * pixels // luma.shape[axis]))
        inner = self.pixels[:, box[0], box[1]]
        if inner.numel() > FRAMED_AREA * self.pixels.numel() or not is_readable(*inner.shape[1:3]):
            return None
        view = View.of_batch(self.extractor, inner)[0]
        view.box = (box[0], box[1])
        return view
