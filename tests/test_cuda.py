import numpy as np
import pytest
import torch
from pictures import psnr

from filmcam_hf import Watermarker

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("writer", "reader"), [("cuda", "cuda"), ("cuda", "cpu"), ("cpu", "cuda")])
def test_marks_cross_between_devices(marker, key, photo, dtype, writer, reader):
    pixels = torch.from_numpy(np.stack([photo, photo.rotate(90)])).permute(0, 3, 1, 2)
    marked = marker.embed((pixels / 255).to(writer, dtype), key, ["a", "b"])
    assert (marked.device.type, marked.dtype) == (writer, dtype)
    for copy in (marked, marked[..., 40:, :-70]):
        assert [result.text for result in marker.decode(copy.to(reader), key)] == ["a", "b"]
    restored = marker.remove(marked.to(reader), key)
    assert restored.device.type == reader
    assert psnr(pixels.numpy(), (restored.float() * 255).round().cpu().numpy()) > 62


def test_a_marker_on_the_gpu_takes_pil_images(marker, key, photo):
    on_gpu = Watermarker.from_pretrained(device="cuda")
    cropped = on_gpu.embed(photo, key, "a").crop((30, 20, 500, 470))
    assert marker.decode(cropped, key).text == "a"
    assert not marker.decode(on_gpu.remove(cropped, key), key)
