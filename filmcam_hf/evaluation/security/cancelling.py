"""Finding the keyed pilot without the key, and cancelling it: its lines, and its broadband part."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...format.maps import LINE_RADII, TILE
from ...reading.pilot import power, split_bands
from ...reading.weighing import shift_ramp
from .adversary import Target, from_tile_spectrum, tile_spectrum

ROUNDS = 6
TRIAL_LEVELS = 0.3  # RMS of the first step, which measures how far the evidence moves for a given change


def _radius() -> Tensor:
    frequency = torch.fft.fftfreq(TILE, 1 / TILE)
    return torch.hypot(frequency[:, None], frequency).round().long()


def whitened_power(spectrum: Tensor) -> Tensor:
    """Each bin's power over the mean of its ring, within the rings that may hold lines, and zero elsewhere."""
    radius, energy = _radius(), power(spectrum)
    counts = radius.flatten().bincount()
    means = torch.stack([radius.flatten().bincount(colour.flatten()) / counts for colour in energy])
    return energy / (means[:, radius] + 1e-20) * ((radius >= LINE_RADII[0]) & (radius <= LINE_RADII[1]))


@dataclass(frozen=True)
class Template:
    """A pattern in the tile's spectrum, whose bins fall into groups that each get their own amplitude and phase."""

    spectrum: Tensor  # (2, TILE, TILE)
    groups: Tensor  # the same shape, of integers

    def project(self, spectrum: Tensor) -> Tensor:
        """The part of ``spectrum`` that the groups can explain."""
        groups, empty = self.groups.flatten(), spectrum.new_zeros(spectrum.numel())
        sums = empty.index_add(0, groups, (spectrum * self.spectrum.conj()).flatten())
        weights = empty.real.index_add(0, groups, power(self.spectrum).flatten())
        return (sums / (weights + 1e-20))[self.groups] * self.spectrum


def strongest_lines(whitened: Tensor, count: int) -> Template:
    """``count`` lines of each colour. A luma line takes two bins, since luma is real."""
    chosen = torch.zeros(2, TILE * TILE, dtype=torch.complex64)
    for colour, bins in enumerate((2 * count, count)):
        chosen[colour, whitened[colour].flatten().topk(bins).indices] = 1
    return Template(chosen.view(2, TILE, TILE), torch.arange(chosen.numel()).view(2, TILE, TILE))


def _phases(spectrum: Tensor, response: Tensor) -> Tensor:
    return spectrum.sgn() * response


def align(spectrum: Tensor, reference: Tensor) -> Tensor:
    """``spectrum``, moved by the shift at which it best matches ``reference``."""
    match = torch.fft.ifft2(spectrum * reference.conj()).real.sum(0)
    return spectrum * shift_ramp(divmod(int(match.argmax()), TILE), (TILE, TILE))


def learn_pilot(spectra: Sequence[Tensor], response: Tensor) -> Tensor:
    """The spectrum that images of one key share, up to a shift, which matching them with each other finds."""
    aligned = [_phases(spectrum, response) for spectrum in spectra]
    total = aligned[0].clone()
    for again in (False, True):
        for index in range(not again, len(aligned) if len(aligned) > 1 else 0):
            if again:
                total -= aligned[index]
            aligned[index] = align(aligned[index], total)
            total += aligned[index]
    return _phases(total, response)


def pilot_and_lines(target: Target, pilot: Tensor, lines: Template) -> Template:
    """A learned pilot where it lies in the target, with a group for each colour and band, and the target's lines."""
    placed = align(pilot, _phases(tile_spectrum(target.view.quick), target.response))
    bands = split_bands(torch.ones(2, TILE, TILE)).argmax(0)
    is_line = lines.spectrum != 0
    # The lowest bins of each colour, which are never lines, lend their numbers to the bands.
    groups = torch.where(is_line, lines.groups, bands + lines.groups[:, :1, :1])
    return Template(torch.where(is_line, lines.spectrum, placed), groups)


def cancel(target: Target, template: Template) -> Tensor:
    """The change, under the embedder's own gain, after which the extractor sees nothing of ``template``."""

    def change(spectrum: Tensor) -> Tensor:
        return -target.gain * from_tile_spectrum(spectrum, target.size)

    def seen(spectrum: Tensor) -> Tensor:
        return template.project(tile_spectrum(target.evidence_after(change(spectrum))))

    def per_colour(values: Tensor) -> Tensor:
        return values.mean((1, 2), keepdim=True)

    first = template.project(tile_spectrum(target.view.quick))
    removed = first * TRIAL_LEVELS * (per_colour(power(first)) + 1e-20).rsqrt()
    left = seen(removed)
    step = per_colour(power(removed)) / per_colour(((first - left) * removed.conj()).real).clamp(min=1e-12)
    for _ in range(ROUNDS):
        trial = removed + step * left
        after = seen(trial)
        better = per_colour(power(after)) < per_colour(power(left))
        removed, left = torch.where(better, trial, removed), torch.where(better, after, left)
        step = torch.where(better, step, step / 3)
    return change(removed)
