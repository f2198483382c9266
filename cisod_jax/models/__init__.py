"""Flax linen modules. Submodule names are the checkpoint format."""
