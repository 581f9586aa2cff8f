"""``filmcam decode``."""

from typing import TYPE_CHECKING

from ..reading.result import DecodeResult
from ..wording import MEANINGS, describe_payload, result_fields
from .options import Device, Jobs, Json, KeyFiles, Model, Paths, TenantFile, Tenants, load_keyring
from .reporting import Exit, Outcome

if TYPE_CHECKING:
    from ..watermarker import Watermarker


def decode(
    paths: Paths,
    keys: KeyFiles = None,
    tenants: Tenants = None,
    tenant_file: TenantFile = None,
    as_json: Json = False,
    jobs: Jobs = None,
    model: Model = None,
    device: Device = None,
) -> None:
    """Look for the mark. Exits with 0 if every file has it, 1 if one does not, and 2 on an error."""
    from ..files import decode_file
    from .batch import run_batch
    from .tasks import Task, find_files

    keyring = load_keyring(keys, tenants, tenant_file)

    def work(marker: "Watermarker", task: Task) -> Outcome:
        report = decode_file(marker, task.source, keyring.keys)
        result = report.result
        name = keyring.name(result.key_fingerprint)
        fields = result_fields(result, name)
        detail = MEANINGS.get(result.status) or describe_payload(result)
        if name and len(keyring.keys) > 1:
            detail += f" (key {result.key_fingerprint}: {name})"
        return Outcome(task.source, result.status, detail, fields, report.notes, Exit.OK if result else Exit.NOT_FOUND)

    columns = list(result_fields(DecodeResult(), None))
    run_batch(find_files(paths), work, columns, model=model, device=device, jobs=jobs, as_json=as_json)
