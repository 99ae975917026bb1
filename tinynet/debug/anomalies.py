"""Finding the op that first gives a NaN."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from tinynet.core.graph import Node, clock
from tinynet.core.modes import observe
from tinynet.core.tensor import tensors_in
from tinynet.layers.tracing import user_line

_origins: WeakKeyDictionary[Node, tuple[str, str]] = WeakKeyDictionary()  # an op and its line


@contextmanager
def detect_anomaly() -> Iterator[None]:
    """A context in which the first op to give a NaN raises, naming itself and its line.

    Run the forward pass inside it too, so that a NaN gradient can be traced to its line. It reads
    every result, so use it only to debug.

    >>> w = tn.zeros(2, requires_grad=True)
    >>> with tn.detect_anomaly():  # doctest: +ELLIPSIS
    ...     (w * w).sum().sqrt().backward()
    Traceback (most recent call last):
    RuntimeError: detect_anomaly: the gradient of mul made a NaN at ...
    """
    with observe(_checked):
        yield


def _checked(name: str, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    is_backward = bool(args) and isinstance(args[0], Node)
    was_given = _has_nan([args, kwargs])  # asked first, since the op may write over them
    start = next(clock)
    result = run(*args, **kwargs)
    if is_backward:
        node, _, parents = args
        name, line = _origins.get(node, (node.name, "a line outside detect_anomaly"))
        what = f"the gradient of {name}"
        results = [grad for grad, parent in zip(result, parents, strict=False) if parent]
    else:
        what, line, results = name, user_line(), tensors_in(result)
    if _has_nan(results):
        import linecache

        file, _, number = line.rpartition(":")
        source = linecache.getline(file, int(number)).strip() if file else ""
        verb = "was given a NaN, which no checked op made," if was_given else "made a NaN"
        raise RuntimeError(f"detect_anomaly: {what} {verb} at {line}\n    {source}".rstrip())
    # An op may record several nodes, and each must lead back to its line.
    fresh = [x._node for x in tensors_in(results)]
    fresh += [x._view.base._node for x in tensors_in(results) if x._view]
    while fresh:
        node = fresh.pop()
        if node and node.order > start and node not in _origins:
            _origins[node] = name, line
            fresh += node.parents
    return result


def _has_nan(values: Any) -> bool:
    return any(x.dtype.kind == "f" and x.isnan().any() for x in tensors_in(values))
