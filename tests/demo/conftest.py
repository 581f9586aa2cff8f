from contextlib import ExitStack
from dataclasses import dataclass

import pytest

gradio = pytest.importorskip("gradio")


@dataclass
class Site:
    page: gradio.Blocks
    address: str
    cache: object


@pytest.fixture(scope="module")
def host(marker, tmp_path_factory):
    """Starts demos on loopback, with a fresh folder for uploads."""
    from filmcam_hf.demo import build_demo, launch

    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        cache = tmp_path_factory.mktemp("uploads")
        patch.setenv("GRADIO_TEMP_DIR", str(cache))

        def start(**options):
            page = build_demo(marker, **options)
            stack.callback(page.close, verbose=False)
            return Site(page, launch(page), cache)

        yield start


@pytest.fixture(scope="module")
def site(host):
    return host()


@pytest.fixture
def picture(photo, tmp_path):
    photo.resize((256, 256)).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"
