"""Signing a C2PA manifest that is bound to the mark.

Only signing needs the ``c2pa`` extra. It is imported late, so that the package can export `Signer` without it.
"""

import os
from importlib.metadata import version
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import Any

from ..errors import FilmCamError
from ..format import LABEL
from ..keys import Key
from .provenance_xmp import GENERATED

ALGORITHM = "filmcam-hf.1"  # not on C2PA's list of soft-binding algorithms
_CURVES = {"secp256r1": "es256", "secp384r1": "es384", "secp521r1": "es512"}
# No network, and no thumbnail, which would be a copy of the picture too small to hold the mark.
_SETTINGS = {
    "verify": {"remote_manifest_fetch": False, "ocsp_fetch": False},
    "builder": {"thumbnail": {"enabled": False}},
}


class SigningError(FilmCamError, ValueError):
    """A certificate or private key is unfit, or the manifest could not be signed."""


def soft_binding_value(key: Key, payload: bytes) -> str:
    """What the manifest holds in place of the payload. Without the key, not even a short payload can be guessed."""
    return key.stream(16, LABEL, "c2pa soft binding", payload).hex()


def _read(source: bytes | str | os.PathLike[str], what: str) -> bytes:
    if isinstance(source, bytes):
        return source
    if isinstance(source, str) and "-----BEGIN" in source:
        return source.encode()
    try:
        return Path(source).read_bytes()
    except OSError as error:
        # Without the name, which could be the secret itself.
        raise SigningError(f"Cannot read the file of the {what}: {error.strerror}.") from None


def _algorithm(private_key: object) -> str:
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

    if isinstance(private_key, ec.EllipticCurvePrivateKey) and private_key.curve.name in _CURVES:
        return _CURVES[private_key.curve.name]
    if isinstance(private_key, rsa.RSAPrivateKey):
        return "ps256"
    if isinstance(private_key, ed25519.Ed25519PrivateKey):
        return "ed25519"
    raise SigningError("C2PA signs with P-256, P-384, P-521, RSA or Ed25519, and this private key is none of them.")


def _manifest(binding: str, generated: bool) -> dict[str, Any]:
    actions = [{"action": "c2pa.watermarked.bound"}]
    if generated:
        actions.insert(0, {"action": "c2pa.created", "digitalSourceType": GENERATED})
    soft_binding = {"alg": ALGORITHM, "blocks": [{"scope": {}, "value": binding}]}
    return {
        "claim_generator_info": [{"name": "filmcam-hf", "version": version("filmcam-hf")}],
        "assertions": [
            {"label": "c2pa.actions.v2", "data": {"actions": actions}},
            {"label": "c2pa.soft-binding", "data": soft_binding},
        ],
    }


class Signer:
    """Your certificate chain, signing certificate first, and its private key: each a path, or PEM text or bytes.

    ``timestamp_url`` is an RFC 3161 authority to ask at each signing. Without it nothing is sent anywhere.
    """

    def __init__(
        self,
        certificates: bytes | str | os.PathLike[str],
        private_key: bytes | str | os.PathLike[str],
        *,
        password: bytes | None = None,
        timestamp_url: str | None = None,
    ) -> None:
        if find_spec("c2pa") is None:
            raise SigningError("Signing needs c2pa-python. In a copy of the project, run: pip install '.[c2pa]'")
        from cryptography import x509
        from cryptography.exceptions import UnsupportedAlgorithm
        from cryptography.hazmat.primitives import serialization

        chain_pem, private_pem = _read(certificates, "certificates"), _read(private_key, "private key")
        try:
            chain = x509.load_pem_x509_certificates(chain_pem)
        except ValueError:
            raise SigningError("The certificates are not in PEM form.") from None
        try:
            # The library's key objects, unlike PEM text, stay out of reprs and pickles.
            self._private_key = serialization.load_pem_private_key(private_pem, password)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            raise SigningError("The private key is not in PEM form, or its password is wrong or missing.") from None
        self._algorithm = _algorithm(self._private_key)
        if self._private_key.public_key() != chain[0].public_key():
            raise SigningError("The private key does not belong to the first certificate of the chain.")
        self._chain = b"".join(certificate.public_bytes(serialization.Encoding.PEM) for certificate in chain)
        self._timestamp_url = timestamp_url.encode() if timestamp_url else None

    def sign(self, file: BytesIO, media_type: str, key: Key, payload: bytes, generated: bool) -> BytesIO:
        """A copy of an image file, with a manifest."""
        import c2pa
        from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

        private = self._private_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        details = c2pa.C2paSignerInfo(self._algorithm, self._chain, private, self._timestamp_url)
        signed = BytesIO()
        file.seek(0)
        try:
            with (
                c2pa.Context.from_dict(_SETTINGS) as context,
                c2pa.Signer.from_info(details) as signer,
                c2pa.Builder(_manifest(soft_binding_value(key, payload), generated), context) as builder,
            ):
                if not generated:  # its origin is unknown, so the manifest only says that it was opened and marked
                    builder.set_intent(c2pa.C2paBuilderIntent.EDIT)
                builder.sign(signer, media_type, file, signed)
        except c2pa.C2paError as error:
            raise SigningError(f"Cannot sign the manifest: {error}") from error
        return signed
