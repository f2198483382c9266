"""Adapter tuning (USOD's Eq. 10), for any block."""

from typing import Any

import flax.linen as nn
from jaxtyping import Array


class Adapter(nn.Module):
    """`Adapter(name="adapter")(block, x)` gives `block(x) + branch(x)`.

    The block's variables stay where they are, so a model trained without the adapter loads as it is, and everything
    new lies under the adapter's name. The branch is a fresh copy of the block, unless another module is given.
    """

    branch: nn.Module | None = None
    zero_gain: bool = False  # Scales the branch by a learned number that starts at 0, so that nothing changes at first.

    @nn.compact
    def __call__(self, block: nn.Module, *arguments: Any) -> Array:
        correction = (self.branch or block.clone(parent=self, name="branch"))(*arguments)
        gain = self.param("gain", nn.initializers.zeros, ()) if self.zero_gain else 1
        return block(*arguments) + gain * correction
