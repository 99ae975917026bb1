"""Ops of the user's own, written as in PyTorch."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

from tinynet import dispatch
from tinynet.autograd.layouts import like_operands
from tinynet.autograd.recording import record_outputs
from tinynet.core.checks import warn
from tinynet.core.devices import is_array
from tinynet.core.modes import mode, no_grad, observed
from tinynet.core.tensor import Tensor, wrap


class Context:
    """What `forward` leaves for `backward`. Set any attribute on it."""

    needs_input_grad: tuple[bool, ...] = ()
    saved_tensors: tuple[Any, ...] = ()
    _constant: tuple[Tensor, ...] = ()
    _dirty: tuple[Tensor, ...] = ()
    _materializes = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep `tensors` as ``saved_tensors``. Backward raises if one is overwritten."""
        self.saved_tensors = tensors

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """For PyTorch's forward mode, which tinynet never runs."""

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """Keep these results out of the graph."""
        self._constant = outputs

    def mark_dirty(self, *inputs: Tensor) -> None:
        """Say that `forward` overwrote these arguments, and returns them."""
        self._dirty = inputs

    def set_materialize_grads(self, value: bool) -> None:
        """With False, `backward` gets None in place of zeros for a result that was not used."""
        self._materializes = value


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a `backward` that is not written in Tensor ops, so that ``create_graph`` raises."""

    @wraps(backward)
    def checked(ctx: Context, *grads: Any) -> Any:
        if mode.grad_enabled:
            raise RuntimeError(f"{backward.__qualname__} cannot be differentiated in its turn")
        return backward(ctx, *grads)

    return checked


class Function:
    """Subclass this, write static `forward` and `backward` methods, and call `apply`.

    A `backward` that is written in Tensor ops can be differentiated in its turn.

    ``ctx.save_for_backward(*tensors)`` keeps tensors as ``ctx.saved_tensors``, and
    ``ctx.needs_input_grad`` says which gradients are wanted. The context also has
    ``mark_non_differentiable``, ``mark_dirty`` and ``set_materialize_grads``. If the class has a
    static ``setup_context(ctx, inputs, output)``, then `forward` takes no context.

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

    jvp = None  # PyTorch's forward mode, which libraries name and tinynet never calls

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
    returned = _forward(function, ctx, args)
    outputs = list(returned) if isinstance(returned, tuple) else [returned]
    positions = [i for i, y in enumerate(outputs) if _is_differentiable(y, ctx)]
    if any(is_array(y) or isinstance(y, list) for y in outputs):  # they would lose their gradient
        kinds = ", ".join(type(y).__name__ for y in outputs)
        raise TypeError(f"{name}: forward must return Tensors, but returned {kinds}")
    if not (mode.grad_enabled and tracked and positions):
        return returned
    for x, version in zip(tracked, versions, strict=True):
        if x._storage.version != version and not _is_among(x, ctx._dirty):
            warn(f"{name}: forward overwrote an input that needs a gradient, without mark_dirty")

    results = _recorded(function, ctx, args, outputs, positions)
    outputs = [y.detach() if _is_among(y, ctx._constant) else y for y in outputs]
    for position, result in zip(positions, results, strict=True):
        y = outputs[position]
        is_dirty = _is_among(y, ctx._dirty)
        outputs[position] = y.copy_(result) if is_dirty else like_operands(result, [y])
    ctx._dirty = ctx._constant = ()  # the graph holds ctx, so these would make a cycle
    return tuple(outputs) if isinstance(returned, tuple) else outputs[0]


@no_grad()
def _forward(function: Any, ctx: Context, args: tuple[Any, ...]) -> Any:
    if not hasattr(function, "setup_context"):
        return function.forward(ctx, *args)
    returned = function.forward(*args)
    function.setup_context(ctx, args, returned)
    return returned


def _is_among(x: Any, values: Sequence[Any]) -> bool:
    return any(x is value for value in values)


def _is_differentiable(y: Any, ctx: Context) -> bool:
    return isinstance(y, Tensor) and y.is_floating_point() and not _is_among(y, ctx._constant)


def _recorded(
    function: type[Function], ctx: Context, args: Any, outputs: list[Any], positions: list[int]
) -> tuple[Tensor, ...]:
    """Copies of the outputs at `positions`, with `function.backward` as their rule."""
    name, saved = function.__name__, ctx.saved_tensors
    shapes = [x.shape if isinstance(x, Tensor) else None for x in args]
    layouts = [(y.shape, y.dtype, y.device) if isinstance(y, Tensor) else None for y in outputs]
    # Saved outputs rejoin the graph, for higher derivatives.
    kept_inputs = [x for x in args if not _is_among(x, ctx._dirty)]
    numbers = {id(outputs[i]): number for number, i in enumerate(positions)}
    saved_numbers = [None if _is_among(x, kept_inputs) else numbers.get(id(x)) for x in saved]
    saved = ctx.saved_tensors = tuple(None if _is_among(x, ctx._dirty) else x for x in saved)

    def joint(given: list[Any], needed: Sequence[bool], *results: Tensor) -> list[Any]:
        grads = [*map(dict(zip(positions, given, strict=True)).get, range(len(layouts)))]
        for position, layout in enumerate(layouts):
            if grads[position] is None and layout and ctx._materializes and layout[1].kind == "f":
                shape, dtype, device = layout
                grads[position] = wrap(dispatch.full(shape, 0, dtype, device))
        pairs = zip(saved, saved_numbers, strict=True)
        ctx.saved_tensors = tuple(x if i is None else results[i] for x, i in pairs)
        try:
            return _checked(name, function.backward(ctx, *grads), shapes)
        finally:
            ctx.saved_tensors = saved

    # Copies, since forward may return an input, or a tensor that it goes on using.
    arrays = [dispatch.copy(outputs[position].array) for position in positions]
    saves_output = any(number is not None for number in saved_numbers)
    return record_outputs(name, arrays, args, joint, saved=saved, save_output=saves_output)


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
