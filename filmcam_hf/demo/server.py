"""Serving the page, on this machine or as a Space."""

import os
import tempfile
from typing import Any

import gradio as gr
import torch

from ..errors import OptionError
from ..keys import ENVIRONMENT_VARIABLE, Key
from ..watermarker import Watermarker
from .interface import build_demo

LOOPBACK = "127.0.0.1"
MAX_UPLOAD = "30mb"
_STYLE = """
.gradio-container .app { max-width: 1240px; margin: auto; }
.verdict textarea { font-size: var(--text-lg); font-weight: 600; field-sizing: content; min-height: fit-content; }
@media (max-width: 480px) {
    .gradio-container .app { padding: 8px; }
    .tab-container button { padding: 0 8px; }
}
"""


def launch(page: gr.Blocks, *, host: str = LOOPBACK, port: int | None = None) -> str:
    """Serve in the background, with all that records, shares or reports switched off. Returns the address."""
    _, address, _ = page.launch(
        server_name=host,
        server_port=port,
        prevent_thread_lock=True,
        quiet=True,
        max_file_size=MAX_UPLOAD,
        share=False,
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        mcp_server=False,
        pwa=False,
        footer_links=["api"],
        theme=gr.themes.Default(primary_hue="emerald", font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        css=_STYLE,
    )
    return address


def _load_pipeline(source: str, device: torch.device) -> Any:
    from diffusers import DiffusionPipeline

    try:
        dtype = torch.float32 if device.type == "cpu" else torch.bfloat16
        return DiffusionPipeline.from_pretrained(source, torch_dtype=dtype).to(device)
    except (OSError, ValueError) as error:
        raise OptionError(f"Cannot load the pipeline {source}: {error}") from error


def serve(
    marker: Watermarker,
    *,
    server_keys: list[Key] | None = None,
    show_payloads: bool = False,
    pipeline: str | None = None,
    host: str = LOOPBACK,
    port: int | None = None,
) -> None:
    """Serve until interrupted, with uploads in a folder that only this user can read and that goes at the end."""
    # A verifier refuses any pipeline, so none is downloaded for it.
    loaded = _load_pipeline(pipeline, marker.model.device) if pipeline and server_keys is None else pipeline
    with tempfile.TemporaryDirectory(prefix="filmcam-demo-") as folder:
        os.environ["GRADIO_TEMP_DIR"] = folder
        page = build_demo(marker, server_keys=server_keys, show_payloads=show_payloads, pipeline=loaded)
        print(f"The demo is at {launch(page, host=host, port=port)} until Ctrl-C.", flush=True)
        page.block_thread()


def main() -> None:
    """Serve as the environment says. This is a Space's whole program."""
    settings = os.environ
    device = "cuda" if torch.cuda.is_available() else None
    serve(
        Watermarker.from_pretrained(settings.get("FILMCAM_MODEL") or None, device=device),
        server_keys=[Key.from_env()] if ENVIRONMENT_VARIABLE in settings else None,
        show_payloads=settings.get("FILMCAM_SHOW_PAYLOADS", "").lower() in ("1", "true", "yes"),
        pipeline=settings.get("FILMCAM_PIPELINE") or None,
        host="0.0.0.0" if "SPACE_ID" in settings else LOOPBACK,  # a Space's proxy is outside its container
    )
