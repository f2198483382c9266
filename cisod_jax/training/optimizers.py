"""Optimisers over the flat parameters of a stage."""

import optax


def adam(steps: int, warmup: float, backbone_rate: float, other_rate: float) -> optax.GradientTransformation:
    """Rates rise linearly over the first `warmup` share of the steps, then fall linearly to zero."""
    rise = int(warmup * steps)

    def part(rate: float) -> optax.GradientTransformation:
        up, down = optax.linear_schedule(rate / (rise + 1), rate, rise), optax.linear_schedule(rate, 0, steps - rise)
        return optax.adam(optax.join_schedules([up, down], [rise]))

    return optax.partition(
        {"backbone": part(backbone_rate), "other": part(other_rate)},
        lambda params: {path: "backbone" if "/backbone/" in path else "other" for path in params},
    )
