"""The edge refiner that ships, on drawn scenes whose true outline is known, and the recipe that trains one."""

import cv2
import numpy as np
import pytest
from running import logged

import cisod_jax
from cisod_jax.data.scenes import draw_scene
from cisod_jax.hub import catalogue
from cisod_jax.inference.edges import follow_edges
from cisod_jax.inference.refiner import refine
from cisod_jax.inference.zoom import zoom
from cisod_jax.io import images


@pytest.fixture(scope="module")
def detector():
    return cisod_jax.load(precision="float32")


def star(height, width):
    """Red with noise on green with noise, and its mask."""
    angles, mask = np.linspace(0, 2 * np.pi, 14, endpoint=False), np.zeros((height, width), np.uint8)
    corners = np.stack([np.cos(angles), np.sin(angles)], axis=1) * np.tile([[0.4], [0.2]], (7, 1))
    cv2.fillPoly(mask, [((corners + 0.5) * (width, height)).astype(np.int32)], 1)
    noise = np.random.default_rng(0).integers(-8, 9, (height, width, 3))
    return (np.where(mask[..., None], (200, 40, 40), (50, 170, 70)) + noise).astype(np.uint8), mask


@pytest.mark.parametrize("size", [(300, 420), (900, 700), (2100, 3000)])
def test_a_blurred_map_comes_back_sharp_solid_inside_and_empty_outside(size):
    photo, mask = star(*size)
    coarse = cv2.GaussianBlur(images.resize(np.float32(mask), 256, 256), (0, 0), 1.5)
    coarse[5:25, 5:25] = 0.4  # A second object that the network decided against.
    refiner = cisod_jax.load(catalogue.REFINER, precision="float32")
    plain, refined = images.resize(coarse, *size), refine(refiner.module, refiner.variables, coarse, photo)
    assert np.abs(refined - mask).mean() < 0.3 * np.abs(plain - mask).mean()
    reach = np.ones((size[1] // 40,) * 2, np.uint8)
    assert (refined[cv2.erode(mask, reach) > 0] == 1).all()
    assert not refined[cv2.dilate(mask, reach) == 0].any()


def test_a_red_shape_on_green_leaves_no_green_rim(detector):
    photo, mask = star(900, 1200)
    cutout = np.asarray(detector.cutout(cv2.GaussianBlur(photo, (0, 0), 1.2), background="black")).astype(int)
    assert (cutout[mask > 0, 0] > 150).mean() > 0.97
    assert (cutout[..., 1] - cutout[..., 0]).max() < 12


def redness(batch):
    """Stands in for a network that sees one pixel in four."""
    return np.stack([cv2.blur(np.float32(x[..., 0] > x[..., 1]), (4, 4)) for x in batch])


@pytest.mark.parametrize("corner", [(0, 0), (500, 900), (760, 1300)])
def test_a_second_pass_on_the_box_sharpens_a_small_object_in_its_place(corner):
    photo, mask = np.full((1000, 1600, 3), (50, 170, 70), np.uint8), np.zeros((1000, 1600), np.float32)
    box = np.s_[corner[0] : corner[0] + 240, corner[1] : corner[1] + 300]
    photo[box], mask[box] = star(240, 300)
    (coarse,) = redness([images.resize(photo, 256, 256)])
    before, after = (
        np.abs(images.resize(x, 1000, 1600) - mask).mean() for x in (coarse, zoom(redness, coarse, photo, True))
    )
    assert after < 0.5 * before
    assert zoom(lambda batch: 1 - redness(batch), coarse, photo, True) is coarse, "it chose another object"


def test_a_second_pass_sees_the_same_box_of_an_auxiliary_modality():
    photo, mask = np.full((1000, 1600, 3), 90, np.uint8), np.zeros((1000, 1600), np.float32)
    depth, box = np.full_like(photo, (50, 170, 70)), np.s_[500:740, 900:1200]
    depth[box], mask[box] = star(240, 300)
    depth = images.resize(depth, 800, 800)
    (coarse,) = redness([images.resize(depth, 256, 256)])
    zoomed = zoom(lambda batch: redness(batch[..., 3:]), coarse, photo, True, depth)
    before, after = (np.abs(images.resize(x, 1000, 1600) - mask).mean() for x in (coarse, zoomed))
    assert after < 0.6 * before


@pytest.mark.parametrize("size", [(200, 280), (900, 700)])
def test_the_guided_filter_follows_colour_and_leaves_no_halo_where_colour_says_nothing(size):
    photo, mask = star(*size)
    coarse = cv2.GaussianBlur(images.resize(np.float32(mask), 256, 256), (0, 0), 1.5)
    plain, blank = np.abs(images.resize(coarse, *size) - mask).mean(), np.full_like(photo, 90)
    assert np.abs(follow_edges(coarse, photo) - mask).mean() < 0.2 * plain
    assert np.abs(follow_edges(coarse, blank) - mask).mean() < plain
    np.testing.assert_allclose(follow_edges(np.full_like(coarse, 0.2), photo), 0.2, atol=1e-3)


@pytest.mark.parametrize("value", [0, 1])
@pytest.mark.parametrize("size", [(600, 500), (2, 70000)])
def test_a_sure_map_stays_as_it_is(detector, value, size):
    photo = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    assert (
        detector.enlarge(np.full((256, 256), value, np.float32), photo, detector.prepare(photo), True) == value
    ).all()


@pytest.mark.slow
def test_a_refiner_trains_on_the_one_loop_and_takes_the_place_of_the_shipped_one(hpl_run, scenes, tmp_path):
    overrides = {"steps": 60, "batch_size": 4, "refiner.width": 8, "precision": "float32", "every.log": 30}
    own = cisod_jax.train("refiner", data=scenes, base=hpl_run, workdir=tmp_path, overrides=overrides)
    (_, before), (_, after) = (logged(tmp_path / "refiner", f"validation/{x}/mae")[-1] for x in ("plain", "refined"))
    assert after < before
    detector, photo = cisod_jax.load(hpl_run, precision="float32"), draw_scene(np.random.default_rng(5), 160)[0]
    shipped, detector.refiner = detector(photo), own
    assert 0 < np.abs(detector(photo) - shipped).mean() < 0.3
