"""A post-processor for the ``watermark`` slot of SDXL's pipelines."""

from torch import Tensor

from ..errors import InvalidKeyError
from ..keys import Key
from ..watermarker import Watermarker
from . import layouts
from .guard import marking_is_suspended
from .marking import Marking, OnMark, PayloadSource, to_signed_range, to_unit_range


class StandaloneMarking:
    """Holds the settings of `attach`, for an object that marks by itself."""

    def __init__(
        self,
        key: Key,
        payload: PayloadSource = None,
        *,
        marker: Watermarker | None = None,
        strength: str = "default",
        on_mark: OnMark | None = None,
    ) -> None:
        super().__init__()
        self._marking: Marking | None = Marking.of(key, payload, marker, strength, on_mark)

    @property
    def marking(self) -> Marking:
        if self._marking is None:
            raise InvalidKeyError(f"This {type(self).__name__} was unpickled, without its key. Make a new one.")
        return self._marking


class FilmCamPostProcessor(StandaloneMarking):
    """``pipe.watermark = FilmCamPostProcessor(key)``. Unlike `attach`, it guards nothing else."""

    def apply_watermark(self, images: Tensor) -> Tensor:
        """Mark ``(batch, 3, height, width)`` pictures in [-1, 1]."""
        # The modular SDXL decoder fills the slot with latents too.
        if marking_is_suspended() or (images.ndim == 4 and images.shape[1] > 3):
            return images
        covers = to_unit_range(images)
        marked = self.marking.apply(list(layouts.split(covers, video=False)))
        return to_signed_range(layouts.join(covers, False, iter(marked)), images)
