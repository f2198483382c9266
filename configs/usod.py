"""Unsupervised salient object detection.

    python main.py --config=configs/usod.py --data PHOTOS                    # the paper's recipe, for a GPU
    python main.py --config=configs/usod.py:cpu --data PHOTOS                # for two cores
    python main.py --config=configs/usod.py:fast --data PHOTOS               # on DINOv2, which saw no labels
    python main.py --config=configs/usod.py:video,fast --base unsupervised --data CLIPS
    python main.py --config=configs/usod.py:remote_sensing,cpu --base runs/usod-cpu --data ORSSD

docs/results.md has costs and scores. docs/sweeps.md has the paper's ablations.
"""

from ml_collections import ConfigDict

_VARIANTS = ("paper", "cpu", "fast", "video", "remote_sensing")


def get_config(variant: str = "paper") -> ConfigDict:
    variants = set(variant.split(","))
    if not variants <= set(_VARIANTS):
        raise ValueError(f"there is no variant {variant!r}; choose from {', '.join(_VARIANTS)}, joined by commas")
    config = ConfigDict(
        {
            "method": "usod",
            "seed": 0,
            "steps": 0,  # Of each stage. 0 goes by its epochs.
            "batch_size": 8,
            "micro_batches": 1,  # Above 1, each batch is worked through in parts, to save memory.
            "precision": "auto",  # Or float32 or bfloat16.
            "backbone": "resnet50",  # Or resnet18, hiera_tiny, dinov2_small, dinov2_base or dinov2_large.
            "weights": "auto",  # The backbone's own, a Hugging Face id, or a safetensors, MoCo or DINO file.
            "auxiliary": True,  # False ignores depth, thermal and flow, and trains on the photos alone.
            "rounds": 1,  # Of labels and a detector. A later one goes on from the last detector, and from its maps.
            "prediction_scale": 1.0,  # The run's model sees images at this multiple of `data.size`.
            "data": {
                "size": 320,
                "clips": False,  # Take every folder of images for a video clip.
                "frame_step": 1,  # Train on every n-th frame of videos.
                "cache_features": False,  # Of a frozen backbone. Images are then not flipped.
            },
            "extractor": {
                "epochs": 20.0,
                "least_steps": 0,  # A floor, for data sets so small that the epochs would pass in a few steps.
                "optimizer": "sgd",  # Or adam or muon.
                "learning_rate": 0.1,
                "weight_decay": 5e-4,
                "views": (192, 256, 384, 448),  # Each step sees its batch again, at one of these sizes, if any.
                "batch_statistics": True,  # The frozen backbone's BatchNorm follows the data. False freezes that too.
                "first_gain": 1.0,  # Of the logits. It grows geometrically to `gain`, which the model keeps.
                "gain": 1.0,
                "curriculum": True,
                "falling_exponent": True,  # From 2 to 1. False keeps it at 1, as the paper prints it.
                "texture_weight": 0.05,
                "texture_warmup": 0.0,  # The share of the steps over which that weight rises from zero.
                "consistency_weight": 1.0,
                "seeding": {  # With DINOv2 only. Seeds below `ground` are background, and those above `figure` object.
                    "weight": 1.0,
                    "ground": 0.5,
                    "figure": 0.85,
                    # For images with that modality. Their seeds pass 0.85 only where it and the photo agree.
                    "auxiliary": {"ground": 0.4, "figure": 0.6},
                    # Their weights in the seeds. The photo's colours are a cue where it has no auxiliary modality.
                    "cues": {"attention": 1.0, "base": 0.0, "auxiliary": 3.0, "colour": 0.0},
                    "probe": {"enabled": True, "ground": 0.2, "figure": 0.5},  # A linear model corrects attention.
                },
            },
            "adapter": {"enabled": False, "blocks": (5,), "zero_gain": False},
            "labels": {
                "crf": {
                    "confidence": 0.7,
                    "smoothness_sigma": 3.0,
                    "smoothness_weight": 3.0,
                    "position_sigma": 50.0,
                    "colour_sigma": 5.0,
                    "appearance_weight": 10.0,
                    "iterations": 10,
                },
                "median": 7,
            },
            "detector": {
                "second_backbone": "resnet50",
                "second_weights": "",  # Empty for `weights`, or for its own if the two backbones differ.
                "width": 128,
                "frozen": (),  # Parts of both backbones that do not learn, such as stem, stage1 or block1, or all.
                "adapter_width": 0,  # Above 0, the last blocks of each backbone get an adapter.
                "adapted_blocks": 4,
                "epochs": 10.0,
                "least_steps": 0,
                "optimizer": "sgd",
                "learning_rate": 5e-3,
                "backbone_learning_rate": 5e-4,
                "backbone_delay": 1.0,  # Epochs. With sgd only.
                "weight_decay": 0.0,
                "views": (192, 256, 384, 448),
                "iou_weight": 1.0,
                "bce_weight": 0.0,
                "consistency_weight": 1.0,
                "refinement": {"enabled": True, "delay": 1.0, "weights": {"prior": 0.2, "posterior": 0.6, "old": 0.2}},
            },
            "score_untrained": False,  # Adds the detector before training to the table.
            "every": {"log": 0, "validate": 0, "checkpoint": 0},  # Steps. 0 spaces them by the length of the run.
        }
    )
    if "cpu" in variants:
        _for_two_cores(config)
    if "fast" in variants:
        _on_dinov2(config)
    if variants & {"video", "remote_sensing"}:
        config.adapter.enabled = True
        config.extractor.curriculum = False  # The base model is confident already.
        config.data.clips = "video" in variants
        if "fast" in variants:
            _for_fast_transfer(config, "video" in variants)
        elif "cpu" in variants:
            _for_short_transfer(config)
    return config


