"""The compiled kernels, of which there are none yet."""

kernels = None
instruction_set = "portable"


def available() -> list[str]:
    return ["portable"]


def use(name: str) -> None:
    if name not in available():
        raise ValueError(f"kernels must be one of {available()}, but got {name!r}")


def set_num_threads(count: int) -> None:
    """Portable kernels run on NumPy's own threads."""


def get_num_threads() -> int:
    return 1
