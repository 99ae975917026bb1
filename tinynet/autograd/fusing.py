"""Element-wise formulas that run as one pass, forward and backward, at any order.

A formula is traced once, on tensors whose arrays are Symbols, which gives a program for
`dispatch.map`. Running backward through that trace gives the programs for its gradients.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, TypeAlias, cast

from tinynet import dispatch
from tinynet.autograd.engine import grad
from tinynet.autograd.layouts import like_operands
from tinynet.autograd.recording import parents_of, record
from tinynet.core.checks import broadcast_shape
from tinynet.core.dtypes import Array, DType, Shape, float32
from tinynet.core.graph import Rule
from tinynet.core.modes import mode, unobserved
from tinynet.core.tensor import Tensor, values_of, wrap
from tinynet.dispatch.programs import Program, Symbol

# A gradient's function, or None if it is 0, and the positions of the arguments that it ignores.
Derivative: TypeAlias = "tuple[fused | None, list[int]]"


class fused:
    """Turn a function that is written in element-wise ops into one pass over memory, each way.

    Its arguments are tensors or numbers. All of them count as floats inside it, so it must not
    branch on them, and it tests a mask with ``mask != 0``. Only its result is rounded to float16.

    >>> @tn.autograd.fused
    ... def softsign(x):
    ...     return x / (1 + x.abs())
    >>> x = tn.tensor([1.0, 3.0], requires_grad=True)
    >>> y = softsign(x)
    >>> y, tn.autograd.grad(y.sum(), x)
    (tensor([0.5 , 0.75], grad_fn=<softsign>), (tensor([0.25  , 0.0625]),))
    """

    def __init__(self, formula: Callable[..., Any]) -> None:
        self._formula, self.__name__ = formula, formula.__name__.strip("_<>")
        self._arity = len(inspect.signature(formula).parameters)
        self._derivatives: dict[int, Derivative] = {}

    def __call__(self, *args: Tensor | float, dtype: DType | None = None) -> Tensor:
        array = dispatch.map(self._program, *values_of(args), dtype=dtype)
        if type(array) is Symbol:  # another formula is being traced, which this one joins
            return self._formula(*map(_traced, args))
        result = self._recorded(array, args, None) if mode.grad_enabled else wrap(array)
        for x in args:
            if isinstance(x, Tensor) and x._shadow is not None:
                return like_operands(result, args)
        return result

    def reduce(
        self,
        kind: str,
        axes: Shape,
        *args: Tensor | float,
        keepdim: bool = True,
        dtype: DType | None = None,
    ) -> Tensor:
        """The "sum" or "mean" of the function over `axes`, which count from 0.

        >>> squared_error = tn.autograd.fused(lambda a, b: (a - b) ** 2)
        >>> squared_error.reduce("mean", (0,), tn.tensor([1.0, 5.0]), 2)
        tensor([5.])
        """
        values = values_of(args)
        array = dispatch.reduce(
            kind, axes, *values, formula=self._program, keepdims=keepdim, dtype=dtype
        )
        if not mode.grad_enabled:
            return wrap(array)
        shape = broadcast_shape([x.array for x in args if isinstance(x, Tensor)])

        def spread(grad: Tensor) -> Tensor:
            if kind == "mean":
                grad = grad.to(max(grad.dtype, float32)) / math.prod(shape[i] for i in axes)
            if 0 < grad.ndim < len(shape):
                grad = grad.reshape([1 if i in axes else size for i, size in enumerate(shape)])
            return grad.expand(shape)

        return self._recorded(array, args, spread)

    @cached_property
    def _program(self) -> Program:
        symbols: list[Any] = [Symbol() for _ in range(self._arity)]
        with unobserved(grad_enabled=True):
            result = self._formula(*[wrap(symbol).requires_grad_() for symbol in symbols])
        return Program(symbols, 0.0 if result is None else result.array)

    def _derivative(self, position: int) -> "Derivative":
        """The gradient for one argument, as a function of all of them and then the result's."""

        def formula(*args: Tensor) -> Tensor | None:
            result = self._formula(*args[:-1])
            if result is None or not result.requires_grad:
                return None
            return grad(result, args[position], args[-1], create_graph=True, allow_unused=True)[0]

        derivative = fused(formula)
        derivative.__name__, derivative._arity = f"{self.__name__}_backward", self._arity + 1
        unread = [i for i in range(derivative._arity) if not derivative._program.reads(i)]
        self._derivatives[position] = None if self._arity in unread else derivative, unread
        return self._derivatives[position]

    def _recorded(self, array: Array, args: Sequence[Any], spread: Rule | None) -> Tensor:
        rules: list[Rule | None] = []
        saved: list[Any] = []
        for position, parent in enumerate(parents_of(args)):
            rules.append(None)
            if parent is None:
                continue
            derivative, unread = self._derivatives.get(position) or self._derivative(position)
            if derivative is None:
                continue
            kept = list(args)
            for other in unread:  # such an argument may be overwritten, or freed
                kept[other] = 0.0
            rules[position] = partial(_apply, derivative, kept, parent.dtype, spread)
            saved += kept
        return record(self.__name__, array, args, *rules, saved=saved)


def _apply(
    derivative: fused, args: list[Any], dtype: DType, spread: Rule | None, grad: Tensor
) -> Tensor:
    return derivative(*args, spread(grad) if spread else grad, dtype=dtype)


def _traced(x: Tensor | float) -> Tensor:
    return x if isinstance(x, Tensor) else wrap(cast(Array, Symbol("copy", x)))
