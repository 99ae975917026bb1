"""Differentiable ops, one file for each family, with forward and gradient side by side."""
