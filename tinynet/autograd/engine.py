"""The backward half of autograd: carry gradients from outputs to inputs, in topological order."""

import math
import threading
from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from itertools import compress
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd.declaring import method
from tinynet.autograd.layouts import like_operands, promised, reveal
from tinynet.autograd.recording import Patch, result_node
from tinynet.autograd.views import assemble
from tinynet.core import gpus
from tinynet.core.graph import Node, Rule
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, tensors_in, wrap

Tensors = Tensor | Sequence[Tensor]
Seeds = Tensor | Sequence[Tensor | None] | None

_storing = threading.RLock()  # threads that share a leaf must not add to its .grad at once


def backward(
    tensors: Tensors,
    grad_tensors: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensors | None = None,
) -> None:
    """Add the gradient of `tensors` to the ``.grad`` of every leaf that they depend on.

    With `inputs`, only those tensors get one.

    >>> x = tn.tensor([1.0, 2.0], requires_grad=True)
    >>> tn.autograd.backward([x.sum(), (x * x).sum()])
    >>> x.grad
    tensor([3., 5.])
    """
    seeds, targets = _seeds("backward", tensors, grad_tensors), None
    if inputs is not None:
        inputs = _listed("backward", inputs)
        if not inputs:
            raise ValueError("backward: inputs must not be empty")
        targets = {x._tracked_node("backward") for x in inputs}
        for x in inputs:
            x.retain_grad()
    found = _propagate(seeds, targets, retain_graph, create_graph)
    # Nothing is stored until the whole pass has succeeded.
    callbacks: list[Callable[[], None]] = []
    with _storing:
        for node, gradient in found.items():
            tensor = node.grad_owner() if node.grad_owner else None
            if tensor is None or tensor._node is None:
                continue
            if tensor._grad is None:
                is_alike = gradient.array.strides == tensor.array.strides and tensor._shadow is None
                tensor._grad = gradient if is_alike else _laid_out_like(tensor, gradient)
            elif create_graph or tensor._grad.requires_grad:
                tensor._grad = tensor._grad + gradient
            else:
                tensor._grad.add_(gradient)
            callbacks += node.after_backward
    for callback in dict.fromkeys(callbacks):  # each once
        callback()


def _laid_out_like(x: Tensor, gradient: Tensor) -> Tensor:
    """A gradient has the layout of its tensor, which is also what an optimizer's kernel needs."""
    like_operands(gradient, [x])
    if x.is_leaf:
        reveal(gradient)
    return gradient


def _backward_method(
    self: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensors | None = None,
) -> None:
    """Add this tensor's gradient to the ``.grad`` of every leaf that it depends on.

    >>> w = tn.tensor([1.0, 2.0], requires_grad=True)
    >>> (w * w).backward(tn.tensor([1.0, 10.0]))
    >>> w.grad
    tensor([ 2., 40.])
    """
    backward(self, gradient, retain_graph, create_graph, inputs)


method(_backward_method, "backward")


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
) -> tuple[Tensor | None, ...]:
    """The gradient of `outputs` with respect to each of `inputs`. No ``.grad`` is touched.

    Each result is the sum, over the outputs y, of ``grad_output * dy/dx``. With `create_graph` it
    can be differentiated in its turn. `retain_graph` keeps the graph for another call.

    >>> x = tn.tensor([1.0, 2.0], requires_grad=True)
    >>> (first,) = tn.autograd.grad((x**3).sum(), x, create_graph=True)
    >>> tn.autograd.grad(first.sum(), x)
    (tensor([ 6., 12.]),)
    """
    if not only_inputs:
        raise ValueError("grad: only_inputs=False is not supported; call backward() instead")
    seeds = _seeds("grad", outputs, grad_outputs)
    inputs = _listed("grad", inputs)
    targets = [x._tracked_node("grad") for x in inputs]
    found = _propagate(seeds, set(targets), retain_graph, create_graph)
    unused = [position for position, node in enumerate(targets) if node not in found]
    if unused and not allow_unused:
        raise RuntimeError(
            f"grad: the outputs do not depend on input {unused[0]}. "
            "Pass allow_unused=True to get None for it."
        )
    for x, node in zip(inputs, targets, strict=True):
        if node in found and found[node].array.strides != promised(x).strides:
            like_operands(found[node], [x])
    return tuple(found.get(node) for node in targets)


def rule_from(formula: Callable[..., Tensor], *inputs: Any) -> Rule:
    """A ``higher_order`` rule that differentiates ``formula(*inputs)``, a kernel in plain ops."""

    def rule(upstream: Tensor, needed: Sequence[bool], *_: Tensor) -> list[Tensor | None]:
        # Fresh aliases keep the inputs apart, even where two are the same tensor.
        aliases = [x.view_as(x) if need else x for x, need in zip(inputs, needed, strict=True)]
        wanted = list(compress(aliases, needed))
        found = iter(
            grad(formula(*aliases), wanted, upstream, create_graph=True, allow_unused=True)
        )
        return [next(found) if need else None for need in needed]

    return rule


