"""The forward half of autograd: `op` declares an op, and `record` adds its result to the graph."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import numpy as np

from tinynet.core import gpus
from tinynet.core.devices import check_same_device
from tinynet.core.dtypes import Array
from tinynet.core.graph import Node
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, wrap

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

OPS: dict[str, Callable[..., Any]] = {}  # every op, by name


def record(
    name: str,
    array: Array,
    inputs: Sequence[object],
    *gradients: Callable[..., Tensor],
    joint: Callable[..., Sequence[Tensor | None]] | None = None,
    save_output: bool = False,
) -> Tensor:
    """Wrap an op's result, and remember how to carry a gradient back to its inputs.

    Give one function for each input, ``gradient(grad) -> Tensor``, or a single
    ``joint(grad, needed) -> list``. With `save_output` they get the result as a last argument.
    They may leave broadcast axes unsummed. Backward raises if a Tensor that they close over has
    been overwritten in the meantime.
    """
    result = wrap(array)
    if not mode.grad_enabled:
        return result
    parents: list[Node | None] = []
    for x in inputs:
        parents.append((x.node if x._view else x._node) if isinstance(x, Tensor) else None)
    if not any(parents):
        return result
    node = result._node = Node(name, result.array, parents)
    functions: list[Any] = [joint]
    if joint is None:
        functions = [*gradients]
        node.gradients = functions
        for position, parent in enumerate(parents):
            if parent is None:
                functions[position] = None  # which lets go of all that only it would have needed
    saved: list[Any] = []
    node.joint, node.saved = joint, saved
    for function in functions:
        for cell in (function and function.__closure__) or ():
            value = cell.cell_contents
            if isinstance(value, Tensor):
                saved.append((value._storage, value._storage.version))
    if save_output:
        node.output = (result.array, result._storage)
        saved.append((result._storage, 0))
    return result


def op(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Declare an op: its errors carry its name, inf and NaN arise silently, observers see it."""
    name = function.__name__

    @functools.wraps(function)
    def quietly(*args: Any, **kwargs: Any) -> Result:
        return mode.quiet.run(function, *args, **kwargs)

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if gpus.has_several and (gpu := _other_gpu(name, args, kwargs)) is not None:
            with gpus.using(gpu):
                return call(*args, **kwargs)
        if mode.inside_op:
            return function(*args, **kwargs)
        mode.inside_op = True
        try:
            if mode.observer is None:
                return mode.quiet.run(function, *args, **kwargs)
            return mode.observer(name, quietly, args, kwargs)
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            _explain(function, args, kwargs, error)
            raise
        finally:
            mode.inside_op = False

    OPS[name] = call
    return call


def _other_gpu(name: str, args: Any, kwargs: Any) -> int | None:
    """The GPU that an op must run on, unless that is the current one."""
    arrays = [x.array for x in tensors_in([args, kwargs]) if not isinstance(x.array, np.ndarray)]
    if name not in ("getitem", "setitem", "copy_"):  # these fetch their other arguments
        check_same_device(name, *arrays)  # CuPy would read across GPUs without a word
    return arrays[0].device.id if arrays and gpus.is_elsewhere(arrays[0]) else None


def _explain(function: Callable[..., Any], args: Any, kwargs: Any, error: Exception) -> None:
    """Look for the cause of an op's failure among its arguments, which is free until it fails."""
    name, parameters = function.__name__, inspect.signature(function).parameters
    given = dict(zip(parameters, args, strict=False)) | kwargs
    for key, value in given.items():
        wanted = key in parameters and parameters[key].annotation
        optional = wanted == Tensor | None and value is not None
        if (wanted is Tensor or optional) and not isinstance(value, Tensor):
            raise TypeError(
                f"{name}: {key} must be a Tensor, but got {type(value).__name__}. "
                "Convert it with tn.tensor(...)."
            ) from None
    check_same_device(name, *(x.array for x in tensors_in(list(given.values()))))
    if len(error.args) == 1:
        error.args = (re.sub(r"^(\w+: )?", f"{name}: ", str(error), count=1),)


def tensors_in(value: object) -> list[Tensor]:
    """Every Tensor in `value`, looking inside lists, tuples and dicts."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []
