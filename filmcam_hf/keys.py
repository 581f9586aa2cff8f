"""Secret keys: making, storing and deriving them."""

import hashlib
import hmac
import os
import re
import secrets
import unicodedata
from pathlib import Path

from .errors import InvalidKeyError

KEY_BYTES = 32
ENVIRONMENT_VARIABLE = "FILMCAM_KEY"
_PREFIX = "filmcam-key-1-"
_TEXT = re.compile(_PREFIX + "([0-9a-f]{64})-([0-9a-f]{8})")
_MAX_FILE_BYTES = 4096  # room for comments; anything longer is another kind of file


class Key:
    """A 256-bit secret. It prints as its fingerprint, and only `save` and `reveal` give it away."""

    __slots__ = ("_secret",)

    def __init__(self, secret: bytes) -> None:
        if not isinstance(secret, bytes) or len(secret) != KEY_BYTES:
            raise InvalidKeyError(f"A key is {KEY_BYTES} random bytes. Make one with Key.generate().")
        self._secret = secret

    @classmethod
    def generate(cls) -> "Key":
        return cls(secrets.token_bytes(KEY_BYTES))

    @classmethod
    def parse(cls, text: str, source: str = "The text") -> "Key":
        """Read the text of a key file. Blank lines, ``#`` comments, quotes and letter case do not matter."""
        lines = [line for raw in text.splitlines() if (line := raw.partition("#")[0].strip().strip("\"'"))]
        if len(lines) > 1:
            raise InvalidKeyError(f"{source} has {len(lines)} lines that are not comments, and a key is one line.")
        match = _TEXT.fullmatch("".join(lines).lower())
        if match is None:
            raise InvalidKeyError(
                f"{source} is not a whole key: expected '{_PREFIX}', 64 hex digits, '-' and 8 more. "
                "`filmcam keygen` makes one."
            )
        key = cls(bytes.fromhex(match[1]))
        if key._checksum() != match[2]:
            raise InvalidKeyError(f"{source} is a damaged key: its checksum does not match. Restore it from a copy.")
        return key

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Key":
        if _PREFIX in str(path).lower() and re.search("[0-9a-f]{32}", str(path).lower()):
            raise InvalidKeyError(f"That is a key, not the path of a key file. Use a file or {ENVIRONMENT_VARIABLE}.")
        try:
            with open(path, "rb") as file:
                content = file.read(_MAX_FILE_BYTES + 1)
        except OSError as error:
            raise InvalidKeyError(f"Cannot read the key file {path}: {error.strerror}.") from None
        if len(content) > _MAX_FILE_BYTES:
            raise InvalidKeyError(f"{path} is not a key file: it is over {_MAX_FILE_BYTES} bytes.")
        return cls.parse(content.decode("utf-8-sig", errors="replace"), f"The file {path}, read as UTF-8,")

    @classmethod
    def from_env(cls, variable: str = ENVIRONMENT_VARIABLE) -> "Key":
        """Read a key's text, as its file holds it, from an environment variable."""
        if not os.environ.get(variable):
            raise InvalidKeyError(f"{variable} is not set. Set it to the text of a key file.")
        return cls.parse(os.environ[variable], variable)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a new key file that only its owner can read. An existing file is never replaced."""
        try:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="ascii") as file:
                file.write(self.reveal() + "\n")
                file.flush()
                os.fsync(file.fileno())
        except FileExistsError:
            raise InvalidKeyError(f"{path} exists, and a key file is never overwritten. Choose another name.") from None
        except OSError as error:
            raise InvalidKeyError(f"Cannot write the key file {path}: {error.strerror}.") from None

    def reveal(self) -> str:
        """The secret as one line of text, for a secret store."""
        return f"{_PREFIX}{self._secret.hex()}-{self._checksum()}"

    def derive(self, name: str) -> "Key":
        """A key for one tenant or purpose. It reveals nothing of this key or of its other children."""
        if not isinstance(name, str) or not name or re.search("[\ud800-\udfff]", name):
            raise InvalidKeyError("A derived key needs a name: valid Unicode text that is not empty.")
        return Key(self.stream(KEY_BYTES, "derive", unicodedata.normalize("NFC", name)))

    @property
    def fingerprint(self) -> str:
        """A public name for the key: 16 hex digits of a one-way function."""
        return self.stream(8, "fingerprint").hex()

    def stream(self, length: int, *labels: str | bytes) -> bytes:
        """Pseudorandom bytes for a list of labels: SHAKE-256 of their HMAC-SHA-256, each prefixed by its length."""
        mac = hmac.new(self._secret, digestmod="sha256")
        for label in labels:
            data = label.encode() if isinstance(label, str) else label
            mac.update(len(data).to_bytes(4, "big") + data)
        return hashlib.shake_256(mac.digest()).digest(length)

    def _checksum(self) -> str:
        return self.stream(4, "checksum").hex()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Key) and hmac.compare_digest(self._secret, other._secret)

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return f"Key(fingerprint={self.fingerprint!r})"

    def __deepcopy__(self, memo: object) -> "Key":
        return self

    def __copy__(self) -> "Key":
        return self

    def __reduce__(self) -> str:
        raise InvalidKeyError(
            "A key cannot be pickled, since pickles end up in caches and checkpoints. "
            "Call Key.load or Key.from_env in the process that needs it."
        )


def require_key(key: object) -> Key:
    """Refuse anything but a `Key`, without echoing what may be a secret."""
    if not isinstance(key, Key):
        raise InvalidKeyError(f"Expected a Key, not {type(key).__name__}. Use Key.load(path) or Key.generate().")
    return key
