"""PyTorch's questions about GPUs and process groups. What needs a GPU has not run on one."""

from typing import Any

import tinynet as tn
from tinynet import cuda
from tinynet.compat.pytorch.absent import USE_MPI, refused
from tinynet.compat.pytorch.stand_ins import always, namespace, never, nothing
from tinynet.core import gpus
from tinynet.core.devices import device


def _index(place: Any) -> int | None:
    return place if place is None or isinstance(place, int) else device(place).index


def current_device() -> int:
    return gpus.cupy().cuda.Device().id


def set_device(place: Any) -> None:
    if (index := _index(place)) is not None and index >= 0:
        gpus.cupy().cuda.Device(index).use()


def get_device_name(place: Any = None) -> str:
    with gpus.using(_index(place)) as xp:
        return xp.cuda.runtime.getDeviceProperties(current_device())["name"].decode()


def manual_seed(seed: int) -> None:
    """One generator serves every device. Without a GPU it is left alone, as in PyTorch."""
    if cuda.is_available():
        tn.manual_seed(seed)


def set_rng_state_all(new_states: list[tn.Tensor]) -> None:
    for state in new_states:
        tn.set_rng_state(state)


def current_accelerator(check_available: bool = False) -> device | None:
    return device("cuda") if cuda.is_available() else None


accelerator = namespace(
    "accelerator",
    current_accelerator=current_accelerator,
    current_device_index=current_device,
    device_count=cuda.device_count,
    empty_cache=nothing,
    is_available=cuda.is_available,
    set_device_index=set_device,
    synchronize=cuda.synchronize,
)
_process_groups = "all_gather barrier destroy_process_group init_process_group ProcessGroup"

NAMES: dict[str, dict[str, Any]] = {
    "cuda": {
        "current_device": current_device,
        "device": lambda place: gpus.using(_index(place)),
        "empty_cache": nothing,
        "get_device_name": get_device_name,
        "is_bf16_supported": never,
        "is_initialized": cuda.is_available,
        "_initialized": False,  # which tells old code that it need not save a GPU's generator
        "get_rng_state": lambda device="cuda": tn.get_rng_state(),
        "get_rng_state_all": lambda: [tn.get_rng_state()] * cuda.device_count(),
        "set_rng_state": lambda new_state, device="cuda": tn.set_rng_state(new_state),
        "set_rng_state_all": set_rng_state_all,
        "is_current_stream_capturing": never,
        "manual_seed": manual_seed,
        "manual_seed_all": manual_seed,
        "OutOfMemoryError": MemoryError,
        "set_device": set_device,
    },
    # The one generator's state, which get_rng_state gives, is every device's.
    "utils.checkpoint": {"get_device_states": always(((), ())), "set_device_states": nothing},
    "distributed": {
        "is_available": never,
        "is_initialized": never,
        "ReduceOp": namespace("distributed.ReduceOp", SUM="sum", AVG="mean", MIN="min", MAX="max"),
        **{name: refused(f"distributed.{name}", USE_MPI) for name in _process_groups.split()},
    },
}
