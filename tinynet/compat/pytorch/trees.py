"""``torch.utils._pytree``: the leaves of nested lists, tuples and dicts."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any


def tree_map(func: Callable[..., Any], tree: Any, *rests: Any) -> Any:
    if isinstance(tree, dict):
        items = {key: tree_map(func, tree[key], *(x[key] for x in rests)) for key in tree}
        if isinstance(tree, defaultdict):
            return defaultdict(tree.default_factory, items)
        return type(tree)(items)
    if type(tree) in (list, tuple) or hasattr(tree, "_fields"):
        values = [tree_map(func, *row) for row in zip(tree, *rests, strict=True)]
        return type(tree)(*values) if hasattr(tree, "_fields") else type(tree)(values)
    return func(tree, *rests)


def tree_flatten(tree: Any) -> tuple[list[Any], Any]:
    """The leaves, and the tree with None in the place of each."""
    leaves: list[Any] = []
    return leaves, tree_map(leaves.append, tree)


def tree_leaves(tree: Any) -> list[Any]:
    return tree_flatten(tree)[0]


def tree_unflatten(leaves: Iterable[Any], treespec: Any) -> Any:
    remaining = iter(leaves)
    return tree_map(lambda _: next(remaining), treespec)
