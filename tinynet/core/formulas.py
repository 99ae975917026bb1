"""A formula with its types, which is what `dispatch` gives a GPU to print."""

from typing import NamedTuple

from tinynet.core.dtypes import DType


class Formula(NamedTuple):
    """The steps are as in dispatch/programs.py. The `constants` follow the inputs."""

    steps: tuple[tuple[str, tuple[int, ...]], ...]
    constants: tuple[float, ...]
    computed: DType
    dtype: DType  # of the result
