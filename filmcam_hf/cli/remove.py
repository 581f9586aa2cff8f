"""``filmcam remove``."""

from typing import TYPE_CHECKING

from ..errors import MarkNotFoundError
from .options import Device, DropC2pa, Jobs, Json, KeyFile, Model, Output, Overwrite, Paths, Resume, Tenant, load_key
from .reporting import Exit, Outcome, one_line

if TYPE_CHECKING:
    from ..watermarker import Watermarker


def remove(
    paths: Paths,
    output: Output,
    key: KeyFile = None,
    tenant: Tenant = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    drop_c2pa: DropC2pa = False,
    as_json: Json = False,
    jobs: Jobs = None,
    model: Model = None,
    device: Device = None,
) -> None:
    """Write copies of images without your mark. Exits with 1 if a file has no verified mark, and 2 on an error."""
    from ..files import decode_file, remove_file
    from .batch import is_done, run_batch
    from .tasks import Task, plan_copies

    secret = load_key(key, tenant)

    def work(marker: "Watermarker", task: Task) -> Outcome:
        def is_clean() -> bool:
            before, after = (decode_file(marker, path, secret).result.status for path in (task.source, task.target))
            return (before, after) == ("verified", "none")

        fields = {"output": str(task.target)}
        if is_done(task, is_clean, resume=resume, overwrite=overwrite):
            return Outcome(task.source, "skipped", str(task.target), fields)
        try:
            report = remove_file(marker, task.source, task.target, secret, overwrite=overwrite, drop_c2pa=drop_c2pa)
        except MarkNotFoundError as error:
            return Outcome(task.source, "none", one_line(error), code=Exit.NOT_FOUND)
        return Outcome(task.source, "removed", str(task.target), fields, report.notes)

    run_batch(plan_copies(paths, output), work, ["output"], model=model, device=device, jobs=jobs, as_json=as_json)
