"""Views and writes in place, and how the graph stays true through both.

A view remembers its base and the steps that cut it out. A recorded write through a view gives the
base a new node. Any other view of that base then sees that its own node is out of date, and
derives a fresh one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tinynet import dispatch
from tinynet.autograd.recording import record
from tinynet.core.dtypes import Array, Shape
from tinynet.core.graph import Node
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, wrap

Step: TypeAlias = Callable[[Array], Array]
Steps: TypeAlias = "tuple[Step, Steps] | None"  # a linked list, last step first


class View:
    """How a tensor was cut from `base`, which is not itself a view."""

    def __init__(self, base: Tensor, steps: Steps) -> None:
        self.base, self.steps = base, steps
        self.base_node, self.base_version = base._node, base._storage.version

    def current_node(self, view: Tensor) -> Node | None:
        base = self.base
        if view._storage.is_view_copy and base._storage.version != self.base_version:
            raise RuntimeError(
                "view: this view had to be a copy, and its base has since been overwritten. "
                "Take the view after the write, or use reshape() if a copy is what you want."
            )
        if base._node is not self.base_node:
            self.base_node = base._node
            outer = mode.grad_enabled, mode.inside_op
            mode.grad_enabled = mode.inside_op = True
            try:
                _move(view, base.reshape(-1)[_positions(base.xp, base.shape, self.steps)]._node)
            finally:
                mode.grad_enabled, mode.inside_op = outer
        return view._node


def record_view(
    name: str, source: Tensor, step: Step, gradient: Callable[[Tensor], Tensor]
) -> Tensor:
    """Like `record`, for an op whose result ``step(source.array)`` shares its input's memory."""
    result = record(name, step(source.array), (source,), gradient)
    if result._node is not None:
        result._node.reusable = True
    result._storage = source._storage
    base, steps = (source._view.base, source._view.steps) if source._view else (source, None)
    result._view = View(base, (step, steps))
    return result


def check_writable(target: Tensor) -> None:
    base = target._view.base if target._view else target
    if mode.grad_enabled and base._node is not None and not base._node.parents:
        raise RuntimeError(
            "cannot write in place to a leaf that requires a gradient, or to a view of one. "
            "Write inside `with tn.no_grad():`, or to a clone()."
        )
    if mode.grad_enabled and base._node is not None and target.node is None:
        raise RuntimeError(
            "cannot write in place to a view that was taken under no_grad(): the gradient of its "
            "base would miss the write. Take the view and write to it in the same mode."
        )
    if target._storage.is_view_copy:
        raise RuntimeError(
            "cannot write in place to a view() that had to be a copy: the write would not reach "
            "the original. Use reshape() for a copy that can be written to."
        )
    array = target.array
    repeats = 0 in array.strides and any(
        stride == 0 and size > 1 for stride, size in zip(array.strides, array.shape, strict=True)
    )
    if array.size and (repeats or not getattr(array.flags, "writeable", True)):
        raise RuntimeError("cannot write in place to an expanded or read-only tensor; clone() it")


def record_write(
    name: str, target: Tensor, inputs: Sequence[object], *gradients: Callable[[Tensor], Tensor]
) -> Tensor:
    """Like `record`, for an op that has just written its result over `target`."""
    target._storage.version += 1
    if target.array.dtype.kind != "f":
        return target
    written = record(name, target.array, inputs, *gradients)
    if written._node is None:
        return target
    if view := target._view:
        base = view.base
        gradients = _split_gradient(base.array, view.steps)
        _move(base, record(name, base.array, (base, written), *gradients)._node)
        view.base_node = base._node
    _move(target, written._node)
    return target


def _split_gradient(base: Array, steps: Steps) -> tuple[Callable[[Tensor], Tensor], ...]:
    """From a base's gradient, the part outside a view and the part inside it."""
    shape, layout = base.shape, sorted(range(base.ndim), key=lambda axis: -abs(base.strides[axis]))

    def outside(grad: Tensor) -> Tensor:
        if not mode.grad_enabled:
            rest = dispatch.copy(grad.array, tuple(layout))
            window = _cut(rest, steps)
            if grad.xp.may_share_memory(window, rest):  # with odd strides, a step may copy
                window[...] = 0
                return wrap(rest)
        is_inside = grad.xp.zeros(math.prod(shape), bool)
        is_inside[_positions(grad.xp, shape, steps)] = True
        return grad.masked_fill(wrap(is_inside.reshape(shape)), 0)

    def inside(grad: Tensor) -> Tensor:
        if not mode.grad_enabled:
            return wrap(dispatch.copy(_cut(grad.array, steps)))
        return grad.reshape(-1)[_positions(grad.xp, shape, steps)]

    return outside, inside


def _cut(array: Array, steps: Steps) -> Array:
    """The part of `array` that a view has of its base."""
    ordered = []
    while steps:
        step, steps = steps
        ordered.append(step)
    for step in reversed(ordered):
        array = step(array)
    return array


def _positions(xp: Any, shape: Shape, steps: Steps) -> Array:
    """For each element of a view, its index in the flattened base."""
    return _cut(xp.arange(math.prod(shape)).reshape(shape), steps)


def _move(tensor: Tensor, node: Node | None) -> None:
    """Give `tensor` a new node. A request to retain its gradient moves along."""
    if tensor._node is not None and node is not None:
        node.keeper, tensor._node.keeper = tensor._node.keeper, None
    tensor._node = node
