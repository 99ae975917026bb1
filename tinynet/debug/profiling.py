"""Time by op."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tinynet import cuda
from tinynet.core.modes import observe
from tinynet.core.tensor import tensors_in


@contextmanager
def profile() -> Iterator[None]:
    """On leaving the block, print the time that this thread spent in each op, slowest first.

    Forward and backward are listed apart. On a GPU it waits after every op, which slows the whole.

    >>> with tn.profile():  # doctest: +ELLIPSIS
    ...     y = tn.ones(3).exp()
    op ... calls ... ms ... share
    exp ...
    total ...
    """
    times: dict[str, list[float]] = defaultdict(list)

    def observer(name: str, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        places = {x.device for x in tensors_in([args, kwargs]) if x.device.type == "cuda"}
        start = time.perf_counter()
        result = run(*args, **kwargs)
        for place in places:
            cuda.synchronize(place)
        times[name].append(time.perf_counter() - start)
        return result

    start = time.perf_counter()
    with observe(observer):
        yield
    total = time.perf_counter() - start
    rows = sorted(((sum(each), name, len(each)) for name, each in times.items()), reverse=True)
    rest = total - sum(seconds for seconds, _, _ in rows)
    print(f"{'op':32}{'calls':>8}{'ms':>12}{'share':>8}")
    footer = [(rest, "(optimizer, Python, the rest)", ""), (total, "total", "")]
    for seconds, name, calls in [*rows, *footer]:
        print(f"{name:32}{calls:>8}{seconds * 1e3:12.3f}{seconds / total:8.1%}")
