"""The stand-in for `cupy.linalg`."""
