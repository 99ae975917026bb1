"""Tensor and what it is made of: types, devices, layouts, the graph, modes and random numbers."""
