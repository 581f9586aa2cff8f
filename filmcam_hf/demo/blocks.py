"""Gradio's parts, made to keep nothing and to fetch nothing."""

import functools
import html
import tempfile
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.utils import get_upload_folder, is_in_or_equal
from gradio_client.utils import is_file_obj, is_http_url_like, traverse

from ..errors import FilmCamError

SWEEP_SECONDS, KEEP_SECONDS = 30, 600  # long enough to press a button again, or to download
MAX_WAITING = 64


def _require_upload(file: dict[str, Any]) -> None:
    """Gradio would fetch a link, and lets a path on the server through if the caller leaves out its "meta" field."""
    if is_http_url_like(file["path"]) or not is_in_or_equal(file["path"], get_upload_folder()):
        raise gr.Error("Upload the picture itself. The demo opens no links or paths.", print_exception=False)


class ForgetfulBlocks(gr.Blocks):
    def __init__(self) -> None:
        super().__init__(title="FiLM-CAM", analytics_enabled=False, delete_cache=(SWEEP_SECONDS, KEEP_SECONDS))
        self.queue(max_size=MAX_WAITING, api_open=False)  # an open API would let calls pass the queue's limit

    async def process_api(self, **call: Any) -> Any:
        traverse(call["inputs"], _require_upload, is_file_obj)
        # Gradio copies every input, keys included, into a session that outlives the visit, and writes that to disk
        # when asked for a deep link. Given no session, it uses one that ends with the call.
        return await super().process_api(**call | {"state": None})


def picture_input(label: str, **options: Any) -> gr.Image:
    """An upload that reaches its function as the path of the untouched file."""
    box = gr.Image(label=label, type="filepath", image_mode=None, sources=["upload"], buttons=[], **options)
    box.preprocess = lambda upload: upload and upload.path  # Gradio's own opens it with Pillow, which reads less
    return box


def offer(content: BytesIO, name: str) -> str:
    """Put a file where Gradio serves it from, and later deletes it.

    Gradio would name it by its content, and rewrite it while another visitor with the same picture downloads it.
    """
    Path(get_upload_folder()).mkdir(parents=True, exist_ok=True)
    path = Path(tempfile.mkdtemp(dir=get_upload_folder()), name)
    path.write_bytes(content.getbuffer())
    return str(path)


def plain_errors(action: Callable[..., Any]) -> Callable[..., Any]:
    """Show this package's errors to the visitor, as text."""

    @functools.wraps(action)
    def guarded(*arguments: Any) -> Any:
        try:
            return action(*arguments)
        except FilmCamError as error:
            raise gr.Error(html.escape(str(error), quote=False), print_exception=False) from None

    return guarded
