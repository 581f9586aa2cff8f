"""``filmcam evaluate``: how a mark looks, and what it survives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from ..errors import EmbeddingError
from ..watermarker import Watermarker
from . import peers, sweeps
from .edits import EVERYDAY, HARSH, ORDINARY, WAVES, Edit
from .metrics import mean_interval, mean_of, median_of, psnr, smooth_area_error, ssim
from .pretrained import Lpips, Vae
from .probe import Probe, Reading, tally
from .samples import ImageSets, Sample

EDIT_GROUPS = {"everyday": EVERYDAY, "harsh": HARSH, "ordinary": ORDINARY, "waves": WAVES}
DEFAULT_GROUPS = (*EDIT_GROUPS, "removal", "sweeps")
OPTIONAL_GROUPS = ("vae", "lpips", "peers")
QUALITY = ("psnr", "ssim", "smooth_area_error", "lpips")


@dataclass
class Record:
    """One method's figures on one image. An image that could not be marked has none, and fails every edit."""

    name: str
    quality: dict[str, float | None] = field(default_factory=dict)
    readings: dict[tuple[str, str], Reading] = field(default_factory=dict)  # by group and edit
    removed: bool = False
    tables: dict[str, sweeps.Rows] = field(default_factory=dict)

    def reading(self, group: str, edit: str) -> Reading:
        return self.readings.get((group, edit), Reading())


class Evaluation:
    """Whatever a group needs is loaded here, so that a run fails at its start and not after an hour."""

    def __init__(self, marker: Watermarker, sets: ImageSets, groups: Sequence[str]) -> None:
        self.marker, self.sets, self.groups = marker, sets, groups
        self.edits: dict[str, dict[str, Edit]] = {name: EDIT_GROUPS[name] for name in groups if name in EDIT_GROUPS}
        if "vae" in groups:
            self.edits["vae"] = {"sd_vae": Vae().round_trip}
        self.lpips = Lpips() if "lpips" in groups else None
        self.peer = peers.DwtDct(sets.settings.seed) if "peers" in groups else None

    def _quality(self, cover: Image.Image, marked: Image.Image) -> dict[str, float | None]:
        measures = (psnr, ssim, smooth_area_error, self.lpips)
        return {name: measure(cover, marked) for name, measure in zip(QUALITY, measures, strict=True) if measure}

    def _each_edit(self) -> list[tuple[tuple[str, str], Edit]]:
        return [((group, name), edit) for group, edits in self.edits.items() for name, edit in edits.items()]

    def _measure(self, sample: Sample, slow_too: bool) -> Record:
        try:
            probe = Probe.mark(self.marker, sample, self.sets.settings.strength)
        except EmbeddingError:
            return Record(sample.name)
        record = Record(sample.name, self._quality(sample.cover, probe.marked))
        record.readings = {label: probe.read(edit(probe.marked)) for label, edit in self._each_edit()}
        restored = sweeps.try_removal(self.marker, probe.marked, sample.key)
        record.removed = restored is not None
        record.quality["removal_psnr"] = psnr(sample.cover, restored or probe.marked)
        if slow_too and "removal" in self.groups:
            record.tables["edited_removal"] = sweeps.edited_removal(probe)
        if slow_too and "sweeps" in self.groups and probe.internals and probe.truth is not None:
            rng = self.sets.settings.rng("wrong key", sample.name)
            record.tables["strength_sweep"] = sweeps.strength_sweep(probe, probe.internals)
            record.tables["rounds_sweep"] = sweeps.rounds_sweep(probe, probe.internals, rng)
        return record

    def _measure_peer(self, peer: peers.DwtDct, sample: Sample) -> Record:
        record = Record(sample.name)
        if sample.cover.width * sample.cover.height >= peers.MIN_PIXELS:
            marked = peer.embed(sample.cover)
            record.quality = self._quality(sample.cover, marked)
            for label, edit in self._each_edit():
                accuracy = peer.bit_accuracy(edit(marked))
                record.readings[label] = Reading("verified" if accuracy == 1 else "none", accuracy == 1, accuracy)
        return record

    def _summary(self, records: Sequence[Record]) -> dict[str, Any]:
        summary: dict[str, Any] = {"images": len(records), "unmarked": sum(not each.quality for each in records)}
        for name in QUALITY:
            values = [record.quality.get(name) for record in records]
            summary |= {name: mean_of(values), f"{name}_interval": mean_interval(values)}
        summary["groups"] = {}
        for group, edits in self.edits.items():
            by_edit = {edit: [record.reading(group, edit) for record in records] for edit in edits}
            whole = tally([reading for readings in by_edit.values() for reading in readings])
            summary["groups"][group] = whole | {"edits": {edit: tally(each) for edit, each in by_edit.items()}}
        return summary

    def _own_summary(self, records: Sequence[Record]) -> dict[str, Any]:
        summary = self._summary(records)
        summary["removed"] = sum(record.removed for record in records)
        summary["removal_psnr_median"] = median_of(record.quality.get("removal_psnr") for record in records)
        for table in dict.fromkeys(name for record in records for name in record.tables):
            summary[table] = sweeps.mean_rows([record.tables[table] for record in records if table in record.tables])
        summary["per_image"] = {
            record.name: record.quality
            | {"lost": {edit: each.status for (_, edit), each in record.readings.items() if not each.exact}}
            for record in records
        }
        return summary

    def run(self) -> dict[str, Any]:
        sets = {}
        for name, paths in self.sets.paths.items():
            ours, theirs = [], []
            for index, sample in enumerate(self.sets.samples(paths, name)):
                ours.append(self._measure(sample, index < self.sets.settings.sample))
                if self.peer:
                    theirs.append(self._measure_peer(self.peer, sample))
            sets[name] = self._own_summary(ours) | ({"peers": {"dwtDct": self._summary(theirs)}} if theirs else {})
        return {"sets": sets}
