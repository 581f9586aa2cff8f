import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filmcam_hf.format import polar

messages = st.sampled_from([18, 26, 42]).flatmap(lambda size: st.binary(min_size=size, max_size=size))


def received(message, snr, rng):
    return polar.encode(message) * np.sqrt(snr / polar.SYMBOLS) + rng.standard_normal(polar.SYMBOLS)


@given(messages, st.integers(0, 2**32), st.sampled_from([1e-6, 1.0, 1e6]), st.sampled_from([1, 4]))
def test_a_noisy_word_decodes_at_any_scale(message, seed, scale, width):
    soft = received(message, 1500, np.random.default_rng(seed))
    assert polar.decode(soft * scale, len(message), width)[0] == message


def test_a_list_reads_words_that_the_plain_decoder_loses():
    rng = np.random.default_rng(0)
    words = [(message := rng.bytes(26), received(message, 400, rng)) for _ in range(30)]
    plain, listed = (sum(message in polar.decode(soft, 26, width) for message, soft in words) for width in (1, 64))
    assert plain < 18 and listed > 23


@pytest.mark.filterwarnings("error")
def test_blank_symbols_give_no_nan():
    assert [len(word) for word in polar.decode(np.zeros(polar.SYMBOLS, np.float32), 26, 4)] == [26] * 4
