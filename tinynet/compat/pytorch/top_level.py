"""Small functions and modules of ``torch`` that are other spellings of what tinynet has."""

import multiprocessing
import secrets
from collections import namedtuple
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np

import tinynet as tn
from tinynet.compat.importing import loaded
from tinynet.compat.pytorch import devices, members
from tinynet.compat.pytorch.absent import USE_MPI, refused
from tinynet.compat.pytorch.stand_ins import always, namespace, never, no_effect, nothing
from tinynet.core import random


def _assert(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _foreach(name: str, tensors: list[tn.Tensor], *others: Any, **options: Any) -> Any:
    """The method `name` of each tensor. An argument is one for all, or a list with one for each."""
    lists = [x if isinstance(x, list | tuple) else [x] * len(tensors) for x in others]
    rows = list(zip(tensors, *lists, strict=True))
    return tuple(getattr(x, name)(*rest, **options) for x, *rest in rows)


def _parse_to(*args: Any, **kwargs: Any) -> tuple[Any, Any, bool, None]:
    """The device and the type that ``Tensor.to`` would be given, each None if it is left alone."""
    probe, other = (tn.empty(0, dtype=kind).to(*args, **kwargs) for kind in (tn.int8, tn.uint8))
    has_device = any(x is not None and not isinstance(x, np.dtype | bool) for x in args)
    device = probe.device if has_device or kwargs.get("device") is not None else None
    return device, probe.dtype if probe.dtype == other.dtype else None, False, None


def initial_seed() -> int:
    return members.initial_seed(random.default_generator)


def seed() -> int:
    tn.manual_seed(secrets.randbits(63))
    return initial_seed()


@contextmanager
def fork_rng(devices: Any = None, enabled: bool = True, device_type: str = "") -> Iterator[None]:
    state = tn.get_rng_state()
    try:
        yield
    finally:
        if enabled:
            tn.set_rng_state(state)


class set_detect_anomaly:
    """Switch ``detect_anomaly`` on for good, or for a ``with`` block."""

    _active: ExitStack | None = None

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self.previous = set_detect_anomaly._active is not None
        if mode and not self.previous:
            set_detect_anomaly._active = ExitStack()
            set_detect_anomaly._active.enter_context(tn.detect_anomaly())
        elif not mode and set_detect_anomaly._active is not None:
            set_detect_anomaly._active.close()
            set_detect_anomaly._active = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        set_detect_anomaly(self.previous)


def asarray(obj: Any, *, dtype: Any = None, device: Any = None, copy: bool = False) -> tn.Tensor:
    result = tn.as_tensor(obj, dtype, device)
    return result.clone() if copy else result


def frombuffer(buffer: Any, *, dtype: Any, count: int = -1, offset: int = 0) -> tn.Tensor:
    return tn.as_tensor(np.frombuffer(buffer, dtype, count, offset))


def inclusive_range(start: float, end: float, step: float = 1, **options: Any) -> tn.Tensor:
    options = {"dtype": tn.get_default_dtype()} | options
    return tn.arange(start, start + ((end - start) // step + 0.5) * step, step, **options)


def _window(shape: Callable[[int], Any], length: int, periodic: bool = True, **options: Any) -> Any:
    values = shape(length + periodic)[:length] if length > 1 else np.ones(length)
    return tn.tensor(values, options.pop("dtype", None) or tn.get_default_dtype(), **options)


def triangular_solve(
    b: tn.Tensor,
    A: tn.Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
) -> tuple[tn.Tensor, tn.Tensor]:
    matrix, is_upper = (A.mT, not upper) if transpose else (A, upper)
    return tn.linalg.solve_triangular(matrix, b, upper=is_upper, unitriangular=unitriangular), A


def typename(value: object) -> str:
    return value.type() if isinstance(value, tn.Tensor) else type(value).__qualname__


def _ours(*names: str) -> dict[str, Any]:
    return {name: getattr(tn, name) for name in names}


_Dual = namedtuple("_Dual", "primal tangent")
_elementwise = "abs add addcdiv addcmul clamp_max clamp_min copy div exp lerp maximum "
_elementwise += "minimum mul neg norm pow reciprocal sign sqrt sub zero"
_methods = {"maximum": "clamp_min", "minimum": "clamp_max"}  # which also take a number
_windows = {"blackman": np.blackman, "hamming": np.hamming, "hann": np.hanning}
_with_in_place_form = [op for op in loaded(tn)["__all__"] if hasattr(tn.Tensor, f"{op}_")] + [
    "fill",
    "zero",
]
_functional = [  # which PyTorch also has at the top, with the same arguments
    "adaptive_avg_pool1d", "avg_pool1d", "bilinear", "conv_transpose3d", "max_pool3d",
    "celu", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d",
    "cosine_similarity", "dropout", "group_norm", "layer_norm", "max_pool1d", "max_pool2d",
    "pairwise_distance", "pixel_shuffle", "prelu", "rms_norm", "selu",
]  # fmt: skip

NAMES: dict[str, dict[str, Any]] = {
    "": {
        "_assert": _assert,
        "__config__": namespace("__config__", show=always("tinynet")),
        "_C": namespace(
            "_C",
            _get_tracing_state=nothing,
            _nn=namespace("_C._nn", _parse_to=_parse_to),
            _log_api_usage_once=nothing,
            _are_functorch_transforms_active=never,
        ),
        **{
            f"_foreach_{name}{suffix}": partial(_foreach, _methods.get(name, name) + suffix)
            for name in _elementwise.split()
            for suffix in ("", "_")
        },
        **{name: getattr(tn.functional, name) for name in _functional},
        **{f"{name}_window": partial(_window, shape) for name, shape in _windows.items()},
        **{f"{op}_": getattr(tn.Tensor, f"{op}_") for op in _with_in_place_form},
        "accelerator": devices.accelerator,
        "asarray": asarray,
        "frombuffer": frombuffer,
        "range": inclusive_range,
        "scalar_tensor": lambda s, **options: tn.tensor(float(s), **options),
        "serialization": namespace(
            "serialization",
            DEFAULT_PROTOCOL=2,
            add_safe_globals=nothing,
            clear_safe_globals=nothing,
            get_safe_globals=list,
            safe_globals=no_effect,
            **_ours("load", "save"),
        ),
        "triangular_solve": triangular_solve,
        "typename": typename,
        "default_generator": random.default_generator,
        "get_default_device": lambda: tn.empty(0).device,
        "initial_seed": initial_seed,
        "seed": seed,
        "is_inference_mode_enabled": never,
        "is_complex": never,
        "mps": namespace("mps", is_available=never, empty_cache=nothing, manual_seed=nothing),
        "multiprocessing": namespace(
            "multiprocessing",
            **{name: getattr(multiprocessing, name) for name in multiprocessing.__all__},
            set_sharing_strategy=nothing,
            spawn=refused("multiprocessing.spawn", USE_MPI),
        ),
        "OutOfMemoryError": MemoryError,
        "overrides": namespace(
            "overrides",
            **{f"has_torch_function{form}": never for form in ("", "_unary", "_variadic")},
            handle_torch_function=refused("__torch_function__", "Call the function itself"),
        ),
        "random": namespace(
            "random",
            default_generator=random.default_generator,
            fork_rng=fork_rng,
            initial_seed=initial_seed,
            seed=seed,
            **_ours("get_rng_state", "manual_seed", "set_rng_state"),
        ),
        "spmm": tn.mm,
        "types": namespace(
            "types", Device=tn.device | str | int | None, Number=int | float | bool, _size=tuple
        ),
        "version": namespace("version", cuda=None, hip=None),
        "xpu": namespace("xpu", is_available=never, device_count=always(0)),
    },
    "autograd": {
        **_ours("detect_anomaly", "enable_grad", "inference_mode", "no_grad", "set_grad_enabled"),
        "set_detect_anomaly": set_detect_anomaly,
        "forward_ad": namespace("autograd.forward_ad", unpack_dual=lambda x: _Dual(x, None)),
    },
}
