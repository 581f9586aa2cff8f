"""Several keys and their tenants' keys, with the names by which a person knows them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .errors import InvalidKeyError
from .keys import Key


@dataclass(frozen=True)
class KeyName:
    source: str  # such as the key file's path
    tenant: str | None = None

    def __str__(self) -> str:
        return self.source if self.tenant is None else f"{self.source}, tenant {self.tenant}"


def parse_tenants(text: str) -> list[str]:
    """One name a line. Blank lines, and spaces around a name, do not matter."""
    names = [name for line in text.splitlines() if (name := line.strip())]
    # A name that is not what it looks like would derive another key, and its marks would silently not be found.
    for number, line in enumerate(text.splitlines(), 1):
        if any(character < " " for character in line.strip()):
            raise InvalidKeyError(
                f"Line {number} of the tenants holds a tab or a control character. Give a name a line."
            )
    return names


class Keyring:
    """Each of the given keys, and each tenant's key under each of them."""

    def __init__(self, keys: Mapping[str, Key], tenants: Iterable[str] = ()) -> None:
        names = {key: KeyName(source) for source, key in keys.items()}
        names |= {key.derive(tenant): KeyName(source, tenant) for tenant in tenants for source, key in keys.items()}
        self.keys = list(names)
        self._names = {key.fingerprint: name for key, name in names.items()}

    def name(self, fingerprint: str | None) -> KeyName | None:
        return self._names.get(fingerprint or "")
