"""Ops of the user's own, written as in PyTorch."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from tinynet import dispatch
from tinynet.autograd.layouts import like_operands
from tinynet.autograd.recording import record_outputs
from tinynet.core.modes import mode, no_grad, observed
from tinynet.core.tensor import Tensor, wrap


class Context:
    """What `forward` leaves for `backward`. Set any attribute on it."""

    needs_input_grad: tuple[bool, ...] = ()
    saved_tensors: tuple[Any, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep `tensors` as ``saved_tensors``. Backward raises if one is overwritten."""
        self.saved_tensors = tensors


class Function:
    """Subclass this, write static `forward` and `backward` methods, and call `apply`.

    A `backward` that is written in Tensor ops can be differentiated in its turn.

    ``ctx.save_for_backward(*tensors)`` keeps tensors as ``ctx.saved_tensors``, and
    ``ctx.needs_input_grad`` says which gradients are wanted.

    >>> class ReverseGradient(tn.autograd.Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         return x.clone()
    ...     @staticmethod
    ...     def backward(ctx, grad):
    ...         return -grad
    >>> x = tn.ones(2, requires_grad=True)
    >>> tn.autograd.grad(ReverseGradient.apply(x).sum(), x)
    (tensor([-1., -1.]),)
    """

    @staticmethod
    def forward(ctx: Any, *args: Any) -> Any:
        """Return a Tensor, or a tuple of them. Nothing in here is recorded."""
        raise NotImplementedError("a Function needs a static forward(ctx, ...)")

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        """From one gradient for each output, return one gradient or None for each argument."""
        raise NotImplementedError("a Function needs a static backward(ctx, grad)")

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Run `forward`, and record `backward` as its gradient.

        >>> class Double(tn.autograd.Function):
        ...     forward = staticmethod(lambda ctx, x: 2 * x)
        ...     backward = staticmethod(lambda ctx, grad: 2 * grad)
        >>> Double.apply(tn.ones(1, requires_grad=True))
        tensor([2.], grad_fn=<Double>)
        """
        if mode.observer is None:
            return _apply(cls, *args)
        return observed(cls.__name__, partial(_apply, cls), args, {})


def _apply(function: type[Function], *args: Any) -> Any:
    name, ctx = function.__name__, Context()
    ctx.needs_input_grad = tuple(isinstance(x, Tensor) and x.requires_grad for x in args)
    tracked = [x for x, needed in zip(args, ctx.needs_input_grad, strict=True) if needed]
    versions = [x._storage.version for x in tracked]
    with no_grad():
        returned = function.forward(ctx, *args)
    outputs = list(returned) if isinstance(returned, tuple) else [returned]
    if not all(isinstance(y, Tensor) for y in outputs):
        kinds = ", ".join(type(y).__name__ for y in outputs)
        raise TypeError(f"{name}: forward must return Tensors, but returned {kinds}")
    if not (mode.grad_enabled and tracked and any(y.dtype.kind == "f" for y in outputs)):
        return returned
    if versions != [x._storage.version for x in tracked]:
        raise RuntimeError(f"{name}: forward overwrote an input that requires a gradient")

    shapes = [x.shape if isinstance(x, Tensor) else None for x in args]
    layouts = [(y.shape, y.dtype, y.device) for y in outputs]
    saved = ctx.saved_tensors
    positions = {id(y): i for i, y in enumerate(outputs) if all(y is not x for x in args)}
    saved_positions = [positions.get(id(x)) for x in saved]

    def joint(grads: list[Any], needed: Sequence[bool], *results: Tensor) -> list[Any]:
        for position, (shape, dtype, device) in enumerate(layouts):
            if grads[position] is None and dtype.kind == "f":
                grads[position] = wrap(dispatch.full(shape, 0, dtype, device))
        # Saved outputs rejoin the graph, for higher derivatives.
        pairs = zip(saved, saved_positions, strict=True)
        ctx.saved_tensors = tuple(x if i is None else results[i] for x, i in pairs)
        try:
            return _checked(name, function.backward(ctx, *grads), shapes)
        finally:
            ctx.saved_tensors = saved

    # Copies, since forward may return an input, or a tensor that it goes on using.
    arrays = [dispatch.copy(y.array) for y in outputs]
    saves_output = any(position is not None for position in saved_positions)
    results = record_outputs(name, arrays, args, joint, saved=saved, save_output=saves_output)
    for result, y in zip(results, outputs, strict=True):
        like_operands(result, [y])
    return results if isinstance(returned, tuple) else results[0]


def _checked(name: str, returned: Any, shapes: Sequence[Any]) -> list[Tensor | None]:
    grads = list(returned) if isinstance(returned, tuple | list) else [returned]
    if len(grads) < len(shapes) or any(grad is not None for grad in grads[len(shapes) :]):
        raise RuntimeError(
            f"{name}: backward must return {len(shapes)} gradients, but returned {len(grads)}"
        )
    results: list[Tensor | None] = []
    for position, (grad, shape) in enumerate(zip(grads, shapes, strict=False)):
        try:
            # A copy, since backward may return a tensor that it goes on using.
            results.append(None if grad is None else grad.sum_to_size(shape).clone())
        except (AttributeError, TypeError, ValueError):
            raise RuntimeError(
                f"{name}: gradient {position} must be None or a Tensor of shape {shape}, but is "
                f"{type(grad).__name__} of shape {getattr(grad, 'shape', ())}"
            ) from None
    return results
