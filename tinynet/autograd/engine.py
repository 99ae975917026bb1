"""The backward half of autograd: carry gradients from outputs to inputs, youngest node first."""

from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from itertools import compress
from typing import Any

import numpy as np

from tinynet.core import gpus
from tinynet.core.devices import using
from tinynet.core.graph import Node
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, wrap

Tensors = Tensor | Sequence[Tensor]
Seeds = Tensor | Sequence[Tensor | None] | None


def backward(
    tensors: Tensors,
    grad_tensors: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
) -> None:
    """Add the gradient of `tensors` to the ``.grad`` of every leaf that they depend on."""
    found = _propagate(_seeds("backward", tensors, grad_tensors), None, retain_graph, create_graph)
    # Nothing is stored until the whole pass has succeeded.
    callbacks: list[Callable[[], None]] = []
    for node, gradient in found.items():
        tensor = node.keeper() if node.keeper else None
        if tensor is None or tensor._node is None:
            continue
        if tensor._grad is None:
            tensor._grad = gradient
        elif create_graph or tensor._grad.requires_grad:
            tensor._grad = tensor._grad + gradient
        else:
            tensor._grad.add_(gradient)
        callbacks += node.after_backward
    for callback in dict.fromkeys(callbacks):  # each once
        callback()


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
) -> tuple[Tensor | None, ...]:
    """The gradient of `outputs` with respect to each of `inputs`. No ``.grad`` is touched."""
    if not only_inputs:
        raise ValueError("grad: only_inputs=False is not supported; call backward() instead")
    seeds = _seeds("grad", outputs, grad_outputs)
    targets = [x._tracked_node("grad") for x in _listed("grad", inputs)]
    found = _propagate(seeds, set(targets), retain_graph, create_graph)
    unused = [position for position, node in enumerate(targets) if node not in found]
    if unused and not allow_unused:
        raise RuntimeError(
            f"grad: the outputs do not depend on input {unused[0]}. "
            "Pass allow_unused=True to get None for it."
        )
    return tuple(found.get(node) for node in targets)


def differentiate(
    formula: Callable[..., Tensor], inputs: Sequence[Any], upstream: Tensor, needed: Sequence[bool]
) -> list[Tensor | None]:
    """A fused op's gradients under ``create_graph``, from its `formula` in plain Tensor ops."""
    # Fresh aliases keep the inputs apart, even where two are the same tensor.
    inputs = [x.view_as(x) if need else x for x, need in zip(inputs, needed, strict=True)]
    wanted = list(compress(inputs, needed))
    found = iter(grad(formula(*inputs), wanted, upstream, create_graph=True, allow_unused=True))
    return [next(found) if need else None for need in needed]


