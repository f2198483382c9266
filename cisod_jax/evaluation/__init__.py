"""Scoring detectors and folders of maps, and presenting the scores."""
