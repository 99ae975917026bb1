"""Derivatives of whole functions: Jacobians, Hessians, and their products with vectors.

`inputs` is a Tensor or a tuple of them, and so is what `func` returns. The results nest alike.
With `create_graph` they can be differentiated in their turn. Where an output does not depend on an
input the derivative is 0, or with `strict` an error.
"""

from collections.abc import Callable, Sequence
from typing import Any

from tinynet.autograd.declaring import OPS
from tinynet.autograd.engine import grad
from tinynet.core.modes import enable_grad
from tinynet.core.tensor import Tensor

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

Tensors = Tensor | tuple[Tensor, ...]
Func = Callable[..., Any]


@enable_grad
def vjp(
    func: Func,
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """``func(*inputs)``, and `v` times its Jacobian. `v` is like the outputs, and 1 by default.

    >>> tn.autograd.functional.vjp(lambda x: x**2, tn.tensor([1.0, 2.0]), tn.tensor([1.0, 10.0]))
    (tensor([1., 4.]), tensor([ 2., 40.]))
    """
    call = _Call("vjp", func, inputs, create_graph, strict)
    products = call.backward(call.ys, call.xs, call.vectors(v, call.ys), create_graph)
    return call.value(), call.like_inputs(products)


@enable_grad
def jvp(
    func: Func,
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """``func(*inputs)``, and its Jacobian times `v`: how it changes as the inputs move along `v`.

    >>> tn.autograd.functional.jvp(lambda x: x.cumsum(0), tn.zeros(2), tn.tensor([1.0, 10.0]))
    (tensor([0., 0.]), tensor([ 1., 11.]))
    """
    call = _Call("jvp", func, inputs, create_graph, strict)
    vectors = call.vectors(v, call.xs)
    # A vjp is linear in its vector u, and its own vjp for u is the jvp.
    us = [y.new_zeros(y.shape).requires_grad_(y.is_floating_point()) for y in call.ys]
    pulled = call.backward(call.ys, call.xs, us, create_graph=True)
    return call.value(), call.like_outputs(call.backward(pulled, us, vectors, create_graph))


@enable_grad
def jacobian(
    func: Func,
    inputs: Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """Each output's derivative for each input, with the output's axes and then the input's.

    It takes one backward pass for each element of the outputs. `vectorize` and `strategy` choose
    among PyTorch's implementations, and are ignored.

    >>> tn.autograd.functional.jacobian(lambda x: x * x[0], tn.tensor([2.0, 3.0]))
    tensor([[4., 0.],
            [3., 2.]])
    """
    call = _Call("jacobian", func, inputs, create_graph, strict)
    return call.like_outputs([call.jacobian(y) for y in call.ys])


@enable_grad
def hessian(
    func: Func,
    inputs: Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The second derivatives of a `func` that gives one number. The last two arguments are ignored.

    >>> tn.autograd.functional.hessian(lambda x: x[0] ** 2 * x[1], tn.tensor([2.0, 3.0]))
    tensor([[6., 4.],
            [4., 0.]])
    """
    call = _Call("hessian", func, inputs, create_graph, strict)
    return call.like_inputs([call.jacobian(slope) for slope in call.gradient()])


def hvp(
    func: Func,
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """``func(*inputs)``, which is one number, and its Hessian times `v`, without forming that.

    >>> tn.autograd.functional.hvp(lambda x: (x**3).sum(), tn.tensor([1.0, 2.0]), tn.ones(2))
    (tensor(9.), tensor([ 6., 12.]))
    """
    return _hessian_product("hvp", func, inputs, v, create_graph, strict)


def vhp(
    func: Func,
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """``func(*inputs)``, and `v` times its Hessian. That is symmetric, so this equals :func:`hvp`.

    >>> tn.autograd.functional.vhp(lambda x: x**3, tn.tensor(2.0))
    (tensor(8.), tensor(12.))
    """
    return _hessian_product("vhp", func, inputs, v, create_graph, strict)


@enable_grad
def _hessian_product(
    name: str, func: Func, inputs: Tensors, v: Any, create_graph: bool, strict: bool
) -> tuple[Any, Any]:
    call = _Call(name, func, inputs, create_graph, strict)
    products = call.backward(call.gradient(), call.xs, call.vectors(v, call.xs), create_graph)
    return call.value(), call.like_inputs(products)


class _Call:
    """One recorded call of `func`, from the inputs `xs` to the outputs `ys`."""

    def __init__(
        self, name: str, func: Func, inputs: Any, create_graph: bool, strict: bool
    ) -> None:
        self.name, self.create_graph, self.strict = name, create_graph, strict
        given = self._listed("inputs", inputs)
        if not all(x.is_floating_point() for x in given):
            kinds = ", ".join(str(x.dtype) for x in given)
            raise TypeError(f"{name}: only floats have derivatives, but the inputs are {kinds}")
        # Fresh aliases keep the inputs apart, even where two are the same tensor.
        self.xs = [
            x.view_as(x) if create_graph and x.requires_grad else x.detach().requires_grad_()
            for x in given
        ]
        outputs = func(*self.xs)
        self.ys = self._listed("what func returns", outputs)
        self.takes_one, self.gives_one = isinstance(inputs, Tensor), isinstance(outputs, Tensor)

    def _listed(self, what: str, value: Any) -> list[Tensor]:
        items = list(value) if isinstance(value, tuple) else [value]
        if not items or not all(isinstance(item, Tensor) for item in items):
            kinds = ", ".join(type(item).__name__ for item in items) or "nothing"
            raise TypeError(f"{self.name}: {what} must be a Tensor or a tuple of them, not {kinds}")
        return items

    def like_inputs(self, items: Sequence[Any]) -> Any:
        return items[0] if self.takes_one else tuple(items)

    def like_outputs(self, items: Sequence[Any]) -> Any:
        return items[0] if self.gives_one else tuple(items)

    def value(self) -> Any:
        return self.like_outputs([y if self.create_graph else y.detach() for y in self.ys])

    def vectors(self, v: Any, like: list[Tensor]) -> list[Tensor]:
        shapes = [x.shape for x in like]
        if v is None and len(like) == like[0].numel() == 1:
            return [like[0].new_ones(shapes[0])]
        vectors = [] if v is None else self._listed("v", v)
        if (found := [x.shape for x in vectors]) != shapes:
            raise ValueError(f"{self.name}: v must have the shapes {shapes}, but has {found}")
        return vectors

    def backward(
        self, ys: list[Tensor], xs: list[Tensor], vectors: list[Tensor], create_graph: bool
    ) -> list[Tensor]:
        """`vectors` times the Jacobian of `ys`, for each of `xs`."""
        live = [i for i, y in enumerate(ys) if y.requires_grad]
        wanted = [x for x in xs if x.requires_grad]
        outputs, seeds = [ys[i] for i in live], [vectors[i] for i in live]
        found = iter(grad(outputs, wanted, seeds, True, create_graph, allow_unused=True))
        products = [next(found) if x.requires_grad else None for x in xs]
        if self.strict and (len(live) < len(ys) or any(p is None for p in products)):
            raise RuntimeError(
                f"{self.name}: strict=True, but an output or a derivative of it does not depend "
                "on an input"
            )
        return [x.new_zeros(x.shape) if p is None else p for x, p in zip(xs, products, strict=True)]

    def gradient(self) -> list[Tensor]:
        if not self.gives_one or self.ys[0].numel() != 1:
            shapes = self.like_outputs([y.shape for y in self.ys])
            raise ValueError(f"{self.name}: func must return one number, but gave shape {shapes}")
        return self.backward(self.ys, self.xs, self.vectors(None, self.ys), create_graph=True)

    def jacobian(self, y: Tensor) -> Any:
        flat, one = y.reshape(-1), y.new_ones(())
        rows = [self.backward([item], self.xs, [one], self.create_graph) for item in flat]
        blocks = []
        for position, x in enumerate(self.xs):
            block = OPS["stack"]([row[position] for row in rows]) if rows else x.new_zeros(0)
            blocks.append(block.reshape(y.shape + x.shape))
        return self.like_inputs(blocks)
