"""The order in which a mark is looked for, cheapest first, and the verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from ..format import polar
from ..format.frame import OVERHEAD, TAG_BYTES, Frame
from ..format.maps import LINE_SETS, TILE, KeyedMaps, Variant, keyed_maps
from ..keys import Key
from .belonging import Belonging, judge
from .geometry import Geometry
from .pilot import Lock, Pilot, Response, pilot_of
from .refine import refine
from .result import DecodeResult
from .search import PROPOSALS, Proposal, fixed_proposals
from .view import View
from .weighing import Matched, plane_spectrum, soft_symbols

FALSE_ALARM = 1e-6
MAX_TAGS = 2**18  # tried in one decode, over all keys, geometries, lengths and lists: under 1e-9 of the tags
# Locks that could count toward a p-value, for one key: two views, two networks, and in each the unchanged geometry
# and every proposal. Refined geometries have seen the pilot's phases, so they never count.
MAX_LOCKS = 2 * 2 * (1 + PROPOSALS + len(fixed_proposals()))
LIST_WIDTH = 128
READING_ORDER = (16, 8, 32)  # length classes, commonest first
HINT, SURE = 36.0, 90.0  # pilot scores: chance reaches the first on a few images in a hundred, and never the second
HOPELESS = 42.0  # after the careful network; no payload reads under it
LINE_HINT, UNEVEN_HINT = 1.09, 66.0  # what chance seldom gives the lines, and the pilot, of a mark split into parts


@dataclass(frozen=True)
class Mark:
    """An authenticated frame, and where it was found."""

    frame: Frame
    sealed: bytes
    view: View
    geometry: Geometry
    lock: Lock
    belonging: Belonging
    snr: float


@dataclass
class TagBudget:
    left: int = MAX_TAGS


@dataclass
class Reader:
    """One key's attempt on one image."""

    key: Key
    embedder_id: bytes
    response: Response
    budget: TagBudget = field(default_factory=TagBudget)
    chance: float = np.inf  # the least `Lock.chance` that counts
    mark: Mark | None = None
    soft: polar.Floats | None = None  # the symbols that gave the frame, or else those of the best lock
    best_score: float = -1.0
    located: Geometry | None = None

    # Looked up, not held: a call with thousands of keys would keep megabytes of maps for each.
    @property
    def maps(self) -> KeyedMaps:
        return keyed_maps(self.key)

    @property
    def pilot(self) -> Pilot:
        return pilot_of(self.maps, self.response)

    @property
    def settled(self) -> bool:
        """A mark is called transplanted only once the careful network agrees."""
        return self.mark is not None and self.mark.belonging.verdict != "transplanted"

    def _count(self, lock: Lock, geometry: Geometry) -> Lock:
        """Let a lock count toward the p-value."""
        if lock.chance < self.chance:
            self.chance, self.located = lock.chance, geometry
        return lock

    def _open(self, soft: polar.Floats, width: int) -> tuple[Frame, bytes] | None:
        for capacity in READING_ORDER:
            if self.budget.left < width:
                break
            self.budget.left -= width
            for sealed in polar.decode(soft, capacity + OVERHEAD, width):
                if frame := Frame.open(sealed, self.key, self.embedder_id):
                    return frame, sealed
        return None

    def read(self, view: View, geometry: Geometry, plane: torch.Tensor, lock: Lock, thorough: bool = False) -> bool:
        """Try for the frame at one alignment."""
        is_tile = plane is view.quick and view.size == (TILE, TILE)
        matched = Matched(view.tile_spectrum if is_tile else plane_spectrum(plane), lock, self.response, self.maps)
        ways = (matched.by_colour, matched.by_band_and_region)[: 1 + thorough]
        return any(self._read_chips(view, geometry, weigh(), lock, thorough) for weigh in ways)

    def _read_chips(self, view: View, geometry: Geometry, chips: torch.Tensor, lock: Lock, thorough: bool) -> bool:
        soft = soft_symbols(chips, lock.whole_shift, self.maps)
        if self.mark is None and lock.score > self.best_score:
            self.best_score, self.soft = lock.score, soft
        if not (opened := self._open(soft, 1) or (self._open(soft, LIST_WIDTH) if thorough else None)):
            return False
        frame, sealed = opened
        symbols = polar.encode(sealed)
        sent = torch.from_numpy(symbols).take(self.maps.index) * self.maps.gamma
        signs = Variant.of(self.key, sealed).binding_signs
        belonging = judge(chips, sent, signs, self.maps.partners, lock.whole_shift, view.structure(geometry))
        agreement = soft * symbols
        snr = float(len(soft) * agreement.mean() ** 2 / (agreement.var() + 1e-30))
        self.mark, self.soft = Mark(frame, sealed, view, geometry, lock, belonging, snr), soft
        return True

    def _persist(self, view: View, geometry: Geometry, line_set: int | None) -> bool:
        """Everything that can be done for a faint mark: the careful network, refinement and list decoding."""
        evidence = view.careful(geometry.location.zoom)
        if evidence.shape[1:] != view.size:
            geometry = replace(geometry, homography=geometry.matrix)
        plane = geometry.to_plane(evidence)
        lock = self._count(self.pilot.lock(plane, line_set), geometry)
        if lock.score < HINT:
            return False
        if geometry.homography is None and self.read(view, geometry, plane, lock, thorough=True):
            return True
        geometry, plane, lock = refine(geometry, evidence, self.pilot, line_set, lock)
        refined = geometry.homography is not None
        return refined and lock.score > HOPELESS and self.read(view, geometry, plane, lock, thorough=True)

    def read_direct(self, view: View, force: bool = False) -> bool:
        """Read an image whose geometry is untouched, with the quick network. ``force`` reads without a pilot too."""
        geometry = Geometry.direct(view.size)
        lock = self._count(self.pilot.lock_spectrum(view.tile_spectrum), geometry)
        return (force or lock.score > HINT) and self.read(view, geometry, view.quick, lock) and self.settled

    def _leads(self, view: View, proposals: list[Proposal]) -> Iterator[Proposal]:
        """Proposals that the pilot supports, best first. A sure one is offered before the rest are probed."""
        scored = list(zip(view.spectrum.probe(self.pilot, proposals[:2]), proposals[:2], strict=True))
        if (best := max(scored, key=lambda lead: lead[0]))[0] > SURE:
            scored = [lead for lead in scored if lead is not best]
            yield best[1]
        rest = proposals[2:] + fixed_proposals()
        scored += zip(view.spectrum.probe(self.pilot, rest), rest, strict=True)
        for score, proposal in sorted(scored, key=lambda lead: -lead[0])[:3]:
            if score > HINT:
                yield proposal

    def search(self, view: View) -> bool:
        """Look for a damaged or moved mark, after `read_direct` has failed."""
        direct = Geometry.direct(view.size)
        if self.best_score > HOPELESS and self._persist(view, direct, None):
            return True
        proposals = view.spectrum.proposals(self.maps)
        for proposal in self._leads(view, proposals):
            if self._follow(view, proposal):
                self._prefer_newer(view, [other for other in proposals if other.is_nearer_than(proposal)])
                return True
        return self._salvage(view)

    def _follow(self, view: View, proposal: Proposal) -> bool:
        geometry = Geometry.from_frequency_map(view.size, proposal.frequency_map)
        plane = geometry.to_plane(view.quick)
        lock = self._count(self.pilot.lock(plane, proposal.line_set), geometry)
        if lock.score > SURE and self.read(view, geometry, plane, lock) and self.settled:
            return True
        return self._persist(view, geometry, proposal.line_set)

    def _prefer_newer(self, view: View, less_changed: list[Proposal]) -> None:
        """Marking again can miss an older mark that was moved. The newer one has been through one edit less."""
        for score, proposal in zip(view.spectrum.probe(self.pilot, less_changed), less_changed, strict=True):
            rival = Reader(self.key, self.embedder_id, self.response, self.budget)
            if score > HINT and rival._follow(view, proposal) and rival.settled:
                self.mark, self.soft = rival.mark, rival.soft
                return

    def _salvage(self, view: View) -> bool:
        heights = view.quick_parts.line_heights(self.maps)
        likely = (lines for lines in range(LINE_SETS) if heights[lines] > LINE_HINT or self.best_score > HINT)
        if all(view.quick_parts.lock(self.pilot, lines).score < UNEVEN_HINT for lines in likely):
            return False
        locks = [view.careful_parts[0].lock(self.pilot, lines) for lines in range(LINE_SETS)]
        lock = max(locks, key=lambda lock: lock.score)
        chips = torch.stack([parts.chips(lock, self.response, self.maps) for parts in view.careful_parts])
        direct = Geometry.direct(view.size)
        return any(self._read_chips(view, direct, each, lock, thorough=True) for each in (chips.sum(0), *chips))

    def result(self, keys: int = 1) -> DecodeResult:
        """The verdict, with a p-value that counts every key of the call. Pilot and tag each get half of the risk."""
        tag_chance = MAX_TAGS / 256**TAG_BYTES if self.mark else 1.0
        p_value = min(1.0, 2 * min(self.chance * MAX_LOCKS * keys, tag_chance))
        if self.mark is None:
            if p_value > FALSE_ALARM or self.located is None:
                return DecodeResult(p_value=p_value)
            return DecodeResult(
                "damaged", p_value, key_fingerprint=self.key.fingerprint, location=self.located.location
            )
        mark, verdict = self.mark, self.mark.belonging.verdict
        found = DecodeResult(
            "transplanted", p_value, key_fingerprint=self.key.fingerprint, snr=mark.snr, location=mark.geometry.location
        )
        if verdict == "transplanted":
            return found
        payload = mark.frame.payload
        return replace(
            found, status="verified", payload=payload.data, text=payload.text, uuid=payload.uuid, binding=verdict
        )


def read(view: View, keys: Sequence[Key], embedder_id: bytes, response: Response) -> Reader:
    """The first key's attempt to verify, or else the attempt that came closest. Every key is tried directly first."""
    budget, tried = TagBudget(), []
    for key in keys:
        reader = Reader(key, embedder_id, response, budget)
        if reader.read_direct(view):
            return reader
        tried.append(reader)
    for reader in sorted(tried, key=lambda reader: reader.chance):
        if not reader.search(view) and (inner := view.unframed):
            _ = reader.read_direct(inner) or reader.search(inner)
        if reader.settled:
            return reader
    return min(tried, key=lambda reader: (reader.mark is None, reader.chance))
