"""Ops of the user's own, written as in PyTorch."""

from collections.abc import Sequence
from typing import Any

from tinynet.autograd.recording import record
from tinynet.core.devices import using
from tinynet.core.modes import mode, no_grad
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
        """Run `forward`, and record `backward` as its gradient."""
        if mode.inside_op or mode.observer is None:
            return _apply(cls, *args)
        mode.inside_op = True
        try:
            return mode.observer(cls.__name__, lambda *args: _apply(cls, *args), args, {})
        finally:
            mode.inside_op = False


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
    floats = [y for y in outputs if y.dtype.kind == "f"]
    if not (mode.grad_enabled and tracked and floats):
        return returned
    if versions != [x._storage.version for x in tracked]:
        raise RuntimeError(f"{name}: forward overwrote an input that requires a gradient")

    # A node has one result, so the outputs are copied end to end into one, and cut out again.
    layout = [(y.shape, y.dtype, y.numel()) for y in outputs]
    shapes = [x.shape if isinstance(x, Tensor) else None for x in args]
    saved = ctx.saved_tensors
    output_numbers = {id(y): i for i, y in enumerate(outputs) if all(y is not x for x in args)}
    saved_outputs = [output_numbers.get(id(x)) for x in saved]

    def unpack(packed: Tensor) -> list[Any]:
        pieces = iter(packed.split([size for _, dtype, size in layout if dtype.kind == "f"]))
        return [
            next(pieces).reshape(shape).to(dtype) if dtype.kind == "f" else None
            for shape, dtype, _ in layout
        ]

    def joint(grad: Tensor, needed: Sequence[bool], packed: Tensor | None = None) -> list[Any]:
        if packed is not None:  # saved outputs rejoin the graph, for higher derivatives
            live = unpack(packed)
            ctx.saved_tensors = tuple(
                x if i is None or live[i] is None else live[i]
                for x, i in zip(saved, saved_outputs, strict=True)
            )
        try:
            return _checked(name, function.backward(ctx, *unpack(grad)), shapes)
        finally:
            ctx.saved_tensors = saved

    with using(floats[0].device) as xp:
        values = xp.concatenate([y.array.ravel() for y in floats])
    saves_output = any(i is not None for i in saved_outputs)
    packed = record(name, values, args, joint=joint, save_output=saves_output)
    assert packed._node is not None
    watched = [x._storage for x in saved if x is not None]
    packed._node.saved = [*(packed._node.saved or ()), *((s, s.version) for s in watched)]
    results = [
        wrap(y.array, y._storage) if piece is None else piece
        for y, piece in zip(outputs, unpack(packed), strict=True)
    ]
    return tuple(results) if isinstance(returned, tuple) else results[0]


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
