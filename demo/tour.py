"""The main job on a real photograph: mark, save as JPEG, read back, try a wrong key, remove."""

import tempfile
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio as psnr

from filmcam_hf import Key, Watermarker

AMPLIFICATION = 20


def main() -> None:
    folder = Path(tempfile.mkdtemp(prefix="filmcam-tour-", dir="."))
    marker, key = Watermarker.from_pretrained(), Key.generate()
    cover = skimage.data.astronaut()  # NASA's portrait of Eileen Collins, in the public domain

    marked = marker.embed(cover, key, "order 1842")
    print(f"Marked at {psnr(cover, marked):.1f} dB")

    Image.fromarray(marked).save(folder / "marked.jpg", quality=80)
    with Image.open(folder / "marked.jpg") as saved:
        result = marker.decode(saved, key)
        print(f"From the JPEG, with the key: {result.status}, {result.text!r}")
        print(f"With a wrong key: {marker.decode(saved, Key.generate()).status}")

    restored = marker.remove(marked, key)
    print(f"Removed, back to {psnr(cover, restored):.1f} dB. With the key: {marker.decode(restored, key).status}")

    residual = (128 + AMPLIFICATION * (marked.astype(int) - cover)).clip(0, 255).astype(np.uint8)
    Image.fromarray(np.hstack([cover, marked, residual, restored])).save(folder / "tour.png")
    print(f"Cover, marked, residual x{AMPLIFICATION} and restored: {folder / 'tour.png'}")


if __name__ == "__main__":
    main()
