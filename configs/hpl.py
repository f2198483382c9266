"""Hybrid prior learning.

    python main.py --config=configs/hpl.py --data DUTS-TR --test DUTS-TE       # the paper's recipe, for a GPU
    python main.py --config=configs/hpl.py:cpu --data DUTS-TR --test DUTS-TE   # for two cores
    python main.py --config=configs/hpl.py:fast --data DUTS-TR --test DUTS-TE  # on DINOv2, for two cores
    python main.py --config=configs/hpl.py:backgrounds --teacher runs/hpl-fast --data DUTS-TR  # a third stage for that
    python main.py --config=configs/hpl.py:taught --teacher runs/large --data DUTS-TR  # a small student, for a GPU

docs/results.md has costs and scores. docs/sweeps.md has the paper's ablations.
"""

from ml_collections import ConfigDict


def get_config(variant: str = "paper") -> ConfigDict:
    if variant not in ("paper", "cpu", "fast", "backgrounds", "taught"):
        raise ValueError(f"there is no variant {variant!r}; choose paper, cpu, fast, backgrounds or taught")
    schedule = {
        "epochs": 100.0,
        "least_steps": 0,  # A floor, for data sets so small that the epochs would pass in a few steps.
        "optimizer": "adam",  # Or muon.
        "learning_rate": 1e-4,
        "backbone_learning_rate": 1e-4,
        "weight_decay": 0.0,
        "warmup": 0.0,  # The share of the steps over which the rates rise. They then fall linearly to zero.
        "frozen": (),  # Parts of the backbone that do not learn, such as stem, stage1 or block1, or all.
        "adapter_width": 0,  # Above 0, the last blocks of the backbone get an adapter each.
        "adapted_blocks": 4,
    }
    config = ConfigDict(
        {
            "method": "hpl",
            "seed": 0,
            "steps": 0,  # Of each stage. 0 goes by its epochs.
            "batch_size": 12,
            "micro_batches": 1,  # Above 1, each batch is worked through in parts, to save memory.
            "precision": "auto",  # Or float32 or bfloat16.
            "weights": "auto",  # The backbone's own, a Hugging Face id or a safetensors file. Empty for random ones.
            "detail_weights": "auto",
            "data": {
                "size": 256,
                "qps": (22, 27, 32, 37, 42),  # HEVC levels, for training and for --test.
                "other_levels": (),  # More degradations for training alone, such as qp47, jpeg_q20 or webp_q10.
                "clean_share": 0.0,  # How often the student sees the clean image in place of the compressed one.
                "cache_features": False,  # Of the teacher and of a frozen backbone, while the images stay as they are.
                "flip": True,  # From left to right, unless features are cached.
                "crop": 1.0,  # The least share of each side that a random crop keeps.
                "scale": 1.0,  # The most that a view is wider than its image.
                "colour": 0.0,  # The largest relative change of brightness, contrast and saturation.
                "empty_share": 0.0,  # How often an object-free crop or a page of text replaces a sample.
                "fresh_levels": False,  # Compress each sample anew. Any of the four above does so too.
                "soft_masks": False,  # Keep the masks' grey levels.
                "seed": 0,  # Draws the level of each training image.
                "validation_images": 300,  # Held out of training; never more than a tenth.
            },
            "model": {
                "backbone": "resnet50",  # Or resnet18, hiera_tiny, dinov2_small, dinov2_base or dinov2_large.
                "detail_backbone": "",  # A second one, for the edges: hiera_tiny or a ResNet.
                "backbone_size": 0,  # Beside a second one, the side at which the first sees the image.
                "width": 32,
                "nodes": 32,
                "connection": True,
                "reasoning": "graph",  # Or cross_attention, concat or none.
            },
            # The teacher may have a backbone and an input size of its own.
            "teacher": schedule | {"backbone": "", "weights": "auto", "size": 0},
            "student": schedule | {"start": "weights"},  # Or teacher; or base, the model that --base names.
            "priors": {
                "enabled": True,  # False gives the control: compressed images and masks alone.
                "alpha": 0.5,  # The weight of the relation priors.
                "beta": 0.5,  # The weight of the location prior.
                "soft_maps": 0.0,  # The weight of plain distillation from the teacher's maps.
                "levels": (2, 3, 4, 5),
                "short_range": "ssim",  # Or mae, mse or none.
                "long_range": True,
                "relation_matrix": True,
                "foreground_only": True,
                "adaptation_width": 64,
                "relation_width": 16,
                "self_masking": {"probability": 0.1, "share": 0.5, "block": 16},
            },
            "every": {"log": 0, "validate": 0, "checkpoint": 0},  # Steps. 0 spaces them by the length of the run.
        }
    )
    if variant == "cpu":
        _for_two_cores(config)
    if variant in ("fast", "backgrounds", "taught"):
        _on_dinov2(config)
    if variant in ("backgrounds", "taught"):
        _on_fresh_samples(config)
    if variant == "backgrounds":
        _with_backgrounds(config)
    if variant == "taught":
        _from_a_larger_teacher(config)
    return config


