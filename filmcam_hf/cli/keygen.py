"""``filmcam keygen``."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import OptionError
from ..keys import Key
from ..wording import printable
from .options import KeyFile, load_key


def keygen(
    keyfile: Annotated[Path, typer.Argument(metavar="KEYFILE", help="The file to make. It must not exist.")],
    tenant: Annotated[
        str | None, typer.Option(metavar="NAME", help="Write this tenant's key, derived from --key, not a random one.")
    ] = None,
    key: KeyFile = None,
) -> None:
    """Make a secret key, in a file that only you can read."""
    if key is not None and tenant is None:
        raise OptionError("--key is the key to derive from, so it needs --tenant.")
    made = Key.generate() if tenant is None else load_key(key, tenant)
    made.save(keyfile)
    typer.echo(printable(f"Wrote {keyfile}, fingerprint {made.fingerprint}. Keep it secret, and keep a copy."))
