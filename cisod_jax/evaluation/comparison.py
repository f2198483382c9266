"""Several models and folders of maps, on several data sets."""

from collections.abc import Sequence
from pathlib import Path

from cisod_jax.data import codecs
from cisod_jax.data.compressed import CompressedSet
from cisod_jax.data.layouts import Wanted
from cisod_jax.data.samples import CLEAN, DataSet, FolderSet, names_of
from cisod_jax.data.sources import Sources
from cisod_jax.errors import InputError
from cisod_jax.evaluation.results import Protocol, report, score_rows
from cisod_jax.evaluation.scoring import Maps, detector_maps, stored_maps
from cisod_jax.inference.detector import Detector, check_kinds
from cisod_jax.second_input import RGB


def compare(
    data: Sequence[str],
    models: Sequence[Path],
    map_folders: Sequence[Path],
    protocol: Protocol,
    precision: str,
    sources: Sources,
    out: Path,
) -> None:
    """Finds every input first, then scores them all and reports to `out`. QPs need a size."""
    qps, size = protocol.qps, protocol.size
    codecs.check_levels(codecs.HEVC.levels(qps), size or 0)
    names = names_of([*(path.absolute().parent if path.name == "model" else path for path in models), *map_folders])
    detectors = {name: Detector.load(path, precision) for name, path in zip(names, models, strict=False)}
    kinds = {kind for detector in detectors.values() for kind in detector.inputs}
    only_video = any(detector.inputs == ("flow",) for detector in detectors.values())
    pairs = sources.find(data, "test", Wanted(second=bool(kinds - {RGB}), clips=only_video))
    levels = (CLEAN, *(f"qp{qp}" for qp in qps))
    out.mkdir(parents=True, exist_ok=True)

    work: list[tuple[str, DataSet, Maps]] = []
    for name, found in pairs.items():
        masks = FolderSet(name, found, size)
        for detector in detectors.values():
            check_kinds(detector.inputs, masks.kinds, name)
        for method, folder in zip(names[len(models) :], map_folders, strict=True):
            if len(pairs) > 1 and not (folder / name).is_dir():
                raise InputError(
                    f"with several data sets, maps go in a folder for each, but there is no {folder / name}"
                )
            work.append(
                (method, masks, stored_maps(folder / name if (folder / name).is_dir() else folder, masks, levels))
            )
        photos = CompressedSet(masks, levels[1:], sources.cache)
        work += [(method, photos, detector_maps(detector, photos, levels)) for method, detector in detectors.items()]
    report(out, [row for job in work for row in score_rows(*job, protocol)], protocol)
