"""The codecs, the caches, the download and the grain pipeline."""

import functools
import http.server
import io
import multiprocessing
import re
import shutil
import threading
from pathlib import Path

import av
import numpy as np
import pytest

from cisod_jax import InputError
from cisod_jax.data import codecs, pipeline
from cisod_jax.data.codecs import HEVC
from cisod_jax.data.compressed import CompressedSet, TrainingSet
from cisod_jax.data.layouts import find_pairs
from cisod_jax.data.prepared import PreparedSet
from cisod_jax.data.samples import FolderSet
from cisod_jax.data.scenes import draw_scene, write_scenes
from cisod_jax.data.sources import Sources
from cisod_jax.io import images
from cisod_jax.io.masks import read_map

PHOTO = draw_scene(np.random.default_rng(0), 128)[0]


def headers(bitstream, codec="hevc"):
    """The syntax elements of a bitstream, as FFmpeg's own parser reads them."""
    av.logging.set_level(av.logging.INFO)
    with av.logging.Capture() as log, av.open(io.BytesIO(bitstream), format=codec) as container:
        tracer = av.BitStreamFilterContext("trace_headers", container.streams.video[0])
        for packet in container.demux():
            tracer.filter(packet)
    av.logging.set_level(None)
    return {name: int(value) for *_, line in log for name, value in re.findall(r"(\w+) +[01]+ = (-?\d+)", line)}


@pytest.mark.parametrize("qp", [22, 27, 32, 37, 42, 51])
def test_the_bitstream_carries_the_requested_qp(qp):
    bitstream = HEVC.encode(PHOTO, qp)
    found = headers(bitstream)
    assert 26 + found["init_qp_minus26"] + found["slice_qp_delta"] == qp
    assert found["cu_qp_delta_enabled_flag"] == 0, "blocks could depart from the slice's QP"
    assert (found["slice_type"], found["chroma_format_idc"], found["bit_depth_luma_minus8"]) == (2, 1, 0)
    assert b"x265" not in bitstream


def test_h264_carries_the_requested_qp_and_no_banner():
    bitstream = codecs.CODECS["h264"].encode(PHOTO, 37)
    found = headers(bitstream, "h264")
    assert 26 + found["pic_init_qp_minus26"] + found["slice_qp_delta"] == 37
    assert b"x264" not in bitstream


@pytest.mark.parametrize("codec", codecs.CODECS.values(), ids=codecs.CODECS)
def test_damage_grows_along_each_ladder_and_is_reproducible(codec):
    bitstreams = [codec.encode(PHOTO, setting) for setting in codec.ladder[::2]]
    errors = [np.abs(codec.decode(bitstream) - PHOTO.astype(int)).mean() for bitstream in bitstreams]
    assert errors[0] < errors[1] < errors[2] < 15
    assert len(bitstreams[0]) > len(bitstreams[1]) > len(bitstreams[2])
    assert codec.encode(PHOTO, codec.ladder[0]) == bitstreams[0]


def test_prepared_data_is_reused_until_a_file_changes(tmp_path, monkeypatch):
    folder = tmp_path / "set"
    write_scenes(folder, 3, 64, seed=0)
    monkeypatch.setattr("cisod_jax.data.prepared._SHARD", 2)

    def prepare():
        return PreparedSet("set", find_pairs(folder, "test"), 64, tmp_path / "cache")

    sample = prepare().read(1, ["clean"])
    assert list((tmp_path / "cache").rglob("*.array_record*"))
    np.testing.assert_array_equal(sample.photos["clean"], images.read_photo(folder / "images/0001.png"))
    with monkeypatch.context() as patch:
        patch.delattr(images, "read_photo")
        assert prepare().read(2, []).mask.tobytes() == read_map(folder / "masks/0002.png").tobytes()
    images.write_png(folder / "masks/0001.png", 255 - sample.mask)
    np.testing.assert_array_equal(prepare().read(1, []).mask, 255 - sample.mask)


@pytest.mark.parametrize("pattern", ["*.array_record*", "dataset_info.json", "features.json"])
@pytest.mark.parametrize("how", ["cut short", "overwritten"])
def test_damaged_prepared_data_is_named_and_then_made_anew(pattern, how, scenes, tmp_path):
    def read_all():
        prepared = PreparedSet("set", find_pairs(scenes, "test")[:3], 64, tmp_path)
        return [prepared.read(index, ["clean"]).photos["clean"] for index in range(3)]

    expected, (path,) = read_all(), tmp_path.rglob(pattern)
    content = path.read_bytes()
    inverted = bytes(255 - x for x in content[200:250])  # Zeros might fall on a mask's own, and change nothing.
    path.write_bytes(content[:100] if how == "cut short" else content[:200] + inverted + content[250:])
    with pytest.raises(InputError, match="was damaged"):
        read_all()
    np.testing.assert_array_equal(read_all(), expected)