@np.errstate(all="ignore")
def _propagate(
    seeds: list[tuple[Node, Tensor]],
    targets: set[Node] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> dict[Node, Tensor]:
    """The gradient at each of `targets`, or without them at every node that keeps its gradient."""
    useful = None if targets is None else _leading_to(targets, [node for node, _ in seeds])
    retain = create_graph if retain_graph is None else retain_graph
    pending: dict[Node, Tensor] = {}
    queue: list[tuple[int, Node]] = []
    found: dict[Node, Tensor] = {}
    shared = {gradient._storage for _, gradient in seeds}  # memory that someone else can reach

    def send(nodes: Sequence[Node | None], gradients: Sequence[Tensor | None]) -> None:
        for node, gradient in zip(nodes, gradients):  # noqa: B905
            if node is None or gradient is None:
                continue
            if gradient.array.shape != node.shape or gradient.array.dtype != node.dtype:
                gradient = gradient.sum_to_size(node.shape).to(node.dtype)
            if node in pending:
                pending[node] = pending[node] + gradient
            else:
                pending[node] = gradient
                if node.parents:
                    heappush(queue, (-node.order, node))

    outer = mode.grad_enabled, mode.inside_op
    observer = None if mode.inside_op else mode.observer
    mode.grad_enabled, mode.inside_op = create_graph, True
    try:
        for node, gradient in seeds:
            send([node], [gradient])
        while pending:
            # Whatever used a node is younger than it, so the youngest has its whole gradient.
            # Leaves send nothing on, and wait for the end.
            if queue:
                node = heappop(queue)[1]
                gradient = pending.pop(node)
            else:
                node, gradient = pending.popitem()
            if node.hooks:
                for hook in list(node.hooks.values()):
                    shared.add(gradient._storage)
                    gradient = _hooked(hook, gradient)
                shared.add(gradient._storage)
            if node.keeper if targets is None else node in targets:
                is_own = gradient._view is None and gradient._storage not in shared
                found[node] = gradient if is_own else gradient.clone()
                shared.add(gradient._storage)
            parents = node.parents
            if not parents or (useful is not None and useful.isdisjoint(parents)):
                continue
            if useful is not None:
                parents = [parent if parent in useful else None for parent in parents]
            if observer is None:
                results = _step(node, gradient, parents)
            else:
                results = observer(f"{node.name} backward", _step, (node, gradient, parents), {})
            if not retain and not node.reusable:
                node.free()
            send(parents, results)
    finally:
        mode.grad_enabled, mode.inside_op = outer
    return found


def _step(node: Node, gradient: Tensor, parents: Sequence[Node | None]) -> Sequence[Tensor | None]:
    """One application of the chain rule: the gradient for each of `parents`."""
    if gpus.has_several and gpus.is_elsewhere(gradient.array):
        with gpus.using(gradient.device.index):
            return _step(node, gradient, parents)
    node.check_saved()
    output = []
    if node.output is not None:
        output = [wrap(*node.output)]
        output[0]._node = node
    if node.joint is not None:
        return node.joint(gradient, [parent is not None for parent in parents], *output)
    results: list[Tensor | None] = []
    for parent, rule in zip(parents, node.gradients):  # noqa: B905
        results.append(None if parent is None or rule is None else rule(gradient, *output))
    return results


def _leading_to(targets: set[Node], roots: list[Node]) -> set[Node]:
    """`targets`, and the nodes between them and `roots`."""
    oldest = min((node.order for node in targets), default=0)
    seen, stack = set(roots), list(roots)
    while stack:
        fresh = {node for node in stack.pop().parents if node and node.order > oldest} - seen
        seen |= fresh
        stack += fresh
    useful = set(targets)
    for node in sorted(seen, key=lambda node: node.order):
        if not useful.isdisjoint(node.parents):
            useful.add(node)
    return useful


def _hooked(hook: Callable[[Tensor], Tensor | None], gradient: Tensor) -> Tensor:
    result = hook(gradient)
    if result is None:
        return gradient
    if not isinstance(result, Tensor) or result.shape != gradient.shape:
        raise RuntimeError(
            f"register_hook: a hook must return None or a Tensor of shape {gradient.shape}, "
            f"but got {getattr(result, 'shape', result)!r}"
        )
    return result.to(gradient.dtype)


def _listed(caller: str, tensors: Tensors) -> list[Tensor]:
    listed = [tensors] if isinstance(tensors, Tensor) else list(tensors)
    for x in listed:
        if not isinstance(x, Tensor):
            raise TypeError(f"{caller}: expected Tensors, but got {type(x).__name__}")
    return listed


def _seeds(caller: str, outputs: Tensors, gradients: Seeds) -> list[tuple[Node, Tensor]]:
    """Each output's node, with the gradient that starts there."""
    outputs = _listed(caller, outputs)
    if not isinstance(gradients, list | tuple):
        gradients = [None] * len(outputs) if gradients is None else [gradients]  # type: ignore[list-item]
    if len(gradients) != len(outputs):
        raise ValueError(f"{caller}: got {len(outputs)} outputs but {len(gradients)} gradients")
    seeds = []
    for output, gradient in zip(outputs, gradients, strict=True):
        node = output._tracked_node(caller)
        if gradient is None:
            if output.array.size != 1:
                raise RuntimeError(
                    f"{caller}: the output has shape {output.shape}, so it needs a gradient of "
                    "that shape. For a loss, reduce it first with .mean() or .sum()."
                )
            with using(output.device) as xp:
                gradient = wrap(xp.empty(node.shape, node.dtype))
                gradient.array.fill(1)
        elif _listed(caller, [gradient])[0].shape != output.shape:
            raise ValueError(
                f"{caller}: the gradient must have the output's shape {output.shape}, "
                f"but has {gradient.shape}"
            )
        seeds.append((node, gradient))
    return seeds
