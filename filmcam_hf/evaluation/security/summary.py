"""The main figures of a security run, pooled over its sets."""

from collections.abc import Iterator

from ..metrics import interval
from ..output import Results
from .access import NEARLY_RIGHT, SAME_KEY
from .attacks import ATTACKS
from .forgery import LEARNED_PILOT

_AT_ONE_STRENGTH = {
    "collusion": ("5", "payload read after subtracting 5 times the mean residual"),
    "overwrite": ("1", "payload read after a second key marks over it"),
}


def _counts(summary: Results) -> Iterator[tuple[str, int, int]]:
    for name, forgery in summary["forgeries"].items():
        if name != LEARNED_PILOT:
            yield "transplants refused", forgery["refused"], forgery["trials"]
            if authentic := forgery["transplanted"] + forgery["verified"]:
                yield "transplants refused, of those whose tag holds", forgery["transplanted"], authentic
    for name, attack in summary["attacks"].items():
        if name in _AT_ONE_STRENGTH:
            strength, label = _AT_ONE_STRENGTH[name]
            yield label, attack["by_strength"][strength]["exact"], attack["images"]
        if ATTACKS[name].family in ("subtract", "notch"):
            yield f"payload survives {name} down to 40 dB", attack["survive_40_db"], attack["images"]


def _means(summary: Results) -> Iterator[tuple[str, float]]:
    if keys := summary.get("keys"):
        yield f"raw bit accuracy with {NEARLY_RIGHT} of the key right", keys[NEARLY_RIGHT]["bit_accuracy"]
    if remarking := summary.get("remarking"):
        yield f"decibels lost by marking {SAME_KEY}", remarking[SAME_KEY]["psnr_cost"]


def main_figures(results: Results) -> Results:
    counts: Results = {}
    weighted: dict[str, list[tuple[float, int]]] = {}
    for summary in results["sets"].values():
        for label, hits, trials in _counts(summary):
            count = counts.setdefault(label, {"hits": 0, "trials": 0})
            count.update(hits=count["hits"] + hits, trials=count["trials"] + trials)
        for label, mean in _means(summary):
            weighted.setdefault(label, []).append((mean, summary["images"] - len(summary["unmarked"])))
    means = {label: sum(mean * n for mean, n in each) / sum(n for _, n in each) for label, each in weighted.items()}
    if alarms := results.get("false_alarms"):
        counts["false detections"] = {"hits": alarms["detected"], "trials": alarms["decodes"]}
    if surrogate := results.get("surrogate"):
        means["bit accuracy of the surrogate decoder"] = surrogate["bit_accuracy"]
    return {"counts": {label: each | {"interval": interval(**each)} for label, each in counts.items()}, "means": means}
