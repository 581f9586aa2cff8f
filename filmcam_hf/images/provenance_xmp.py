"""Knowing which pictures a pipeline generated, and saying so in XMP."""

import re
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from PIL import Image
from torch import Tensor

GENERATED = "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia"

_CLAIM = (
    '<rdf:Description rdf:about="" xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/" '
    f'Iptc4xmpExt:DigitalSourceType="{GENERATED}"/>'
).encode()
_END = b"</rdf:RDF>"
_EMPTY = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"></rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
).encode()
# XMP allows a property as an attribute or as an element.
_SOURCE_TYPE = re.compile(
    rb"""\s[\w.-]+:DigitalSourceType\s*=\s*(?:"[^"]*"|'[^']*')"""
    rb"|<([\w.-]+:DigitalSourceType)\b[^<>]*?(?:/>|>[^<]*</\1\s*>)"
)

# Arrays and tensors have no metadata, so their memory is remembered for as long as it lives.
_generated_memory: WeakValueDictionary[int, Any] = WeakValueDictionary()


def with_claim(xmp: bytes | None) -> bytes:
    """An XMP packet whose one source type is `GENERATED`, with the other properties of ``xmp``."""
    packet = _SOURCE_TYPE.sub(b"", xmp) if xmp and _END in xmp else _EMPTY
    return packet.replace(_END, _CLAIM + _END, 1)


def without_claim(xmp: bytes) -> bytes:
    return _SOURCE_TYPE.sub(lambda match: b"" if GENERATED.encode() in match[0] else match[0], xmp)


def xmp_of(image: Image.Image) -> bytes | None:
    xmp = image.info.get("xmp")
    return xmp.encode() if isinstance(xmp, str) else xmp


def _memory(pixels: np.ndarray | Tensor) -> Any:
    """The object that every view of these pixels shares."""
    if isinstance(pixels, Tensor):
        return pixels.untyped_storage()
    return pixels.base if isinstance(pixels.base, np.ndarray) else pixels


def tag_generated(pictures: Any) -> None:
    """Note that a picture, or nested lists of them, came from a pipeline."""
    if isinstance(pictures, list):
        for picture in pictures:
            tag_generated(picture)
    elif isinstance(pictures, Image.Image):
        pictures.info = {**pictures.info, "xmp": with_claim(xmp_of(pictures))}
    else:
        memory = _memory(pictures)
        _generated_memory[id(memory)] = memory


def is_generated(image: Image.Image | np.ndarray | Tensor) -> bool:
    """Whether `tag_generated` saw this picture, or the file that it came from made the claim."""
    if isinstance(image, Image.Image):
        xmp = xmp_of(image) or b""
        return without_claim(xmp) != xmp
    return id(_memory(image)) in _generated_memory
