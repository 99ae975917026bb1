"""Seeing what a model does: its shapes, its time, its NaNs, and its kernels on a GPU."""
