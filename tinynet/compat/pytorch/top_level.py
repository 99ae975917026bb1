"""Small functions and modules of ``torch`` that are other spellings of what tinynet has."""

import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import tinynet as tn
from tinynet.compat.pytorch import devices
from tinynet.compat.pytorch.stand_ins import always, namespace, never, nothing, refused
from tinynet.core import random


def _assert(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _foreach(name: str, tensors: list[tn.Tensor], *others: Any, **options: Any) -> Any:
    """The method `name` of each tensor. An argument is one for all, or a list with one for each."""
    lists = [x if isinstance(x, list | tuple) else [x] * len(tensors) for x in others]
    rows = list(zip(tensors, *lists, strict=True))
    return tuple(getattr(x, name)(*rest, **options) for x, *rest in rows)


@contextmanager
def fork_rng(devices: Any = None, enabled: bool = True, device_type: str = "") -> Iterator[None]:
    state = tn.get_rng_state()
    try:
        yield
    finally:
        if enabled:
            tn.set_rng_state(state)


def _ours(*names: str) -> dict[str, Any]:
    return {name: vars(tn)[name] for name in names if name in vars(tn)}


_elementwise = "abs add addcdiv addcmul clamp_max clamp_min copy div exp lerp mul neg norm pow "
_elementwise += "reciprocal sign sqrt sub zero"
_special = "digamma erf erfc erfinv exp2 expm1 log1p log_softmax logit logsumexp round sinc "
_special += "softmax xlogy"

NAMES: dict[str, dict[str, Any]] = {
    "": {
        "_assert": _assert,
        "_C": namespace("_C", _get_tracing_state=nothing, _log_api_usage_once=nothing),
        **{
            f"_foreach_{name}{suffix}": partial(_foreach, name + suffix)
            for name in _elementwise.split()
            for suffix in ("", "_")
        },
        "accelerator": devices.accelerator,
        "default_generator": random.default_generator,
        "get_default_device": lambda: tn.empty(0).device,
        "is_complex": never,
        "mps": namespace("mps", is_available=never, empty_cache=nothing, manual_seed=nothing),
        "multiprocessing": namespace(
            "multiprocessing",
            **{name: getattr(multiprocessing, name) for name in multiprocessing.__all__},
            set_sharing_strategy=nothing,
            spawn=refused("multiprocessing.spawn", devices.USE_MPI),
        ),
        "OutOfMemoryError": MemoryError,
        "overrides": namespace(
            "overrides",
            **{f"has_torch_function{form}": never for form in ("", "_unary", "_variadic")},
            handle_torch_function=refused("__torch_function__", ""),
        ),
        "random": namespace(
            "random",
            fork_rng=fork_rng,
            **_ours("get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"),
        ),
        "special": namespace(
            "special", expit=tn.sigmoid, gammaln=vars(tn).get("lgamma"), **_ours(*_special.split())
        ),
        "spmm": tn.mm,
        "types": namespace(
            "types", Device=tn.device | str | int | None, Number=int | float | bool, _size=tuple
        ),
        "version": namespace("version", cuda=None, hip=None),
        "xpu": namespace("xpu", is_available=never, device_count=always(0)),
    }
}
