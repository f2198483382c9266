"""HPL's student beside its controls and the paper's Table 3, trained in step with each other.

python benchmarks/students.py --teacher RUN --base MODEL --data DUTS-TR --test DUTS-TE --out DIR [SETTING=VALUE ...]

Each row is `cisod train --config=hpl:taught` with other weights on the terms of its loss. The rows of a seed share
every batch and the teacher's pass over it, which are most of a run's cost. They start alike, and none affects another.
"""

import argparse
import dataclasses
import functools
import json
import time
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np

from cisod_jax.data import codecs
from cisod_jax.data.compressed import RANDOM_QP, CompressedSet
from cisod_jax.data.layouts import Wanted
from cisod_jax.data.samples import CLEAN, FolderSet
from cisod_jax.evaluation.scoring import as_grey
from cisod_jax.io.files import map_threaded
from cisod_jax.losses.self_masking import self_mask
from cisod_jax.methods import labelled, run
from cisod_jax.methods.hpl import stages
from cisod_jax.methods.hpl.objectives import student_loss
from cisod_jax.methods.job import Job, as_detector
from cisod_jax.metrics import bootstrap
from cisod_jax.metrics.scores import Truth
from cisod_jax.models.backbones import BACKBONES
from cisod_jax.models.projections import Projections
from cisod_jax.runtime import hardware
from cisod_jax.runtime.start import start_jax
from cisod_jax.training.stage import compile_step, initial_state

PAPER = {"short_range": 0.5, "long_range": 0.5, "location": 0.5, "soft_maps": 0.0, "masking": 0.1, "kind": "ssim"}
NOTHING = PAPER | dict.fromkeys(("short_range", "long_range", "location", "masking"), 0.0)
CONTROL = "No teacher"
ROWS = {
    CONTROL: NOTHING,
    "Soft maps alone": NOTHING | {"soft_maps": 1.0},
    "The paper's priors": PAPER,
    "Light priors, soft maps": PAPER | {"short_range": 0.1, "long_range": 0.1, "location": 0.1, "soft_maps": 1.0},
    "Features by MSE, soft maps": NOTHING | {"short_range": 0.5, "soft_maps": 1.0, "kind": "mse"},
    "No location prior": PAPER | {"location": 0.0},
    "No relation priors": PAPER | {"short_range": 0.0, "long_range": 0.0},
    "No short-range relation": PAPER | {"short_range": 0.0},
    "No long-range relation": PAPER | {"long_range": 0.0},
    "No self-masking": PAPER | {"masking": 0.0},
}
WEIGHT_OF = {"relation_features": "long_range", "relation_matrix": "long_range"}  # Other terms have their own.
HELD_OUT_LEVELS, BATCH = ("qp27", "qp37", "qp42"), 100


def weighted_step(stage, network, priors, kind):
    """One program for all rows and seeds. The batch has the teacher's outputs in place of its images."""
    settings = priors.to_dict() | dict.fromkeys(("alpha", "beta", "soft_maps"), 1.0) | {"short_range": kind}
    masking = settings["self_masking"]
    every_term = student_loss(
        network,
        SimpleNamespace(apply=lambda _, outputs, frozen: outputs),
        Projections(priors.adaptation_width, priors.relation_width, network.operand_dtype),
        SimpleNamespace(**settings | {"self_masking": masking | {"probability": 0.0}}),
        None,
    )

    def loss(variables, constants, batch, _key):
        row, key = constants["row"], jax.random.fold_in(jax.random.key(constants["seed"]), constants["step"])
        images = self_mask(key, batch[RANDOM_QP], batch["mask"] / 255, **masking | {"probability": row["masking"]})
        _, (changed, terms) = every_term(variables, constants, batch | {RANDOM_QP: images}, key)
        return sum(row.get(WEIGHT_OF.get(name, name), 1) * x for name, x in terms.items()), (changed, terms)

    return compile_step(dataclasses.replace(stage, loss=loss, seed=0))


