"""Turning samples into a batch of tensors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tinynet.core.tensor import Tensor
from tinynet.ops.copying import stack
from tinynet.ops.importing import as_tensor


def default_collate(samples: list[Any]) -> Any:
    """Stack samples into a batch, keeping their structure of tuples, lists and dicts.

    Tensors, arrays and numbers gain a first axis. Strings stay in a list, and a plain tuple
    becomes a list.

    >>> tn.data.default_collate([{"id": 1, "name": "a"}, {"id": 2, "name": "b"}])
    {'id': tensor([1, 2]), 'name': ['a', 'b']}
    """
    first = samples[0]
    if isinstance(first, str | bytes):
        return samples
    if isinstance(first, Mapping):
        return {key: default_collate([sample[key] for sample in samples]) for key in first}
    if isinstance(first, tuple | list):
        lengths = {len(sample) for sample in samples}
        if len(lengths) > 1:
            raise ValueError(
                f"DataLoader: samples have lengths {sorted(lengths)}; pass a collate_fn"
            )
        columns = [default_collate(list(column)) for column in zip(*samples, strict=True)]
        return type(first)(*columns) if hasattr(first, "_fields") else columns
    if isinstance(first, int | float | np.generic):
        return as_tensor(samples)
    shapes = {np.shape(sample) for sample in samples}
    if len(shapes) > 1:
        raise ValueError(f"DataLoader: samples have shapes {sorted(shapes)}; pass a collate_fn")
    return stack([x if isinstance(x, Tensor) else as_tensor(x) for x in samples])


def default_convert(data: Any) -> Any:
    """`data` with Tensors for its NumPy arrays. The loader does this when it makes no batches.

    >>> tn.data.default_convert({"x": np.arange(2), "name": "a"})
    {'x': tensor([0, 1]), 'name': 'a'}
    """
    if isinstance(data, Mapping):
        return {key: default_convert(value) for key, value in data.items()}
    if isinstance(data, tuple | list):
        items = [default_convert(item) for item in data]
        return type(data)(*items) if hasattr(data, "_fields") else items
    is_array = isinstance(data, np.ndarray | np.generic) and data.dtype.kind in "biuf"
    return as_tensor(data) if is_array else data
