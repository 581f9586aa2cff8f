"""What the experiments share: the whole run's resources, and one marked image under attack."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from scipy.stats import binomtest
from torch import Tensor

from ...errors import CheckpointError, EmbeddingError
from ...format import polar
from ...models import FilmCamModel
from ...reading.reader import Mark
from ...watermarker import Watermarker
from ..internals import Internals
from ..pretrained import Vae
from ..probe import Probe
from ..samples import ImageSets, Sample
from .adversary import Target, tile_spectrum
from .cancelling import Template, cancel, learn_pilot, strongest_lines, whitened_power
from .gallery import Gallery


@dataclass(frozen=True)
class Sizes:
    gallery: int = 200  # images under one key, for collusion and for training the surrogate
    decodes: int = 1000  # for false alarms
    targets: int = 1  # pictures onto which each mark is transplanted


class Campaign:
    def __init__(self, marker: Watermarker, sets: ImageSets, sizes: Sizes) -> None:
        if not isinstance(marker.model, FilmCamModel):
            raise CheckpointError("The attacks are built for the default architecture, and this is another.")
        self.marker, self.sets, self.sizes, self.settings = marker, sets, sizes, sets.settings
        self.internals = Internals.of(marker)
        self.vae: Vae | None = None
        self._pilots: dict[int, Tensor] = {}

    @cached_property
    def gallery(self) -> Gallery:
        return Gallery.collect(self.marker, self.sets, self.sizes.gallery)

    @cached_property
    def mean_power(self) -> Tensor:
        return sum(map(whitened_power, self.gallery.spectra), torch.zeros(()))

    def pilot(self, images: int, response: Tensor) -> Tensor:
        """The broadband pilot as the first ``images`` of the gallery give it away."""
        if images not in self._pilots:
            self._pilots[images] = learn_pilot(self.gallery.spectra[:images], response)
        return self._pilots[images]


class Scene:
    def __init__(self, campaign: Campaign, sample: Sample) -> None:
        self.campaign, self.sample = campaign, sample
        self._notched: dict[tuple[bool, int], Image.Image] = {}

    @cached_property
    def probe(self) -> Probe:
        return Probe.mark(self.campaign.marker, self.sample, self.campaign.settings.strength)

    @cached_property
    def target(self) -> Target:
        return Target(self.probe.marked, self.campaign.internals)

    @cached_property
    def mark(self) -> Mark:
        return self.campaign.internals.mark_of(self.probe.marked, self.sample.key)

    @cached_property
    def truth(self) -> np.ndarray:
        return polar.encode(self.mark.sealed)

    def is_markable(self) -> bool:
        try:
            return self.probe.truth is not None
        except EmbeddingError:
            return False

    @cached_property
    def in_gallery(self) -> "Scene":
        """The same picture, marked with the gallery's key and payload."""
        gallery = self.campaign.gallery
        return Scene(self.campaign, replace(self.sample, secret=gallery.secret, payload=gallery.payload))

    def own_lines(self, count: int) -> Template:
        return strongest_lines(whitened_power(tile_spectrum(self.target.view.careful())), count)

    def notched(self, count: int, averaged: bool) -> Image.Image:
        if (averaged, count) not in self._notched:
            lines = strongest_lines(self.campaign.mean_power, count) if averaged else self.own_lines(count)
            self._notched[averaged, count] = self.target.changed(cancel(self.target, lines))
        return self._notched[averaged, count]

    def two_sided_p(self, image: Image.Image) -> float:
        """The exact binomial test of the symbols at their known place. An inverted mark fails it too."""
        agreement = self.campaign.internals.aligned_symbols(image, self.sample.key, self.mark) * self.truth
        return float(binomtest(int((agreement > 0).sum()), max(1, np.count_nonzero(agreement))).pvalue)
