"""Gradio's parts, made to keep nothing and to fetch nothing."""

import functools
import html
from collections.abc import Callable
from typing import Any

import gradio as gr
from gradio_client.utils import is_file_obj_with_meta, is_http_url_like

from ..errors import FilmCamError

SWEEP_SECONDS, KEEP_SECONDS = 30, 600  # long enough to press a button again, or to download
MAX_WAITING = 64


class ForgetfulBlocks(gr.Blocks):
    def __init__(self) -> None:
        super().__init__(title="FiLM-CAM", analytics_enabled=False, delete_cache=(SWEEP_SECONDS, KEEP_SECONDS))
        self.queue(max_size=MAX_WAITING, api_open=False)  # an open API would let calls pass the queue's limit

    async def process_api(self, **call: Any) -> Any:
        if any(is_file_obj_with_meta(value) and is_http_url_like(value["path"]) for value in call["inputs"]):
            raise gr.Error("Upload the picture itself. The demo fetches no links.", print_exception=False)
        # Gradio copies every input, keys included, into a session that outlives the visit, and writes that to disk
        # when asked for a deep link. Given no session, it uses one that ends with the call.
        return await super().process_api(**call | {"state": None})


def picture_input(label: str, **options: Any) -> gr.Image:
    """An upload that reaches its function as the path of the untouched file."""
    box = gr.Image(label=label, type="filepath", image_mode=None, sources=["upload"], buttons=[], **options)
    box.preprocess = lambda upload: upload and upload.path  # Gradio's own opens it with Pillow, which reads less
    return box


def plain_errors(action: Callable[..., Any]) -> Callable[..., Any]:
    """Show this package's errors to the visitor, as text."""

    @functools.wraps(action)
    def guarded(*arguments: Any) -> Any:
        try:
            return action(*arguments)
        except FilmCamError as error:
            raise gr.Error(html.escape(str(error), quote=False), print_exception=False) from None

    return guarded