def train(stage, rows, step_of, teach):
    """The last variables of each row, and the means of its terms over each tenth of the steps."""
    copied, split = hardware.shardings()
    start, began, history = initial_state(stage), time.perf_counter(), {name: [] for name in rows}
    states = {name: jax.device_put(jax.tree.map(np.array, start), copied) for name in rows}
    shared = jax.device_put({"teacher": None, "projections": stage.constants["projections"]}, copied)
    weights = {name: {key: np.float32(x) for key, x in row.items() if key != "kind"} for name, row in rows.items()}
    weights, seed = jax.device_put((weights, np.int32(stage.seed)), copied)
    for number, batch in enumerate(stage.batches(0), 1):
        batch, step = jax.device_put(batch, split), jax.device_put(np.int32(number), copied)
        batch[labelled.TEACHER] = teach(batch[labelled.TEACHER])
        for name, row in rows.items():
            constants = shared | {"row": weights[name], "seed": seed, "step": step}
            states[name], terms = step_of(row["kind"])(states[name], constants, batch, step)
            history[name].append(terms)
        if number < 3 or number % max(1, stage.steps // 10) == 0:
            losses = " ".join(f"{float(terms[-1]['sal2']):.3f}" for terms in history.values())
            print(f"step {number}/{stage.steps}, {time.perf_counter() - began:.0f} s: {losses}", flush=True)
    tenths = {name: jax.device_get(terms[:: max(1, stage.steps // 100)]) for name, terms in history.items()}
    means = {
        name: {key: [float(x.mean()) for x in np.array_split([t[key] for t in all_], 10)] for key in all_[0]}
        for name, all_ in tenths.items()
    }
    return {name: jax.device_get(state.variables) for name, state in states.items()}, means


def read_all(data, levels):
    """By level: each photo with its mask."""

    def read(index):
        sample = data.read(index, levels)
        return sample.photos, sample.mask, Truth(sample.mask > 128, weighted=False)

    samples = list(map_threaded(read, range(len(data.names))))
    return {level: [(photos[level], *rest) for photos, *rest in samples] for level in levels}


def s_measures(detector, samples):
    def measure(pair):
        found, (_, mask, truth) = pair
        return truth.compare(as_grey(found, mask))[0]["s_measure"]

    maps = detector.run((photo for photo, *_ in samples), min(BATCH, len(samples)))
    return np.array(list(map_threaded(measure, zip(maps, samples, strict=True))))


def table(scores):
    """Each cell has its paired interval against the control of the same seed."""
    lines = [f"| Seed | Row | {' | '.join(next(iter(scores.values())))} |"]
    for (seed, name), columns in scores.items():
        cells = []
        for column, values in columns.items():
            gains = values - scores[seed, CONTROL][column]
            ((low, high),) = bootstrap.interval(bootstrap.resampled_means(gains[:, None]))
            cells.append(f"{values.mean():.4f}, {gains.mean():+.4f} ({low:+.4f} to {high:+.4f})")
        lines.append(f"| {seed} | {name} | {' | '.join(cells)} |")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("overrides", nargs="*", metavar="SETTING=VALUE")
    for flag in ("--data", "--test", "--out"):
        add(flag, type=Path, required=True)
    add("--teacher", required=True)
    add("--base", required=True, help="the model that every row starts from")
    add("--rows", type=int, nargs="+", default=[5, len(ROWS)], help="for each seed, how many of the first rows")
    options = parser.parse_args()
    config, job = run.configure("hpl:taught", options.overrides, Job([str(options.data)], [], options.out))
    start_jax(config.precision)
    teacher, network = job.open(options.teacher, config.precision), stages.build_student(config, job.own)
    found, size, cache = labelled.find(config, job)[0], config.data.size, job.sources.cache
    data = labelled.prepare(config, job, found, size)
    clean = labelled.prepare(config, job, found, teacher.input_size, compress=False)
    base, backbone = job.open(options.base, config.precision), BACKBONES[network.backbone].hub_id

    ((name, pairs),) = job.sources.find([str(options.test)], "test", Wanted()).items()
    test = read_all(
        CompressedSet(FolderSet(name, pairs, size), codecs.HEVC.levels(config.data.qps), cache, 0), [RANDOM_QP]
    )
    held_out = read_all(CompressedSet(data.validation, HELD_OUT_LEVELS, cache), [CLEAN, *HELD_OUT_LEVELS])

    teach, scores, curves = functools.partial(jax.jit(teacher.module.apply), teacher._operands()), {}, {}
    step_of = functools.cache(lambda kind: weighted_step(stage, network, config.priors, kind))
    for config.seed, count in enumerate(options.rows):
        stage = stages.student_stage(config, job.own, network, data, base.variables, (teacher, clean))
        trained, curves[config.seed] = train(stage, dict(list(ROWS.items())[:count]), step_of, teach)
        for number, (name, variables) in enumerate(trained.items()):
            detector = as_detector(network, variables, size)
            detector.save(options.out / f"seed{config.seed}-row{number}", backbone=backbone)
            by_level = {level: s_measures(detector, samples) for level, samples in held_out.items()}
            scores[config.seed, name] = {
                "Held out, clean": by_level.pop(CLEAN),
                "Held out, compressed": np.mean(list(by_level.values()), axis=0),
                "Test, compressed": s_measures(detector, test[RANDOM_QP]),
            }
        per_image = {f"{seed}/{name}/{key}": x for (seed, name), row in scores.items() for key, x in row.items()}
        np.savez_compressed(options.out / "scores.npz", **per_image)
        (options.out / "terms.json").write_text(json.dumps(curves))
        print(table(scores), flush=True)


if __name__ == "__main__":
    main()