def _for_two_cores(config: ConfigDict) -> None:
    """Few epochs at high rates. The early layers hold few parameters but take a third of a step, so they stay fixed."""
    config.batch_size = 8
    config.teacher.update(epochs=2.5, learning_rate=2e-3, backbone_learning_rate=1e-4, warmup=0.05)
    config.student.update(epochs=0.75, learning_rate=1e-3, backbone_learning_rate=5e-5, warmup=0.05, start="teacher")
    config.teacher.least_steps, config.student.least_steps = 400, 200
    config.teacher.frozen = config.student.frozen = ("stem", "stage1")
    config.priors.levels = (3, 4, 5)  # F2 comes from frozen layers.


def _on_dinov2(config: ConfigDict) -> None:
    """The teacher is a decoder on cached features. The student starts from it and adds adapters."""
    config.batch_size, config.model.backbone = 8, "dinov2_small"
    config.data.update(cache_features=True, clean_share=0.5)
    config.data.other_levels = ("qp40", "qp45", "qp47", "jpeg_q10", "jpeg_q30", "webp_q5", "webp_q30")
    for stage in (config.teacher, config.student):
        stage.update(optimizer="muon", weight_decay=0.05, warmup=0.05, frozen=("all",), least_steps=300)
    config.teacher.update(epochs=1.5, learning_rate=4e-3)
    config.student.update(epochs=2.0, learning_rate=2e-3, start="teacher", adapter_width=64)
    config.priors.update(alpha=0.0, beta=0.0, levels=(5,))  # On held-out images, the priors lowered the score.
    config.priors.self_masking.probability = 0.0


def _on_fresh_samples(config: ConfigDict) -> None:
    config.data.update(cache_features=False, clean_share=0.3, crop=0.75, scale=1.2, colour=0.2, soft_masks=True)
    config.priors.update(alpha=0.5, beta=0.5, levels=(3, 4, 5), adaptation_width=256)
    config.priors.self_masking.probability = 0.1


def _with_backgrounds(config: ConfigDict) -> None:
    """It teaches a finished model that there need not be an object. The model card says what that costs."""
    config.data.empty_share, config.priors.enabled = 0.08, False
    config.student.update(epochs=0.351, learning_rate=4e-4)


def _from_a_larger_teacher(config: ConfigDict) -> None:
    """Compression enters at the first layer, so every block has an adapter."""
    config.batch_size, config.data.empty_share = 32, 0.03
    config.student.update(epochs=4.0, start="base", adapted_blocks=12)


def shrink_for_demo(config: ConfigDict) -> None:
    """Applied only when there is no --data. The demo downloads nothing, unless it is that of `fast`."""
    config.batch_size, config.data.size = 8, 96
    config.teacher.update(epochs=4.0, least_steps=0)
    config.student.update(epochs=3.0, least_steps=0, start="teacher")
    if config.model.backbone.startswith("resnet"):
        config.weights, config.model.backbone, config.priors.self_masking.block = "", "resnet18", 8
        for stage in (config.teacher, config.student):
            stage.update(learning_rate=3e-3, backbone_learning_rate=1e-3, warmup=0.1, frozen=())
