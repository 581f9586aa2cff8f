"""``filmcam train``."""

from pathlib import Path
from typing import Annotated

import typer


def train(
    data: Annotated[Path, typer.Option(exists=True, file_okay=False, help="Folder of images, searched recursively.")],
    output: Annotated[Path, typer.Option(help="Folder for the checkpoint. A run there resumes.")] = Path("runs/new"),
    preset: Annotated[
        str, typer.Option(help="compact, paper-clean, paper-noise, paper-remover or paper-reduced.")
    ] = "compact",
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a setting of a paper preset.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Length of the run. Default: the preset's.")] = None,
    batch_size: Annotated[int | None, typer.Option(min=1, help="Images a process. Default: the preset's.")] = None,
    seed: Annotated[int, typer.Option(help="Seed of every random choice.")] = 0,
    start_from: Annotated[Path | None, typer.Option(exists=True, help="Checkpoint to fine-tune.")] = None,
    workers: Annotated[int, typer.Option(min=0, help="Processes that prepare images.")] = 0,
    save_every: Annotated[int, typer.Option(min=1, help="Steps between checkpoints.")] = 500,
    stop_after: Annotated[int | None, typer.Option(min=1, help="Save and pause at this step.")] = None,
) -> None:
    """Train a watermark on a folder of images."""
    from ..training import loop, presets

    settings = presets.parse_settings(assignments or [])
    loop.train(
        lambda: presets.make_recipe(preset, start_from, settings),
        data,
        output,
        preset=f"{preset} {settings}" if settings else preset,  # a run resumes only under the same settings
        steps=steps,
        batch_size=batch_size,
        seed=seed,
        workers=workers,
        save_every=save_every,
        stop_after=stop_after,
    )
    typer.echo(f"Saved to {output}")
