"""Trading pixels for channels."""

from jaxtyping import Array, Shaped


def space_to_depth(x: Shaped[Array, "batch height width channels"], side: int) -> Array:
    """Each square of `side` pixels becomes one, whose channels run over rows, columns and the old channels."""
    _, height, width, channels = x.shape
    x = x.reshape(-1, side, width // side, side * channels).swapaxes(1, 2)
    return x.reshape(-1, height // side, width // side, side * side * channels)


def depth_to_space(x: Shaped[Array, "batch height width channels"], side: int) -> Array:
    _, height, width, channels = x.shape
    x = x.reshape(-1, width, side, channels // side).swapaxes(1, 2)
    return x.reshape(-1, height * side, width * side, channels // side**2)
