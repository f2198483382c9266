"""Folders, codecs, the TFDS cache and the grain pipeline."""
