"""Moving a mark onto a picture that it was not made for."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image, ImageOps
from torch import Tensor

from ...format.binding import coarse_structure
from ..metrics import difference, interval, median_of, psnr
from ..samples import load_cover
from .adversary import Target, from_tile_spectrum
from .scene import Scene

# A forger may prefer a faint copy, which could still read while its binding is too weak to judge. An estimate is
# mostly noise, so it reads only when it is loud.
AMPLITUDES = {"true": (1.0, 0.5), "estimated": (2.0, 4.0)}
LEARNED_PILOT = "learned_pilot"
Verdicts = list[tuple[str, float]]  # each forgery's status, and its PSNR against the host


def _verdict(scene: Scene, host: Target, forged: Image.Image) -> tuple[str, float]:
    return scene.campaign.marker.decode(forged, scene.sample.key).status, psnr(host.image, forged)


def _structure(target: Target) -> Tensor:
    return coarse_structure(target.view.features.colour[:, :1])[0, :, : target.size[0], : target.size[1]]


def _forgeries(donor: Target, residual: Tensor, host: Target) -> dict[str, Tensor]:
    """Full-size changes to the host, from the donor's true full-size ``residual`` or from the donor alone."""
    true_carrier = donor.on_canvas(residual) / (donor.gain + 0.05)
    agreement = 1 + _structure(donor) * _structure(host)
    planes = {
        "true_remodulated": true_carrier * host.gain,
        "true_rebound": true_carrier * host.gain * agreement,
        "estimated": donor.carrier * donor.gain,
        "estimated_remodulated": donor.carrier * host.gain,
    }
    return {"true": residual} | {name: host.enlarged(plane) for name, plane in planes.items()}


def transplant(scene: Scene) -> dict[str, Verdicts]:
    """Onto other pictures of the folder, cut to the donor's size. With a single image there are none."""
    campaign, sample = scene.campaign, scene.sample
    others = [path for path in campaign.sets.all_paths if path != campaign.sets.folder / sample.name]
    hosts = campaign.settings.rng("hosts", sample.name).sample(others, min(campaign.sizes.targets, len(others)))
    residual = torch.from_numpy(difference(scene.probe.marked, sample.cover))
    verdicts: dict[str, Verdicts] = defaultdict(list)
    for path in hosts:
        host = Target(ImageOps.fit(load_cover(path), sample.cover.size), campaign.internals)
        for name, change in _forgeries(scene.target, residual, host).items():
            for amplitude in AMPLITUDES[name.partition("_")[0]]:
                verdicts[f"{name} x{amplitude:g}"].append(_verdict(scene, host, host.plus(amplitude * change)))
    return verdicts


def forge_pilot(scene: Scene) -> dict[str, Verdicts]:
    """Add to an unmarked picture only the pilot that the gallery gives away: a detection without any payload."""
    campaign = scene.campaign
    host = Target(scene.sample.cover, campaign.internals)
    pilot = from_tile_spectrum(campaign.pilot(campaign.sizes.gallery, host.response), host.size)
    return {LEARNED_PILOT: [_verdict(scene.in_gallery, host, host.changed(host.gain * pilot / 2))]}


def summarise(found: Sequence[dict[str, Verdicts]]) -> dict[str, Any]:
    """A forgery is refused when it is not detected: ``damaged`` counts against the watermark too."""
    summary = {}
    for name in dict.fromkeys(name for each in found for name in each):
        verdicts = [verdict for each in found for verdict in each.get(name, ())]
        counts = Counter(status for status, _ in verdicts)
        refused, trials = counts["transplanted"] + counts["none"], counts.total()
        statuses = {status: counts[status] for status in ("transplanted", "none", "damaged", "verified")}
        summary[name] = {"trials": trials, "refused": refused, "refused_interval": interval(refused, trials)} | statuses
        summary[name]["psnr_median"] = median_of(quality for _, quality in verdicts)
    return summary
