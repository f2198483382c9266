"""`cisod train` on HPL's recipe, cut short: the time of a step inside the real loop, and how long it waits for data."""

import json
import statistics

from timing import ON_GPU, Row, Usage, cisod, subset

from cisod_jax.data.layouts import find_pairs

_STAGES = ("teacher", "student")
_IMAGES, _STEPS = (500, 2000) if ON_GPU else (100, 20)  # On a GPU, enough for the pipeline to start its processes.


def rows(options):
    data, run = subset(find_pairs(options.data, "test"), _IMAGES, options.scratch / "data"), options.scratch / "run"
    settings = {"weights": "", "batch_size": options.batch_size, "precision": options.precision}
    settings |= {"every.log": _STEPS // 4, "data.validation_images": 0}
    for stage in _STAGES:
        settings |= {f"{stage}.epochs": 0.01, f"{stage}.least_steps": _STEPS}
    overrides = (f"--config.{name}={value}" for name, value in settings.items())
    usage = cisod("train", "--config=hpl", "--data", data, "--workdir", run, *overrides)
    for stage in _STAGES:
        _compiling, *lines = map(json.loads, (run / stage / "metrics.jsonl").read_text().splitlines())
        step, wait = (statistics.mean(line[key] for line in lines) for key in ("seconds_per_step", "data_wait"))
        work = f"A {stage}'s step in `train`, batch {options.batch_size}"
        yield Row(work, Usage(step, usage.gigabytes), remark=f"waits for data {wait:.1%} of the time")
