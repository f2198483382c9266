"""What each hand-written CPU layer gains in a whole training step. The peer is that step with XLA's own layer."""

import contextlib

import steps
from timing import ON_GPU, Contender, Row, in_turns

# By step: HPL's teacher on a ResNet-50, and `supervised` on DINOv2-S.
LAYERS = {
    "teacher": ("1x1 convolutions", "3x3 convolutions", "strided convolutions", "BatchNorm", "pooling", "stores"),
    "adapted": ("attention", "stores"),
}


def without(layer, *arguments):
    import flax.linen as nn
    import jax

    from cisod_jax.models.backbones import resnet
    from cisod_jax.ops import attention, conv, norm
    from cisod_jax.ops.cpu import steering

    own = conv.matmul_conv

    def convolve(x, kernel, stride, dtype):
        if layer == f"{'strided' if stride > 1 else f'{len(kernel)}x{len(kernel)}'} convolutions":
            return conv.native_conv(x.astype(dtype), kernel.astype(dtype), stride).astype("float32")
        return own(x, kernel, stride, dtype)

    conv.matmul_conv = convolve
    if layer == "BatchNorm":
        norm.normalise_batch = norm._plain
    if layer == "pooling":
        resnet.max_pool = lambda x: nn.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))
    if layer == "stores":
        steering._barrier, steering.set_xla_metadata = jax.numpy.asarray, lambda x, **_: x
    if layer == "attention":
        attention.uses_products = lambda: False
    return steps.ours(*arguments)


def rows(options):
    for step, layers in () if ON_GPU else LAYERS.items():
        with contextlib.ExitStack() as stack:
            arguments = step, options.batch_size, options.precision
            contenders = [stack.enter_context(Contender(without, layer, *arguments)) for layer in ("", *layers)]
            for contender in contenders:
                contender.built.result()
            ours, *others = in_turns(options.rounds, *(contender.turn for contender in contenders))
        for layer, usage in zip(layers, others, strict=True):
            yield Row(f"{step.capitalize()}, batch {options.batch_size}", ours, f"Without our {layer}", usage)
