import pytest
import torch
from torch.nn import functional as F

from filmcam_hf.images.resample import add_residual, to_canvas


@pytest.mark.parametrize("size", [(128, 131), (256, 256), (700, 333), (1500, 2100)])
def test_resampling_either_way_is_torchs_antialiased_bicubic(size):
    torch.manual_seed(0)
    pixels, residual = torch.randint(40, 216, (2, *size, 3), dtype=torch.uint8), 3 * torch.randn(2, 3, 222, 295)
    expected = F.interpolate(pixels.permute(0, 3, 1, 2).double(), (222, 295), mode="bicubic", antialias=True)
    assert (to_canvas(pixels, (222, 295)) - expected).abs().max() < 1e-3
    expected = F.interpolate(residual.double(), size, mode="bicubic", antialias=True).permute(0, 2, 3, 1)
    assert (add_residual(pixels, residual).double() - pixels - expected).abs().max() < 0.501