def _for_two_cores(config: ConfigDict) -> None:
    """A smaller input, a narrower decoder and a lighter second stream."""
    config.data.size = 224
    config.extractor.update(epochs=2.0, optimizer="adam", learning_rate=1e-3, views=(160,), batch_statistics=False)
    config.extractor.weight_decay = 0.0
    config.extractor.update(first_gain=2.0, gain=12.0)  # A short run cannot grow steep logits by itself.
    config.extractor.update(texture_weight=0.1, texture_warmup=0.3)  # Without the warm-up, the cues collapse.
    config.detector.update(second_backbone="resnet18", second_weights="timm/resnet18.tv_in1k", width=32)
    config.detector.update(epochs=2.5, optimizer="adam", learning_rate=2e-3, backbone_learning_rate=5e-5)
    config.detector.update(frozen=("stem", "stage1"), views=(128,))
    config.extractor.least_steps, config.detector.least_steps = 1200, 400


def _on_dinov2(config: ConfigDict) -> None:
    """Both stages are light decoders on the same cached features."""
    config.backbone = "dinov2_small"
    config.data.update(size=256, cache_features=True)
    for stage in (config.extractor, config.detector):
        stage.update(optimizer="muon", learning_rate=4e-3, weight_decay=0.05, views=())
    config.extractor.update(epochs=0.25, least_steps=250, texture_weight=0.2, texture_warmup=0.3)
    config.detector.update(epochs=1.5, least_steps=450, width=32, frozen=("all",))
    config.detector.refinement.delay = 0.5
    config.labels.crf.update(appearance_weight=4.0, iterations=5)  # The paper's CRF eats into good maps.
    config.labels.median, config.rounds = 3, 2
    config.prediction_scale = 1.25  # 320 px. Outlines are off by a share of a patch, so smaller patches help.


def _for_short_transfer(config: ConfigDict) -> None:
    """At 224 px the deepest block has 7 x 7 cells, too few for small objects, so the finer blocks adapt too."""
    config.adapter.update(blocks=(3, 4, 5), zero_gain=True)
    config.extractor.update(least_steps=300, learning_rate=3e-3, texture_warmup=0.0)
    config.extractor.texture_weight = 0.015  # Sea and fields are flat, and the texture loss is several times as large.


def _for_fast_transfer(config: ConfigDict, is_video: bool) -> None:
    """A model of photos knows the objects of a video, but not which move. From the air, it misses lakes and roads."""
    config.adapter.blocks, config.rounds = (3, 4, 5), 1
    config.extractor.update(least_steps=150, texture_warmup=0.0, texture_weight=0.05)
    config.detector.update(least_steps=200, learning_rate=2e-3)
    seeding = config.extractor.seeding
    for thresholds in (seeding, seeding.auxiliary):
        thresholds.update(ground=0.6, figure=0.75)
    if is_video:
        seeding.cues.update(attention=0.0, base=1.0)
        config.data.frame_step = 4
    else:
        seeding.cues.update(base=0.4, colour=6.0)
        seeding.probe.update(ground=0.35, figure=0.6)
        config.labels.crf.smoothness_sigma, config.prediction_scale = 1.0, 1.75  # Ships and cars are a few pixels wide.


def shrink_for_demo(config: ConfigDict) -> None:
    """Applied only when there is no --data. The cues come from pretrained features, so the demo downloads some."""
    if config.backbone.startswith("resnet"):
        _for_two_cores(config)
        config.backbone = "resnet18"
        config.extractor.views = (128,)
        config.detector.update(views=(64,), width=16, learning_rate=3e-3)
    config.data.update(size=96, clips=False)
    for stage in (config.extractor, config.detector):
        stage.update(epochs=3.0, least_steps=0)
    config.score_untrained = True
    config.labels.median = 3