class _Frontier:
    """The nodes that have been sent a gradient, and have yet to pass it on."""

    def __init__(self) -> None:
        self.sums: dict[Node, Tensor | None] = {}
        self.heap: list[tuple[int, Node]] = []
        self.patches: dict[Node, list[Patch]] = {}
        self.patched: dict[Node, int] = {}  # how many elements those hold

    def send(self, nodes: Sequence[Node | None], gradients: Sequence[Any]) -> None:
        """Add each gradient, a Tensor or a Patch, to what its node has received."""
        sums = self.sums
        for node, gradient in zip(nodes, gradients):  # noqa: B905
            if node is None or gradient is None:
                continue
            if node.parents and node not in sums:
                heappush(self.heap, (-node.order, node))
            if type(gradient) is Patch:
                self._send_patch(node, gradient)
                continue
            array = gradient.array
            if array.shape != node.shape or array.dtype != node.dtype:
                gradient = gradient.sum_to_size(node.shape).to(node.dtype)
            sums[node] = gradient if (earlier := sums.get(node)) is None else earlier + gradient

    def _send_patch(self, node: Node, patch: Patch) -> None:
        """Patches wait until they outweigh the whole gradient, so time and memory stay linear."""
        self.sums.setdefault(node)
        self.patches.setdefault(node, []).append(patch)
        self.patched[node] = self.patched.get(node, 0) + patch.values.array.size
        if node.children is None and self.patched[node] > math.prod(node.shape):
            self.sums[node] = assemble(node.shape, self.sums[node], self.patches.pop(node))
            self.patched[node] = 0

    def pop(self) -> tuple[Node, Any]:
        """A node that has its whole gradient: the latest, since its users came after it."""
        if self.heap:
            node = heappop(self.heap)[1]
            gradient = self.sums.pop(node)
        else:  # leaves pass nothing on, and wait for the end
            node, gradient = self.sums.popitem()
        if node not in self.patches:
            return node, gradient
        if node.children is None:
            return node, assemble(node.shape, gradient, self.patches.pop(node))
        gradients: list[Tensor | None] = [None] * len(node.children)
        for values, position in self.patches.pop(node):
            earlier = gradients[position]
            gradients[position] = values if earlier is None else earlier + values
        return node, gradients


@np.errstate(all="ignore")  # for users' rules that compute with NumPy
def _propagate(
    seeds: list[tuple[Node, Tensor]],
    targets: set[Node] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> dict[Node, Tensor]:
    """The gradient at each of `targets`, or without them at every node that keeps its gradient."""
    useful = None if targets is None else _leading_to(targets, [node for node, _ in seeds])
    retain = create_graph if retain_graph is None else retain_graph
    frontier = _Frontier()
    found: dict[Node, Tensor] = {}
    shared = {gradient._storage for _, gradient in seeds}  # memory that someone else can reach
    was_enabled, observer = mode.grad_enabled, mode.observer
    mode.grad_enabled, mode.observer = create_graph, None
    try:
        for node, gradient in seeds:
            frontier.send([node], [gradient])
        while frontier.sums:
            node, gradient = frontier.pop()
            if node.hooks:
                for hook in list(node.hooks.values()):
                    shared.add(gradient._storage)
                    gradient = _hooked(hook, gradient)
                shared.add(gradient._storage)
            if node.grad_owner is not None if targets is None else node in targets:
                storage = gradient._storage
                is_own = gradient._view is None and not storage.aliases and storage not in shared
                found[node] = gradient if is_own else gradient.clone()
                shared.add(storage)
            parents = node.parents
            if useful is not None:
                parents = [parent if parent in useful else None for parent in parents]
            if not (parents and any(parents)):
                continue
            if observer is None:
                results = apply_rules(node, gradient, parents)
            else:
                results = observer(
                    f"{node.name} backward", apply_rules, (node, gradient, parents), {}
                )
            if not retain and not node.reusable:
                node.free()
            frontier.send(parents, results)
    finally:
        mode.grad_enabled, mode.observer = was_enabled, observer
    return found


def apply_rules(node: Node, gradient: Any, parents: Sequence[Node | None]) -> Sequence[Any]:
    """One application of the chain rule: the gradient for each of `parents`."""
    if gpus.has_several and gpus.is_elsewhere(array := tensors_in(gradient)[0].array):
        with gpus.using(gpus.index_of(array)):  # for users' rules that compute with CuPy
            return apply_rules(node, gradient, parents)
    node.check_saved()
    outputs = _outputs_of(node) if node.outputs else ()
    joint = node.joint
    if node.higher_order is not None and mode.grad_enabled:
        joint = node.higher_order
    if joint is not None:
        return joint(gradient, [parent is not None for parent in parents], *outputs)
    results = []
    for parent, rule in zip(parents, node.rules):  # noqa: B905
        results.append(None if parent is None or rule is None else rule(gradient, *outputs))
    return results


def _outputs_of(node: Node) -> list[Tensor]:
    """The op's saved results, joined to the graph again, for higher derivatives."""
    outputs = [wrap(array, storage) for array, storage in node.outputs]
    for position, output in enumerate(outputs):
        if node.children is None:
            output._node = node
        elif output.dtype.kind == "f":
            output._node = node.children[position]() or result_node(node, position, output.array)
    return outputs


def _leading_to(targets: set[Node], roots: list[Node]) -> set[Node]:
    """`targets`, and the nodes between them and `roots`."""
    earliest = min((node.order for node in targets), default=0)
    seen, stack = set(roots), list(roots)
    while stack:
        for parent in stack.pop().parents:
            if parent is not None and parent.order > earliest and parent not in seen:
                seen.add(parent)
                stack.append(parent)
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


def _seeds(caller: str, outputs: Tensors, given: Any) -> list[tuple[Node, Tensor]]:
    """Each output's node, with the gradient that starts there."""
    outputs = _listed(caller, outputs)
    if given is None:
        given = [None] * len(outputs)
    gradients = given if isinstance(given, list | tuple) else [given]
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
            gradient = wrap(dispatch.map("1", output.array))
        elif _listed(caller, [gradient])[0].array.shape != output.array.shape:
            raise ValueError(
                f"{caller}: the gradient must have the output's shape {output.shape}, "
                f"but has {gradient.shape}"
            )
        seeds.append((node, gradient))
    return seeds
