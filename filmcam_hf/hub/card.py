"""The model card and the Space's card, from the templates in ``cards/``."""

from pathlib import Path
from string import Template

from ..evaluation.output import Results, number, plain, rate, table
from ..images.limits import MIN_SIDE
from .requirements import gradio_version

PLACEHOLDER_ID = "YOUR-NAME/YOUR-MODEL"
_GROUPS = ("everyday", "harsh")
_ARCHITECTURES = {
    "filmcam": (
        "These weights are the compact architecture, not the networks of the FiLM-CAM paper. It keeps the paper's "
        "keyed feature modulation\nand its removal by subtraction, and takes the modulation from a cryptographic "
        "function of the key."
    ),
    "filmcam-paper": "These weights are an independent implementation of the networks of the FiLM-CAM paper.",
}
_NO_RESULTS = "This checkpoint has no published results. `filmcam evaluate` measures them."
_UNKNOWN_TRAINING = (
    "This is not the checkpoint that ships with the package. Its training data and its licence are not recorded."
)
_METHOD = """\
PSNR and SSIM are means against the unmarked pictures. Smooth-area error is the 95th percentile of the RMS change in
smooth blocks, in 8-bit levels. An edit is survived only if the exact, authenticated payload comes back. Everyday edits
include JPEG 50, halving the size, a crop to half the area and a turn of 5 degrees; harsh ones include JPEG 25, a crop
to a quarter and a turn of 30 degrees. Removal is the median PSNR of the restored picture against the original."""


def _fill(template: str, **values: object) -> str:
    return Template((Path(__file__).with_name("cards") / template).read_text("utf-8")).substitute(values)


def _row(name: str, summary: Results) -> list[object]:
    tallies = [summary["groups"].get(group) for group in _GROUPS]
    return [
        plain(name),
        summary["images"],
        number(summary["psnr"]),
        number(summary["ssim"], 4),
        number(summary["smooth_area_error"], 2),
        *(rate(tally["exact"], tally["trials"]) if tally else "-" for tally in tallies),
        number(summary["removal_psnr_median"]),
    ]


def describe_results(results: Results | None) -> str:
    if results is None or not results["sets"]:
        return _NO_RESULTS
    header = (
        "Set",
        "Images",
        "PSNR (dB)",
        "SSIM",
        "Smooth-area error",
        "Everyday edits",
        "Harsh edits",
        "Removal (dB)",
    )
    rows = [_row(name, summary) for name, summary in results["sets"].items()]
    run = "Measured by `filmcam evaluate`"
    if settings := results.get("settings"):
        run += f", with {settings['payload_bytes']}-byte payloads at strength `{plain(settings['strength'])}`"
    return f"{run}. `evaluation.json` has the full figures.\n\n{table(header, rows)}\n\n{_METHOD}"


def model_card(model_type: str, results: Results | None, *, shipped: bool, repo_id: str = PLACEHOLDER_ID) -> str:
    """The training data and licence are stated only for the ``shipped`` weights, of which they are known."""
    return _fill(
        "model.md",
        license="license: apache-2.0\n" if shipped else "",
        architecture=_ARCHITECTURES[model_type],
        repo_id=repo_id,
        results=describe_results(results),
        min_side=MIN_SIDE,
        training=_fill("shipped_training.md").strip() if shipped else _UNKNOWN_TRAINING,
    )


def space_card() -> str:
    return _fill("space.md", gradio_version=gradio_version())
