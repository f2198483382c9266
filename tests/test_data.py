"""HEVC, the TFDS cache, the download and the grain pipeline."""

import functools
import http.server
import io
import re
import shutil
import threading

import av
import numpy as np
import pytest

from cisod_jax import InputError, images
from cisod_jax.data import hevc, pipeline
from cisod_jax.data.layouts import find_pairs
from cisod_jax.data.prepared import Preparation, PreparedSet
from cisod_jax.data.samples import FolderSet
from cisod_jax.data.scenes import draw_scene, write_scenes
from cisod_jax.data.sources import Sources

PHOTO = draw_scene(np.random.default_rng(0), 128)[0]


def headers(bitstream):
    """The syntax elements of a bitstream, as FFmpeg's own parser reads them."""
    av.logging.set_level(av.logging.INFO)
    with av.logging.Capture() as log, av.open(io.BytesIO(bitstream), format="hevc") as container:
        tracer = av.BitStreamFilterContext("trace_headers", container.streams.video[0])
        for packet in container.demux():
            tracer.filter(packet)
    av.logging.set_level(None)
    return {name: int(value) for *_, line in log for name, value in re.findall(r"(\w+) +[01]+ = (-?\d+)", line)}


@pytest.mark.parametrize("qp", [22, 27, 32, 37, 42, 51])
def test_the_bitstream_carries_the_requested_qp(qp):
    bitstream = hevc.encode(PHOTO, qp)
    found = headers(bitstream)
    assert 26 + found["init_qp_minus26"] + found["slice_qp_delta"] == qp
    assert found["cu_qp_delta_enabled_flag"] == 0, "blocks could depart from the slice's QP"
    assert (found["slice_type"], found["chroma_format_idc"], found["bit_depth_luma_minus8"]) == (2, 1, 0)
    assert b"x265" not in bitstream


def test_damage_grows_with_the_qp():
    errors = [np.abs(hevc.decode(hevc.encode(PHOTO, qp)) - PHOTO.astype(int)).mean() for qp in (12, 32, 47)]
    assert errors == sorted(errors)
    assert errors[0] < 4


def test_the_cache_is_reused_until_a_file_or_a_setting_changes(tmp_path, monkeypatch):
    folder, encoded, encode = tmp_path / "set", [], hevc.encode
    write_scenes(folder, 3, 64, seed=0)
    monkeypatch.setattr("cisod_jax.data.prepared._SHARD", 2)
    monkeypatch.setattr(hevc, "encode", lambda photo, qp: encoded.append(qp) or encode(photo, qp))

    def prepare(qp):
        encoded.clear()
        return PreparedSet("set", find_pairs(folder, "test"), Preparation(64, (qp,)), tmp_path / "cache")

    sample, photo = prepare(32).read(1, ["clean", "qp32"]), images.read_photo(folder / "images/0001.png")
    assert encoded == [32] * 3
    assert list((tmp_path / "cache").rglob("*.array_record*"))
    np.testing.assert_array_equal(sample.photos["clean"], photo)
    np.testing.assert_array_equal(sample.photos["qp32"], hevc.decode(encode(photo, 32)))
    assert prepare(32).read(2, []).mask.tobytes() == images.read_map(folder / "masks/0002.png").tobytes()
    assert encoded == []
    prepare(37)
    assert encoded == [37] * 3
    images.write_png(folder / "masks/0001.png", 255 - sample.mask)
    np.testing.assert_array_equal(prepare(32).read(1, []).mask, 255 - sample.mask)


def test_training_qps_are_spread_evenly_and_follow_the_seed():
    first, second = ([Preparation(64, (22, 32, 42), s).qps_of(str(n))["qp_random"] for n in range(900)] for s in (0, 1))
    assert all(250 < first.count(qp) < 350 for qp in (22, 32, 42))
    assert first != second


def test_a_batch_depends_on_its_step_alone_and_flips_masks_with_photos(scenes):
    data = FolderSet("scenes", find_pairs(scenes, "train"), None)
    whole, resumed = (list(pipeline.batches(data, ["clean"], 4, 0, start, 20)) for start in (0, 13))
    assert len(whole) == 20
    np.testing.assert_equal(resumed, whole[13:])

    samples = [data.read(index, ["clean"]) for index in range(30)]
    known = {
        (sample.photos["clean"][:, ::flip].tobytes(), sample.mask[:, ::flip].tobytes()): (sample.name, flip)
        for sample in samples
        for flip in (1, -1)
    }
    seen = [known[x.tobytes(), y.tobytes()] for b in whole for x, y in zip(b["clean"], b["mask"], strict=True)]
    names, flips = zip(*seen, strict=True)
    assert sorted(names[:30]) == sorted(names[30:60]) == data.names
    assert names[:30] != names[30:60]
    assert set(flips) == {1, -1}


def test_validation_images_are_never_trained_on(scenes):
    data = FolderSet("scenes", find_pairs(scenes, "train"), None)
    training, validation = pipeline.hold_out([data], 300)
    assert len(validation.names) == 3
    assert sorted(training.names + validation.names) == [f"scenes/{name}" for name in data.names]


def test_duts_is_downloaded_once(scenes, tmp_path):
    for role, name in (("images", "DUTS-TR-Image"), ("masks", "DUTS-TR-Mask")):
        shutil.copytree(scenes / role, tmp_path / "DUTS-TR" / name)
    shutil.make_archive(tmp_path / "DUTS-TR", "zip", tmp_path, "DUTS-TR")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        sources = Sources(tmp_path / "cache", f"http://127.0.0.1:{server.server_port}")
        try:
            first = sources.find(["duts"], "train")
            with pytest.raises(InputError, match=r"cannot download .*DUTS-TE\.zip"):
                sources.find(["duts"], "test")
        finally:
            server.shutdown()
    assert len(first["DUTS-TR"]) == 30
    assert first["DUTS-TR"][0].image.read_bytes() == (scenes / "images/0000.png").read_bytes()
    assert sources.find(["duts"], "train") == first
