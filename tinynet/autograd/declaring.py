"""Declaring an op. Its exports, methods, operators and in-place form all follow from that."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar, overload

import numpy as np

from tinynet.autograd.keywords import call_with_common, common_keywords
from tinynet.autograd.layouts import like_operands
from tinynet.core import gpus
from tinynet.core.checks import InputError
from tinynet.core.devices import check_same_device
from tinynet.core.dtypes import float16
from tinynet.core.methods import LazyMethod, TensorMethods
from tinynet.core.modes import mode, observed
from tinynet.core.tensor import Tensor, tensors_in

Function = TypeVar("Function", bound=Callable[..., Any])
Exported = TypeVar("Exported")

OPS: dict[str, Callable[..., Any]] = {}  # every op, by its full name
EXPORTS: dict[str, dict[str, Any]] = {"tn": {}, "F": {}, "Tensor": {}}
ALIASES: dict[str, str] = {}  # from an op's other name to its own
_NAMED_ERRORS = (AttributeError, IndexError, OverflowError, RuntimeError, TypeError, ValueError)


@overload
def op(function: Function) -> Function: ...


@overload
def op(
    *,
    tn: bool = False,
    F: bool = False,
    method: bool = False,
    variadic: bool = False,
    inplace: bool = False,
    operator: str | None = None,
    aliases: tuple[str, ...] = (),
    pointwise: bool = False,
    widen: bool = False,
) -> Callable[[Function], Function]: ...


def op(function: Any = None, *, pointwise: bool = False, widen: bool = False, **forms: Any) -> Any:
    """Declare an op: its errors carry its name, inf and NaN arise silently, observers see it.

    Every op also takes ``out``, NumPy's ``axis`` and ``keepdims``, and ``dtype=None``.

    Plain ``@op`` does just that. Keywords give the op its other forms:

    Args:
        tn: Export it as ``tinynet.name``. This and `F` are for tinynet's own ops.
        F: Export it as ``tinynet.functional.name``.
        method: Make ``x.name(...)`` call it.
        variadic: Let the method take a last, tuple argument as separate values too.
        inplace: Add ``x.name_(...)``, which writes the result over x.
        operator: Python's name for an operator, such as "truediv", that calls it.
        aliases: Other names for each of these forms.
        pointwise: Its result is laid out as its operands are.
        widen: If all its floats are float16, run it and its gradient in float32, and round once.

    >>> @tn.autograd.op
    ... def twice(x: tn.Tensor):
    ...     return x.mul(2)
    >>> twice(tn.ones(2))
    tensor([2., 2.])
    """
    if function is None:
        return functools.partial(op, pointwise=pointwise, widen=widen, **forms)
    name = function.__name__
    run = function if full_name(function) == name else _for_array_code(function)
    common = common_keywords(function) if run is function else frozenset()

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        chosen = run
        if pointwise or widen:
            for x in (*args, *kwargs.values()) if kwargs else args:
                if isinstance(x, Tensor):
                    if widen and x.array.itemsize == 2:
                        chosen = widened
                    elif pointwise and x._shadow is not None and chosen is run:
                        chosen = laid_out
        try:
            if kwargs and not common.isdisjoint(kwargs):
                return call_with_common(call, common, args, kwargs)
            if mode.observer is None:
                return chosen(*args, **kwargs)
            return observed(name, chosen, args, kwargs)
        except _NAMED_ERRORS as error:
            if (pointwise or name in ("where", "masked_fill")) and (
                moved := _with_scalars_moved(args, kwargs)
            ):
                return call(*moved[0], **moved[1])
            _explain(function, args, kwargs, error)
            if type(error) is ValueError:
                raise InputError(*error.args).with_traceback(error.__traceback__) from None
            raise

    @functools.wraps(function)
    def laid_out(*args: Any, **kwargs: Any) -> Any:
        return like_operands(run(*args, **kwargs), (*args, *kwargs.values()))

    @functools.wraps(function)
    def widened(*args: Any, **kwargs: Any) -> Any:
        return _in_float32(laid_out if pointwise else run, args, kwargs)

    if run is not function:  # import ours of that name first, or it would replace the user's later
        getattr(TensorMethods, name, None)
    OPS[full_name(function)] = call
    _add_forms(call, **forms)
    return call


def full_name(function: Any) -> str:
    """An op's name. A user's has its module in front, so that it never passes for one of ours."""
    module = str(function.__module__)
    return function.__name__ if module.startswith("tinynet.") else f"{module}.{function.__name__}"


def _with_scalars_moved(args: Any, kwargs: Any) -> tuple[list[Any], dict[str, Any]] | None:
    """As in PyTorch, a 0-d tensor on the CPU may join others on a GPU. None if none does."""
    given = [x for x in (*args, *kwargs.values()) if isinstance(x, Tensor)]
    on_gpus = [x.device for x in given if x.device.type == "cuda"]
    scalars = {id(x) for x in given if x.device.type == "cpu" and not x.ndim}
    if not (on_gpus and scalars) or "out" in kwargs:
        return None

    def moved(x: Any) -> Any:
        return x.to(on_gpus[0]) if id(x) in scalars else x

    return [*map(moved, args)], {key: moved(x) for key, x in kwargs.items()}


def _in_float32(function: Callable[..., Tensor], args: Any, kwargs: Any) -> Tensor:
    def is_float(x: Any) -> bool:
        return isinstance(x, Tensor) and x.is_floating_point()

    if {x.dtype for x in (*args, *kwargs.values()) if is_float(x)} != {float16}:
        return function(*args, **kwargs)
    args = [x.float() if is_float(x) else x for x in args]
    kwargs = {key: x.float() if is_float(x) else x for key, x in kwargs.items()}
    return function(*args, **kwargs).half()


def method(function: Any, name: str | None = None) -> Any:
    """Give every Tensor a method or a property, for one that is no op's own form."""
    _attach(name or function.__name__, function)
    return function


