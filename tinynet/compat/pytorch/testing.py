"""``torch.testing``."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import tinynet as tn

_TOLERANCES = {"float16": (1e-3, 1e-5), "float32": (1.3e-6, 1e-5), "float64": (1e-7, 1e-7)}


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    msg: str | None = None,
) -> None:
    """Raise an AssertionError unless two tensors, or two containers of them, nearly agree."""
    if (rtol is None) != (atol is None):
        raise ValueError("assert_close: give both rtol and atol, or neither")
    for a, b in _pairs(actual, expected):
        for what, checked in {"shape": True, "dtype": check_dtype, "device": check_device}.items():
            if checked and getattr(a, what) != getattr(b, what):
                raise AssertionError(msg or f"{what}: {getattr(a, what)} != {getattr(b, what)}")
        usual = max(_TOLERANCES.get(x.dtype.name, (0, 0)) for x in (a, b))
        relative, absolute = usual if rtol is None or atol is None else (rtol, atol)
        got, wanted = (x.detach().cpu().numpy() for x in (a, b))
        np.testing.assert_allclose(got, wanted, relative, absolute, equal_nan, err_msg=msg or "")


def _pairs(actual: Any, expected: Any) -> list[tuple[tn.Tensor, tn.Tensor]]:
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        if actual.keys() != expected.keys():
            raise AssertionError(f"keys: {list(actual)} != {list(expected)}")
        return _pairs([actual[key] for key in expected], list(expected.values()))
    if isinstance(actual, Sequence) and isinstance(expected, Sequence):
        if len(actual) != len(expected):
            raise AssertionError(f"length: {len(actual)} != {len(expected)}")
        return [pair for a, b in zip(actual, expected, strict=True) for pair in _pairs(a, b)]
    return [(tn.as_tensor(actual), tn.as_tensor(expected))]
