"""How far a mean over images would move with another draw of images."""

import numpy as np
from jaxtyping import Float

RESAMPLES, CONFIDENCE = 2000, 0.95


def resampled_means(scores: Float[np.ndarray, "images columns"]) -> Float[np.ndarray, "resamples columns"]:
    """Every column sees the same resamples, so that differences between columns are paired. They are seeded."""
    random, count = np.random.default_rng(0), len(scores)
    draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
    return np.stack([(weights / count) @ scores for weights in draws])


def interval(means: Float[np.ndarray, "resamples columns"]) -> Float[np.ndarray, "columns 2"]:
    """The percentile interval."""
    return np.quantile(means, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0).T
