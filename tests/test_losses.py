"""Each loss against its equation, written out directly in PyTorch and float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch.nn import functional

from cisod_jax.losses import priors, saliency
from cisod_jax.losses.self_masking import self_mask

RANDOM = np.random.default_rng(0)


def features(count, *shape):
    return list(RANDOM.normal(size=(count, *shape)).astype(np.float32))


def assert_matches(ours, direct, student, teacher, tolerance=1e-4):
    """Both take (student arrays, teacher arrays). Compares the value, and the gradient of the student's side."""
    value, gradients = jax.jit(jax.value_and_grad(ours))(student, teacher)
    tensors = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in student]
    expected = direct(tensors, [torch.tensor(x, dtype=torch.float64) for x in teacher])
    expected.backward()
    assert float(value) == pytest.approx(expected.item(), rel=tolerance)
    assert float(jax.jit(ours)(student, teacher)) == pytest.approx(expected.item(), rel=tolerance)
    for gradient, tensor in zip(gradients, tensors, strict=True):
        np.testing.assert_allclose(gradient, tensor.grad, atol=tolerance * float(tensor.grad.abs().max()))


def relation(theta, psi, *_):
    return theta.flatten(1, 2) @ psi.flatten(1, 2).mT / theta.shape[-1] ** 0.5


def test_saliency_loss():
    def direct(student, teacher):
        maps, masks = student[0].sigmoid(), teacher[0]
        ratios = [((p * g).sum() + 1) / ((p + g - p * g).sum() + 1) for p, g in zip(maps, masks, strict=True)]
        return functional.binary_cross_entropy(maps, masks) + 1 - sum(ratios) / len(ratios)

    masks = (RANDOM.random((3, 9, 7)) > 0.6).astype(np.float32)
    masks[0] = 0
    assert_matches(lambda s, t: saliency.saliency(s[0], t[0]), direct, features(1, 3, 9, 7), [masks])


@pytest.mark.parametrize("shape", [(16, 13), (8, 8)])
def test_short_range_relation(shape):
    def direct(student, teacher):
        total = 0
        for row, column in np.ndindex(shape):
            rows, columns = (
                torch.arange(max(c - 5, 0), min(c + 6, n)) for c, n in zip((row, column), shape, strict=True)
            )
            weight = torch.exp(-((rows[:, None] - row) ** 2 + (columns - column) ** 2).double() / (2 * 1.5**2))
            weight = (weight / weight.sum())[..., None]
            x, y = (side[0][:, rows][:, :, columns] for side in (student, teacher))

            def mean(z, weight=weight):
                return (weight * z).sum((1, 2), keepdim=True)

            dx, dy = x - mean(x), y - mean(y)
            luminance = (2 * mean(x) * mean(y) + 1e-4) / (mean(x) ** 2 + mean(y) ** 2 + 1e-4)
            total += (luminance * (2 * mean(dx * dy) + 9e-4) / (mean(dx**2) + mean(dy**2) + 9e-4)).mean()
        return 1 - total / np.prod(shape)

    x, noise = features(2, 2, *shape, 3)
    assert_matches(lambda s, t: priors.SHORT_RANGE["ssim"](s[0], t[0]), direct, [x + noise / 2], [x])


@pytest.mark.parametrize(("name", "direct"), [("mae", functional.l1_loss), ("mse", functional.mse_loss)])
def test_replacements_of_the_short_range_relation(name, direct):
    student, teacher = features(1, 2, 4, 4, 3), features(1, 2, 4, 4, 3)
    assert_matches(lambda s, t: priors.SHORT_RANGE[name](s[0], t[0]), lambda s, t: direct(s[0], t[0]), student, teacher)


@pytest.mark.parametrize("distance", [1, 1e-4])
def test_relation_matrix_even_when_the_two_sides_are_close(distance):
    teacher = features(2, 2, 16, 12, 8)
    student = [x + np.float32(distance) * noise for x, noise in zip(teacher, features(2, 2, 16, 12, 8), strict=True)]
    assert_matches(
        priors.relation_matrix, lambda s, t: functional.mse_loss(relation(*s), relation(*t)), student, teacher
    )


@pytest.mark.parametrize("shape", [(16, 12), (3, 3)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(jnp.float32, 1e-4), (jnp.bfloat16, 4e-2)])
def test_relation_enhanced_features(shape, dtype, tolerance):
    def direct(*sides):
        return functional.mse_loss(*(relation(*side).softmax(-1) @ side[2].flatten(1, 2) for side in sides))

    student, teacher = features(3, 2, *shape, 8), features(3, 2, *shape, 8)
    assert_matches(lambda s, t: priors.relation_features(s, t, dtype), direct, student, teacher, tolerance)


def test_long_range_terms_need_less_memory_than_one_relation_matrix():
    def loss(student, teacher):
        return priors.relation_matrix(student[:2], teacher[:2]) + priors.relation_features(
            student, teacher, jnp.float32
        )

    side = features(3, 1, 64, 64, 16)
    memory = jax.jit(jax.grad(loss)).lower(side, side).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 4096 * 4096 * 4 / 4


@pytest.mark.parametrize("foreground_only", [True, False])
def test_location_prior(foreground_only):
    masks = np.zeros((2, 32, 48), np.float32)
    masks[:, 5:20, 11:40] = 1
    small = functional.interpolate(torch.tensor(masks)[:, None], (4, 6), mode="bilinear", antialias=True)[:, 0]
    weight = small if foreground_only else 1
    assert_matches(
        lambda s, t: priors.location(s[0], t[0], masks if foreground_only else None),
        lambda s, t: functional.mse_loss(weight * s[0].amax(-1), weight * t[0].amax(-1)),
        features(1, 2, 4, 6, 5),
        features(1, 2, 4, 6, 5),
    )


def test_self_masking_blanks_half_of_the_object_in_a_tenth_of_the_images():
    photos, masks = np.full((2000, 30, 30, 3), 255, np.uint8), np.zeros((2000, 30, 30), np.float32)
    masks[:, 3:27, 5:25] = 1
    blank = np.asarray(self_mask(jax.random.key(0), photos, masks, probability=0.1, share=0.5, block=4) != 255).all(-1)
    touched = blank.any((1, 2))
    assert not blank[masks == 0].any()
    assert touched.mean() == pytest.approx(0.1, abs=0.02)
    assert blank[touched].sum() / masks[touched].sum() == pytest.approx(0.5, abs=0.03)
