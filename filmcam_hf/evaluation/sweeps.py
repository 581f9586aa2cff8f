"""Removal, and the two sweeps of the paper's Figure 3: strength, and rounds of removal."""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from PIL import Image

from ..errors import MarkNotFoundError, RemovalError
from ..format.frame import LEVELS
from ..keys import Key
from ..watermarker import Watermarker
from .edits import EVERYDAY
from .internals import Internals
from .metrics import bit_accuracy, mean_of, psnr
from .probe import Probe
from .samples import random_key

Rows = dict[str, dict[str, float | None]]  # one image's figures at each point of a sweep
LEVEL_OFFSETS = (-6, -3, 0, 3, 6)  # from the level that the image got
SWEEP_EDIT = "repost"
ROUNDS = 5
REMOVAL_EDITS = ("jpeg80", "half_size", "crop75")


def mean_rows(tables: Sequence[Rows]) -> Rows:
    """The mean over images, which is a share where the figure is true or false."""
    tables = [table for table in tables if table]
    return {
        point: {column: mean_of(table[point][column] for table in tables) for column in row}
        for point, row in (tables[0] if tables else {}).items()
    }


def try_removal(marker: Watermarker, image: Image.Image, key: Key) -> Image.Image | None:
    try:
        return marker.remove(image, key)
    except (MarkNotFoundError, RemovalError):
        return None


def edited_removal(probe: Probe) -> Rows:
    """Removal from edited copies, against the cover after the same edit."""
    rows: Rows = {}
    for name in REMOVAL_EDITS:
        edit = EVERYDAY[name]
        restored = try_removal(probe.marker, edit(probe.marked), probe.sample.key)
        rows[name] = {
            "removed": restored is not None,
            "still_detected": restored is not None and probe.read(restored).detected,
            "psnr": None if restored is None else psnr(edit(probe.sample.cover), restored),
        }
    return rows


def strength_sweep(probe: Probe, internals: Internals) -> Rows:
    sample, rows = probe.sample, Rows()
    own = internals.mark_of(probe.marked, sample.key)
    frame, shift = own.frame, own.lock.whole_shift
    for offset in LEVEL_OFFSETS:
        moved = replace(frame, level=min(max(frame.level + offset, 0), LEVELS - 1))
        other = Probe(probe.marker, sample, internals.write(sample.cover, sample.key, moved, shift))
        edited = other.read(EVERYDAY[SWEEP_EDIT](other.marked))
        restored, left = try_removal(probe.marker, other.marked, sample.key), None
        if restored is not None and other.truth is not None:
            mark = internals.mark_of(other.marked, sample.key)
            left = bit_accuracy(internals.aligned_symbols(restored, sample.key, mark), other.truth)
        rows[str(offset)] = {
            "psnr": psnr(sample.cover, other.marked),
            "bit_accuracy": other.read(other.marked).bit_accuracy,
            "edited_bit_accuracy": edited.bit_accuracy,
            "edited_exact": edited.exact,
            "removed_bit_accuracy": left,
        }
    return rows


def rounds_sweep(probe: Probe, internals: Internals, rng: random.Random) -> Rows:
    """PSNR against the cover after each round. The wrong key is given the right frame."""
    sample, rows = probe.sample, Rows()
    mark = internals.mark_of(probe.marked, sample.key)
    for name, key in (("right_key_psnr", sample.key), ("wrong_key_psnr", random_key(rng))):
        estimates = internals.removal_rounds(probe.marked, key, mark.frame, mark.lock.whole_shift)
        for round_, estimate in enumerate([probe.marked, *islice(estimates, ROUNDS)]):
            rows.setdefault(str(round_), {})[name] = psnr(sample.cover, estimate)
    return rows
