"""The boxes of the ISO base media file format, in which AVIF and HEIC keep their pictures."""

import struct
from collections.abc import Iterator

_C2PA_UUID = bytes.fromhex("d8fec3d61b0e483c92975828877ec481")
FULL_BOX = 4  # bytes of version and flags at the start of most bodies
Property = tuple[bytes, bytes, bool]  # kind, body, and whether a reader must understand it


def pack_box(kind: bytes, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return struct.pack(">I4s", len(body) + 8, kind) + body


def read_boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The kind and body of each box in turn."""
    position = 0
    while position + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, position)
        header = 16 if size == 1 else 8
        size = int.from_bytes(data[position + 8 : position + 16]) if size == 1 else size or len(data) - position
        if size < header:
            raise ValueError("a box is shorter than its header")
        yield kind, data[position + header : position + size]
        position += size


def has_manifest(content: bytes) -> bool:
    return any(kind == b"uuid" and body.startswith(_C2PA_UUID) for kind, body in read_boxes(content))


def read_meta(content: bytes) -> dict[bytes, bytes]:
    """The children of the ``meta`` box, by kind."""
    return dict(read_boxes(next(body for kind, body in read_boxes(content) if kind == b"meta")[FULL_BOX:]))


def primary_item(meta: dict[bytes, bytes]) -> int:
    return int.from_bytes(meta[b"pitm"][FULL_BOX:])


def read_properties(meta: dict[bytes, bytes]) -> dict[int, list[Property]]:
    """Each item's properties, in the order in which they apply."""
    children = dict(read_boxes(meta[b"iprp"]))
    pool, table = list(read_boxes(children[b"ipco"])), children[b"ipma"]
    id_bytes, index_bytes = 4 if table[0] else 2, 2 if table[3] & 1 else 1
    items: dict[int, list[Property]] = {}
    position = FULL_BOX + 4
    while position < len(table):
        properties = items[int.from_bytes(table[position : position + id_bytes])] = []
        count, position = table[position + id_bytes], position + id_bytes + 1
        for _ in range(count):
            link = int.from_bytes(table[position : position + index_bytes])
            essential, index = divmod(link, 1 << (8 * index_bytes - 1))
            if index:
                properties.append((*pool[index - 1], bool(essential)))
            position += index_bytes
    return items


def pack_properties(items: dict[int, list[Property]]) -> bytes:
    """The body of an ``iprp`` box: the inverse of `read_properties`, for up to 127 properties."""
    pool: list[bytes] = []
    table = bytes(FULL_BOX) + len(items).to_bytes(4)
    for item, properties in items.items():
        table += struct.pack(">HB", item, len(properties))
        for kind, body, essential in properties:
            pool.append(pack_box(kind, body))
            table += bytes([essential << 7 | len(pool)])
    return pack_box(b"ipco", *pool) + pack_box(b"ipma", table)
