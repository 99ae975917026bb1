"""Views and writes in place, and how the graph stays true through both.

A view remembers its base and the steps that cut it out. A recorded write through a view gives the
base a new node. Any other view of that base then sees that its own node is out of date, and
derives a fresh one.
"""

from __future__ import annotations

from collections.abc import Sequence

from tinynet import dispatch
from tinynet.autograd.declaring import method
from tinynet.autograd.layouts import Step, Steps, cut, reveal, share_shadow
from tinynet.autograd.recording import Patch, record
from tinynet.core.dtypes import Array, Shape
from tinynet.core.graph import Node, Rule
from tinynet.core.layout import is_writable, order_of
from tinynet.core.modes import mode, unobserved
from tinynet.core.tensor import Tensor, wrap


class View:
    """How a tensor was cut from `base`, which is not itself a view."""

    def __init__(self, base: Tensor, steps: Steps) -> None:
        self._base, self.steps = base, steps
        self.base_node = base._node

    @property
    def base(self) -> Tensor:
        base = self._base  # unsqueeze_ and the like make it a view of its former self
        return base if base._view is None else base._view.base

    def current_node(self, view: Tensor) -> Node | None:
        base = self.base
        if base._node is not self.base_node:
            self.base_node = base._node
            unmoved = wrap(base.array)  # reshaping the base itself could move its memory
            unmoved._node = base._node
            with unobserved(grad_enabled=True):
                _move(view, unmoved.reshape(-1)[_positions(base, self.steps)]._node)
        return view._node


class ViewCopy(Tensor):
    """What view() gives where it has to copy. A write raises, and so does a read that is stale."""

    @property
    def array(self) -> Array:
        original, version = self._storage.copied_from or (self._storage, self._storage.version)
        if original.version != version:
            raise RuntimeError(
                "view: this view had to be a copy, and its base has since been overwritten. "
                "Take the view after the write, or use reshape() if a copy is what you want."
            )
        array = vars(self)["array"]
        return array if mode.recorder is None else mode.recorder.array_of(self, array)

    @array.setter
    def array(self, array: Array) -> None:
        vars(self)["array"] = array


def alias(source: Tensor, step: Step, gradient: Rule | None = None, name: str = "") -> Tensor:
    """A tensor over ``step(source.array)``, in the same memory. With a rule, it is recorded."""
    has_shadow = source._shadow is not None  # asked first, since another thread may move it
    array = step(source.array)
    result = wrap(array) if gradient is None else record(name, array, (source,), gradient, saved=())
    result._storage = source._storage
    if has_shadow:
        share_shadow(source, result, step)
    elif isinstance(source, ViewCopy):
        result.__class__ = ViewCopy
    return result


method(reveal, "_reveal")


def record_view(name: str, source: Tensor, step: Step, gradient: Rule | None) -> Tensor:
    """Like `record`, for an op whose result ``step(source.array)`` shares its input's memory."""
    return _as_view(alias(source, step, gradient, name), source, step)


def record_view_copy(source: Tensor, step: Step, gradient: Rule) -> Tensor:
    """:func:`record_view` for a `step` that has to copy."""
    result = _as_view(record("view", step(source.array), (source,), gradient), source, step)
    original = source._storage
    result._storage.copied_from = original.copied_from or (original, original.version)
    result.__class__ = ViewCopy
    return result


def _as_view(result: Tensor, source: Tensor, step: Step) -> Tensor:
    if result._node is not None:
        result._node.reusable = True
    if source._view is None:
        result._view = View(source, (step, None))
    else:
        result._view = View(source._view.base, (step, source._view.steps))
    return result


def record_slice(source: Tensor, step: Step) -> Tensor:
    """:func:`record_view` for a `step` that picks out a part, whose gradient is a Patch."""
    return record_view("getitem", source, step, lambda grad: Patch(grad, step))


def assemble(shape: Shape, whole: Tensor | None, patches: Sequence[Patch]) -> Tensor:
    """The sum of a gradient, or None, and some patches of one, in a single new buffer."""
    parts, steps = zip(*patches, strict=True)
    if whole is None:
        total = dispatch.full(shape, 0, parts[0].dtype, parts[0].device)
    else:
        total = dispatch.copy(whole.array)
    for position, (part, step) in enumerate(patches):
        window = step(total)
        if position == 0 and whole is None:
            dispatch.map("copy", part.array, out=window)
        else:
            dispatch.map("add", window, part.array, out=window)

    def gradients(grad: Tensor, needed: Sequence[bool]) -> list[Tensor]:
        return [grad, *(record_slice(grad, step) for step in steps)]

    return record("assemble", total, (whole, *parts), joint=gradients, saved=())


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
    if target._storage.copied_from:
        raise RuntimeError(
            "cannot write in place to a view() that had to be a copy: the write would not reach "
            "the original. Use reshape() for a copy that can be written to."
        )
    if not is_writable(target.array):
        raise RuntimeError("cannot write in place to an expanded or read-only tensor; clone() it")


def record_write(
    name: str,
    target: Tensor,
    inputs: Sequence[object],
    *gradients: Rule,
    saved: Sequence[Tensor] | None = None,
) -> Tensor:
    """Like `record`, for an op that has just written its result over `target`."""
    if target._counts_writes:
        target._storage.version += 1
    else:
        target._storage.unwatched += 1
    if target.array.dtype.kind != "f" or not mode.grad_enabled:
        return target
    written = record(name, target.array, inputs, *gradients, saved=saved)
    if written._node is None:
        return target
    if view := target._view:
        _move(view.base, _partly_written(name, view, written)._node)
        view.base_node = view.base._node
    _move(target, written._node)
    return target


def _partly_written(name: str, view: View, written: Tensor) -> Tensor:
    """A base after a write through `view`. Its gradient splits into the outside and the inside."""
    base, steps = view.base, view.steps
    order = order_of(base.shape, base.array.strides)

    def by_steps(grad: Tensor, needed: Sequence[bool]) -> Sequence[Tensor]:
        outside = dispatch.copy(grad.array, order)
        window = cut(outside, steps)
        if not grad.xp.may_share_memory(window, outside):  # with odd strides, a step may copy
            return by_positions(grad, needed)
        inside = dispatch.copy(window)
        dispatch.map("copy", 0, out=window)
        return wrap(outside), wrap(inside)

    def by_positions(grad: Tensor, needed: Sequence[bool]) -> Sequence[Tensor]:
        flat, positions = grad.reshape(-1), _positions(grad, steps)
        outside = flat.clone()
        outside[positions] = 0
        return outside.reshape(grad.shape), flat[positions]

    inputs = (base, written)
    return record(name, base.array, inputs, joint=by_steps, higher_order=by_positions, saved=())


def _positions(base: Tensor, steps: Steps) -> Tensor:
    """For each element of a view, its index in the flattened base."""
    return wrap(cut(dispatch.arange(base.numel(), base.device).reshape(base.shape), steps))


def _move(tensor: Tensor, node: Node | None) -> None:
    """Give `tensor` a new node. A request to retain its gradient moves along."""
    if tensor._node is not None and node is not None:
        node.grad_owner, tensor._node.grad_owner = tensor._node.grad_owner, None
    tensor._node = node
