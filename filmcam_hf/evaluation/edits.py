"""The edits that a marked image is measured under. Each takes and returns an RGB PIL image, and is deterministic."""

import io
import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

Edit = Callable[[Image.Image], Image.Image]
BILINEAR, BICUBIC, LANCZOS = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS


def chain(*edits: Edit) -> Edit:
    return lambda image: reduce(lambda current, edit: edit(current), edits, image)


def from_levels(levels: np.ndarray) -> Image.Image:
    return Image.fromarray(np.clip(np.rint(levels), 0, 255).astype(np.uint8))


def compress(image: Image.Image, codec: str, quality: int, **options: int) -> Image.Image:
    with io.BytesIO() as file:
        image.save(file, codec, quality=quality, **options)
        return Image.open(file).convert("RGB")


def jpeg(quality: int) -> Edit:
    return partial(compress, codec="JPEG", quality=quality)


def rescale(image: Image.Image, factor: float) -> Image.Image:
    return image.resize((round(factor * image.width), round(factor * image.height)), LANCZOS)


def thumbnail(image: Image.Image, side: int) -> Image.Image:
    return rescale(image, min(1.0, side / max(image.size)))


def crop(image: Image.Image, area: float, widen: float = 1.0) -> Image.Image:
    """Keep a share of the area, off centre, with the aspect ratio multiplied by ``widen``."""
    width, height = round(image.width * math.sqrt(area * widen)), round(image.height * math.sqrt(area / widen))
    left, top = round(0.3 * (image.width - width)), round(0.65 * (image.height - height))
    return image.crop((left, top, left + width, top + height))


def crop_and_restore(image: Image.Image, area: float, widen: float = 1.0) -> Image.Image:
    return crop(image, area, widen).resize(image.size, BICUBIC)


def rotate(image: Image.Image, degrees: float, resample: Image.Resampling = BILINEAR) -> Image.Image:
    return image.rotate(degrees, resample)


def brighten(image: Image.Image, factor: float) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(factor)


def contrast(image: Image.Image, factor: float) -> Image.Image:
    return ImageEnhance.Contrast(image).enhance(factor)


def blur(image: Image.Image, sigma: float) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(sigma))


