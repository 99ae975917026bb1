"""What each thread is doing: whether it records gradients, and who is watching its ops."""

import contextvars
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

import numpy as np

# observer(name, run, args, kwargs) must return run(*args, **kwargs).
Observer: TypeAlias = Callable[[str, Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]


class _Mode(threading.local):
    def __init__(self) -> None:
        self.grad_enabled = True
        self.inside_op = False
        self.quiet = contextvars.Context()  # ops run in here, where NumPy gives no warnings
        self.quiet.run(np.seterr, all="ignore")
        self.observer: Observer | None = None
        self.after_backward: list[Callable[[], None]] | None = None  # a list during backward()


mode = _Mode()


def is_grad_enabled() -> bool:
    """Whether this thread is recording ops for backward."""
    return mode.grad_enabled


class set_grad_enabled:
    """Turn this thread's recording on or off: for good, or to the end of a ``with`` block."""

    def __init__(self, enabled: bool) -> None:
        self.previous, mode.grad_enabled = mode.grad_enabled, enabled

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        mode.grad_enabled = self.previous


@contextmanager
def _recording(enabled: bool) -> Iterator[None]:
    with set_grad_enabled(enabled):
        yield


def no_grad(function: Callable[..., Any] | None = None) -> Any:
    """A context, or a decorator, in which this thread records nothing for backward."""
    return _recording(False)(function) if function else _recording(False)


def enable_grad(function: Callable[..., Any] | None = None) -> Any:
    """A context, or a decorator, that records again inside :func:`no_grad`."""
    return _recording(True)(function) if function else _recording(True)


def inference_mode(enabled: Any = True) -> Any:
    """Another name for :func:`no_grad`. With False it is :func:`enable_grad`."""
    return no_grad(enabled) if callable(enabled) else _recording(not enabled)


@contextmanager
def observe(observer: Observer) -> Iterator[None]:
    """Pass this thread's ops through `observer`, but not the ops that those call in turn.

    Each step of a backward pass comes too, named like ``"tanh backward"``, with its Node as the
    first argument.
    """
    outer = mode.observer

    def both(name: str, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        assert outer is not None
        return outer(name, partial(_through, observer, name, run), args, kwargs)

    mode.observer = both if outer else observer
    try:
        yield
    finally:
        mode.observer = outer


def _through(observer: Observer, name: str, run: Any, /, *args: Any, **kwargs: Any) -> Any:
    return observer(name, run, args, kwargs)
