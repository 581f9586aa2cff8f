"""Payloads, keys and callbacks, for a pipeline and for one call."""

import asyncio
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from filmcam_hf.errors import ImageTooSmallError, InvalidKeyError, OptionError, PayloadError
from filmcam_hf.pipelines import attach


def must_not_start(*_):
    raise AssertionError("the generation started")


def test_default_payload_follows_the_seed(tiny, marker, key):
    pipe, run = tiny("sd")
    records = []
    attach(pipe, key, marker=marker, on_mark=lambda payload, index: records.append(payload))
    first, again, other = (run(seed=seed).images[0] for seed in (0, 0, 1))
    assert first == again
    assert records[0] == records[1] != records[2]
    assert [marker.decode(image, key).uuid for image in (first, again, other)] == records


def test_function_is_called_for_each_picture(tiny, marker, key, read):
    pipe, run = tiny("sd")
    records = []
    attach(pipe, key, uuid.uuid4, marker=marker, on_mark=lambda payload, index: records.append((payload, index)))
    images = run(num_images_per_prompt=2).images
    assert records == [(marker.decode(image, key).uuid, index) for index, image in enumerate(images)]
    assert records[0][0] != records[1][0]
    assert read(run(num_images_per_prompt=2, watermark_payload=lambda index: f"n{index}").images) == ["n0", "n1"]


def test_options_of_a_call_last_for_that_call(tiny, marker, key, other_key, read):
    pipe, run = tiny("sd")
    attach(pipe, key, "usual", marker=marker)
    images = run(num_images_per_prompt=2, watermark_key=other_key, watermark_payload=["a", "b"]).images
    assert read(images, other_key) == ["a", "b"]
    assert not marker.decode(images[0], key)
    assert read(run().images) == ["usual"]


def test_strength_of_a_call(tiny, marker, key):
    pipe, run = tiny("sd")
    cover = run().images[0]
    attach(pipe, key, "loud", marker=marker)
    assert run(watermark_strength="robust").images[0].tobytes() == (
        marker.embed(cover, key, "loud", strength="robust").tobytes()
    )


@pytest.mark.parametrize("driver", ["threads", "tasks"])
def test_overlapping_calls_do_not_mix(driver, tiny, marker, key, read):
    pipe, run = tiny("sd")
    attach(pipe, key, marker=marker)
    tenants = ["ash", "birch", "cedar"]
    all_inside = threading.Barrier(len(tenants), timeout=120)

    def meet(*_):
        all_inside.wait()
        return {}

    def serve(name):
        return run(watermark_key=key.derive(name), watermark_payload=name, callback_on_step_end=meet).images

    async def serve_all():
        return await asyncio.gather(*(asyncio.to_thread(serve, name) for name in tenants))

    with ThreadPoolExecutor(len(tenants)) as pool:
        results = list(pool.map(serve, tenants)) if driver == "threads" else asyncio.run(serve_all())
    assert [read(images, key.derive(name))[0] for name, images in zip(tenants, results, strict=True)] == tenants


def test_call_fails_if_on_mark_does(tiny, marker, key):
    pipe, run = tiny("sd")
    attach(pipe, key, marker=marker, on_mark=lambda payload, index: {}["database"])
    with pytest.raises(KeyError, match="database"):
        run()


@pytest.mark.parametrize("payload", [["only one"], lambda index: None if index else "fine"])
def test_a_batch_that_fails_leaves_no_record(payload, tiny, marker, key):
    pipe, run = tiny("sd")
    records = []
    attach(pipe, key, marker=marker, on_mark=lambda *record: records.append(record))
    with pytest.raises(PayloadError):
        run(num_images_per_prompt=2, watermark_payload=payload)
    assert records == []


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"watermark_payload": "x" * 33}, PayloadError),
        ({"watermark_payload": lambda a, b: "x"}, PayloadError),
        ({"watermark_key": None}, InvalidKeyError),
        ({"watermark_strength": "loud"}, OptionError),
        ({"watermark_on_mark": asyncio.sleep}, OptionError),
        ({"watermark_paylod": "x"}, OptionError),
        ({"payload": "x"}, OptionError),
        ({"height": 64, "width": 256}, ImageTooSmallError),
    ],
)
def test_bad_call_fails_before_generating(options, error, tiny, marker, key):
    pipe, run = tiny("sd")
    attach(pipe, key, marker=marker).unet.register_forward_pre_hook(must_not_start)
    with pytest.raises(error):
        run(**options)


def test_a_key_under_another_name_is_not_ignored(tiny, marker, key, other_key):
    pipe, run = tiny("sd")
    with pytest.raises(OptionError, match="watermark_key"):
        run(attach(pipe, key, marker=marker), key=other_key)


def test_small_default_or_input_size_fails_before_generating(tiny, marker, key, photo):
    for (pipe, run), options in (tiny("ddpm", 32), {}), (tiny("img2img"), {"image": photo.resize((64, 64))}):
        attach(pipe, key, marker=marker).unet.register_forward_pre_hook(must_not_start)
        with pytest.raises(ImageTooSmallError, match="unmarked"):
            run(**options)


def test_small_latents_pass_and_small_pictures_fail_late(tiny, marker, key, photo):
    pipe, run = tiny("sd")
    assert run(attach(pipe, key, marker=marker), height=64, width=64, output_type="latent").images.shape[-1] == 8
    pipe, run = tiny("upscaler")
    with pytest.raises(ImageTooSmallError):
        run(attach(pipe, key, marker=marker), image=photo.resize((8, 8)))


def test_bad_attach_leaves_the_pipeline_as_it_was(tiny, marker, key):
    pipe, run = tiny("sd")
    with pytest.raises(InvalidKeyError):
        attach(pipe, "secret", marker=marker)
    with pytest.raises(PayloadError):
        attach(pipe, key, "x" * 33, marker=marker)
    assert not marker.decode(run().images[0], key)
