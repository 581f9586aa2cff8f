"""Running the chosen experiments over each set."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..pretrained import Vae
from ..sweeps import mean_rows
from . import access, alarms, forgery, ladder
from .attacks import ATTACKS
from .scene import Campaign, Scene
from .summary import main_figures

OPTIONAL_EXPERIMENTS = ("latent_vae",)
_TABLES = {"keys": access.partly_right_keys, "remarking": access.remark}
_FORGERIES = {"transplant": forgery.transplant, "forged_pilot": forgery.forge_pilot}
_WHOLE_FOLDER = {"surrogate": access.surrogate_decoder, "false_alarms": alarms.false_alarms}
_FAMILIES = dict.fromkeys(attack.family for attack in ATTACKS.values() if attack.family not in OPTIONAL_EXPERIMENTS)
DEFAULT_EXPERIMENTS = (*_TABLES, *_FORGERIES, *_FAMILIES, *_WHOLE_FOLDER)


def _run_set(campaign: Campaign, name: str, paths: Sequence[Path], chosen: Sequence[str]) -> dict[str, Any]:
    tables, forged, climbs, ladders = defaultdict(list), [], defaultdict(list), {}
    unmarked: list[str] = []
    for index, sample in enumerate(campaign.sets.samples(paths, name)):
        scene = Scene(campaign, sample)
        if not scene.is_markable():
            unmarked.append(sample.name)
            continue
        for table in (each for each in _TABLES if each in chosen):
            tables[table].append(_TABLES[table](scene))
        forged += [forge(scene) for each, forge in _FORGERIES.items() if each in chosen]
        for title, attack in ATTACKS.items():
            if attack.family in chosen and (not attack.sampled or index < campaign.settings.sample):
                victim = scene.in_gallery if attack.collects else scene
                ladders[title] = attack.ladder(victim)
                climbs[title].append(ladder.climb(ladders[title], victim.probe, victim.two_sided_p))
    return {
        "images": len(paths),
        "unmarked": unmarked,
        **{table: mean_rows(rows) for table, rows in tables.items()},
        "forgeries": forgery.summarise(forged),
        "attacks": {title: ladder.summarise(ladders[title], each) for title, each in climbs.items()},
    }


def run(campaign: Campaign, chosen: Sequence[str]) -> dict[str, Any]:
    if "latent_vae" in chosen:
        campaign.vae = Vae()
    results: dict[str, Any] = {"sets": {}}
    if set(chosen) - set(_WHOLE_FOLDER):
        results["sets"] = {name: _run_set(campaign, name, paths, chosen) for name, paths in campaign.sets.paths.items()}
    results |= {name: experiment(campaign) for name, experiment in _WHOLE_FOLDER.items() if name in chosen}
    return {"main": main_figures(results), **results}
