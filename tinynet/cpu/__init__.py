"""Kernels tuned for the CPU."""

from tinynet.cpu import library

__all__ = ["library"]
