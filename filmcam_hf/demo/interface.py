"""The page: its tabs, and what each button is wired to."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gradio as gr
import skimage.data

from ..errors import OptionError
from ..keys import Key, require_key
from ..watermarker import Watermarker
from .actions import EXAMPLE_PAYLOAD, Studio, Verifier, Workbench, new_key
from .blocks import KEEP_SECONDS, ForgetfulBlocks, picture_input, plain_errors
from .pictures import RESIDUAL_GAIN

_EXAMPLES = [str(Path(skimage.data.data_dir, name)) for name in ("astronaut.png", "coffee.png", "chelsea.png")]
_HEIGHT = 320
_PRIVACY = f"Pictures are deleted after {KEEP_SECONDS // 60} minutes."
_WORK = {"concurrency_id": "watermark", "concurrency_limit": 4}  # shared by all tabs
_UNLISTED = {"api_visibility": "private", "show_progress": "hidden"}


def _verdict_box(name: str) -> gr.Textbox:
    """A text box, so that a payload is never taken for markup."""
    return gr.Textbox(label="Verdict", interactive=False, lines=2, elem_id=f"{name}-verdict", elem_classes="verdict")


def _output_picture(label: str, height: int = _HEIGHT) -> gr.Image:
    return gr.Image(label=label, format="png", interactive=False, buttons=["fullscreen"], height=height, min_width=240)


def _download(name: str) -> gr.File:
    return gr.File(label="Lossless download", interactive=False, elem_id=f"{name}-file")


def _comparison(name: str) -> list[Any]:
    verdict = _verdict_box(name)
    with gr.Row():
        size = {"height": _HEIGHT, "max_height": _HEIGHT, "min_width": 240}
        pair = gr.ImageSlider(label="Before and after", format="png", interactive=False, buttons=[], **size)
        residual = _output_picture(f"The difference, times {RESIDUAL_GAIN}")
    return [_download(name), verdict, pair, residual]


def _tenant_box() -> gr.Textbox:
    return gr.Textbox("", label="Tenant", info="Uses the key derived for this name.", max_length=200, max_lines=1)


def _payload_box() -> gr.Textbox:
    return gr.Textbox(EXAMPLE_PAYLOAD, label="Payload", info="Up to 32 bytes. Leave it empty for an id.", max_lines=1)


def _wire(name: str, button: gr.Button, action: Callable[..., Any], inputs: list, outputs: list, **queue: Any) -> Any:
    event = button.click(plain_errors(action), inputs, outputs, api_name=name, **_WORK | queue)
    event.failure(None, None, outputs, js=_clear(outputs))  # or the last picture's verdict would stay beside this one
    return event


def _clear(outputs: list) -> str:
    return f"() => {'null' if len(outputs) == 1 else f'Array({len(outputs)}).fill(null)'}"


class _Tabs:
    """The workbench. Each method lays out one tab."""

    def __init__(self, bench: Workbench, key: gr.Textbox) -> None:
        self._bench, self._key = bench, key
        self.results: list[tuple[Any, gr.File]] = []  # events that end in a marked file
        self.marked_inputs: list[gr.Image] = []

    @staticmethod
    def _start(name: str, label: str) -> tuple[gr.Image, gr.Examples]:
        image = picture_input(label, height=_HEIGHT - 80, elem_id=f"{name}-input")
        label = "Examples" if name == "mark" else "Examples, marked with your key"
        return image, gr.Examples(
            _EXAMPLES, image, label=label, cache_examples=False, api_visibility="private", elem_id=f"{name}-examples"
        )

    def _finish(self, name: str, button: gr.Button, examples: gr.Examples, inputs: list, outputs: list) -> None:
        action, image = getattr(self._bench, name), inputs[0]
        clicked, chosen = _wire(name, button, action, inputs, outputs), examples.load_input_event
        if name != "mark":
            self.marked_inputs.append(image)
            chosen = chosen.then(
                plain_errors(self._bench.mark_example), [image, self._key], image, **_WORK, **_UNLISTED
            )
        chosen = chosen.success(plain_errors(action), inputs, outputs, api_visibility="private", **_WORK)
        gr.on([image.upload, image.clear], None, None, outputs, js=_clear(outputs))
        if name == "mark":
            self.results += [(clicked, outputs[0]), (chosen, outputs[0])]

    def mark(self) -> None:
        with gr.Tab("Mark"), gr.Row():
            with gr.Column(scale=2):
                image, examples = self._start("mark", "Picture")
                payload = _payload_box()
                with gr.Accordion("Strength and tenant", open=False):
                    strength = gr.Radio(["subtle", "default", "robust"], value="default", label="Strength")
                    tenant = _tenant_box()
                button = gr.Button("Mark the picture", variant="primary")
            with gr.Column(scale=3):
                outputs = _comparison("mark")
        self._finish("mark", button, examples, [image, self._key, payload, strength, tenant], outputs)

    def decode(self) -> None:
        with gr.Tab("Decode"), gr.Row():
            with gr.Column(scale=2):
                image, examples = self._start("decode", "Picture to check")
                with gr.Accordion("More keys and tenants", open=False):
                    keys = gr.Textbox("", label="More keys", info="One a line.", lines=2, max_length=8000)
                    tenants = gr.Textbox("", label="Tenants", info="One name a line.", lines=2, max_length=8000)
                button = gr.Button("Look for the mark", variant="primary")
            with gr.Column(scale=3):
                outputs = [_verdict_box("decode"), gr.JSON(label="Details", min_height=120)]
        self._finish("decode", button, examples, [image, self._key, keys, tenants], outputs)

    def remove(self) -> None:
        with gr.Tab("Remove"), gr.Row():
            with gr.Column(scale=2):
                image, examples = self._start("remove", "Picture marked with your key")
                with gr.Accordion("Tenant", open=False):
                    tenant = _tenant_box()
                button = gr.Button("Remove the mark", variant="primary")
            with gr.Column(scale=3):
                outputs = _comparison("remove")
        self._finish("remove", button, examples, [image, self._key, tenant], outputs)

    def edit(self) -> None:
        with gr.Tab("Try to break it"), gr.Row():
            with gr.Column(scale=2):
                image, examples = self._start("edit", "Picture marked with your key")
                sliders = [
                    gr.Slider(5, 100, 85, step=1, label="JPEG quality (100 is off)"),
                    gr.Slider(10, 100, 80, step=1, label="Area kept by the crop, %"),
                    gr.Slider(-180, 180, 5, step=0.5, label="Rotation, degrees"),
                    gr.Slider(0, 20, 0, step=0.5, label="Noise, % of white"),
                ]
                with gr.Accordion("Tenant", open=False):
                    tenant = _tenant_box()
                button = gr.Button("Edit and decode", variant="primary")
            with gr.Column(scale=3):
                outputs = [_verdict_box("edit"), _output_picture("Where the mark was found", 440)]
        self._finish("edit", button, examples, [image, self._key, *sliders, tenant], outputs)

    def generate(self, studio: Studio) -> None:
        with gr.Tab("Generate"), gr.Row():
            with gr.Column(scale=2):
                prompt, payload = gr.Textbox("a lighthouse", label="Prompt", max_length=1000), _payload_box()
                steps, seed = gr.Slider(1, 50, 20, step=1, label="Steps"), gr.Slider(0, 2**31, 0, step=1, label="Seed")
                button = gr.Button("Generate a picture", variant="primary")
            with gr.Column(scale=3):
                verdict, picture, file = _verdict_box("generate"), _output_picture("Marked", 440), _download("generate")
        inputs, alone = [prompt, self._key, payload, steps, seed], {"concurrency_id": "pipe", "concurrency_limit": 1}
        self.results.append(
            (_wire("generate", button, studio.generate, inputs, [file, verdict, picture], **alone), file)
        )


def _lay_out_workbench(page: gr.Blocks, marker: Watermarker, pipeline: Any) -> None:
    gr.Markdown(f"# FiLM-CAM\nAn invisible watermark that only its key can read or remove. {_PRIVACY}")
    with gr.Row(equal_height=True):
        info = "It is not stored. Copy it to read your marks later."
        key = gr.Textbox(
            label="Your key",
            info=info,
            max_lines=1,
            max_length=4096,
            buttons=["copy"],
            scale=6,
            min_width=300,
            elem_id="key",
        )
        gr.on([page.load, gr.Button("New key", min_width=120).click], new_key, None, key, show_progress="hidden")
    tabs = _Tabs(Workbench(marker), key)
    with gr.Tabs():
        tabs.mark()
        tabs.decode()
        tabs.remove()
        tabs.edit()
        if pipeline is not None:
            tabs.generate(Studio(marker, pipeline))
    for event, file in tabs.results:  # hand the marked file on to the other tabs
        event.success(None, file, tabs.marked_inputs, js=f"(file) => Array({len(tabs.marked_inputs)}).fill(file)")


def _lay_out_verifier(verifier: Verifier) -> None:
    gr.Markdown(
        "# FiLM-CAM verifier\nCheck whether a picture carries this service's invisible mark. "
        f"Heavy editing can erase a mark, so finding none proves nothing about a picture's origin. {_PRIVACY}"
    )
    with gr.Row():
        image = picture_input("Picture to check", height=_HEIGHT, elem_id="verify-input")
        with gr.Column():
            button, verdict = gr.Button("Look for the mark", variant="primary"), _verdict_box("verify")
    _wire("verify", button, verifier.verify, [image], [verdict])
    gr.on([image.upload, image.clear], None, None, verdict, js=_clear([verdict]))


def build_demo(
    marker: Watermarker | None = None,
    *,
    server_keys: Key | Sequence[Key] | None = None,
    show_payloads: bool = False,
    pipeline: Any = None,
) -> gr.Blocks:
    """Build the page, for `launch`.

    With ``server_keys`` it is a public verifier, and has no other function, on the page or in its API. Otherwise
    visitors use their own keys, and a text-to-image ``pipeline``, which gets attached, adds a tab.
    """
    if server_keys is not None and pipeline is not None:
        raise OptionError("A demo with a server-side key only verifies, so it cannot have a pipeline.")
    marker = marker or Watermarker.from_pretrained()
    with ForgetfulBlocks() as page:
        if server_keys is None:
            _lay_out_workbench(page, marker, pipeline)
        else:
            keys = server_keys if isinstance(server_keys, list | tuple) else [server_keys]
            _lay_out_verifier(Verifier(marker, [require_key(key) for key in keys], show_payloads))
    return page
