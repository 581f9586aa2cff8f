"""Drawn covers. Photographs lack the gradients, flat art and text on which a mark shows most and survives least."""

import random
import string

from PIL import Image, ImageDraw, ImageFont, ImageOps


def _colour(rng: random.Random) -> tuple[int, int, int]:
    if rng.random() < 0.4:
        level = rng.choice([0, 255, 255, rng.randrange(256)])
        return level, level, level
    return rng.randrange(256), rng.randrange(256), rng.randrange(256)


def _background(side: int, rng: random.Random) -> Image.Image:
    if rng.random() < 0.5:
        return Image.new("RGB", (side, side), _colour(rng))
    ramp = Image.radial_gradient("L") if rng.random() < 0.3 else Image.linear_gradient("L")
    ramp = ramp.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR)
    ramp = ramp.resize((side, side), Image.Resampling.BILINEAR, box=(48, 48, 208, 208))
    return ImageOps.colorize(ramp, _colour(rng), _colour(rng))


def _write(image: Image.Image, rng: random.Random) -> None:
    size, ink = rng.randint(10, max(12, image.width // 12)), _colour(rng)
    font, pen = ImageFont.load_default(size), ImageDraw.Draw(image)
    for top in range(rng.randrange(size * 3), image.height, round(size * rng.uniform(1.2, 2.2))):
        letters = rng.choices(string.ascii_lowercase + " " * 6, k=rng.randint(image.width, 2 * image.width) // size)
        pen.text((4, top), "".join(letters), ink, font)


def _sketch(image: Image.Image, rng: random.Random) -> None:
    pen = ImageDraw.Draw(image)
    for _ in range(rng.randint(1, 25)):
        (left, right), (top, bottom) = (sorted(rng.sample(range(-20, image.width + 20), 2)) for _ in range(2))
        fill = _colour(rng) if rng.random() < 0.5 else None
        rng.choice([pen.ellipse, pen.rectangle])((left, top, right, bottom), fill, _colour(rng), rng.randint(1, 4))


def draw_cover(side: int, rng: random.Random) -> Image.Image:
    image = _background(side, rng)
    if rng.random() < 0.5:
        _sketch(image, rng)
    if rng.random() < 0.5:
        _write(image, rng)
    return image
