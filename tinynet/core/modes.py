"""What each thread is doing: whether it records gradients, and who is watching its ops."""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, TypeAlias

# observer(name, run, args, kwargs) must return run(*args, **kwargs).
Observer: TypeAlias = Callable[[str, Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]


class _Mode(threading.local):
    def __init__(self) -> None:
        self.grad_enabled = True
        self.observer: Observer | None = None
        self.recorder: Any = None  # while tn.compile records this thread; see capture.py


mode = _Mode()


def is_grad_enabled() -> bool:
    """Whether this thread is recording ops for backward.

    >>> tn.is_grad_enabled()
    True
    """
    return mode.grad_enabled


class _GradMode:
    """Recording on or off, for a ``with`` block or for each call of a function it decorates."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled

    def __enter__(self) -> None:
        self.previous, mode.grad_enabled = mode.grad_enabled, self.enabled

    def __exit__(self, *exception: object) -> None:
        mode.grad_enabled = self.previous

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            previous, mode.grad_enabled = mode.grad_enabled, self.enabled
            try:
                return function(*args, **kwargs)
            finally:
                mode.grad_enabled = previous

        def generate(*args: Any, **kwargs: Any) -> Any:
            """Between a generator's steps, its caller's mode holds."""
            generator = function(*args, **kwargs)
            resume, sent = generator.send, None
            while True:
                try:
                    with _GradMode(self.enabled):
                        item = resume(sent)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, sent = generator.send, (yield item)
                except BaseException as error:
                    resume, sent = generator.throw, error

        return wraps(function)(generate if inspect.isgeneratorfunction(function) else call)


class set_grad_enabled(_GradMode):
    """Turn this thread's recording on or off: for good, or for a ``with`` block or a function.

    >>> x = tn.tensor([1.0, 2.0], requires_grad=True)
    >>> with tn.set_grad_enabled(False):
    ...     (x * 2).requires_grad
    False
    """

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        super().__enter__()

    def __enter__(self) -> None:
        mode.grad_enabled = self.enabled

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        self.__exit__()
        return super().__call__(function)


def no_grad(function: Callable[..., Any] | None = None) -> Any:
    """A context, or a decorator, in which this thread records nothing for backward.

    >>> x = tn.tensor([1.0, 2.0], requires_grad=True)
    >>> with tn.no_grad():
    ...     x * 2
    tensor([2., 4.])
    """
    return _GradMode(False) if function is None else _GradMode(False)(function)


def enable_grad(function: Callable[..., Any] | None = None) -> Any:
    """A context, or a decorator, that records again inside :func:`no_grad`.

    >>> x = tn.tensor([1.0, 2.0], requires_grad=True)
    >>> with tn.no_grad(), tn.enable_grad():
    ...     (x * 2).requires_grad
    True
    """
    return _GradMode(True) if function is None else _GradMode(True)(function)


def inference_mode(enabled: Any = True, *, mode: bool = True) -> Any:
    """Another name for :func:`no_grad`. With False, under either name, it is :func:`enable_grad`.

    >>> x = tn.tensor([1.0, 2.0], requires_grad=True)
    >>> with tn.inference_mode():
    ...     (x * 2).requires_grad
    False
    """
    return no_grad(enabled) if callable(enabled) else _GradMode(not (enabled and mode))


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


@contextmanager
def unobserved(grad_enabled: bool) -> Iterator[None]:
    """A context for the engine's own use of ops, which no observer sees."""
    outer = mode.grad_enabled, mode.observer
    mode.grad_enabled, mode.observer = grad_enabled, None
    try:
        yield
    finally:
        mode.grad_enabled, mode.observer = outer


def observed(name: str, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Run an op through this thread's observer, which does not see the ops inside it."""
    observer, mode.observer = mode.observer, None
    assert observer is not None
    try:
        return observer(name, run, args, kwargs)
    finally:
        mode.observer = observer


def _through(observer: Observer, name: str, run: Any, /, *args: Any, **kwargs: Any) -> Any:
    return observer(name, run, args, kwargs)
