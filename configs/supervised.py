"""Supervised learning: masks in, a model out.

    python main.py --config=configs/supervised.py --data MINE             # adapters and a light decoder on DINOv2-S
    python main.py --config=configs/supervised.py:quick --data DUTS-TR    # the decoder alone, in minutes
    python main.py --config=configs/supervised.py:large --data DUTS-TR    # DINOv2-L and Hiera, for a GPU

A copy of this file may also set `config.network`, `config.loss` and `config.augment`, as docs/extending.md shows.
"""

from ml_collections import ConfigDict


def get_config(variant: str = "small") -> ConfigDict:
    if variant not in ("small", "quick", "large"):
        raise ValueError(f"there is no variant {variant!r}; choose small, quick or large")
    config = ConfigDict(
        {
            "method": "supervised",
            "seed": 0,
            "steps": 0,  # 0 goes by the epochs.
            "batch_size": 8,
            "micro_batches": 1,  # Above 1, each batch is worked through in parts, to save memory.
            "precision": "auto",  # Or float32 or bfloat16.
            "weights": "auto",  # The backbone's own, a Hugging Face id or a safetensors file. Empty for random ones.
            "detail_weights": "auto",
            "data": {
                "size": 256,
                "qps": (),  # HEVC levels, for training and for --test, such as 27,37.
                "other_levels": (),  # More degradations for training alone, such as jpeg_q20 or webp_q10.
                "clean_share": 0.5,  # With either, how often a sample stays uncompressed.
                "cache_features": False,  # Of a frozen backbone, while the images stay as they are.
                "flip": True,  # From left to right, unless features are cached.
                "crop": 0.8,  # The least share of each side that a random crop keeps.
                "scale": 1.1,  # The most that a view is wider than its image.
                "colour": 0.2,  # The largest relative change of brightness, contrast and saturation.
                "empty_share": 0.0,  # How often an object-free crop or a page of text replaces a sample.
                "fresh_levels": False,  # Compress each sample anew. Any of the four above does so too.
                "soft_masks": True,  # Keep the masks' grey levels.
                "seed": 0,  # Draws the level of each training image.
                "validation_images": 100,  # Held out of training; never more than a tenth.
            },
            "model": {
                "backbone": "dinov2_small",  # Or dinov2_base, dinov2_large, hiera_tiny, resnet18 or resnet50.
                "detail_backbone": "",  # A second one, for the edges: hiera_tiny or a ResNet.
                "backbone_size": 0,  # Beside a second one, the side at which the first sees the image.
                "width": 32,
                "adapter_width": 64,  # Above 0, the last blocks of the first backbone get an adapter each.
                "adapted_blocks": 4,
            },
            "supervised": {
                "epochs": 3.0,
                "least_steps": 300,  # A floor, for data sets so small that the epochs would pass in a few steps.
                "optimizer": "muon",  # Or adam.
                "learning_rate": 4e-3,
                "backbone_learning_rate": 2e-5,
                "weight_decay": 0.05,
                "warmup": 0.05,  # The share of the steps over which the rates rise. They then fall linearly to zero.
                "frozen": ("all",),  # Parts of the backbone that do not learn, such as stem, stage1 or block1.
            },
            "every": {"log": 0, "validate": 0, "checkpoint": 0},  # Steps. 0 spaces them by the length of the run.
        }
    )
    if variant == "quick":
        _in_minutes(config)
    if variant == "large":
        _on_two_backbones(config)
    return config


def _in_minutes(config: ConfigDict) -> None:
    """An image's features cost as much as four passes of the decoder over them, so few images are seen often."""
    config.model.adapter_width = 0
    config.data.update(cache_features=True, crop=1.0, scale=1.0, colour=0.0, validation_images=24)
    config.data.most_images = 2000  # To train on, chosen by their names. 0 takes all.
    config.supervised.epochs = 4.0


def _on_two_backbones(config: ConfigDict) -> None:
    """DINOv2-L knows what the object is, and Hiera where it ends. Both see the image as 28 x 28 cells. For a GPU."""
    config.batch_size = 16
    config.model.update(backbone="dinov2_large", detail_backbone="hiera_tiny", backbone_size=392)
    config.model.update(adapter_width=96, adapted_blocks=16)
    config.data.update(size=448, crop=0.7, scale=1.2, empty_share=0.02, validation_images=300)
    config.data.update(other_levels=("qp37", "qp45", "jpeg_q15", "webp_q15"), clean_share=0.8)
    config.supervised.update(epochs=4.0, learning_rate=2.5e-3)


def shrink_for_demo(config: ConfigDict) -> None:
    """Applied only when there is no --data."""
    config.data.size, config.model.backbone_size = 96, 0
    config.supervised.update(epochs=1.0, least_steps=0)
