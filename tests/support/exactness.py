"""Comparing saved state with what comes back."""

from collections import deque

import numpy as np

import tinynet as tn


def exact(value):
    """A form of `value` whose == sees types, order and bits."""
    if isinstance(value, tn.Tensor):
        return "Tensor", exact(value.detach().cpu().numpy())
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tobytes()
    if isinstance(value, dict):
        return dict, exact(list(value.items()))
    if isinstance(value, list | tuple | deque):
        return type(value), [*map(exact, value)]
    return type(value), repr(value)
