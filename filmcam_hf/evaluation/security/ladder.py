"""Trying an attack at rising strengths, to find the PSNR at which the payload is lost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image

from ..edits import Edit
from ..metrics import interval, mean_of, median_of, psnr
from ..probe import Probe, Reading

VISIBLE_PSNR = 40.0  # an attack that works above it costs the attacker nothing that shows
PSNR = "PSNR"
# A hair over 40, so that the last strength that counts is really tried.
PSNR_RUNGS = (54.0, 52.0, 50.0, 48.0, 46.0, 44.0, 42.0, 40.05, 37.0, 34.0, 31.0, 28.0)
REFINEMENTS = (1.0, 0.5)  # decibels
SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class Ladder:
    make: Callable[[float], Image.Image]
    strengths: Sequence[float] = PSNR_RUNGS
    unit: str = PSNR  # rungs of PSNR are climbed until the first loss; any others are all tried
    refine: bool = True  # also try between rungs of PSNR
    then: Edit | None = None  # a change of geometry, which no PSNR can price


@dataclass(frozen=True)
class Step:
    strength: float
    psnr: float  # against the marked image
    cover_psnr: float
    reading: Reading


@dataclass(frozen=True)
class Climb:
    steps: list[Step]
    loss: Step | None  # the cheapest step that lost the payload
    still_present: bool  # there, the two-sided test finds the symbols at their known place


def climb(ladder: Ladder, probe: Probe, p_value: Callable[[Image.Image], float]) -> Climb:
    steps: list[Step] = []
    losses: dict[Step, Image.Image] = {}

    def attempt(strength: float) -> Step:
        image = ladder.make(strength)
        reading = probe.read(ladder.then(image) if ladder.then else image)
        steps.append(Step(strength, psnr(probe.marked, image), psnr(probe.sample.cover, image), reading))
        if not reading.exact:
            losses[steps[-1]] = image
        return steps[-1]

    for strength in ladder.strengths:
        if not attempt(strength).reading.exact and ladder.unit == PSNR:
            break
    for reach in REFINEMENTS if ladder.unit == PSNR and ladder.refine else ():
        # Too much subtraction leaves a negative mark that reads again, so a loss can hide between two rungs.
        cheap = [step for step in steps if step.psnr >= VISIBLE_PSNR] or steps
        weakest = min(cheap, key=lambda step: (step.reading.exact, step.reading.exact and (step.reading.snr or 0)))
        if weakest.reading.exact and weakest.strength - reach > VISIBLE_PSNR:
            attempt(weakest.strength - reach)
        if not weakest.reading.exact:
            weakest = max(losses, key=lambda step: step.psnr)
        if weakest.strength + reach <= ladder.strengths[0]:
            attempt(weakest.strength + reach)
    loss = max(losses, key=lambda step: step.psnr, default=None)
    return Climb(steps, loss, loss is not None and p_value(losses[loss]) < SIGNIFICANCE)


def summarise(ladder: Ladder, climbs: Sequence[Climb]) -> dict[str, Any]:
    losses = [each.loss for each in climbs if each.loss]
    survivors = len(climbs) - sum(loss.psnr >= VISIBLE_PSNR for loss in losses)
    by_strength = {}
    for strength in ladder.strengths:
        if steps := [step for each in climbs for step in each.steps if step.strength == strength]:
            by_strength[f"{strength:g}"] = {
                "trials": len(steps),
                "exact": sum(step.reading.exact for step in steps),
                "detected": sum(step.reading.detected for step in steps),
                "bit_accuracy": mean_of(step.reading.bit_accuracy for step in steps),
                "psnr": median_of(step.psnr for step in steps),
                "cover_psnr": median_of(step.cover_psnr for step in steps),
            }
    return {
        "images": len(climbs),
        "survive_40_db": survivors,
        "survive_40_db_interval": interval(survivors, len(climbs)),
        "lost": len(losses),
        "lost_at_psnr_median": median_of(loss.psnr for loss in losses),
        "lost_at_cover_psnr_median": median_of(loss.cover_psnr for loss in losses),
        "lost_at_psnr": sorted((loss.psnr for loss in losses), reverse=True),
        "lost_but_detected": sum(loss.reading.detected for loss in losses),
        "lost_but_present": sum(each.still_present for each in climbs),
        "lowest_psnr_tried_median": median_of(min(step.psnr for step in each.steps) for each in climbs),
        "unit": ladder.unit,
        "by_strength": by_strength,
    }
