"""The measurements that need more of the default architecture than `Watermarker` shows."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from PIL import Image
from torch import Tensor

from ..errors import MarkNotFoundError
from ..format.frame import Frame
from ..format.maps import canvas_size, keyed_maps
from ..images.convert import to_pictures
from ..images.limits import is_readable
from ..images.resample import add_residual, to_canvas
from ..keys import Key
from ..marking.compact import CompactScheme
from ..marking.residual import Carrier, Pattern, cell_size, gain_for
from ..models.features import analyse
from ..reading.reader import Mark, Reader, read
from ..reading.result import DecodeResult
from ..reading.view import View
from ..reading.weighing import Matched, plane_spectrum, soft_symbols
from ..watermarker import Watermarker


def _pixels(image: Image.Image) -> Tensor:
    return to_pictures(image).pixels


class Internals:
    def __init__(self, marker: Watermarker) -> None:
        self.scheme = CompactScheme(marker.model)

    @staticmethod
    @lru_cache(maxsize=1)
    def of(marker: Watermarker) -> "Internals":
        return Internals(marker)

    def view(self, image: Image.Image) -> View:
        return View.of_batch(self.scheme.extractor, _pixels(image))[0]

    def decode(self, image: Image.Image, key: Key) -> tuple[DecodeResult, np.ndarray | None]:
        """The verdict of `Watermarker.decode`, and its soft symbols unless it found no alignment to read at."""
        if not is_readable(*image.size):
            return DecodeResult(), None
        (reader,) = self.scheme.read(_pixels(image), [key])
        return reader.result(), reader.soft

    def decode_each(self, image: Image.Image, keys: Sequence[Key]) -> list[DecodeResult]:
        """A separate verdict for each key, as from separate calls, with each network run once."""
        view = self.view(image)
        return [self._read(view, key).result() for key in keys]

    def forced_symbols(self, view: View, key: Key) -> tuple[DecodeResult, np.ndarray]:
        """The verdict, and the soft symbols at the key's best alignment, however poor that is."""
        reader = self._read(view, key)
        result = reader.result()
        if reader.soft is None:
            reader.read_direct(view, force=True)
        assert reader.soft is not None
        return result, reader.soft

    def _read(self, view: View, key: Key) -> Reader:
        return read(view, [key], self.scheme.embedder_id, self.scheme.spectra.full)

    def mark_of(self, image: Image.Image, key: Key) -> Mark:
        (reader,) = self.scheme.read(_pixels(image), [key])
        if reader.mark is None:
            raise MarkNotFoundError("An image that was just marked does not decode.")
        return reader.mark

    def aligned_symbols(self, image: Image.Image, key: Key, mark: Mark) -> np.ndarray:
        """Soft symbols where ``mark`` is known to lie, which show what is left of it when the pilot is gone."""
        matched = Matched(
            plane_spectrum(self.view(image).careful()), mark.lock, self.scheme.spectra.full, keyed_maps(key)
        )
        return soft_symbols(matched.by_colour(), matched.shift, keyed_maps(key))

    def residual(self, image: Image.Image, key: Key, frame: Frame, shift: tuple[int, int]) -> Tensor:
        """What the embedder would add to this image's canvas for exactly this frame and shift."""
        pixels, size = _pixels(image), canvas_size(image.height, image.width)
        features = analyse(to_canvas(pixels, size))
        carrier = Carrier([Pattern.of(key, frame.seal(key, self.scheme.embedder_id))], [shift], size, pixels.device)
        gain = gain_for([frame], self.scheme.embedder(features, cell_size(pixels)), features)
        return carrier.residual(features, gain, self.scheme.spectra)

    def write(self, image: Image.Image, key: Key, frame: Frame, shift: tuple[int, int]) -> Image.Image:
        return Image.fromarray(add_residual(_pixels(image), self.residual(image, key, frame, shift))[0].numpy())

    def removal_rounds(
        self, marked: Image.Image, key: Key, frame: Frame, shift: tuple[int, int]
    ) -> Iterator[Image.Image]:
        """The paper's removal, without end: re-encode the estimate of the cover, and subtract from the marked image."""
        pixels, estimate = _pixels(marked), marked
        while True:
            estimate = Image.fromarray(add_residual(pixels, -self.residual(estimate, key, frame, shift), 0)[0].numpy())
            yield estimate
