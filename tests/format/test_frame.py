from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filmcam_hf.errors import PayloadError
from filmcam_hf.format.frame import Frame, pack_payload

payloads = st.binary(max_size=32) | st.text(max_size=8) | st.uuids() | st.uuids().map(str)
frames = st.builds(
    Frame, payloads.map(pack_payload), st.binary(min_size=3, max_size=3), st.integers(0, 15), st.booleans()
)


@given(frames)
def test_a_frame_opens_only_for_its_key_and_embedder(key, other_key, frame):
    sealed = frame.seal(key, b"embedder")
    assert len(sealed) == 10 + min(size for size in (8, 16, 32) if size >= len(frame.payload.data))
    assert Frame.open(sealed, key, b"embedder") == frame
    assert Frame.open(sealed, other_key, b"embedder") is None
    assert Frame.open(sealed, key, b"another") is None


@given(frames, st.data())
def test_one_flipped_bit_is_refused(key, frame, data):
    sealed = bytearray(frame.seal(key, b""))
    sealed[data.draw(st.integers(0, len(sealed) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    assert Frame.open(bytes(sealed), key, b"") is None


def test_the_payload_is_encrypted_afresh_for_each_nonce(key):
    first, second = (Frame(pack_payload(b"A" * 32), bytes([n] * 3), 4, False).seal(key, b"") for n in (0, 1))
    assert b"AAA" not in first
    assert sum(a == b for a, b in zip(first, second, strict=True)) < 4


@given(st.uuids(), st.sampled_from([str.lower, str.upper]))
def test_a_uuid_string_takes_16_bytes_and_comes_back_the_same(uuid, case):
    packed = pack_payload(case(str(uuid)))
    assert (len(packed.data), packed.text, packed.uuid) == (16, case(str(uuid)), uuid)


@pytest.mark.parametrize("payload", [b"x" * 33, "é" * 17, "\ud800", 17, "aB" + str(UUID(int=0))[2:]])
def test_a_payload_that_cannot_be_carried_whole_is_refused(payload):
    with pytest.raises(PayloadError):
        pack_payload(payload)
