"""A trace that also sees what tinynet computes between ops, and inside an op that it is run on.

There, a tensor that depends on the input gives a sealed array, which tells only its shape and type.
A few of the primitives, such as `map`, become steps when they are given one. Any other use is a
leak, so nothing that came from the input can pass for a constant.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.core import devices
from tinynet.core.dtypes import Array
from tinynet.core.modes import unobserved
from tinynet.core.tensor import Tensor, wrap
from tinynet.dispatch.pointwise import planned
from tinynet.layers.tracing import Step, Trace, Value, user_line

_HARMLESS = {"shape", "ndim", "size", "dtype", "itemsize", "nbytes", "strides", "flags", "device"}
_TRANSLATED = {"copy", "map", "reduce", "resample"}
_watching = threading.RLock()


class Sealed:
    """Stands in for the array of `tensor`."""

    def __init__(self, trace: "SealedTrace", tensor: Tensor) -> None:
        self.trace, self.tensor, self.contents = trace, tensor, vars(tensor)["array"]

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # so that it is found to be on its device
        return type(self.contents)

    def __len__(self) -> int:
        return len(self.contents)

    def __getattr__(self, name: str) -> Any:
        if name not in _HARMLESS:
            self.trace.leaks.append(user_line())
        return getattr(self.contents, name)

    def __getitem__(self, index: Any) -> Array:
        return self.__getattr__("__getitem__")(index)


class SealedTrace(Trace):
    """It also keeps the step that made each constant, since those may follow a free axis.

    `copies` holds the constants of earlier traces, so that each weight is copied once.
    """

    def __init__(
        self, model: Callable[..., Any], inputs: tuple[Tensor, ...], copies: dict[int, Array]
    ) -> None:
        self.sources: dict[Value, Step] = {}
        self.origins: dict[Value, int] = {}  # a hash of all the shapes and numbers behind it
        self._copies = copies
        with _watched_dispatch():
            super().__init__(model, inputs)

    def shown(self, x: Tensor) -> Any:
        return Sealed(self, x)

    def primitive(self, name: str, run: Callable[..., Array], args: Any, kwargs: Any) -> Any:
        """Call a function of `dispatch` that has been given sealed arrays."""
        with unobserved(grad_enabled=False):
            result = run(*_opened(args), **{key: _opened(item) for key, item in kwargs.items()})
            if name == "check_range":
                return result
            if name not in _TRANSLATED or kwargs.get("out") is not None:
                self.leaks.append(f"dispatch.{name}, at {user_line()}")
                return result
            step, tensor = self._started(*_described(name, args, kwargs)), wrap(result)
            self._finish(step, [tensor])
        return Sealed(self, tensor)

    def _finish(self, step: Step, results: list[Tensor]) -> None:
        if any(value.constant is None for value in step.reads):
            return super()._finish(step, results)
        origin = hash((step.name, repr(self._outline(step.arguments))))
        for x in results:
            value = self._note(x, x.array.copy())
            step.results.append(value)
            self.sources[value], self.origins[value] = step, origin

    def _outline(self, item: Any) -> Any:
        if isinstance(item, Value):
            return item.shape, self.origins.get(item)
        if isinstance(item, list | tuple | dict):
            return [*map(self._outline, item.values() if isinstance(item, dict) else item)]
        return item

    def _note(self, x: Tensor, constant: Array | None = None) -> Value:
        if constant is not None:
            constant, earlier = devices.transfer(constant, devices.CPU), self._copies.get(id(x))
            if earlier is not None and earlier.dtype == constant.dtype:
                constant = earlier if np.array_equal(earlier, constant) else constant
            self._copies[id(x)] = constant
        return super()._note(x, constant)

    def _read(self, x: Tensor) -> Value:
        held = vars(x)["array"]
        if type(held) is not Sealed:
            return super()._read(x)
        step = self._started("detach", {"input": held.tensor})
        vars(x)["array"], x._storage = held.contents, held.tensor._storage
        self._finish(step, [x])
        return step.results[0]


def _described(name: str, args: Any, kwargs: Any) -> tuple[str, dict[str, Any]]:
    """The translation for a call of a primitive, and its arguments."""
    given = [x.tensor if type(x) is Sealed else x for x in args]
    if name == "resample":
        return "dispatch.resample", dict(zip(["x", "axis", "sources", "weights"], given))  # noqa: B905
    inputs = {"copy": slice(1), "map": slice(1, None), "reduce": slice(2, None)}[name]
    formula = args[0] if name == "map" else kwargs.get("formula", "copy")
    plan = planned(formula, kwargs.get("dtype"), _opened(args[inputs]))
    slots = [*given[inputs], *plan.program.constants]
    program = {"steps": plan.program.steps, "slots": slots, "computed": plan.computed}
    if name == "reduce":
        return "dispatch.reduce", program | {"kind": args[0], "axes": list(args[1])}
    return "dispatch.map", program


def _sealed_in(item: Any) -> list[Sealed]:
    if isinstance(item, list | tuple):
        return [found for part in item for found in _sealed_in(part)]
    return [item] if type(item) is Sealed else []


def _opened(item: Any) -> Any:
    if type(item) in (list, tuple):
        return type(item)(map(_opened, item))
    return item.contents if type(item) is Sealed else item


def _watched(name: str, run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    sealed = _sealed_in([args, *kwargs.values()])
    return sealed[0].trace.primitive(name, run, args, kwargs) if sealed else run(*args, **kwargs)


@contextmanager
def _watched_dispatch() -> Iterator[None]:
    """Wrap the functions of `dispatch` for a while, so that they pay nothing at other times."""
    with _watching:
        plain = {name: getattr(dispatch, name) for name in dispatch.__all__ if name.islower()}
        vars(dispatch).update({name: partial(_watched, name, run) for name, run in plain.items()})
        try:
            yield
        finally:
            vars(dispatch).update(plain)
