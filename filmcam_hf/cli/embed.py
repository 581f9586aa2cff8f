"""``filmcam embed``."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..errors import PayloadError
from ..wording import describe_payload, payload_fields
from .options import Device, DropC2pa, Jobs, Json, KeyFile, Model, Output, Overwrite, Paths, Resume, Tenant, load_key
from .reporting import Outcome

if TYPE_CHECKING:
    from ..watermarker import Watermarker


def _choose_payload(text: str | None, digits: str | None) -> str | bytes | None:
    if digits is None:
        return text
    if text is not None:
        raise PayloadError("Give --payload or --payload-hex, not both.")
    try:
        return bytes.fromhex(digits)
    except ValueError:
        raise PayloadError("--payload-hex takes pairs of hex digits, such as 00ff17.") from None


def embed(
    paths: Paths,
    output: Output,
    key: KeyFile = None,
    payload: Annotated[
        str | None,
        typer.Option("--payload", "-p", metavar="TEXT", help="Up to 32 bytes, or a UUID. Default: an id a picture."),
    ] = None,
    payload_hex: Annotated[str | None, typer.Option(metavar="HEX", help="The payload as bytes.")] = None,
    strength: Annotated[
        Literal["subtle", "default", "robust"], typer.Option(help="Less visible, or surviving more.")
    ] = "default",
    tenant: Tenant = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    drop_c2pa: DropC2pa = False,
    as_json: Json = False,
    jobs: Jobs = None,
    model: Model = None,
    device: Device = None,
) -> None:
    """Write marked copies of images, and check that each reads back."""
    from ..files import decode_file, embed_file, holds_payload
    from ..format.frame import pack_payload
    from ..images.files import open_image
    from .batch import is_done, run_batch
    from .tasks import Task, plan_copies

    secret, chosen = load_key(key, tenant), _choose_payload(payload, payload_hex)
    if chosen is not None:
        pack_payload(chosen)

    def work(marker: "Watermarker", task: Task) -> Outcome:
        report = None

        def holds_mark() -> bool:
            nonlocal report
            report = decode_file(marker, task.target, secret)
            if chosen is not None:
                return holds_payload(report.result, chosen)
            with open_image(task.source) as file:
                return holds_payload(report.result, marker.picture_id(file.read(), secret))

        done = is_done(task, holds_mark, resume=resume, overwrite=overwrite)
        if report is None or not done:
            options = {"overwrite": overwrite, "drop_c2pa": drop_c2pa}
            report = embed_file(marker, task.source, task.target, secret, chosen, strength=strength, **options)
        fields = {"output": str(task.target), **payload_fields(report.result)}
        detail = f"{describe_payload(report.result)} in {task.target}"
        return Outcome(task.source, "skipped" if done else "marked", detail, fields, report.notes)

    columns = ["output", "text", "payload"]
    run_batch(plan_copies(paths, output), work, columns, model=model, device=device, jobs=jobs, as_json=as_json)
