"""Manifests signed with a certificate made here, and read by the C2PA library's own reader."""

import datetime
import json
import pickle
import runpy
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO

import c2pa
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from PIL import Image

from filmcam_hf.errors import MarkNotFoundError
from filmcam_hf.images.provenance import save_image
from filmcam_hf.images.provenance_c2pa import Signer, SigningError, soft_binding_value
from filmcam_hf.images.provenance_xmp import GENERATED

PEM = serialization.Encoding.PEM
ROOT_KEY = ec.generate_private_key(ec.SECP256R1())
SECRET = "customer 90210"


def certificate(private_key, days=1):
    is_root = private_key is ROOT_KEY

    def name(text):
        return x509.Name([x509.NameAttribute(oid, text) for oid in (x509.OID_ORGANIZATION_NAME, x509.OID_COMMON_NAME)])

    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(
        name("Test root"),
        name("Test root" if is_root else "Test signer"),
        private_key.public_key(),
        x509.random_serial_number(),
        now - datetime.timedelta(days=3),
        now + datetime.timedelta(days=days),
    )
    extensions = [
        (x509.BasicConstraints(is_root, None), True),
        (x509.KeyUsage(not is_root, False, False, False, False, is_root, is_root, False, False), True),
        (x509.SubjectKeyIdentifier.from_public_key(private_key.public_key()), False),
        (x509.AuthorityKeyIdentifier.from_issuer_public_key(ROOT_KEY.public_key()), False),
    ]
    if not is_root:
        extensions.append((x509.ExtendedKeyUsage([x509.OID_EMAIL_PROTECTION]), False))
    for extension, critical in extensions:
        builder = builder.add_extension(extension, critical)
    return builder.sign(ROOT_KEY, hashes.SHA256()).public_bytes(PEM)


def pem(private_key, password=None):
    encryption = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
    return private_key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption)


ROOT = certificate(ROOT_KEY)
PRIVATE = ec.generate_private_key(ec.SECP256R1())
CHAIN = certificate(PRIVATE)


def read_manifest(content):
    """The reader's verdict, and the assertions of the active manifest by label."""
    settings = {"trust": {"trust_anchors": ROOT.decode()}, "verify": {"remote_manifest_fetch": False}}
    with c2pa.Context.from_dict(settings) as context, c2pa.Reader(None, BytesIO(content), context=context) as reader:
        store = json.loads(reader.json())
    assertions = store["manifests"][store["active_manifest"]]["assertions"]
    return store["validation_state"], {assertion["label"]: assertion["data"] for assertion in assertions}


@pytest.fixture
def save(marker, key, photo):
    marked = marker.embed(photo.resize((256, 256)), key, SECRET)

    def signed(signer=None, image=marked, **options):
        stream = BytesIO()
        save_image(image, stream, key=key, marker=marker, signer=signer or Signer(CHAIN, pem(PRIVATE)), **options)
        return stream.getvalue()

    return signed


@pytest.mark.parametrize("file_format", ["png", "jpeg", "webp", "avif", "tiff"])
def test_manifest_is_trusted_and_the_mark_leads_to_it(file_format, save, marker, key):
    content = save(format=file_format, generated=True)
    state, assertions = read_manifest(content)
    assert state == "Trusted"
    created, marked = assertions["c2pa.actions.v2"]["actions"]
    assert (created["digitalSourceType"], marked["action"]) == (GENERATED, "c2pa.watermarked.bound")
    image = Image.open(BytesIO(content))
    assert GENERATED.encode() in image.info["xmp"]
    found = marker.decode(image, key)
    assert found.text == SECRET
    assert assertions["c2pa.soft-binding"]["blocks"][0]["value"] == soft_binding_value(key, found.payload)


def test_manifest_reveals_neither_payload_nor_key(save, key, other_key):
    content = save(generated=True)
    shown = content + json.dumps(read_manifest(content)).encode()
    secrets = (SECRET, SECRET.encode().hex(), key.fingerprint, key.reveal().split("-")[3])
    assert not any(secret.encode() in shown for secret in secrets)
    assert len({soft_binding_value(each, payload) for each in (key, other_key) for payload in (b"1", b"2")}) == 4


def test_photograph_is_signed_as_opened_not_as_generated(save):
    content = save()
    state, assertions = read_manifest(content)
    actions = [action["action"] for action in assertions["c2pa.actions.v2"]["actions"]]
    assert (state, actions) == ("Trusted", ["c2pa.opened", "c2pa.watermarked.bound"])
    assert GENERATED.encode() not in content


def test_changed_pixels_invalidate_the_manifest(save):
    content = bytearray(save(format="jpeg", generated=True))
    content[-100] ^= 1
    assert read_manifest(content)[0] == "Invalid"


def test_unmarked_picture_is_not_signed(save, photo):
    with pytest.raises(MarkNotFoundError):
        save(image=photo.resize((128, 128)))


@pytest.mark.parametrize(
    "generate",
    [
        lambda: ec.generate_private_key(ec.SECP384R1()),
        lambda: rsa.generate_private_key(65537, 2048),
        ed25519.Ed25519PrivateKey.generate,
    ],
    ids=["P-384", "RSA", "Ed25519"],
)
def test_other_kinds_of_key_from_files(generate, save, tmp_path):
    private = generate()
    (tmp_path / "chain.pem").write_bytes(certificate(private))
    (tmp_path / "private.pem").write_bytes(pem(private, b"word"))
    signer = Signer(tmp_path / "chain.pem", str(tmp_path / "private.pem"), password=b"word")
    assert read_manifest(save(signer, generated=True))[0] == "Trusted"


@pytest.mark.parametrize(
    ("chain", "private", "cause"),
    [
        (b"junk", pem(PRIVATE), "certificates are not"),
        (CHAIN, pem(PRIVATE, b"word"), "password"),
        (ROOT, pem(PRIVATE), "does not belong"),
        (CHAIN, pem(ec.generate_private_key(ec.SECP256K1())), "none of them"),
        (CHAIN, "missing.pem", "Cannot read"),
        (certificate(PRIVATE, days=-1), pem(PRIVATE), "Cannot sign"),
    ],
    ids=["junk", "password", "mismatch", "curve", "missing", "expired"],
)
def test_unfit_credentials(chain, private, cause, save):
    with pytest.raises(SigningError, match=cause):
        save(Signer(chain, private))


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_without_the_extra_the_module_loads_and_signing_says_what_to_install(monkeypatch):
    for name in [name for name in sys.modules if name.startswith(("c2pa", "cryptography"))]:
        monkeypatch.setitem(sys.modules, name, None)
    module = runpy.run_module(Signer.__module__)
    with pytest.raises(module["SigningError"], match=r"pip install '\.\[c2pa\]'"):
        module["Signer"]("chain.pem", "private.pem")


def test_private_key_stays_out_of_reprs_and_pickles():
    signer = Signer(CHAIN.decode(), pem(PRIVATE).decode())
    assert "PRIVATE KEY" not in repr(vars(signer))
    with pytest.raises(TypeError):
        pickle.dumps(signer)


def test_a_timestamp_authority_that_fails_stops_the_save(save):
    requests = []

    class Authority(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_error(503)

    with HTTPServer(("127.0.0.1", 0), Authority) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            with pytest.raises(SigningError, match=r"(?i)time ?stamp|503"):
                save(Signer(CHAIN, pem(PRIVATE), timestamp_url=f"http://127.0.0.1:{server.server_port}"))
        finally:
            server.shutdown()
    assert requests
