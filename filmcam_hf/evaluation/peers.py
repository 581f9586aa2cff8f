"""The other watermarks that this one is measured beside."""

import numpy as np
import torch
from PIL import Image

BITS = 48
MIN_PIXELS = 256 * 256  # it refuses anything smaller


class DwtDct:
    """The mark that diffusers ships: invisible-watermark's, with 48 bits."""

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


class ResNetDecoder:
    """The shape of TrustMark's decoder, for timing alone: a float32 ResNet-50 at 224 pixels, with random weights."""

    def __init__(self, device: torch.device) -> None:
        from transformers import ResNetConfig, ResNetForImageClassification

        self.model = ResNetForImageClassification(ResNetConfig(num_labels=100)).eval().to(device)

    @torch.inference_mode()
    def read(self, image: Image.Image, turns: int = 1) -> list[torch.Tensor]:
        """The bits at each quarter turn. The image is scaled only once."""
        pixels = torch.from_numpy(np.array(image.resize((224, 224), Image.Resampling.BILINEAR))).to(self.model.device)
        signed = pixels.permute(2, 0, 1)[None] / 127.5 - 1
        return [(self.model(signed.rot90(turn, (2, 3))).logits > 0).cpu() for turn in range(turns)]