def motion_blur(image: Image.Image, length: int) -> Image.Image:
    padded = np.pad(np.asarray(image), ((0, 0), (length // 2, length // 2), (0, 0)), mode="edge")
    total = np.zeros((image.height, image.width, 3), np.float32)
    for start in range(length):
        total += padded[:, start : start + image.width]
    return from_levels(total / length)


def add_noise(image: Image.Image, sigma: float) -> Image.Image:
    """``sigma`` is a share of white."""
    pixels = np.asarray(image)
    return from_levels(pixels + np.random.default_rng(0).normal(0, 255 * sigma, pixels.shape))


def erase(image: Image.Image, area: float) -> Image.Image:
    side, (width, height), erased = math.sqrt(area), image.size, image.copy()
    ImageDraw.Draw(erased).rectangle((0.2 * width, 0.3 * height, (0.2 + side) * width, (0.3 + side) * height), "black")
    return erased


def shift_hue(image: Image.Image, turns: float) -> Image.Image:
    hsv = np.array(image.convert("HSV"))
    hsv[..., 0] += round(256 * turns) % 256
    return Image.frombytes("HSV", image.size, hsv.data).convert("RGB")


def screenshot(image: Image.Image) -> Image.Image:
    """Shrunk, and off centre on a pale page."""
    shown = rescale(image, 0.83)
    page = Image.new("RGB", (round(1.35 * shown.width), round(1.25 * shown.height)), (245, 245, 247))
    page.paste(shown, (shown.width // 9, shown.height // 6))
    return page


def _write(image: Image.Image, text: str, height: float, ink: str, outline: int = 0) -> None:
    font = ImageFont.load_default(image.width // 13)
    place = (image.width / 2, height * image.height)
    ImageDraw.Draw(image).text(place, text, ink, font, anchor="mm", stroke_width=outline, stroke_fill="black")


def meme(image: Image.Image) -> Image.Image:
    lettered = image.copy()
    for text, height in (("WHEN THE PICTURE", 0.1), ("GETS SHARED AGAIN", 0.9)):
        _write(lettered, text, height, "white", max(1, image.width // 200))
    return lettered


def caption(image: Image.Image) -> Image.Image:
    page = ImageOps.expand(image, (0, image.height // 5, 0, 0), "white")
    _write(page, "Seen this morning", 1 / 12, "black")
    return page


def vignette(image: Image.Image) -> Image.Image:
    shade = Image.radial_gradient("L").resize(image.size, BILINEAR).point(lambda level: 255 - level * level // 400)
    return ImageChops.multiply(image, shade.convert("RGB"))


def tilt(image: Image.Image, inset: float) -> Image.Image:
    """A true perspective: the top edge shows ``inset`` less of the width at each side than the bottom edge."""
    width, height = image.size
    narrow = 1 - 2 * inset
    matrix = (narrow, -inset * width / height, inset * width, 0, narrow, 0, 0, -2 * inset / height)
    return image.transform(image.size, Image.Transform.PERSPECTIVE, matrix, BICUBIC)


EVERYDAY: dict[str, Edit] = {
    "none": chain(),
    "jpeg80": jpeg(80),
    "jpeg50": jpeg(50),
    "webp80": partial(compress, codec="WEBP", quality=80),
    "half_size": partial(rescale, factor=0.5),
    "square224": lambda image: image.resize((224, 224), BILINEAR),
    "bright1.5": partial(brighten, factor=1.5),
    "contrast1.5": partial(contrast, factor=1.5),
    "grey": lambda image: ImageOps.grayscale(image).convert("RGB"),
    "blur1.5": partial(blur, sigma=1.5),
    "motion7": partial(motion_blur, length=7),
    "noise.04": partial(add_noise, sigma=0.04),
    "erase25": partial(erase, area=0.25),
    "mirror": ImageOps.mirror,
    "turn90": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "rotate5": partial(rotate, degrees=5, resample=BICUBIC),
    "crop75": partial(crop, area=0.75, widen=1.15),
    "crop50": partial(crop, area=0.5),
    "screenshot": screenshot,
    "repost": chain(partial(crop, area=0.8, widen=1.1), partial(rescale, factor=0.75), jpeg(75)),
}

HARSH: dict[str, Edit] = {
    "hue_half": partial(shift_hue, turns=0.5),
    "jpeg25": jpeg(25),
    "noise.08": partial(add_noise, sigma=0.08),
    "rotate30": partial(rotate, degrees=30),
    "crop25": partial(crop, area=0.25),
    "crop_stretch": partial(crop_and_restore, area=0.6, widen=1.25),
    "combined": chain(partial(crop, area=0.5), partial(brighten, factor=0.5), jpeg(40)),
}

ORDINARY: dict[str, Edit] = {
    "sharpen": lambda image: image.filter(ImageFilter.UnsharpMask(2, 150, 0)),
    "median3": lambda image: image.filter(ImageFilter.MedianFilter(3)),
    "sepia": lambda image: ImageOps.colorize(ImageOps.grayscale(image), "#20100a", "#fff0d0", "#a07850"),
    "saturate2": lambda image: ImageEnhance.Color(image).enhance(2),
    "hue_sixth": partial(shift_hue, turns=1 / 6),
    "gamma0.6": lambda image: image.point(lambda level: round(255 * (level / 255) ** 0.6)),
    "equalize": ImageOps.equalize,
    "vignette": vignette,
    "negative": ImageOps.invert,
    "avif60": partial(compress, codec="AVIF", quality=60, speed=9),
    "webp60": partial(compress, codec="WEBP", quality=60),
    "gif": lambda image: image.quantize(256).convert("RGB"),
    "jpeg_thrice": chain(jpeg(90), jpeg(70), jpeg(85)),
    "thumbnail320": chain(partial(thumbnail, side=320), jpeg(85)),
    "thumbnail200": partial(thumbnail, side=200),
    "meme": chain(meme, jpeg(85)),
    "caption": caption,
    "border": lambda image: ImageOps.expand(image, min(image.size) // 10, "white"),
    "letterbox": lambda image: ImageOps.pad(image, (image.height * 16 // 9, image.height), BICUBIC),
    "perspective": partial(tilt, inset=0.02),
}


def _sweep(name: str, edit: Callable[..., Image.Image], *strengths: float) -> dict[str, Edit]:
    def at(strength: float) -> Edit:
        return lambda image: edit(image, strength)

    return {f"{name}={strength:g}": at(strength) for strength in strengths}


# The distortions of WAVES (An et al., 2024), each at three points up to the end of its range.
WAVES: dict[str, Edit] = {
    **_sweep("rotation", rotate, 15, 30, 45),
    **_sweep("crop", crop_and_restore, 0.85, 0.67, 0.5),
    **_sweep("erasing", erase, 0.08, 0.17, 0.25),
    **_sweep("brightness", brighten, 1.33, 1.67, 2),
    **_sweep("contrast", contrast, 1.33, 1.67, 2),
    **_sweep("blur", blur, 1, 2, 4),
    **_sweep("noise", add_noise, 0.03, 0.07, 0.1),
    **_sweep("jpeg", lambda image, quality: compress(image, "JPEG", quality), 90, 50, 10),
}
