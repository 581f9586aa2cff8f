"""Covers that tests draw, and a measure for them."""

import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFont

SENTENCE = "light falls on the harbour while seven boats wait for morning and a gull keeps watch"


def psnr(first, second):
    return 10 * np.log10(255**2 / (np.square(np.subtract(first, second, dtype=float)).mean() + 1e-9))


def text_page():
    page = Image.new("RGB", (620, 800), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(15)
    words = SENTENCE.split()
    rng = np.random.default_rng(0)
    for top in range(50, 750, 24):
        pen.text((50, top), " ".join(rng.choice(words, 13)), "black", font)
    return page


def line_art():
    page = Image.new("RGB", (512, 512), "white")
    for radius in range(20, 300, 35):
        ImageDraw.Draw(page).circle((200, 260), radius, outline="black", width=2)
    return page


def stripes():
    return Image.fromarray(np.uint8(80 + 100 * (np.indices((512, 512)).sum(0) // 6 % 2))).convert("RGB")


def flat(level):
    return lambda: Image.new("RGB", (512, 512), (level,) * 3)


def photograph(name):
    return Image.fromarray(getattr(skimage.data, name)())


GRAPHICS = {
    "white": flat(255),
    "nearly white": flat(254),
    "black": flat(0),
    "gradient": lambda: Image.linear_gradient("L").resize((600, 400)).convert("RGB"),
    "line art": line_art,
    "text": text_page,
    "dithered": lambda: photograph("astronaut").resize((1024, 1024)).convert("1").convert("RGB"),
}
UNMARKED = GRAPHICS | {"stripes": stripes}
