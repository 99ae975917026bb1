"""The source of random numbers."""

from __future__ import annotations

import operator
from functools import cached_property

import numpy as np

from tinynet.core.capture import not_replayable, replayed
from tinynet.core.devices import DeviceLike, resolve
from tinynet.core.dtypes import Array
from tinynet.core.tensor import Tensor, wrap

_WORD = 2**64


class Generator:
    """A stream of random numbers (NumPy's PCG64). One stream serves every device.

    >>> a, b = tn.Generator().manual_seed(1), tn.Generator().manual_seed(1)
    >>> tn.equal(tn.randn(3, generator=a), tn.randn(3, generator=b))
    True
    """

    def __init__(self, device: DeviceLike = None) -> None:
        self.device = resolve(device)

    @cached_property
    def numpy(self) -> np.random.Generator:
        """The stream itself, made on first use since ``numpy.random`` is slow to import."""
        return np.random.default_rng()

    def manual_seed(self, seed: int) -> Generator:
        """Restart the stream from `seed`.

        >>> first, again = (tn.rand(2, generator=tn.Generator().manual_seed(7)) for _ in range(2))
        >>> tn.equal(first, again)
        True
        """
        not_replayable("seeds a generator", "Do that outside.")
        self.numpy = np.random.default_rng(operator.index(seed) % _WORD)
        return self

    def get_state(self) -> Tensor:
        """The stream's position, as 48 bytes.

        >>> tn.Generator().get_state().shape
        (48,)
        """
        return wrap(self._position())

    @replayed
    def _position(self) -> Array:
        state = self.numpy.bit_generator.state
        words = [*divmod(state["state"]["state"], _WORD), *divmod(state["state"]["inc"], _WORD)]
        words += [state["has_uint32"], state["uinteger"]]
        return np.array(words, "<u8").view(np.uint8)

    def set_state(self, new_state: Tensor) -> Generator:
        """Go back to a position from :meth:`get_state`.

        >>> first = tn.Generator()
        >>> twin = tn.Generator().set_state(first.get_state())
        >>> tn.equal(tn.rand(2, generator=first), tn.rand(2, generator=twin))
        True
        """
        if not isinstance(new_state, Tensor) or (new_state.dtype, new_state.shape) != ("u1", (48,)):
            raise ValueError(f"set_state: expected 48 bytes from get_state(), but got {new_state}")
        self._move_to(new_state.array)
        return self

    @replayed
    def _move_to(self, position: Array) -> None:
        a, b, c, d, has_spare, spare = np.frombuffer(bytes(position.tolist()), "<u8").tolist()
        self.numpy.bit_generator.state = {
            "bit_generator": "PCG64",
            "state": {"state": a * _WORD + b, "inc": c * _WORD + d},
            "has_uint32": has_spare,
            "uinteger": spare,
        }


default_generator = Generator()


def stream(generator: Generator | None = None) -> np.random.Generator:
    not_replayable("draws random numbers through NumPy", "Draw outside, and pass them in.")
    return (generator or default_generator).numpy


@replayed
def next_key(generator: Generator | None = None) -> int:
    """64 bits from the stream, from which a kernel makes as many numbers as it needs."""
    return int(stream(generator).bit_generator.random_raw())


def manual_seed(seed: int) -> Generator:
    """Seed the default generator, which initialises layers, shuffles data and drives dropout.

    >>> _ = tn.manual_seed(7)
    >>> first = tn.rand(3)
    >>> _ = tn.manual_seed(7)
    >>> tn.equal(tn.rand(3), first)
    True
    """
    return default_generator.manual_seed(seed)


def get_rng_state() -> Tensor:
    """The default generator's position.

    >>> state = tn.get_rng_state()
    >>> drawn = tn.rand(3)
    """
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Put the default generator back to a position from :func:`get_rng_state`.

    >>> state = tn.get_rng_state()
    >>> drawn = tn.rand(3)
    >>> tn.set_rng_state(state)
    >>> tn.equal(tn.rand(3), drawn)
    True
    """
    default_generator.set_state(new_state)
