"""Fine-tuning on your own images and masks.

    python main.py --config=configs/finetune.py --data MINE                    # from the ready-made detector
    python main.py --config=configs/finetune.py --data MINE --base runs/hpl    # from any finished model

docs/results.md has its cost and its gain.
"""

from ml_collections import ConfigDict


def get_config(variant: str = "") -> ConfigDict:
    if variant:
        raise ValueError(f"there is no variant {variant!r}, nor any other")
    return ConfigDict(
        {
            "method": "finetune",
            "seed": 0,
            "steps": 0,  # 0 goes by the epochs.
            "batch_size": 8,
            "micro_batches": 1,  # Above 1, each batch is worked through in parts, to save memory.
            "precision": "auto",  # Or float32 or bfloat16.
            "data": {
                "size": 256,  # The new model's input size.
                "qps": (27, 37),  # HEVC levels, for training and for --test.
                "other_levels": ("qp42", "jpeg_q15", "webp_q15"),  # More degradations, for training alone.
                "clean_share": 0.5,
                "cache_features": True,  # Of a frozen backbone, while the images stay as they are.
                "flip": True,  # From left to right, unless features are cached.
                "crop": 1.0,  # The least share of each side that a random crop keeps.
                "scale": 1.0,  # The most that a view is wider than its image.
                "colour": 0.0,  # The largest relative change of brightness, contrast and saturation.
                "empty_share": 0.0,  # How often an object-free crop or a page of text replaces a sample.
                "fresh_levels": False,  # Compress each sample anew. Any of the four above does so too.
                "soft_masks": True,  # Keep the masks' grey levels.
                "seed": 0,
                "validation_images": 100,  # Held out of training; never more than a tenth.
            },
            "finetune": {
                "epochs": 5.0,
                "least_steps": 80,
                "optimizer": "muon",  # Or adam.
                "learning_rate": 3e-3,
                "backbone_learning_rate": 2e-5,
                "weight_decay": 0.05,
                "warmup": 0.1,
                "frozen": ("auto",),  # All of a transformer, and the stem and stage1 of a ResNet. Or name the parts.
            },
            "every": {"log": 0, "validate": 0, "checkpoint": 0},  # Steps. 0 spaces them by the length of the run.
        }
    )


def shrink_for_demo(config: ConfigDict) -> None:
    """Applied only when there is no --data."""
    config.data.size = 96
    config.finetune.update(epochs=1.0, least_steps=0)
