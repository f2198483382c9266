"""Finding and pairing files. Their contents do not matter here."""

import os
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from cisod_jax import InputError
from cisod_jax.data.layouts import find_pairs
from cisod_jax.data.samples import names_of


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def found(root, split="train"):
    return [(os.path.relpath(pair.image, root), os.path.relpath(pair.mask, root)) for pair in find_pairs(root, split)]


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        ("DUTS-TR-Image", "DUTS-TR-Mask"),
        ("images", "ground_truth_mask"),
        ("DUT-OMRON-image", "pixelwiseGT-new-PNG"),
        ("imgs", "gt"),
        ("datasets/imgs/pascal", "datasets/masks/pascal"),
        ("RGB", "GT"),
        ("JPEGImages/480p/dog", "Annotations/480p/dog"),
        ("JPEGImages/bird", "GroundTruth/bird"),
        ("select_01/Imgs", "select_01/GT_object_level"),
        ("images", "masks"),
    ],
)
def test_public_layouts_with_the_litter_of_archives(images, masks, tmp_path):
    touch(tmp_path, f"{images}/a.1.JPG", f"{images}/a.2.jpg", f"{masks}/a.1.png", f"{masks}/a.2.png")
    touch(tmp_path, f"{images}/._a.1.JPG", f"{images}/Thumbs.db", f"{masks}/a.2.jpg", f"__MACOSX/{images}/a.jpg")
    assert found(tmp_path) == [(f"{images}/a.1.JPG", f"{masks}/a.1.png"), (f"{images}/a.2.jpg", f"{masks}/a.2.png")]


def test_clips_may_repeat_frame_names(tmp_path):
    touch(tmp_path, *(f"{clip}/{name}" for clip in "ab" for name in ("Imgs/0.png", "GT_object_level/0.png")))
    assert [pair.name for pair in find_pairs(tmp_path, "train")] == ["a/0", "b/0"]


@pytest.mark.parametrize("pattern", ["{}-images/{}.jpg {}-labels/{}.png", "{}/RGB/{}.jpg {}/GT/{}.png"])
def test_training_never_takes_the_test_part_beside_it(pattern, tmp_path):
    files = {split: tuple(pattern.format(*[split] * 4).split()) for split in ("train", "test")}
    touch(tmp_path, *files["train"], *files["test"])
    assert {split: found(tmp_path, split) for split in files} == {split: [pair] for split, pair in files.items()}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("images/a.jpg images/b.jpg masks/a.png masks/c.png", r"(?s)c\.png has no image.*b\.jpg has no mask"),
        ("images/a.jpg images/a.png masks/a.png", "share one"),
        ("images/a.jpg", "folder of masks"),
        ("a.jpg", "no image folder"),
        ("ECSSD/images/a.jpg ECSSD/gt/a.png HKU/imgs/a.jpg HKU/gt/a.png", "several data sets"),
    ],
)
def test_refusals_name_the_cause(files, message, tmp_path):
    touch(tmp_path, *files.split())
    with pytest.raises(InputError, match=message):
        find_pairs(tmp_path, "train")


def test_names_of_data_sets_are_distinct_and_safe_as_folder_names():
    paths = ["/a", "/b/a", "/b/c/..", "/d/test", "/e/test"]
    assert names_of([Path(path) for path in paths]) == ["a", "b/a", "b", "d/test", "e/test"]


@pytest.mark.parametrize("seed", range(40))
def test_random_names_pair_one_to_one_or_every_gap_is_named(seed, tmp_path):
    random, pieces = np.random.default_rng(seed), ["a", "B", " ", ".", "1", "é", "写真", "ё", "[x]", "*", ".png", "'"]
    stems = {"x" + "".join(random.choice(pieces, random.integers(4))) for _ in range(12)}
    expected = []
    for stem in sorted(stems):
        name = random.choice(["", "sub/", "sub dir/deep/"]) + stem
        image = f"images/{name}{random.choice(['.jpg', '.JPG', '.jpeg', '.PNG', '.webp'])}"
        mask = f"masks/{unicodedata.normalize(random.choice(['NFC', 'NFD']), name)}{random.choice(['.png', '.PNG'])}"
        touch(tmp_path, image, mask, f"images/._{stem}.jpg", f"masks/{name}.txt")
        expected.append((image, mask))
    assert sorted(found(tmp_path)) == sorted(expected)

    gaps = [(expected[index], random.integers(2)) for index in random.choice(len(expected), 3, replace=False)]
    for pair, side in gaps:
        (tmp_path / pair[side]).unlink()
    with pytest.raises(InputError) as error:
        found(tmp_path)
    named = {line.strip().rsplit(" has no ", 1)[0] for line in str(error.value).splitlines()[1:]}
    assert named == {str(tmp_path / pair[1 - side]) for pair, side in gaps}
