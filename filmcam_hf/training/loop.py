"""The training loop: seeded, resumable, and the same on a CPU, a GPU or several machines."""

import json
import os
import random
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from ..errors import TrainingError
from .data import Covers, find_images
from .recipe import Recipe

STATE_FILE, LOG_FILE = "training_state.pt", "training_log.jsonl"
WARMUP_STEPS = 100


@dataclass(frozen=True)
class Plan:
    """What decides a run's result. A run resumes only under the plan that it began with."""

    preset: str
    steps: int
    batch_size: int
    seed: int
    images: int


def _rate(step: int, steps: int) -> float:
    """Warm up, hold, and fall linearly over the last 60% of the run."""
    return min(1.0, (step + 1) / min(WARMUP_STEPS, steps), (1 - step / steps) / 0.6)


def _resume(output: Path, plan: Plan, recipe: Recipe, optimizer: torch.optim.Optimizer) -> int:
    """Load the run in ``output``, if there is one, and return the step to take next."""
    if not (output / STATE_FILE).exists():
        if output.exists() and (output.is_file() or any(output.iterdir())):
            raise TrainingError(f"{output} is not empty and holds no run to resume. Choose a new folder.")
        return 0
    state = torch.load(output / STATE_FILE, map_location="cpu")
    if state["plan"] != asdict(plan):
        raise TrainingError(f"{output} holds another run, {state['plan']}. Repeat its options or choose a new folder.")
    recipe.load_state_dict(state["recipe"])
    optimizer.load_state_dict(state["optimizer"])
    return int(state["step"])


def _save(output: Path, plan: Plan, recipe: Recipe, optimizer: torch.optim.Optimizer, step: int) -> None:
    output.mkdir(parents=True, exist_ok=True)
    state = {"plan": asdict(plan), "step": step, "recipe": recipe.state_dict(), "optimizer": optimizer.state_dict()}
    torch.save(state, partial := output / f"{STATE_FILE}.partial")
    os.replace(partial, output / STATE_FILE)
    recipe.model.save_pretrained(output)


def train(
    make_recipe: Callable[[], Recipe],
    data: Path,
    output: Path,
    *,
    preset: str,
    steps: int | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    workers: int = 0,
    save_every: int = 500,
    stop_after: int | None = None,
) -> Recipe:
    """Train into ``output``, or carry on from the checkpoint there. ``stop_after`` ends this call at that step."""
    paths = find_images(data)
    # A recipe may leave a network out of some steps.
    accelerator = Accelerator(kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)])
    torch.manual_seed(seed)
    recipe = make_recipe().to(accelerator.device).train()
    plan = Plan(preset, steps or recipe.steps, batch_size or recipe.batch_size, seed, len(paths))
    optimizer = torch.optim.AdamW(recipe.parameter_groups(), betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    peaks = [group["lr"] for group in optimizer.param_groups]
    first, last = _resume(output, plan, recipe, optimizer), min(plan.steps, stop_after or plan.steps)
    wrapped, stepper = accelerator.prepare(recipe, optimizer)

    # Every random choice follows from the seed, the step and the process, so a resumed run repeats an unbroken one.
    draws = [step * accelerator.num_processes + accelerator.process_index for step in range(first, last)]
    covers = Covers(paths, plan.batch_size, recipe.sides, recipe.coverage, seed)
    loader = DataLoader(covers, None, sampler=draws, num_workers=workers, pin_memory=accelerator.device.type == "cuda")
    recent: list[Tensor] = []
    with tqdm(total=plan.steps, initial=first, mininterval=1, disable=not accelerator.is_main_process) as progress:
        for step, (batch, draw) in enumerate(zip(loader, draws, strict=True), first):
            rng = random.Random(f"step {seed} {draw}")
            torch.manual_seed(rng.getrandbits(63))
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                group["lr"] = peak * _rate(step, plan.steps)
            batch = batch.to(accelerator.device, non_blocking=True).float().contiguous()
            figures = wrapped(batch, step, plan.steps, rng)
            accelerator.backward(figures["loss"])
            accelerator.clip_grad_norm_(recipe.parameters(), 1.0)
            stepper.step()
            stepper.zero_grad()
            recent.append(torch.stack([value.detach() for value in figures.values()]))
            progress.update()

            if (step + 1) % save_every == 0 or step + 1 == last:
                means = accelerator.reduce(torch.stack(recent).mean(0), "mean")
                if not means.isfinite().all():
                    raise TrainingError(f"The loss diverged before step {step + 1}. The last checkpoint is kept.")
                record = dict(zip(figures, means.tolist(), strict=True))
                recent.clear()
                progress.set_postfix(record)
                if accelerator.is_main_process:
                    _save(output, plan, recipe, optimizer, step + 1)
                    with open(output / LOG_FILE, "a") as log:
                        print(json.dumps({"step": step + 1, **record}), file=log)
    accelerator.wait_for_everyone()
    return recipe
