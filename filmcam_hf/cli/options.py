"""Options that several commands share, and what they load."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import InvalidKeyError, OptionError
from ..keyring import Keyring, parse_tenants, tenant_name
from ..keys import ENVIRONMENT_VARIABLE, Key

if TYPE_CHECKING:
    from ..watermarker import Watermarker

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Image files, or folders to search recursively.")]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where the copies go.")]
KeyFile = Annotated[
    Path | None, typer.Option("--key", "-k", metavar="KEYFILE", help="Key file. Default: the key in FILMCAM_KEY.")
]
KeyFiles = Annotated[
    list[Path] | None,
    typer.Option("--key", "-k", metavar="KEYFILE", help="Key file; repeat it for several. Default: FILMCAM_KEY."),
]
Tenant = Annotated[str | None, typer.Option(metavar="NAME", help="Use the key derived for this tenant.")]
Tenants = Annotated[
    list[str] | None, typer.Option("--tenant", metavar="NAME", help="Also try this tenant's key; may be repeated.")
]
TenantFile = Annotated[
    Path | None, typer.Option("--tenants", metavar="FILE", help="Also try these tenants' keys: UTF-8, a name a line.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist. Inputs are never replaced.")]
Resume = Annotated[bool, typer.Option("--resume", help="Check outputs that exist, and skip those that are done.")]
DropC2pa = Annotated[bool, typer.Option("--drop-c2pa", help="Accept signed files, and leave their manifests out.")]
Json = Annotated[bool, typer.Option("--json", help="Print a line of JSON for each file.")]
Model = Annotated[str | None, typer.Option(help="Checkpoint folder or Hub id. Default: the shipped weights.")]
Device = Annotated[str | None, typer.Option(help="Torch device, such as cpu or cuda.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Files at a time. Default: one a core.")]


def load_key(path: Path | None, tenant: str | None = None) -> Key:
    try:
        key = Key.from_env() if path is None else Key.load(path)
    except InvalidKeyError as error:
        if path is None:
            raise InvalidKeyError(f"No --key was given. {error}") from None
        raise
    return key if tenant is None else key.derive(tenant_name(tenant))


def load_keyring(paths: list[Path] | None, tenants: list[str] | None, tenant_file: Path | None) -> Keyring:
    names = [tenant_name(name) for name in tenants or ()]
    if tenant_file is not None:
        try:
            listed = parse_tenants(tenant_file.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise InvalidKeyError(f"{tenant_file} is not UTF-8 text. Save it as UTF-8.") from None
        if not listed:
            raise InvalidKeyError(f"{tenant_file} names no tenant.")
        names += listed
    keys = {str(path): load_key(path) for path in paths} if paths else {ENVIRONMENT_VARIABLE: load_key(None)}
    return Keyring(keys, names)


def load_marker(model: str | None, device: str | None) -> "Watermarker":
    import torch

    from ..watermarker import Watermarker

    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise OptionError(f"Cannot use --device {device}: {error}") from None
    return Watermarker.from_pretrained(model, device=device)
