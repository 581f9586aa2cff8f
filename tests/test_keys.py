import copy
import hashlib
import hmac
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filmcam_hf import Key
from filmcam_hf.errors import InvalidKeyError

keys = st.binary(min_size=32, max_size=32).map(Key)


def test_a_saved_key_is_private_and_never_overwritten(tmp_path, key, other_key):
    key.save(path := tmp_path / "new" / "a.key")
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(InvalidKeyError, match="never overwritten"):
        other_key.save(path)
    assert Key.load(path) == key != other_key


@given(keys, st.sampled_from(["{}", " {} \r\n", '"{}"', "# ours\n\n{}  # of 2027\n"]), st.booleans())
def test_text_round_trips_as_people_type_it(key, layout, upper):
    text = layout.format(key.reveal())
    assert Key.parse(text.upper() if upper else text) == key


@given(keys, st.data())
def test_any_changed_or_lost_character_is_refused_without_echo(key, data):
    text = key.reveal()
    at = data.draw(st.integers(0, len(text) - 1))
    typo = data.draw(st.sampled_from(["", *"0123456789abcdef"]).filter(lambda character: character != text[at]))
    with pytest.raises(InvalidKeyError) as error:
        Key.parse(text[:at] + typo + text[at + 1 :])
    assert text[20:30] not in str(error.value) and text[60:70] not in str(error.value)


@given(st.text())
def test_other_text_is_refused(text):
    with pytest.raises(InvalidKeyError):
        Key.parse(text)


def test_a_file_from_notepad_loads(tmp_path, key):
    (path := tmp_path / "a.key").write_text(key.reveal() + "\r\n", encoding="utf-8-sig")
    assert Key.load(path) == key


@pytest.mark.parametrize(("content", "cause"), [(b"\x89PNG\xff", "not a whole key"), (b"x" * 5000, "not a key file")])
def test_other_files_are_refused(tmp_path, content, cause):
    (path := tmp_path / "a.key").write_bytes(content)
    with pytest.raises(InvalidKeyError, match=cause):
        Key.load(path)


def test_the_environment_holds_the_text_of_a_key(monkeypatch, key):
    monkeypatch.delenv("FILMCAM_KEY", raising=False)
    with pytest.raises(InvalidKeyError, match="FILMCAM_KEY is not set"):
        Key.from_env()
    monkeypatch.setenv("FILMCAM_KEY", key.reveal())
    assert Key.from_env() == key


def test_the_secret_does_not_leak(key):
    secret = key.reveal().split("-")[3]
    with pytest.raises(InvalidKeyError) as error:
        Key.load(key.reveal())
    assert secret[:16] not in f"{key} {key!r} {error.value}"
    with pytest.raises(InvalidKeyError, match="pickled"):
        pickle.dumps(key)
    assert copy.deepcopy(key) == key


def test_derived_keys_are_repeatable_and_distinct(key, other_key):
    assert key.derive("a") == key.derive("a")
    family = [key, key.derive("a"), key.derive("b"), key.derive("a").derive("b"), other_key.derive("a")]
    assert len({each.fingerprint for each in family}) == 5


def test_a_stream_is_the_documented_function(key):
    seed = hmac.digest(bytes(range(32)), b"\0\0\0\2ab\0\0\0\1c", "sha256")
    assert key.stream(40, "ab", b"c") == hashlib.shake_256(seed).digest(40) != key.stream(40, "a", "bc")


def test_both_spellings_of_an_accent_derive_one_key(key):
    assert key.derive("Caf\u00e9") == key.derive("Cafe\u0301") != key.derive("Cafe")
    with pytest.raises(InvalidKeyError, match="Unicode"):
        key.derive("\ud800")
