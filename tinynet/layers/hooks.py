"""Functions that run before and after a Module, forward and backward."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

from tinynet import dispatch
from tinynet.autograd.layouts import like_operands
from tinynet.autograd.recording import record_outputs
from tinynet.core.graph import Handle
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor
from tinynet.ops.creation import zeros

Hook = Callable[..., Any]


class _WithKeywords(NamedTuple):
    hook: Hook


class _BeforeBackward(NamedTuple):
    hook: Hook


def _added(hooks: dict[Handle, Any], hook: Any, prepend: bool) -> Handle:
    older = list(hooks) if prepend else []
    handle = Handle(hooks, hook)
    for other in older:
        hooks[other] = hooks.pop(other)
    return handle


class Hooks:
    """The part of Module that keeps and calls its hooks."""

    _forward_pre_hooks: dict[Handle, Any]
    _forward_hooks: dict[Handle, Any]
    _backward_hooks: dict[Handle, Any]
    forward: Hook

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> Handle:
        """Call ``hook(module, args)`` before each forward. Any result but None replaces `args`.

        Returns a handle. Call its ``remove()``, or leave its ``with`` block, to drop the hook.
        Hooks run in the order they were added, but for those added with `prepend`. With
        `with_kwargs` it is ``hook(module, args, kwargs)``, and may return a pair of both.

        >>> layer = nn.Linear(3, 2)
        >>> with layer.register_forward_pre_hook(lambda module, args: print(args[0].shape)):
        ...     y = layer(tn.ones(5, 3))
        (5, 3)
        """
        return _added(
            self._forward_pre_hooks, _WithKeywords(hook) if with_kwargs else hook, prepend
        )

    def register_forward_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> Handle:
        """Call ``hook(module, args, output)`` after each forward. It may return a new output.

        With `with_kwargs` it is ``hook(module, args, kwargs, output)``. The handle and `prepend`
        are as for :meth:`register_forward_pre_hook`.

        >>> layer = nn.Linear(3, 2)
        >>> with layer.register_forward_hook(lambda module, args, output: print(output.shape)):
        ...     y = layer(tn.ones(5, 3))
        (5, 2)
        """
        return _added(self._forward_hooks, _WithKeywords(hook) if with_kwargs else hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> Handle:
        """Call ``hook(module, grad_input, grad_output)`` once backward has passed this module.

        Those are tuples, with a gradient or None for each positional argument and each output.
        The hook may return a new `grad_input`. While it is registered, forward gets copies of the
        arguments that need a gradient.

        >>> layer, x = nn.ReLU(), tn.tensor([-1.0, 1.0], requires_grad=True)
        >>> with layer.register_full_backward_hook(lambda module, dx, dy: print(dx, dy)):
        ...     layer(x).sum().backward()
        (tensor([0., 1.]),) (tensor([1., 1.]),)
        """
        return _added(self._backward_hooks, hook, prepend)

    def register_backward_hook(self, hook: Hook) -> Handle:
        """The older name of :meth:`register_full_backward_hook`.

        >>> nn.ReLU().register_backward_hook(print).remove()
        """
        return self.register_full_backward_hook(hook)

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> Handle:
        """Call ``hook(module, grad_output)`` when backward arrives. It may return a new tuple.

        >>> layer, x = nn.Identity(), tn.ones(1, requires_grad=True)
        >>> with layer.register_full_backward_pre_hook(lambda module, dy: (-dy[0],)):
        ...     layer(x).backward()
        >>> x.grad
        tensor([-1.])
        """
        return _added(self._backward_hooks, _BeforeBackward(hook), prepend)

    def _call_with_hooks(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for hook in list(self._forward_pre_hooks.values()):
            if isinstance(hook, _WithKeywords):
                args, kwargs = hook.hook(self, args, kwargs) or (args, kwargs)
            elif (changed := hook(self, args)) is not None:
                args = changed if isinstance(changed, tuple) else (changed,)
        watch = _BackwardWatch(self, args) if self._backward_hooks and mode.grad_enabled else None
        if watch:
            args = _intercepted(args, watch.at_inputs)
        output = self.forward(*args, **kwargs)
        for hook in list(self._forward_hooks.values()):
            if isinstance(hook, _WithKeywords):
                changed = hook.hook(self, args, kwargs, output)
            else:
                changed = hook(self, args, output)
            output = output if changed is None else changed
        if not watch:
            return output
        if not isinstance(output, tuple):
            return _intercepted((output,), watch.at_outputs)[0]
        parts = _intercepted(output, watch.at_outputs)
        return type(output)(*parts) if hasattr(output, "_fields") else parts


class _BackwardWatch:
    """The backward hooks of one call. Backward meets the call's outputs first, then its inputs."""

    def __init__(self, module: Hooks, args: tuple[Any, ...]) -> None:
        self.module, self.hooks = module, list(module._backward_hooks.values())
        self.no_gradients = None if any(map(_is_learned, args)) else (None,) * len(args)
        self.grad_output: tuple[Any, ...] | None = None

    def at_outputs(self, grads: tuple[Any, ...]) -> tuple[Any, ...]:
        for hook in self.hooks:
            if isinstance(hook, _BeforeBackward):
                grads = _replaced(grads, hook.hook(self.module, grads))
        self.grad_output = grads
        if self.no_gradients is not None:  # backward will never reach the inputs
            self.at_inputs(self.no_gradients)
        return grads

    def at_inputs(self, grads: tuple[Any, ...]) -> tuple[Any, ...]:
        grad_output, self.grad_output = self.grad_output, None
        for hook in self.hooks:
            if grad_output is not None and not isinstance(hook, _BeforeBackward):
                grads = _replaced(grads, hook(self.module, grads, grad_output))
        return grads


def _is_learned(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _replaced(grads: tuple[Any, ...], changed: Any) -> tuple[Any, ...]:
    if changed is None:
        return grads
    if not isinstance(changed, tuple | list) or len(changed) != len(grads):
        raise ValueError(f"a backward hook must return None or a tuple of {len(grads)} gradients")
    return tuple(changed)


def _zeros_for(x: object) -> Callable[[], Tensor] | None:
    return (
        partial(zeros, x.shape, dtype=x.dtype, device=x.device) if isinstance(x, Tensor) else None
    )


def _intercepted(values: tuple[Any, ...], visit: Hook) -> tuple[Any, ...]:
    """`values`, whose gradients will pass through `visit` together. Copies may be overwritten."""
    is_learned = [_is_learned(value) for value in values]
    learned = [value for value in values if _is_learned(value)]
    if not learned:
        return values
    blanks = [_zeros_for(value) for value in values]  # for a tensor that gets no gradient

    def rule(grads: Sequence[Tensor | None], needed: object) -> list[Tensor | None]:
        remaining, seen = iter(grads), []
        for flag, blank in zip(is_learned, blanks, strict=True):
            grad = next(remaining) if flag else None
            seen.append(blank() if grad is None and blank else grad)
        return list(compress(visit(tuple(seen)), is_learned))

    arrays = [dispatch.copy(x.array) for x in learned]
    copies = record_outputs("backward_hook", arrays, learned, rule, saved=())
    fresh = (like_operands(copy, [x]) for copy, x in zip(copies, learned, strict=True))
    return tuple(next(fresh) if _is_learned(value) else value for value in values)
