"""The measures of salient object detection, in NumPy."""
