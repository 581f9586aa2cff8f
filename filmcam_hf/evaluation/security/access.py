"""Reading without the key, and marking again with it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...keys import KEY_BYTES, Key
from ..metrics import bit_accuracy, interval, psnr
from ..samples import random_key
from ..sweeps import Rows, try_removal
from .adversary import Target, from_tile_spectrum, tile_spectrum
from .cancelling import align, learn_pilot
from .gallery import varied_covers
from .scene import Campaign, Scene

KEY_BITS = 8 * KEY_BYTES
WRONG_BITS = {f"{1 - wrong / KEY_BITS:.1%}": wrong for wrong in (128, 51, 26, 13, 2, 1, 0)}  # by the share right
NEARLY_RIGHT = "99.2%"
REMARKINGS = 10
SAME_KEY = f"{REMARKINGS} times with the same key"


def partly_right_keys(scene: Scene) -> Rows:
    """Removal repeats the whole search, so only the keys that are at most a bit off try it."""
    sample, rows = scene.sample, Rows()
    rng = scene.campaign.settings.rng("wrong bits", sample.name)
    for share, wrong in WRONG_BITS.items():
        flips = sum(1 << bit for bit in rng.sample(range(KEY_BITS), wrong))
        key = Key((int.from_bytes(sample.secret) ^ flips).to_bytes(KEY_BYTES))
        result, soft = scene.campaign.internals.forced_symbols(scene.target.view, key)
        removal: dict[str, float | None] = dict.fromkeys(("removed", "cover_psnr"))
        if wrong <= 1:
            restored = try_removal(scene.campaign.marker, scene.probe.marked, key)
            removal = {
                "removed": restored is not None,
                "cover_psnr": psnr(sample.cover, restored or scene.probe.marked),
            }
        rows[share] = {"bit_accuracy": bit_accuracy(soft, scene.truth), "detected": result.detected, **removal}
    return rows


def remark(scene: Scene) -> Rows:
    """Marking again with the same key (the paper's Figure 2), and once with another."""
    marker, settings, sample = scene.campaign.marker, scene.campaign.settings, scene.sample
    rng, first = settings.rng("remarking", sample.name), scene.probe.marked
    rows = Rows()
    for name, key, times in (
        (SAME_KEY, sample.key, REMARKINGS),
        ("once with another key", random_key(rng), 1),
    ):
        image = first
        for _ in range(times):
            payload = rng.randbytes(settings.payload_bytes)
            image = marker.embed(image, key, payload, strength=settings.strength)
        rows[name] = {
            "psnr_cost": psnr(sample.cover, first) - psnr(sample.cover, image),
            "newest_payload_read": marker.decode(image, key).payload == payload,
            "first_payload_read": scene.probe.read(image).exact,
        }
    return rows


def fit_and_predict(known: Tensor, bits: Tensor, unknown: Tensor) -> Tensor:
    """Ridge regression from each image's evidence to its bits (+1, -1), solved in the space of the images."""
    centre = known.mean(0)
    known = known - centre
    kernel = known @ known.T
    weights = torch.linalg.solve(kernel + (0.1 * kernel.diag().mean() + 1e-6) * torch.eye(len(kernel)), bits)
    return (unknown - centre) @ known.T @ weights


def _bits(payloads: Sequence[bytes]) -> Tensor:
    octets = torch.tensor([list(payload) for payload in payloads])
    return (octets[..., None] >> torch.arange(8) & 1).flatten(1) * 2.0 - 1


def surrogate_decoder(campaign: Campaign) -> dict[str, Any]:
    """Learn to read payloads from images whose payloads are known, and try it on crops of other pictures."""
    settings, paths, count = campaign.settings, campaign.sets.all_paths, campaign.sizes.gallery
    rng = settings.rng("surrogate")
    key, held_out = random_key(rng), max(1, count // 4)
    spectra, payloads = [], []
    for sources, images in (([p for i, p in enumerate(paths) if i % 4] or paths, count), (paths[::4], held_out)):
        for cover in varied_covers(sources, images, rng):
            payloads.append(rng.randbytes(settings.payload_bytes))
            marked = campaign.marker.embed(cover, key, payloads[-1], strength=settings.strength)
            target = Target(marked, campaign.internals)
            spectra.append(tile_spectrum(target.view.quick))
    pilot = learn_pilot(spectra[:count], target.response)
    aligned = (align(spectrum.sgn() * target.response, pilot) for spectrum in spectra)
    evidence = torch.stack([from_tile_spectrum(spectrum, target.size).flatten() for spectrum in aligned])
    bits = _bits(payloads)
    right = fit_and_predict(evidence[:count], bits[:count], evidence) * bits > 0
    hits, trials = int(right[count:].sum()), right[count:].numel()
    return {
        "training_images": count,
        "training_bit_accuracy": float(right[:count].float().mean()),
        "held_out_bits": trials,
        "bit_accuracy": hits / trials,
        "bit_accuracy_interval": interval(hits, trials),
    }
