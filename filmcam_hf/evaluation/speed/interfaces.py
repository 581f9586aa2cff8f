"""Each way of calling the watermark from Python, as jobs for one size of picture."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ...keys import Key
from ...pipelines import attach
from .bench import PAYLOAD, Bench, found_nothing, found_payload
from .timing import Job

Jobs = Iterator[tuple[str, Job]]
MAX_BATCH_PIXELS = 2**26  # a larger batch or clip is left out: it would take gigabytes and show nothing new


def _verbs(bench: Bench, cover: Any, images: int = 1) -> Jobs:
    def is_like_cover(result: Any) -> bool:
        return not isinstance(cover, Tensor) or (result.device, result.dtype) == (cover.device, cover.dtype)

    yield "embed", Job(bench.embed_anew, [cover], lambda out: is_like_cover(out) and bench.is_marked(out), images)
    marked = bench.embed(cover)
    yield "decode", Job(bench.decode, [marked], found_payload, images)
    yield "decode unmarked", Job(bench.decode, [cover], found_nothing, images)
    yield "remove", Job(bench.remove, [marked], lambda out: is_like_cover(out) and bench.is_clean(out), images)


def _tensor(image: Image.Image, device: torch.device, dtype: torch.dtype) -> Tensor:
    return torch.from_numpy(np.array(image)).to(device).permute(2, 0, 1).contiguous().to(dtype).div_(255)


def _single(bench: Bench, side: int, convert: Callable[[Image.Image], Any]) -> Jobs:
    return _verbs(bench, convert(bench.covers(side, 1)[0]))


def tensor(bench: Bench, side: int, dtype: torch.dtype) -> Jobs:
    return _single(bench, side, partial(_tensor, device=bench.device, dtype=dtype))


def batch(bench: Bench, side: int, dtype: torch.dtype) -> Jobs:
    if bench.batch * side**2 <= MAX_BATCH_PIXELS:
        covers = torch.stack([_tensor(cover, bench.device, dtype) for cover in bench.covers(side, bench.batch)])
        yield from _verbs(bench, covers, bench.batch)


def video(bench: Bench, side: int) -> Jobs:
    """A slow pan over one picture."""
    if bench.batch * side**2 <= MAX_BATCH_PIXELS:
        scene = _tensor(bench.covers(side + bench.batch, 1)[0], bench.device, torch.float32)
        frames = torch.stack([scene[:, :side, left : left + side] for left in range(bench.batch)])
        embed = partial(bench.marker.embed_clip, key=bench.key, payload=PAYLOAD)
        yield "embed", Job(embed, [frames], bench.is_marked, bench.batch)


def pipeline(bench: Bench, side: int) -> Jobs:
    """All that `attach` adds, on a pipeline that returns a finished picture at once."""
    from diffusers import DiffusionPipeline, ImagePipelineOutput

    class Instant(DiffusionPipeline):
        def __call__(self, picture: Image.Image) -> Any:
            return ImagePipelineOutput(images=[picture])

    pipe = attach(Instant(), bench.key, marker=bench.marker)
    yield "embed", Job(pipe, bench.covers(side, 1), lambda output: bench.is_marked(output.images))


def new_key(bench: Bench, side: int) -> Jobs:
    """Every call is the first use of its key."""
    covers = bench.covers(side, 1)
    yield "embed", Job(lambda cover: bench.marker.embed(cover, Key.generate(), PAYLOAD), covers)
    yield "decode unmarked", Job(lambda cover: bench.marker.decode(cover, Key.generate()), covers, found_nothing)


_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
INTERFACES: dict[str, Callable[[Bench, int], Jobs]] = {
    "pil": partial(_single, convert=lambda image: image),
    "array_uint8": partial(_single, convert=np.array),
    "array_fp32": partial(_single, convert=lambda image: np.divide(np.asarray(image), 255, dtype=np.float32)),
    **{f"tensor_{name}": partial(tensor, dtype=dtype) for name, dtype in _DTYPES.items()},
    **{f"batch_{name}": partial(batch, dtype=dtype) for name, dtype in _DTYPES.items()},
    "video": video,
    "pipeline": pipeline,
    "new_key": new_key,
}
