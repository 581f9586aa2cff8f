"""``filmcam evaluate``."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Model, Overwrite
from .reporting import printable

_GROUPS_HELP = (
    "Comma-separated. 'default' is everyday, harsh, ordinary, waves, removal and sweeps; "
    "'all' adds vae, lpips and peers."
)


def evaluate(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Images. Each subfolder is a set.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder for the report.")] = Path("reports"),
    payload_bytes: Annotated[int, typer.Option(min=1, max=32, help="Length of the random payloads.")] = 16,
    strength: Annotated[str, typer.Option(help="subtle, default or robust.")] = "default",
    groups: Annotated[str | None, typer.Option(help=_GROUPS_HELP)] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Take only the first images of each set.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the keys, the payloads and every random choice.")] = 0,
    model: Model = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure how the mark looks and what it survives, or what it costs to attack."""
    from ..evaluation import report, run, survival
    from ..evaluation.output import ReportFiles
    from ..evaluation.samples import ImageSets, Settings, choose
    from ..models.loading import load_model

    chosen = choose(groups, survival.DEFAULT_GROUPS, survival.OPTIONAL_GROUPS, "groups")
    files = ReportFiles(output, "evaluation", overwrite)
    sets = ImageSets(folder, Settings(payload_bytes, strength, seed, limit))
    for name, reason in sets.skipped.items():
        typer.echo(printable(f"Skipping {name}: {reason}"), err=True)
    typer.echo(run.publish(run.measure_survival(load_model(model), sets, chosen), files, report))
    typer.echo(f"\nWrote {files.path('md')} and {files.path('json')}")
