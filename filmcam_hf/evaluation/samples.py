"""Finding the images of each set, and giving each a key and a payload of its own."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image
from tqdm import tqdm

from ..errors import FilmCamError, ImageError, OptionError
from ..images.convert import to_pictures
from ..images.files import SUFFIXES, open_image
from ..images.limits import check_markable
from ..images.resample import full_scale
from ..keys import KEY_BYTES, Key
from .edits import from_levels


@dataclass(frozen=True)
class Settings:
    payload_bytes: int = 16
    strength: str = "default"
    seed: int = 0
    limit: int | None = None  # images of each set
    sample: int = 4  # the first images of each set, which get the slow measurements too

    def rng(self, *labels: str) -> random.Random:
        """A stream for each purpose, so that one figure does not depend on which others were asked for."""
        return random.Random("/".join([str(self.seed), *labels]))


@dataclass(frozen=True)
class Sample:
    name: str
    cover: Image.Image
    secret: bytes = field(repr=False)
    payload: bytes

    @property
    def key(self) -> Key:
        return Key(self.secret)


def random_key(rng: random.Random) -> Key:
    return Key(rng.randbytes(KEY_BYTES))


def load_cover(path: Path) -> Image.Image:
    """A file's picture as a viewer shows it, in 8-bit RGB."""
    with open_image(path) as file:
        pixels = to_pictures(file.read()).pixels[0]
    return from_levels(pixels.expand(-1, -1, 3).numpy() * (255 / full_scale(pixels.dtype)))


class ImageSets:
    """Each subfolder is a set, searched recursively. Images that lie in the folder itself are a set of its name."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder, self.settings = folder, settings
        self.paths: dict[str, list[Path]] = {}
        self.skipped: dict[str, str] = {}
        own_name = folder.resolve().name
        if (folder / own_name).is_dir():
            own_name = "."
        for path in sorted(folder.rglob("*")):
            parts = path.relative_to(folder).parts
            if path.suffix.lower() in SUFFIXES and path.is_file() and not any(part[0] == "." for part in parts):
                self._add(parts[0] if len(parts) > 1 else own_name, path)
        if not self.paths:
            reasons = "".join(f" {name}: {reason}" for name, reason in list(self.skipped.items())[:3])
            raise ImageError(f"{folder} holds no image that can be marked.{reasons}")

    def _add(self, name: str, path: Path) -> None:
        if len(self.paths.get(name, ())) == self.settings.limit:
            return
        try:
            check_markable(*load_cover(path).size)
        except FilmCamError as error:
            self.skipped[self._name(path)] = str(error).replace(str(path), self._name(path))  # reports get published
        else:
            self.paths.setdefault(name, []).append(path)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    @property
    def all_paths(self) -> list[Path]:
        return [path for paths in self.paths.values() for path in paths]

    def samples(self, paths: Sequence[Path], label: str) -> Iterator[Sample]:
        for path in tqdm(paths, label, disable=None, leave=False):
            rng = self.settings.rng("sample", path.parent.resolve().name, path.name)
            secret, payload = rng.randbytes(KEY_BYTES), rng.randbytes(self.settings.payload_bytes)
            yield Sample(self._name(path), load_cover(path), secret, payload)


def choose(
    text: str | None,
    default: Iterable[str],
    optional: Iterable[str],
    what: str,
    families: Mapping[str, list[str]] | None = None,
) -> list[str]:
    """Read a comma-separated list of names, in which ``default``, ``all`` and each family stand for several."""
    usual = list(default)
    known = [*usual, *optional]
    meanings = {"default": usual, "all": known, **(families or {})} | {name: [name] for name in known}
    words = [word.strip() for word in ("default" if text is None else text).split(",")]
    if unknown := [word for word in words if word not in meanings]:
        raise OptionError(f"{unknown[0]!r} is not among the {what}: {', '.join(meanings)}.")
    return [name for name in known if any(name in meanings[word] for word in words)]
