"""The graph: one Node for each tensor that needs a gradient, pointing at those it came from."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from tinynet.core.dtypes import DType, Shape

if TYPE_CHECKING:
    from weakref import WeakSet, ref

    from tinynet.core.tensor import Tensor

Rule: TypeAlias = Callable[..., Any]  # from an op's gradient to that of its inputs

clock = itertools.count()  # numbers the nodes


class Storage:
    """What all tensors over one piece of memory share."""

    version = 0  # counts writes, so that backward can tell when a saved value has changed
    unwatched = 0  # counts what backward is to overlook: exports, and writes through torch's .data
    loan: Any = None  # set on a gradient that nobody has read, which tn.compile may then reuse
    copied_from: tuple[Storage, int] | None = None  # where view() had to copy, and its version then
    # Only for memory whose layout is hidden, as autograd/layouts.py explains.
    aliases: WeakSet[Tensor] | None = None
    whole: tuple[Any, Any] | None = None  # the array that they are cut from, and its shadow


class Node:
    """One op in the graph. It holds its parents but not its own tensor, so there is no cycle."""

    __slots__ = (
        "name", "order", "shape", "dtype", "parents", "rules", "joint", "higher_order", "saved",
        "outputs", "children", "reusable", "hooks", "grad_owner", "after_backward", "__weakref__",
    )  # fmt: skip

    def __init__(
        self, name: str, shape: Shape, dtype: DType, parents: Sequence[Node | None] = ()
    ) -> None:
        self.name = name
        self.order = next(clock)  # greater than any parent's, so it is a topological order
        self.shape = shape
        self.dtype = dtype
        self.parents = parents  # one for each input; None where no gradient is needed

        self.rules: Sequence[Rule | None] = ()  # one for each parent, or...
        self.joint: Rule | None = None  # ...one for them all
        self.higher_order: Rule | None = None  # a joint rule that replaces those under create_graph
        self.saved: Sequence[tuple[Storage, int]] | None = ()  # what the rules read; None if freed
        self.outputs: Sequence[tuple[Any, Storage]] = ()  # the op's results, if the rules read them
        # An op with several results has a child node for each, and receives a list of gradients.
        self.children: list[ref[Node]] | None = None
        self.reusable = False  # views and casts save nothing, and may serve many graphs

        self.hooks: dict[Handle, Callable[[Tensor], Tensor | None]] | None = None
        self.grad_owner: ref[Tensor] | None = None  # the tensor whose .grad collects the gradient
        self.after_backward: tuple[Callable[[], None], ...] = ()  # run once all are stored

    def check_saved(self) -> None:
        if self.saved is None:
            raise RuntimeError(
                f"backward: the values that {self.name} saved were freed by an earlier backward. "
                "Pass retain_graph=True to that call, or detach() what you carry between steps."
            )
        for storage, version in self.saved:
            if storage.version != version:
                raise RuntimeError(
                    f"backward: a tensor that {self.name} saved for its gradient has since been "
                    "overwritten in place. Write to a clone() of it, or write after backward."
                )

    def free(self) -> None:
        """Drop the rules, so that the tensors they captured can be freed."""
        self.rules = self.outputs = ()
        self.joint = self.higher_order = self.saved = None

    def __repr__(self) -> str:
        return f"<{self.name}>"


class Handle:
    """A registered hook. Call :meth:`remove`, or leave its ``with`` block, to unregister it."""

    def __init__(self, hooks: dict[Handle, Any], hook: Callable[..., Any]) -> None:
        self._hooks = hooks
        hooks[self] = hook

    def remove(self) -> None:
        self._hooks.pop(self, None)

    def __enter__(self) -> Handle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()
