"""The mark that diffusers ships: invisible-watermark's dwtDct, with 48 bits."""

import numpy as np
from PIL import Image

BITS = 48
MIN_PIXELS = 256 * 256  # it refuses anything smaller


class DwtDct:
    def __init__(self, seed: int = 0) -> None:
        from imwatermark import WatermarkDecoder, WatermarkEncoder

        self.bits = np.random.default_rng(seed).integers(0, 2, BITS)
        self._encoder, self._decoder = WatermarkEncoder(), WatermarkDecoder("bits", BITS)
        self._encoder.set_watermark("bits", self.bits.tolist())

    def embed(self, image: Image.Image) -> Image.Image:
        return Image.fromarray(self._encoder.encode(np.asarray(image)[..., ::-1], "dwtDct")[..., ::-1])

    def bit_accuracy(self, image: Image.Image) -> float:
        """An image that it refuses counts as a guess."""
        if image.width * image.height < MIN_PIXELS:
            return 0.5
        return float(np.mean(self._decoder.decode(np.asarray(image)[..., ::-1], "dwtDct") == self.bits))
