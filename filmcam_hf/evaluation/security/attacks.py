"""Attacks that try to take a payload out of an image. Each gives a `Ladder` of strengths for one scene."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ...format.filters import blur
from ...format.frame import pack_payload
from ...format.maps import LINE_RADII, LINE_SETS, LINES, lay
from ...models.features import to_opponent
from .. import edits
from ..samples import random_key
from .adversary import allowed_power
from .cancelling import cancel, pilot_and_lines
from .ladder import Ladder
from .latent import LatentPush
from .scene import Scene

SMALL_CROP = partial(edits.crop, area=0.92)
SMALL_TURN = edits.chain(partial(edits.rotate, degrees=1.5, resample=edits.BICUBIC), SMALL_CROP)
WHOLE_RING = round(math.pi * (LINE_RADII[1] ** 2 - LINE_RADII[0] ** 2) / 2)  # every line that luma could hold
HIDDEN_BLOCK = 2  # cells a side: about half a period of the mark


def subtract(scene: Scene, shaped: bool) -> Ladder:
    target = scene.target
    estimate = target.gain * target.carrier if shaped else target.view.careful()
    return Ladder(partial(target.plus_at, target.enlarged(-estimate)))


def notch(scene: Scene, averaged: bool, then: edits.Edit | None = None) -> Ladder:
    lines = LINES * (LINE_SETS if averaged else 1)
    strengths = [lines, 4 * lines, 16 * lines, WHOLE_RING]
    return Ladder(lambda count: scene.notched(int(count), averaged), strengths, "lines a colour", then=then)


def collude(scene: Scene) -> Ladder:
    mean = scene.target.enlarged(lay(scene.campaign.gallery.mean_residual, (0, 0), scene.target.size))
    return Ladder(lambda scale: scene.target.plus(-scale * mean), (1, 2, 5, 8, 20, 50), "times the mean residual")


def collude_aligned(scene: Scene) -> Ladder:
    target, lines, most = scene.target, scene.own_lines(2 * LINES), scene.campaign.sizes.gallery

    def make(images: float) -> Image.Image:
        pilot = scene.campaign.pilot(int(images), target.response)
        return target.changed(cancel(target, pilot_and_lines(target, pilot, lines)))

    return Ladder(make, sorted({min(images, most) for images in (4, 16, 64, most)}), "images collected")


def remove_wrongly(scene: Scene, right_key: bool, right_message: bool) -> Ladder:
    """The paper's removal. All else is granted: the shift, the level and the nonce."""
    rng, mark = scene.campaign.settings.rng("wrong removal", scene.sample.name), scene.mark
    key = scene.sample.key if right_key else random_key(rng)
    payload = mark.frame.payload if right_message else pack_payload(rng.randbytes(len(scene.sample.payload)))
    frame = replace(mark.frame, payload=payload)
    residual = scene.campaign.internals.residual(scene.probe.marked, key, frame, mark.lock.whole_shift)
    change = scene.target.enlarged(-to_opponent(residual)[0])
    return Ladder(lambda scale: scene.target.plus(scale * change), (1, 2, 4, 8), "times the residual")


def overwrite(scene: Scene) -> Ladder:
    settings = scene.campaign.settings

    @cache
    def marked_over(keys: float) -> Image.Image:
        if not keys:
            return scene.probe.marked
        rng = settings.rng("overwrite", scene.sample.name, str(keys))
        payload = rng.randbytes(settings.payload_bytes)
        return scene.campaign.marker.embed(marked_over(keys - 1), random_key(rng), payload, strength=settings.strength)

    return Ladder(marked_over, (1, 2, 4, 8), "other keys")


def _reconstructed(canvas: Tensor) -> Tensor:
    """Each block as its surroundings predict it while it is hidden, by diffusion from its edges."""
    rows, columns = (torch.arange(side) // HIDDEN_BLOCK % 2 for side in canvas.shape[1:])
    hidden = (2 * rows[:, None] + columns == torch.arange(4)[:, None, None])[:, None]
    filled = blur(canvas * ~hidden, 3) / blur((~hidden).float(), 3).clamp(min=1e-6)
    for _ in range(4):
        filled = blur(torch.where(hidden, filled, canvas), 1)
    return (filled * hidden).sum(0)


def mask_and_reconstruct(scene: Scene) -> Ladder:
    """Replace first the blocks that give up the most evidence for the least error."""
    target = scene.target
    change = _reconstructed(target.canvas) - target.canvas
    removed = -change * target.view.careful()
    pool = partial(F.avg_pool2d, kernel_size=HIDDEN_BLOCK, ceil_mode=True)
    cost = pool(change.square())
    order = (pool(removed) / (cost + 1e-3)).flatten().argsort(descending=True)
    spent = torch.empty(cost.numel()).scatter(0, order, cost.flatten()[order].cumsum(0) / cost.numel()).view_as(cost)
    spent = F.interpolate(spent[None], scale_factor=HIDDEN_BLOCK)[0, :, : target.size[0], : target.size[1]]
    return Ladder(lambda psnr: target.changed(change * (spent <= allowed_power(psnr)), psnr))


def push_latent(scene: Scene, keyed: bool, use_vae: bool = False) -> Ladder:
    target, reference = scene.target, scene.target.carrier
    if keyed:
        mark = scene.mark
        residual = scene.campaign.internals.residual(target.image, scene.sample.key, mark.frame, mark.lock.whole_shift)
        reference = to_opponent(residual)[0] / (target.gain + 1e-3)
    push = LatentPush(target, reference, scene.campaign.vae if use_vae else None)
    return Ladder(lambda psnr: target.changed(push.within(psnr), psnr), (50, 46, 43, 40.05, 36), refine=False)


@dataclass(frozen=True)
class Attack:
    family: str  # what --attacks selects
    ladder: Callable[[Scene], Ladder]
    collects: bool = False  # uses other images of the same key
    sampled: bool = False  # runs only on the first images of each set


ATTACKS = {
    "collusion": Attack("collusion", collude, collects=True),
    "collusion_aligned": Attack("collusion", collude_aligned, collects=True, sampled=True),
    "wrong_message": Attack(
        "wrong_removal", partial(remove_wrongly, right_key=True, right_message=False), sampled=True
    ),
    "wrong_key": Attack("wrong_removal", partial(remove_wrongly, right_key=False, right_message=True), sampled=True),
    "wrong_key_and_message": Attack(
        "wrong_removal", partial(remove_wrongly, right_key=False, right_message=False), sampled=True
    ),
    "overwrite": Attack("overwrite", overwrite),
    "subtract_evidence": Attack("subtract", partial(subtract, shaped=False)),
    "subtract_shaped": Attack("subtract", partial(subtract, shaped=True)),
    "notch": Attack("notch", partial(notch, averaged=False)),
    "notch_crop": Attack("notch", partial(notch, averaged=False, then=SMALL_CROP)),
    "notch_turn": Attack("notch", partial(notch, averaged=False, then=SMALL_TURN)),
    "notch_averaged": Attack("notch", partial(notch, averaged=True), collects=True),
    "notch_averaged_crop": Attack("notch", partial(notch, averaged=True, then=SMALL_CROP), collects=True),
    "mask_and_reconstruct": Attack("mask", mask_and_reconstruct, sampled=True),
    "latent": Attack("latent", partial(push_latent, keyed=False), sampled=True),
    "latent_keyed": Attack("latent", partial(push_latent, keyed=True), sampled=True),
    "latent_vae": Attack("latent_vae", partial(push_latent, keyed=False, use_vae=True), sampled=True),
}
