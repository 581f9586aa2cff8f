"""``filmcam demo``."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ..keys import ENVIRONMENT_VARIABLE
from .options import Device, Model, TenantFile, Tenants, load_keyring, load_marker


def demo(
    keys: Annotated[
        list[Path] | None,
        typer.Option("--key", "-k", metavar="KEYFILE", help="Be a public verifier for this key; may be repeated."),
    ] = None,
    tenants: Tenants = None,
    tenant_file: TenantFile = None,
    show_payloads: Annotated[bool, typer.Option("--show-payloads", help="Let the verifier show payloads.")] = False,
    pipeline: Annotated[str | None, typer.Option(help="Text-to-image folder or Hub id, for a Generate tab.")] = None,
    host: Annotated[str, typer.Option(help="Address to listen on.")] = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: the first free from 7860.")] = None,
    model: Model = None,
    device: Device = None,
) -> None:
    """Serve a web page to mark, decode and remove. With --key or FILMCAM_KEY, it only verifies."""
    server_keys = None
    if keys or tenants or tenant_file or show_payloads or ENVIRONMENT_VARIABLE in os.environ:
        server_keys = load_keyring(keys, tenants, tenant_file).keys
        typer.echo("A key is configured, so this demo only verifies.")
    from ..demo import serve

    marker = load_marker(model, device)
    serve(marker, server_keys=server_keys, show_payloads=show_payloads, pipeline=pipeline, host=host, port=port)
