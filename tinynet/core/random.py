"""The source of random numbers."""

from __future__ import annotations

import operator
from functools import cached_property

import numpy as np

from tinynet.core.devices import DeviceLike, resolve
from tinynet.core.tensor import Tensor, wrap

_WORD = 2**64


class Generator:
    """A stream of random numbers (NumPy's PCG64). One stream serves every device."""

    def __init__(self, device: DeviceLike = None) -> None:
        self.device = resolve(device)

    @cached_property
    def numpy(self) -> np.random.Generator:
        """The stream itself, made on first use since ``numpy.random`` is slow to import."""
        return np.random.default_rng()

    def manual_seed(self, seed: int) -> Generator:
        """Restart the stream from `seed`."""
        self.numpy = np.random.default_rng(operator.index(seed) % _WORD)
        return self

    def get_state(self) -> Tensor:
        """The stream's position, as 48 bytes."""
        state = self.numpy.bit_generator.state
        words = [*divmod(state["state"]["state"], _WORD), *divmod(state["state"]["inc"], _WORD)]
        words += [state["has_uint32"], state["uinteger"]]
        return wrap(np.array(words, "<u8").view(np.uint8))

    def set_state(self, new_state: Tensor) -> Generator:
        """Go back to a position from :meth:`get_state`."""
        if not isinstance(new_state, Tensor) or (new_state.dtype, new_state.shape) != ("u1", (48,)):
            raise ValueError(f"set_state: expected 48 bytes from get_state(), but got {new_state}")
        a, b, c, d, has_spare, spare = np.frombuffer(bytes(new_state.tolist()), "<u8").tolist()
        self.numpy.bit_generator.state = {
            "bit_generator": "PCG64",
            "state": {"state": a * _WORD + b, "inc": c * _WORD + d},
            "has_uint32": has_spare,
            "uinteger": spare,
        }
        return self


default_generator = Generator()


def stream(generator: Generator | None = None) -> np.random.Generator:
    return (generator or default_generator).numpy


def manual_seed(seed: int) -> Generator:
    """Seed the default generator, which initialises layers, shuffles data and drives dropout."""
    return default_generator.manual_seed(seed)


def get_rng_state() -> Tensor:
    """The default generator's position."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Put the default generator back to a position from :func:`get_rng_state`."""
    default_generator.set_state(new_state)
