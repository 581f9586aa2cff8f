"""No route around an attached pipeline gives an unmarked picture silently."""

import asyncio
import copy
import gc
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import diffusers
import pytest
import torch

from filmcam_hf.pipelines import UnmarkedDecodeError, attach, detach, unmarked

LATENTS = torch.zeros(1, 4, 4, 4)


def refused():
    return pytest.raises(UnmarkedDecodeError, match=r"attach\(\)")


@pytest.fixture
def attached(tiny, marker, key):
    pipe, run = tiny("sd")
    return attach(pipe, key, "guarded", marker=marker), run


@pytest.mark.parametrize("name", ["sd", "ddpm", "kandinsky"])
@pytest.mark.parametrize("route", ["from_pipe", "components", "own class"])
def test_a_pipeline_that_shares_components_raises_until_attached(name, route, tiny, marker, key, read):
    pipe, run = tiny(name)
    kind = type(pipe)
    attach(pipe, key, marker=marker)
    if route == "from_pipe":
        other = kind.from_pipe(pipe)
    else:
        other = (kind if route == "components" else type(pipe))(**pipe.components)
    with refused():
        run(other)
    assert read(run(attach(other, key, "other", marker=marker)).images) == ["other"]


@pytest.mark.parametrize("name", ["sd", "flux"])
def test_a_derived_pipeline_stops_at_its_first_step_even_with_another_decoder(name, tiny, marker, key, read):
    pipe, run = tiny(name)
    kind = type(pipe)
    other = kind.from_pipe(attach(pipe, key, marker=marker), vae=tiny(name)[0].vae)
    with refused():
        run(other, callback_on_step_end=lambda *_: pytest.fail("a step was made"))
    assert torch.equal(run(other, output_type="latent").images, run(output_type="latent").images)
    assert read(run(attach(other, key, "other", marker=marker)).images) == ["other"]


def test_a_loop_by_hand_can_use_the_denoiser(attached):
    assert attached[0].unet(LATENTS, 1, torch.zeros(1, 2, 8)).sample.shape == LATENTS.shape


def test_guard_outlives_the_pipeline(tiny, marker, key):
    vae = attach(tiny("sd")[0], key, marker=marker).vae
    gc.collect()
    with refused():
        vae.decode(LATENTS)


def test_inner_stage_of_a_combined_pipeline_raises(tiny, marker, key):
    pipe, _ = tiny("combined")
    attach(pipe, key, marker=marker)
    with refused():
        tiny("kandinsky")[1](pipe.decoder_pipe)


@pytest.mark.parametrize("method", ["decode", "tiled_decode", "decoder"])
def test_decoding_by_hand_needs_the_scope(method, attached):
    decode = getattr(attached[0].vae, method)
    with unmarked():
        assert decode(LATENTS)[0].shape[-1] == 32
    with refused():
        decode(LATENTS)


def test_scope_suspends_marking(attached, marker, key, read):
    _, run = attached
    with unmarked():
        assert not marker.decode(run().images[0], key)
    assert read(run().images) == ["guarded"]


def test_scope_does_not_reach_other_threads_or_later_tasks(attached, read):
    pipe, run = attached

    async def generate():
        return run().images

    async def outlive_the_scope():
        with unmarked():
            task = asyncio.create_task(generate())
        return await task

    assert read(asyncio.run(outlive_the_scope())) == ["guarded"]
    with unmarked(), ThreadPoolExecutor(1) as pool, refused():
        pool.submit(pipe.vae.decode, LATENTS).result()


def test_previews_work_while_other_threads_stay_refused(attached, read):
    pipe, run = attached
    previews, errors = [], []

    def decode_elsewhere():
        with refused() as caught:
            pipe.vae.decode(LATENTS)
        errors.append(caught.value)

    def preview(pipe, step, timestep, tensors):
        previews.append(pipe.vae.decode(tensors["latents"]).sample.shape)
        thread = threading.Thread(target=decode_elsewhere)
        thread.start()
        thread.join()
        return tensors

    assert read(run(callback_on_step_end=preview).images) == ["guarded"]
    assert (previews, len(errors)) == ([(1, 3, 192, 192)], 1)


def test_a_failed_call_leaves_the_guard_closed(attached):
    pipe, run = attached
    with pytest.raises(ZeroDivisionError):
        run(callback_on_step_end=lambda *_: 1 / 0)
    with refused():
        pipe.vae.decode(LATENTS)


def test_detach_keeps_the_guard_of_a_pipeline_that_shares_the_decoder(attached, marker, key, read):
    first, run = attached
    second = attach(diffusers.StableDiffusionPipeline.from_pipe(first), key, "second", marker=marker)
    detach(first)
    with refused():
        run(first)
    assert read(run(second).images) == ["second"]
    detach(second)
    assert not marker.decode(run(first).images[0], key)


def test_a_replaced_decoder_is_guarded_and_both_are_released(attached, tiny):
    pipe, _ = attached
    old, pipe.vae = pipe.vae, tiny("sd")[0].vae
    for vae in (old, pipe.vae):
        with refused():
            vae.decode(LATENTS)
    detach(pipe)
    assert all(vae.decode(LATENTS).sample.shape[-1] == 32 for vae in (old, pipe.vae))


@pytest.mark.parametrize("attach_first", [True, False])
def test_compiled_decoder_marks_and_stays_guarded(attach_first, tiny, marker, key, read):
    pipe, run = tiny("sd")
    torch.compiler.reset()
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    if attach_first:
        attach(pipe, key, "compiled", marker=marker)
    pipe.unet = torch.compile(pipe.unet, backend="eager", fullgraph=True)
    pipe.vae.decode = torch.compile(pipe.vae.decode, backend=backend, fullgraph=True)
    run()
    attach(pipe, key, "compiled", marker=marker)
    compiled = len(graphs)
    assert read([run().images[0], run(seed=1).images[0]]) == ["compiled"] * 2
    assert len(graphs) == compiled > 0
    with refused():
        run(diffusers.StableDiffusionPipeline(**pipe.components, requires_safety_checker=False))
    # With fullgraph, torch reports the error inside one of its own.
    with pytest.raises(Exception, match=r"UnmarkedDecodeError|attach\(\)"):
        pipe.vae.decode(LATENTS)
    assert not marker.decode(run(detach(pipe)).images[0], key)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_goes_on_marking_after_the_original_is_detached(duplicate, attached, read):
    pipe, run = attached
    twin = duplicate(pipe)
    detach(pipe)
    assert read(run(twin).images) == ["guarded"]
    with refused():
        twin.vae.decode(LATENTS)


def test_pickles_and_saved_folders_hold_no_key_or_payload(attached, marker, key, read, tmp_path):
    pipe, run = attached
    pipe.save_pretrained(tmp_path)
    pickled = pickle.dumps(pipe)
    stored = b"".join([pickled, repr(vars(pipe)).encode(), *(f.read_bytes() for f in tmp_path.rglob("*.*"))])
    secret = key.reveal().split("-")[3]
    assert not any(trace in stored for trace in (secret.encode(), bytes.fromhex(secret), b"guarded"))

    restored = pickle.loads(pickled)
    with refused():
        run(restored)
    assert read(run(attach(restored, key, "again", marker=marker)).images) == ["again"]
    assert not marker.decode(run(detach(restored)).images[0], key)
