"""Counting false alarms, and checking that ``p_value`` is a bound."""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from tqdm import tqdm

from ...format.maps import LINE_RADII
from ...reading.result import DecodeResult
from ..edits import from_levels
from ..metrics import CONFIDENCE
from ..samples import load_cover, random_key
from .scene import Campaign

THRESHOLDS = (0.5, 0.1, 0.01, 0.001)
KEYS_AN_IMAGE = 20  # they share the passes of the networks
SIDE = 512


def flat(rng: random.Random) -> Image.Image:
    return Image.new("RGB", (SIDE, SIDE), rng.choice(["white", "black", f"#{rng.randbytes(3).hex()}"]))


def periodic(rng: random.Random) -> Image.Image:
    """Gratings at the frequencies of the pilot's lines: the worst case for the geometric search."""
    y, x = np.mgrid[:SIDE, :SIDE] * (2 * math.pi / SIDE)
    levels, count = np.full((SIDE, SIDE, 3), 128.0), rng.choice([1, 2, 16])
    for _ in range(count):
        cycles, angle = rng.uniform(*LINE_RADII), rng.uniform(0, math.pi)
        wave = np.cos(round(cycles * math.cos(angle)) * x + round(cycles * math.sin(angle)) * y + rng.uniform(0, 7))
        levels += wave[..., None] * [rng.uniform(-60, 60) / count for _ in range(3)]
    return from_levels(levels)


def text_page(rng: random.Random) -> Image.Image:
    page, size = Image.new("RGB", (SIDE, SIDE), "white"), rng.randint(9, 24)
    lines = ("".join(rng.choices("etaoinshrdlucmfw    ", k=2 * SIDE // size)) for _ in range(SIDE // size))
    ImageDraw.Draw(page).multiline_text((8, 8), "\n".join(lines), "black", ImageFont.load_default(size))
    return page


def _summary(results: Sequence[DecodeResult]) -> dict[str, Any]:
    return {
        "decodes": len(results),
        "detected": sum(result.detected for result in results),
        "authenticated": sum(result.status in ("verified", "transplanted") for result in results),
        "least_p_value": min(result.p_value for result in results),
        "p_value_at_most": {f"{at:g}": sum(result.p_value <= at for result in results) for at in THRESHOLDS},
    }


def false_alarms(campaign: Campaign) -> dict[str, Any]:
    """Every decode has a fresh key. Pictures get five turns in eight, and the drawn kinds one each."""
    settings, paths = campaign.settings, campaign.sets.all_paths
    rng, total = settings.rng("false alarms"), campaign.sizes.decodes

    def unmarked(rng: random.Random) -> Image.Image:
        return load_cover(rng.choice(paths))

    def wrong_key(rng: random.Random) -> Image.Image:
        payload = rng.randbytes(settings.payload_bytes)
        return campaign.marker.embed(unmarked(rng), random_key(rng), payload, strength=settings.strength)

    turns: list[Callable[[random.Random], Image.Image]]
    turns = [unmarked, wrong_key, flat, periodic, text_page, unmarked, wrong_key, unmarked]
    keys_an_image = min(KEYS_AN_IMAGE, math.ceil(total / len(turns)))
    results: dict[str, list[DecodeResult]] = {}
    for turn, done in enumerate(tqdm(range(0, total, keys_an_image), "false alarms", disable=None, leave=False)):
        kind = turns[turn % len(turns)]
        keys = [random_key(rng) for _ in range(min(keys_an_image, total - done))]
        results.setdefault(kind.__name__, []).extend(campaign.internals.decode_each(kind(rng), keys))
    summary = _summary([result for each in results.values() for result in each])
    # What the count alone can show. The design's bound is far lower, and no affordable count reaches it.
    summary["rate_below"] = None if summary["detected"] else 1 - (1 - CONFIDENCE) ** (1 / total)
    return summary | {"kinds": {kind: _summary(each) for kind, each in results.items()}}
