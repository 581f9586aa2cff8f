"""The examples of docs/collections.md, each in a process of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

DOCUMENT = Path(__file__).parents[1] / "docs" / "collections.md"
DATASETS, RAY = re.findall(r"```python\n(.*?)```", DOCUMENT.read_text(encoding="utf-8"), re.DOTALL)
SIZES = {"first": (256, 256), "second": (320, 256), "third": (256, 384)}
OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: use loopback, and do not look for an outside address
}
# Ray's API server asks the cloud's metadata address who the provider is, whatever the settings, so it is not started.
LOCAL_RAY = """
import ray
ray._private.node.Node.start_api_server = lambda *arguments, **options: None
ray.init("local", num_cpus=2, num_gpus=0, resources={"TPU": 0}, include_dashboard=False, object_store_memory=10**8)
assert ray.util.get_node_ip_address() == "127.0.0.1"
"""


@pytest.fixture
def run_example(tmp_path, photo, key):
    (tmp_path / "photos").mkdir()
    for name, size in SIZES.items():
        photo.resize(size).save(tmp_path / "photos" / f"{name}.jpg")
    key.save(tmp_path / "secret.key")

    def run(code):
        (tmp_path / "example.py").write_text(code)
        done = subprocess.run(
            [sys.executable, "example.py"],
            cwd=tmp_path,
            env=os.environ | OFFLINE,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stderr

    return run


def test_datasets_map_marks_in_two_processes(run_example, tmp_path, marker, key):
    datasets = pytest.importorskip("datasets")
    run_example(DATASETS)
    rows = datasets.load_from_disk(str(tmp_path / "marked-dataset"))
    assert {marker.decode(row["image"], key).text: row["image"].size for row in rows} == SIZES


def test_ray_map_batches_marks_in_an_actor(run_example, tmp_path, marker, key):
    pytest.importorskip("ray.data")
    run_example(LOCAL_RAY + RAY)
    images = [Image.open(path) for path in (tmp_path / "marked-files").iterdir()]
    assert {marker.decode(image, key).text: image.size for image in images} == SIZES
