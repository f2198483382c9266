"""Optimisers over the flat parameters of a stage."""

from typing import Any

import optax


def adam(steps: int, warmup: float, backbone_rate: float, other_rate: float) -> optax.GradientTransformation:
    """Rates rise linearly over the first `warmup` share of the steps, then fall linearly to zero."""
    rise = int(warmup * steps)

    def part(rate: float) -> optax.GradientTransformation:
        up, down = optax.linear_schedule(rate / (rise + 1), rate, rise), optax.linear_schedule(rate, 0, steps - rise)
        return optax.adam(optax.join_schedules([up, down], [rise]))

    return _by_part(part(backbone_rate), part(other_rate))


def sgd(
    steps: int, weight_decay: float, backbone_rate: float, other_rate: float, backbone_delay: int
) -> optax.GradientTransformation:
    """With momentum 0.9. Rates fall linearly to a fifth; the backbone's is 0 for the first `backbone_delay` steps."""

    def part(rate: float, delay: int) -> optax.GradientTransformation:
        def schedule(count: Any) -> Any:
            return rate * (1 - 0.8 * (count + 1) / steps) * (count >= delay)

        return optax.chain(optax.add_decayed_weights(weight_decay), optax.sgd(schedule, momentum=0.9))

    return _by_part(part(backbone_rate, backbone_delay), part(other_rate, 0))


def _by_part(
    backbone: optax.GradientTransformation, other: optax.GradientTransformation
) -> optax.GradientTransformation:
    return optax.partition(
        {"backbone": backbone, "other": other},
        lambda params: {path: "backbone" if "backbone/" in path else "other" for path in params},
    )
