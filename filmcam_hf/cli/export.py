"""``filmcam export``."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..wording import printable
from .options import Model


def export(
    output: Annotated[Path, typer.Argument(metavar="FOLDER", help="Gets the new folders model and space.")],
    model: Model = None,
    revision: Annotated[str | None, typer.Option(help="Branch, tag or commit of a --model on the Hub.")] = None,
    repo_id: Annotated[str | None, typer.Option(metavar="NAME/MODEL", help="The model's id, for its card.")] = None,
) -> None:
    """Write a model repository and a Space for the Hugging Face Hub. Nothing is uploaded."""
    from ..hub import card
    from ..hub import export as exporting

    folders = exporting.export(output, model, revision=revision, repo_id=repo_id)
    model_folder, space_folder = (printable(shlex.quote(str(folder))) for folder in folders)
    typer.echo(f"Wrote {model_folder} and {space_folder}. To publish them:")
    typer.echo(f"  hf upload {repo_id or card.PLACEHOLDER_ID} {model_folder} .")
    typer.echo(f"  hf upload YOUR-NAME/YOUR-SPACE {space_folder} . --repo-type space")
