"""The forward half of autograd: `record` adds an op's result to the graph."""

import weakref
from collections.abc import Iterable, Sequence
from functools import partial
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from tinynet.core.dtypes import Array
from tinynet.core.graph import Node, Rule
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, wrap

_HOLDERS = (FunctionType, MethodType, partial, list, tuple, set, dict)
_HOLD_NOTHING = frozenset({int, float, bool, str, type(None)})


class Patch(NamedTuple):
    """A rule's answer when the gradient is 0 but for one part, which the engine adds in place."""

    values: Tensor
    place: Any  # a function that cuts that part out of an array, or the number of a result


def record(
    name: str,
    array: Array,
    inputs: Sequence[object],
    *gradients: Rule | None,
    joint: Rule | None = None,
    higher_order: Rule | None = None,
    saved: Iterable[object] | None = None,
    save_output: bool = False,
) -> Tensor:
    """Wrap an op's result, and remember how to carry a gradient back to its inputs.

    Backward raises if a Tensor that a rule reads has been overwritten in the meantime.

    Args:
        gradients: A rule for each input, ``gradient(grad) -> Tensor``. It may leave broadcast axes
            unsummed. Rules that are written in Tensor ops give derivatives of any order.
        joint: Instead, one rule for all inputs, ``joint(grad, needed) -> list``.
        higher_order: A joint rule to use under ``create_graph``, if the others call a kernel.
        saved: The Tensors that the rules read. By default, all that they hold: in closures, default
            arguments, partials and bound methods, and in the containers and functions there.
        save_output: Whether the rules get the result as a last argument.

    >>> def square(x):
    ...     return tn.autograd.record("square", x.array**2, (x,), lambda grad: 2 * x * grad)
    >>> x = tn.tensor([1.0, 2.0], requires_grad=True)
    >>> tn.autograd.grad(square(x).sum(), x)
    (tensor([2., 4.]),)
    """
    result = wrap(array)
    if not mode.grad_enabled:
        return result
    parents = parents_of(inputs)
    if not any(parents):
        return result
    array = result.array
    node = result._node = Node(name, array.shape, array.dtype, parents)
    if joint is not None:
        node.joint, gradients = joint, (joint,)
    elif all(parents):
        node.rules = gradients
    else:  # drop the rules that will not run, so that the tensors they captured can be freed
        pairs = zip(parents, gradients)  # noqa: B905
        gradients = node.rules = tuple([rule if parent else None for parent, rule in pairs])
    if higher_order is not None:
        node.higher_order = higher_order
        gradients = (*gradients, higher_order)
    if saved is None:
        saved = _held_by(gradients, inputs, result)
    versions = node.saved = []
    for x in saved:
        if isinstance(x, Tensor):
            versions.append((x._storage, x._storage.version))
    if save_output:
        node.outputs = [(array, result._storage)]
        versions.append((result._storage, 0))
    return result


def record_outputs(
    name: str,
    arrays: Sequence[Array],
    inputs: Sequence[object],
    joint: Rule,
    *,
    saved: Iterable[object] | None = None,
    save_output: bool = False,
) -> tuple[Tensor, ...]:
    """:func:`record` for an op with several results, which share one node and one rule.

    ``joint(grads, needed)`` gets a list with the gradient of each result, or None where there is
    none. With `save_output` the results follow as further arguments.

    >>> def sum_and_difference(a, b):
    ...     arrays = [a.array + b.array, a.array - b.array]
    ...     rule = lambda grads, needed: [grads[0] + grads[1], grads[0] - grads[1]]
    ...     return tn.autograd.record_outputs("sum_and_difference", arrays, (a, b), rule)
    >>> a, b = tn.tensor(3.0, requires_grad=True), tn.tensor(1.0, requires_grad=True)
    >>> tn.autograd.grad(tn.mul(*sum_and_difference(a, b)), (a, b))
    (tensor(6.), tensor(-2.))
    """
    results = tuple(wrap(array) for array in arrays)
    node = record(name, results[0].array, inputs, joint=joint, saved=saved)._node
    if node is None:
        return results
    node.children = []
    for position, result in enumerate(results):
        child = result_node(node, position, result.array)
        node.children.append(weakref.ref(child))
        if result.dtype.kind == "f":
            result._node = child
    if save_output:
        node.outputs = [(result.array, result._storage) for result in results]
        node.saved = [*(node.saved or ()), *[(result._storage, 0) for result in results]]
    return results


def result_node(node: Node, position: int, array: Array) -> Node:
    """The node of one of the several results of `node`."""
    child = Node(node.name, array.shape, array.dtype, [node])
    child.rules, child.reusable = [partial(Patch, place=position)], True
    return child


def parents_of(inputs: Sequence[object]) -> list[Node | None]:
    parents: list[Node | None] = []
    for x in inputs:
        if isinstance(x, Tensor):
            parents.append(x._node if x._view is None else x._view.current_node(x))
        else:
            parents.append(None)
    return parents


def factors_needed(a: object, b: object) -> tuple[Any, Any]:
    """What a product saves: each factor, if the other one needs a gradient."""
    first, second = parents_of((a, b)) if mode.grad_enabled else (None, None)
    return second and a, first and b


def _held_by(
    rules: Sequence[Rule | None], inputs: Sequence[object], result: Tensor
) -> list[Tensor]:
    """The Tensors that `rules` can reach."""
    held: list[Tensor] = []
    values: list[Any] = []
    for rule in rules:
        values += _contents(rule) if type(rule) is FunctionType else [rule]
    seen = set()
    for value in values:  # the list grows as it is read
        if isinstance(value, Tensor):
            held.append(value)
        elif type(value) in _HOLD_NOTHING or id(value) in seen:
            continue
        elif isinstance(value, _HOLDERS):
            seen.add(id(value))
            values += _contents(value)
        else:
            # An array, or an object such as a model: only the op's own tensors count.
            ids = {id(value), *map(id, getattr(value, "__dict__", {}).values())}
            own = [x for x in (*inputs, result) if isinstance(x, Tensor)]
            held += [x for x in own if id(x) in ids or id(x.array) in ids]
    return held


def _contents(holder: Any) -> list[Any]:
    if type(holder) is FunctionType:
        contents = []
        for cell in holder.__closure__ or ():
            try:  # noqa: SIM105 - suppress() would double the cost of an op
                contents.append(cell.cell_contents)
            except ValueError:  # a variable that has no value yet
                pass
        if holder.__defaults__ or holder.__kwdefaults__:
            contents += [holder.__defaults__, holder.__kwdefaults__]
        return contents
    if isinstance(holder, partial):
        return [holder.func, holder.args, holder.keywords]
    if isinstance(holder, MethodType):
        return [holder.__func__, holder.__self__]
    return list(holder.values() if isinstance(holder, dict) else holder)
