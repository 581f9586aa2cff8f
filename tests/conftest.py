import pytest
import skimage.data
from hypothesis import settings
from PIL import Image

from filmcam_hf import Key, Watermarker

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def marker():
    return Watermarker.from_pretrained()


@pytest.fixture(scope="session")
def key():
    return Key(bytes(range(32)))


@pytest.fixture(scope="session")
def other_key():
    return Key(bytes(range(100, 132)))


@pytest.fixture
def photo():
    return Image.fromarray(skimage.data.astronaut())
