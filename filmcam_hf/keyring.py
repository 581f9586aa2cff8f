"""Several keys and their tenants' keys, with the names by which a person knows them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .errors import InvalidKeyError
from .keys import Key

_JOINERS = "\u200c\u200d"  # invisible, but part of Persian and Indic spelling and of emoji


@dataclass(frozen=True)
class KeyName:
    source: str  # such as the key file's path
    tenant: str | None = None

    def __str__(self) -> str:
        return self.source if self.tenant is None else f"{self.source}, tenant {self.tenant}"


def tenant_name(text: str, source: str = "The tenant's name") -> str:
    """Refuse a name that is not what it looks like. It would derive another key, which silently finds no mark."""
    name = text.strip()
    for character in name:
        if not character.isprintable() and character not in _JOINERS:
            raise InvalidKeyError(
                f"{source} holds U+{ord(character):04X}, a tab, unusual space or invisible character. Type it again."
            )
    if name.endswith((",", ";")) or name[:1] == name[-1:] == '"':
        raise InvalidKeyError(f"{source} is quoted or ends in a separator, like a row of CSV. Give the bare name.")
    return name


def parse_tenants(text: str) -> list[str]:
    """One name a line. Blank lines, and spaces around a name, do not matter."""
    names = (tenant_name(line, f"Line {number} of the tenants") for number, line in enumerate(text.splitlines(), 1))
    return [name for name in names if name]


class Keyring:
    """Each of the given keys, and each tenant's key under each of them."""

    def __init__(self, keys: Mapping[str, Key], tenants: Iterable[str] = ()) -> None:
        names = {key: KeyName(source) for source, key in keys.items()}
        names |= {key.derive(tenant): KeyName(source, tenant) for tenant in tenants for source, key in keys.items()}
        self.keys = list(names)
        self._names = {key.fingerprint: name for key, name in names.items()}

    def name(self, fingerprint: str | None) -> KeyName | None:
        return self._names.get(fingerprint or "")
