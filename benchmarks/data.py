"""Preparing a training set, and the input pipeline alone, against the usual loops over files."""

import functools
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from timing import Contender, Row, in_turns, one_core, subset

from cisod_jax.data.layouts import find_pairs

_IMAGES, _BATCH, _STEPS = 1000, 12, 150


def read(*paths):
    return [np.array(Image.open(path).convert(mode).resize((256, 256), Image.BILINEAR)) for path, mode in paths]


def our_preparation(pairs):
    from cisod_jax.data.prepared import PreparedSet

    def run():
        with tempfile.TemporaryDirectory() as cache:
            PreparedSet("data", pairs, 256, Path(cache))

    return run


def plain_preparation(pairs):
    def run():
        with tempfile.TemporaryDirectory() as cache:
            for pair in pairs:
                np.savez(f"{cache}/{pair.name}", *read((pair.image, "RGB"), (pair.mask, "L")))

    return run


def our_pipeline(pairs, levels, scratch):
    from cisod_jax.data import codecs, compressed, pipeline, prepared

    data = prepared.PreparedSet("data", pairs, 256, scratch)
    data = compressed.TrainingSet(data, codecs.HEVC.levels(codecs.HEVC.ladder), scratch, seed=0)
    data.encode(range(len(pairs)))
    for index in range(len(pairs) if "qp_random" in levels else 0):  # For the peer.
        Image.fromarray(data.read(index, levels).photos["qp_random"]).save(scratch / f"{pairs[index].name}.png")
    return one_core()(lambda: sum(1 for _ in pipeline.batches(data, levels, _BATCH, 0, 0, _STEPS)))


def pytorch_pipeline(pairs, levels, scratch):
    import torch

    class Files(torch.utils.data.Dataset):
        def __getitem__(self, index):
            damaged = [(scratch / f"{pairs[index].name}.png", "RGB")] * ("qp_random" in levels)
            return read((pairs[index].image, "RGB"), (pairs[index].mask, "L"), *damaged)

    torch.set_num_threads(1)
    order = np.random.default_rng(0).integers(len(pairs), size=_BATCH * _STEPS)
    return one_core()(lambda: sum(1 for _ in torch.utils.data.DataLoader(Files(), _BATCH, sampler=order)))


def rows(options):
    def race(*builders):
        with Contender(builders[0]) as ours, Contender(builders[1]) as peer:
            ours.built.result(), peer.built.result()
            return in_turns(options.rounds, ours.turn, peer.turn)

    pairs = find_pairs(subset(find_pairs(options.data, "test"), _IMAGES, options.scratch / "data"), "test")
    ours, peer = race(*(functools.partial(build, pairs) for build in (our_preparation, plain_preparation)))
    yield Row(f"Preparing {_IMAGES} images", ours, "A loop on one core", peer)
    for stage, levels in (("teacher", ["clean"]), ("student", ["clean", "qp_random"])):
        builders = (functools.partial(x, pairs[::2], levels, options.scratch) for x in (our_pipeline, pytorch_pipeline))
        ours, peer = race(*builders)
        work, rate = f"The {stage}'s pipeline, {_BATCH * _STEPS} samples, one core", _BATCH * _STEPS / ours.seconds
        yield Row(work, ours, "PyTorch's DataLoader on files", peer, f"{rate:.0f} samples a second")
