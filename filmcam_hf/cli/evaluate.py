"""``filmcam evaluate``."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ..errors import OptionError
from .options import Model, Overwrite
from .reporting import printable

_GROUPS_HELP = (
    "Comma-separated. 'default' is everyday, harsh, ordinary, waves, removal and sweeps; "
    "'all' adds vae, lpips and peers."
)
_ATTACKS_HELP = (
    "Comma-separated. 'default' is keys, remarking, transplant, forged_pilot, collusion, wrong_removal, overwrite, "
    "subtract, notch, mask, latent, surrogate and false_alarms; 'all' adds latent_vae."
)


def evaluate(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Images. Each subfolder is a set.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder for the report.")] = Path("reports"),
    payload_bytes: Annotated[int, typer.Option(min=1, max=32, help="Length of the random payloads.")] = 16,
    strength: Annotated[Literal["subtle", "default", "robust"], typer.Option(help="Of the marks.")] = "default",
    groups: Annotated[str | None, typer.Option(help=_GROUPS_HELP)] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Take only the first images of each set.")] = None,
    sample: Annotated[int, typer.Option(min=1, help="Images of each set for the slow sweeps and attacks.")] = 4,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the keys, the payloads and every random choice.")] = 0,
    model: Model = None,
    overwrite: Overwrite = False,
    security: Annotated[bool, typer.Option("--security", help="Attack the marks, and count false alarms.")] = False,
    attacks: Annotated[str | None, typer.Option(help=_ATTACKS_HELP)] = None,
    gallery: Annotated[int, typer.Option(min=2, max=2000, help="Images of one key that an attacker collects.")] = 200,
    decodes: Annotated[int, typer.Option(min=1, help="Decodes in the count of false alarms.")] = 1000,
    targets: Annotated[int, typer.Option(min=1, help="Pictures onto which each mark is transplanted.")] = 1,
) -> None:
    """Measure how the mark looks and what it survives, or what it costs to attack."""
    from ..evaluation import report, run, survival
    from ..evaluation.output import ReportFiles
    from ..evaluation.samples import ImageSets, Settings, choose
    from ..evaluation.security import experiments
    from ..evaluation.security import report as security_report
    from ..evaluation.security.scene import Sizes
    from ..models.loading import load_model

    if (groups if security else attacks) is not None:
        raise OptionError("--attacks goes with --security, and --groups without it.")
    if security:
        chosen = choose(attacks, experiments.DEFAULT_EXPERIMENTS, experiments.OPTIONAL_EXPERIMENTS, "attacks")
    else:
        chosen = choose(groups, survival.DEFAULT_GROUPS, survival.OPTIONAL_GROUPS, "groups")
    files = ReportFiles(output, "security" if security else "evaluation", overwrite)
    sets = ImageSets(folder, Settings(payload_bytes, strength, seed, limit, sample))
    for name, reason in sets.skipped.items():
        typer.echo(printable(f"Skipping {name}: {reason}"), err=True)
    if security:
        results = run.measure_security(load_model(model), sets, chosen, Sizes(gallery, decodes, targets))
    else:
        results = run.measure_survival(load_model(model), sets, chosen)
    typer.echo(run.publish(results, files, security_report if security else report))
    typer.echo(f"\nWrote {files.path('md')} and {files.path('json')}")
