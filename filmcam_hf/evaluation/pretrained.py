"""The two measures that need weights from the Hub: a round trip through Stable Diffusion's VAE, and LPIPS."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ..errors import CheckpointError
from ..models.filmcam import fast_dtype
from .edits import from_levels

VAE = "stabilityai/sd-vae-ft-mse"
VGG = "timm/vgg16.tv_in1k"  # torchvision's weights, on which LPIPS was calibrated
VAE_STRIDE = 8


def _signed(image: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)[None] / 127.5 - 1


class Vae:
    """On ``(1, 3, height, width)`` RGB in [-1, 1], in bfloat16 where the processor has it."""

    def __init__(self, source: str = VAE) -> None:
        from diffusers import AutoencoderKL

        self.dtype = fast_dtype(torch.device("cpu"))
        try:
            model = AutoencoderKL.from_pretrained(source, torch_dtype=self.dtype, use_safetensors=True)
        except OSError as error:
            raise CheckpointError(f"Cannot load the VAE {source}: {error}") from error
        self.model = model.requires_grad_(False).to(memory_format=torch.channels_last)

    def encode(self, rgb: Tensor) -> Tensor:
        padded = F.pad(rgb, (0, -rgb.shape[3] % VAE_STRIDE, 0, -rgb.shape[2] % VAE_STRIDE), mode="replicate")
        return self.model.encode(padded.to(self.dtype)).latent_dist.mode().float()

    def decode(self, latent: Tensor) -> Tensor:
        return self.model.decode(latent.to(self.dtype)).sample.float()

    def round_trip(self, image: Image.Image) -> Image.Image:
        rgb = self.decode(self.encode(_signed(image)))[0, :, : image.height, : image.width]
        return from_levels((rgb.permute(1, 2, 0).numpy() + 1) * 127.5)


class Lpips:
    """LPIPS 0.1 on VGG-16 (Zhang et al., 2018), at the image's own size. The `lpips` package holds the linear heads."""

    def __init__(self) -> None:
        import lpips
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        try:
            weights = load_file(hf_hub_download(VGG, "model.safetensors"))
        except OSError as error:
            raise CheckpointError(f"Cannot load {VGG} for LPIPS: {error}") from error
        self.model = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False).requires_grad_(False)
        trunk = {name: weights["features." + name.partition(".")[2]] for name in self.model.net.state_dict()}
        self.model.net.load_state_dict(trunk)

    def __call__(self, first: Image.Image, second: Image.Image) -> float:
        return float(self.model(_signed(first), _signed(second)))