def test_a_picture_is_encoded_once_unless_its_entry_is_damaged(scenes, tmp_path, encodings):
    data = CompressedSet(FolderSet("set", find_pairs(scenes, "test")[:3], 64), ["qp32", "jpeg_q20"], tmp_path)
    for index in range(3):
        data.read(index, data.levels)
    assert sorted(encodings) == [20] * 3 + [32] * 3
    photos = data.read(1, data.levels).photos
    assert len(encodings) == 6
    np.testing.assert_array_equal(photos["qp32"], HEVC.decode(HEVC.encode(photos["clean"], 32)))
    for entry in filter(Path.is_file, tmp_path.rglob("*")):
        entry.write_bytes(entry.read_bytes()[:-9])
    np.testing.assert_equal(data.read(1, data.levels).photos, photos)
    assert len(encodings) == 8


def test_a_training_set_keeps_what_it_decoded_unless_that_is_damaged(scenes, tmp_path, encodings):
    arguments = FolderSet("set", find_pairs(scenes, "test")[:6], 64), ["qp32", "jpeg_q20"]

    def read_all(data):
        return [vars(data.read(index, data.levels)) for index in range(6)]

    expected = read_all(CompressedSet(*arguments, tmp_path / "plain", 0))
    data = TrainingSet(*arguments, tmp_path / "kept", 0)
    data.encode(range(6))
    shutil.rmtree(tmp_path / "kept/bitstreams")
    encodings.clear()
    np.testing.assert_equal(read_all(data), expected)
    assert not encodings
    entry = next(filter(Path.is_file, (tmp_path / "kept").rglob("*")))
    entry.write_bytes(entry.read_bytes()[9:])
    np.testing.assert_equal(read_all(data), expected)
    assert len(encodings) == 1


def test_training_levels_are_spread_evenly_and_follow_the_seed(tmp_path):
    levels = ["qp22", "qp42", "webp_q5"]
    sets = [CompressedSet(FolderSet("", [], 64), levels, tmp_path, seed) for seed in (0, 1)]
    first, second = ([data.true_level(str(n), "qp_random") for n in range(900)] for data in sets)
    assert all(250 < first.count(level) < 350 for level in levels)
    assert first != second


def test_the_clean_share_is_spared_compression(scenes, tmp_path):
    data = CompressedSet(FolderSet("scenes", find_pairs(scenes, "train"), None), ["jpeg_q5"], tmp_path, 0)
    (batch,) = pipeline.batches(data, data.levels, 400, 0, 0, 1, clean_share=0.25)
    assert 70 < (batch["clean"] == batch["qp_random"]).all((1, 2, 3)).sum() < 130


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
    fewer, same = pipeline.hold_out([data], 300, 5)
    assert (fewer.names, same.names) == (training.names[:5], validation.names)


def test_duts_is_downloaded_once_and_never_taken_when_cut_short(scenes, tmp_path, monkeypatch):
    for role, name in (("images", "DUTS-TR-Image"), ("masks", "DUTS-TR-Mask")):
        shutil.copytree(scenes / role, tmp_path / "DUTS-TR" / name)
    shutil.make_archive(tmp_path / "DUTS-TR", "zip", tmp_path, "DUTS-TR")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        sources = Sources(tmp_path / "cache", f"http://127.0.0.1:{server.server_port}")
        try:
            with monkeypatch.context() as patch, pytest.raises(InputError, match="would unpack to"):
                patch.setattr("cisod_jax.data.sources._MOST_UNPACKED", 1000)
                sources.find(["duts"], "train")
            whole = (tmp_path / "DUTS-TR.zip").read_bytes()
            (tmp_path / "DUTS-TR.zip").write_bytes(whole[: len(whole) // 2])
            with pytest.raises(InputError, match="cannot download and unpack"):
                sources.find(["duts"], "train")
            (tmp_path / "DUTS-TR.zip").write_bytes(whole)
            first = sources.find(["duts"], "train")
            with pytest.raises(InputError, match=r"cannot download .*DUTS-TE\.zip"):
                sources.find(["duts"], "test")
        finally:
            server.shutdown()
    assert len(first["DUTS-TR"]) == 30
    assert Path(first["DUTS-TR"][0].image).read_bytes() == (scenes / "images/0000.png").read_bytes()
    assert sources.find(["duts"], "train") == first


def test_worker_processes_give_the_batches_of_threads(scenes, tmp_path, monkeypatch):
    data = TrainingSet(PreparedSet("set", find_pairs(scenes, "train"), 64, tmp_path), ["qp32"], tmp_path, seed=0)
    arguments = data, data.levels, 4, 0, 2, 9
    expected = list(pipeline.batches(*arguments))
    monkeypatch.setattr("jax.default_backend", lambda: "gpu")
    monkeypatch.setattr(pipeline, "_WORTH_WORKERS", 0)
    monkeypatch.setattr(pipeline, "_MOST_WORKERS", 2)
    batches = pipeline.batches(*arguments)
    first = next(batches)
    assert multiprocessing.active_children()
    np.testing.assert_equal([first, *batches], expected)
