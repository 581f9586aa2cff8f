"""``filmcam benchmark``."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Device, Model, Overwrite, load_marker

_PARTS_HELP = (
    "Comma-separated. 'default' is peers. 'python' is pil, array_uint8, array_fp32, tensors (tensor_fp32, _fp16, "
    "_bf16), batches (likewise), video, pipeline and new_key. 'all' is these, startup, cli, cli_many and demo."
)


def benchmark(
    folder: Annotated[
        Path | None, typer.Argument(exists=True, file_okay=False, help="Images. Default: scikit-image's samples.")
    ] = None,
    parts: Annotated[str | None, typer.Option(help=_PARTS_HELP)] = None,
    sizes: Annotated[str, typer.Option(help="Sides in pixels, for all but peers.")] = "256,512,1024,2048,4096,10000",
    rounds: Annotated[int, typer.Option(min=1, help="Timed repeats, of which the median counts.")] = 7,
    limit: Annotated[int, typer.Option(min=1, help="Take only the first images.")] = 4,
    batch: Annotated[int, typer.Option(min=1, max=1024, help="Pictures of a batch, and frames of a clip.")] = 8,
    files: Annotated[int, typer.Option(min=1, help="Files for cli_many.")] = 500,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Also write a report into this folder.")] = None,
    overwrite: Overwrite = False,
    model: Model = None,
    device: Device = None,
) -> None:
    """Time embed, decode and remove beside other watermarks, or through each interface."""
    from ..evaluation.output import ReportFiles
    from ..evaluation.samples import choose
    from ..evaluation.speed import report, run
    from ..evaluation.speed.bench import Bench, load_pictures

    chosen = choose(parts, run.DEFAULT_PARTS, run.OPTIONAL_PARTS, "parts", run.FAMILIES)
    sides = run.parse_sides(sizes)
    written = None if output is None else ReportFiles(output, "benchmark", overwrite)
    pictures = load_pictures(folder, limit)
    results = run.measure(Bench(load_marker(model, device), pictures, rounds, batch, files, model), chosen, sides)
    text = report.render(results)
    typer.echo(text)
    if written:
        written.write_results(results)
        written.write("md", text)
