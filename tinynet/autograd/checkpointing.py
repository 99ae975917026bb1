"""Saving memory by computing part of a model twice.

The first run's nodes stay in the graph, but drop their rules, and with them all that they saved.
When backward reaches one, the function runs again, and each node borrows the rule of its twin.
"""

import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

from tinynet.autograd.engine import apply_rules
from tinynet.core.graph import Node, clock
from tinynet.core.modes import mode, unobserved
from tinynet.core.random import get_rng_state, set_rng_state
from tinynet.core.tensor import Tensor, tensors_in


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """``function(*args, **kwargs)``, which keeps only its arguments and runs again in backward.

    The gradients are the same, bit for bit. With `preserve_rng_state` the second run draws the
    first's numbers from the default generator, so dropout is safe. Any other effect happens twice:
    as in PyTorch, a BatchNorm counts the batch twice in its running statistics. `use_reentrant`
    chooses among PyTorch's implementations, and is ignored.

    >>> block, x = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 1)), tn.ones(3, 4)
    >>> tn.autograd.checkpoint(block, x).sum().backward()
    >>> block[2].bias.grad
    tensor([3.])
    """
    if not mode.grad_enabled:
        return function(*args, **kwargs)
    replay = _Replay(partial(function, *args, **kwargs), preserve_rng_state)
    inputs = [(x._storage, x._storage.version) for x in tensors_in([args, kwargs])]
    result, nodes = replay.run()
    results = {x._storage for x in tensors_in(result)}  # these are made anew
    saved = [pair for node in nodes for pair in node.saved or () if pair[0] not in results]
    replay.versions = [(weakref.ref(storage), version) for storage, version in inputs + saved]
    replay.ops = _described(nodes)
    for position, node in enumerate(nodes):
        node.free()
        node.joint, node.saved = partial(replay.rule, position), ()
    return result


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
) -> Any:
    """Pass `input` through `functions`, in `segments` parts. All but the last are checkpoints.

    >>> model = nn.Sequential(*(nn.Linear(4, 4) for _ in range(6)))
    >>> tn.autograd.checkpoint_sequential(model, 3, tn.ones(2, 4)).shape
    (2, 4)
    """
    functions = list(functions)
    if not 1 <= segments <= len(functions):
        raise ValueError(
            f"checkpoint_sequential: expected 1 to {len(functions)} segments, but got {segments}"
        )
    size = len(functions) // segments
    last = size * (segments - 1)
    for start in range(0, last, size):
        part = functions[start : start + size]
        input = checkpoint(_in_turn, part, input, preserve_rng_state=preserve_rng_state)
    return _in_turn(functions[last:], input)


def _in_turn(functions: list[Callable[[Any], Any]], x: Any) -> Any:
    for function in functions:
        x = function(x)
    return x


class _Replay:
    def __init__(self, call: Callable[[], Any], preserve_rng_state: bool) -> None:
        self.call = call
        self.rng_state = get_rng_state() if preserve_rng_state else None
        self.versions: list[tuple[Any, int]] = []  # of what the first run read, if it still exists
        self.ops: list[str] = []  # what the first run recorded
        self.twins: dict[int, Node] = {}  # the second run's nodes that have yet to be used

    def run(self) -> tuple[Any, list[Node]]:
        """The call's result, and its nodes that may have saved something, in order."""
        start = next(clock)
        result = self.call()
        found: set[Node] = set()
        stack = [x.node for x in tensors_in(result)]
        while stack:
            node = stack.pop()
            if node is not None and node.order > start and node.parents and node not in found:
                found.add(node)
                stack += node.parents
        nodes = [node for node in found if not node.reusable]
        return result, sorted(nodes, key=lambda node: node.order)

    def rule(self, position: int, gradient: Tensor, needed: Sequence[bool]) -> Sequence[Any]:
        if position not in self.twins:
            self.twins = dict(enumerate(self._run_again()))
        twin = self.twins.pop(position)
        parents = [node if need else None for node, need in zip(twin.parents, needed, strict=True)]
        return apply_rules(twin, gradient, parents)

    def _run_again(self) -> list[Node]:
        for reference, version in self.versions:
            if (storage := reference()) is not None and storage.version != version:
                raise RuntimeError(
                    "checkpoint: a tensor that the function read has since been overwritten in "
                    "place. Write to a clone() of it, or write after backward."
                )
        present = get_rng_state()
        try:
            if self.rng_state is not None:
                set_rng_state(self.rng_state)
            with unobserved(grad_enabled=True):
                nodes = self.run()[1]
        finally:
            if self.rng_state is not None:
                set_rng_state(present)
        for first, second in zip_longest(self.ops, _described(nodes), fillvalue="nothing"):
            if first != second:
                raise RuntimeError(
                    f"checkpoint: the function must do the same each time, but it recorded {first} "
                    f"at first and now {second}"
                )
        return nodes


def _described(nodes: list[Node]) -> list[str]:
    return [f"{node.name} {node.shape}" for node in nodes]
