"""Results in words, for the command line and the demo."""

import json
from typing import Any

from .keyring import KeyName
from .reading.result import DecodeResult

MEANINGS = {
    "damaged": "the mark is there, but its payload cannot be read",
    "transplanted": "the mark was copied from another picture",
    "none": "no mark found",
}


def printable(text: str) -> str:
    """Spell out control characters, with which a payload or a file name could forge a line or drive a terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def describe_payload(result: DecodeResult) -> str:
    if result.text is not None:
        return printable(json.dumps(result.text, ensure_ascii=False))
    return f"hex {(result.payload or b'').hex()}"


def payload_fields(result: DecodeResult) -> dict[str, str | None]:
    return {"text": result.text, "payload": None if result.payload is None else result.payload.hex()}


def result_fields(result: DecodeResult, name: KeyName | None) -> dict[str, Any]:
    """A result as JSON's types, apart from its status."""
    return {
        "detected": result.detected,
        **payload_fields(result),
        "p_value": result.p_value,
        "binding": result.binding,
        "key_fingerprint": result.key_fingerprint,
        "key": name and name.source,
        "tenant": name and name.tenant,
    }
