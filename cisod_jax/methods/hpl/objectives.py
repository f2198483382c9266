"""The student's objective (Eq. 10), as the loop wants it."""

from typing import Any

import flax.linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array
from ml_collections import ConfigDict

from cisod_jax.data.compressed import RANDOM_QP
from cisod_jax.data.samples import CLEAN
from cisod_jax.losses import priors
from cisod_jax.losses.self_masking import self_mask
from cisod_jax.methods.networks import cached
from cisod_jax.methods.supervised import saliency_terms
from cisod_jax.models.projections import Projections
from cisod_jax.training.stage import Loss, LossResult, Metrics, Variables


def student_loss(network: nn.Module, teacher: nn.Module, projections: Projections, config: ConfigDict) -> Loss:
    """`config` is the `priors` section. The constants are the teacher's variables and its fixed projections."""

    def project(variables: Variables, outputs: dict[str, Any]) -> Any:
        features = {level: outputs["features"][level] for level in config.levels}
        return projections.apply({"params": variables["projections"]}, features)

    def loss(variables: Variables, constants: Variables, batch: dict[str, Array], key: Array) -> LossResult:
        masks = batch["mask"] / 255
        photos = self_mask(key, batch[RANDOM_QP], masks, **config.self_masking)
        outputs, changed = network.apply(
            variables, photos, train=True, mutable=["batch_stats"], **cached(batch, RANDOM_QP)
        )
        prior: Any = teacher.apply(constants, batch[CLEAN], **cached(batch, CLEAN))

        terms = saliency_terms(outputs, masks)
        total = terms["sal1"] + terms["sal2"]
        if config.alpha:
            relations = _relation_terms(
                project(variables, outputs), project(constants, prior), config, projections.dtype
            )
            terms |= relations
            total += config.alpha * sum(relations.values())
        if config.beta:
            terms["location"] = priors.location(
                outputs["location"], prior["location"], masks if config.foreground_only else None
            )
            total += config.beta * terms["location"]
        return total, (dict(changed), terms)

    return loss


def _relation_terms(
    student: list[list[Array]], teacher: list[list[Array]], config: ConfigDict, dtype: DTypeLike
) -> Metrics:
    """Each side has (phi, theta, psi, varphi) for each level."""
    levels = list(zip(student, teacher, strict=True))
    terms: dict[str, Any] = {}
    if config.short_range != "none":
        terms["short_range"] = sum(priors.SHORT_RANGE[config.short_range](s[0], t[0]) for s, t in levels)
    if config.long_range:
        terms["relation_features"] = sum(priors.relation_features(s[1:], t[1:], dtype) for s, t in levels)
    if config.long_range and config.relation_matrix:
        terms["relation_matrix"] = sum(priors.relation_matrix(s[1:3], t[1:3]) for s, t in levels)
    return terms
