"""``torch.utils._pytree``: the leaves of nested lists, tuples, dicts and registered classes."""

from collections import OrderedDict, defaultdict, namedtuple
from collections.abc import Callable, Iterable
from typing import Any

NodeDef = namedtuple("NodeDef", "flatten_fn unflatten_fn")
TreeSpec = namedtuple("TreeSpec", "type context children_specs", defaults=(None, None, ()))
LeafSpec = TreeSpec
SUPPORTED_NODES: dict[Any, NodeDef] = {}


def register_pytree_node(cls: Any, flatten_fn: Any, unflatten_fn: Any, **names: Any) -> None:
    SUPPORTED_NODES[cls] = NodeDef(flatten_fn, unflatten_fn)


def _split_dict(tree: Any) -> tuple[list[Any], Any]:
    empty = tree.copy()  # which keeps the class, and any default
    empty.clear()
    return list(tree.values()), (empty, list(tree))


def _join_dict(values: list[Any], context: Any) -> Any:
    return context[0] | dict(zip(context[1], values, strict=True))


for _kind in (dict, OrderedDict, defaultdict):
    register_pytree_node(_kind, _split_dict, _join_dict)
for _sequence in (list, tuple):
    register_pytree_node(_sequence, lambda x: (list(x), type(x)), lambda values, kind: kind(values))
register_pytree_node(namedtuple, lambda x: (list(x), type(x)), lambda values, kind: kind(*values))


def _get_node_type(tree: Any) -> Any:
    return namedtuple if isinstance(tree, tuple) and hasattr(tree, "_fields") else type(tree)


def tree_flatten(tree: Any) -> tuple[list[Any], TreeSpec]:
    if (kind := _get_node_type(tree)) not in SUPPORTED_NODES:
        return [tree], LeafSpec()
    children, context = SUPPORTED_NODES[kind].flatten_fn(tree)
    parts = [tree_flatten(child) for child in children]
    leaves = [leaf for part, _ in parts for leaf in part]
    return leaves, TreeSpec(kind, context, [spec for _, spec in parts])


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> Any:
    remaining = iter(leaves)
    if treespec.type is None:
        return next(remaining)
    children = [tree_unflatten(remaining, spec) for spec in treespec.children_specs]
    return SUPPORTED_NODES[treespec.type].unflatten_fn(children, treespec.context)


def tree_leaves(tree: Any) -> list[Any]:
    return tree_flatten(tree)[0]


def tree_map(func: Callable[..., Any], tree: Any, *rests: Any) -> Any:
    (leaves, spec), others = tree_flatten(tree), [tree_flatten(rest) for rest in rests]
    if any(other != spec for _, other in others):
        raise ValueError("tree_map: the trees must have the same structure, and keys in one order")
    rows = zip(leaves, *(values for values, _ in others), strict=True)
    return tree_unflatten([func(*row) for row in rows], spec)