def _attach(name: str, member: Any) -> None:
    EXPORTS["Tensor"][name] = member
    # A lazy method stays until it is used, and so keeps other threads from a half-run family.
    if not isinstance(vars(TensorMethods).get(name), LazyMethod):
        setattr(TensorMethods, name, member)


def export(value: Exported, name: str | None = None) -> Exported:
    """Offer something that is no op as ``tinynet.name``."""
    EXPORTS["tn"][name or value.__name__] = value  # type: ignore[attr-defined]
    return value


def _add_forms(
    call: Callable[..., Any],
    tn: bool = False,
    F: bool = False,
    method: bool = False,
    variadic: bool = False,
    inplace: bool = False,
    operator: str | None = None,
    aliases: tuple[str, ...] = (),
) -> None:
    name, methods = call.__name__, {}
    in_place = op(_in_place(call)) if inplace else None
    ALIASES.update(dict.fromkeys(aliases, name))
    for spelling in (name, *aliases):
        if tn:
            EXPORTS["tn"][spelling] = call
        if F:
            EXPORTS["F"][spelling] = call
        if method:
            methods[spelling] = _variadic(call) if variadic else call
        if in_place:
            methods[f"{spelling}_"] = in_place
    if operator:
        methods[f"__{operator}__"] = call
        if operator in _REFLECTED:
            methods[f"__r{operator}__"] = _reflected(call)
            if inplace:
                methods[f"__i{operator}__"] = methods[f"{name}_"]
    for attribute, function in methods.items():
        _attach(attribute, function)


_REFLECTED = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()  # noqa: SIM905


def _reflected(call: Callable[..., Tensor]) -> Callable[[Tensor, Any], Tensor]:
    def reflected(self: Tensor, other: Any) -> Tensor:
        return call(other, self)

    reflected.__module__ = call.__module__
    return reflected


def _variadic(call: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """``x.reshape(2, 3)`` beside ``x.reshape((2, 3))`` and ``x.reshape(shape=(2, 3))``."""

    @functools.wraps(call)
    def spread(input: Tensor, *values: Any, **named: Any) -> Tensor:
        if not values and "dtype" in named:  # x.view(dtype=...)
            return call(input, (named.pop("dtype"),), **named)
        if named or (len(values) == 1 and isinstance(values[0], tuple | list)):
            return call(input, *values, **named)
        return call(input, values)

    signature = inspect.signature(call)
    tensor, listed = signature.parameters.values()
    values = inspect.Parameter("values", inspect.Parameter.VAR_POSITIONAL, annotation=Any)
    named = listed.replace(kind=inspect.Parameter.KEYWORD_ONLY, default=None)
    spread.__signature__ = signature.replace(parameters=[tensor, values, named])  # type: ignore[attr-defined]
    return spread


def _in_place(call: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(call)
    def overwrite(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return input._update(call, *args, **kwargs)

    overwrite.__name__ = overwrite.__qualname__ = f"{call.__name__}_"
    overwrite.__doc__ = f"``{call.__name__}``, written over `input`, which it returns.\n\n"
    overwrite.__doc__ += inspect.getdoc(call) or ""
    return overwrite


def _for_array_code(function: Callable[..., Any]) -> Callable[..., Any]:
    """A user's op may compute with ``xp``, so it needs what `dispatch` gives our own ops."""
    quiet = np.errstate(all="ignore")(function)

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        given = tensors_in([args, kwargs]) if gpus.has_several else []
        on_gpus = [x.array for x in given if x.device.type == "cuda"]
        if not on_gpus:
            return quiet(*args, **kwargs)
        check_same_device(function.__name__, *on_gpus)  # CuPy would read across GPUs without a word
        with gpus.using(gpus.index_of(on_gpus[0])):
            return quiet(*args, **kwargs)

    return run


def _explain(function: Callable[..., Any], args: Any, kwargs: Any, error: Exception) -> None:
    """Look for the cause of an op's failure among its arguments, which is free until it fails."""
    name, parameters = function.__name__, inspect.signature(function).parameters
    given = dict(zip(parameters, args, strict=False)) | kwargs
    for key, value in given.items():
        wanted = parameters[key].annotation if key in parameters else None
        needs_tensor = wanted is Tensor or (wanted == Tensor | None and value is not None)
        if needs_tensor and not isinstance(value, Tensor):
            raise TypeError(
                f"{name}: {key} must be a Tensor, but got {type(value).__name__}. "
                "Convert it with tn.tensor(...)."
            ) from None
    if not isinstance(error, IndexError):  # an index may come from any device
        check_same_device(name, *(x.array for x in tensors_in(list(given.values()))))
    if len(error.args) == 1:
        error.args = (re.sub(r"^(\w+: )?", f"{name}: ", str(error), count=1),)
