"""The processes that mpiexec started, and exchanges of arrays between them.

Without a launcher there is one rank, every exchange is trivial, and mpi4py is never imported.
"""

import atexit
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tinynet import cuda
from tinynet.core import devices, gpus
from tinynet.core.dtypes import Array, float16, float32, uint8
from tinynet.cpu import library

_JOINED = "TINYNET_MPI_PID"  # tells a rank's child processes, which inherit its variables, apart
_world: Any = None  # the communicator of all ranks, once this process has joined them
_on_joining: list[Callable[[], None]] = []


def _variable(*names: str) -> str | None:
    return next((os.environ[name] for name in names if name in os.environ), None)


_launched_as = _variable("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK")
_started = _variable("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_is_launched = _launched_as is not None and _started != "1" and _JOINED not in os.environ


def _foreign_launch() -> str | None:
    """What shows that this is one of several processes, which MPI did not start."""
    if "RANK" in os.environ and os.getenv("WORLD_SIZE", "1") != "1":
        return f"WORLD_SIZE={os.environ['WORLD_SIZE']} shows torchrun or its like"
    if _launched_as is None and os.getenv("SLURM_STEP_NUM_TASKS", "1") != "1":
        return f"SLURM_STEP_NUM_TASKS={os.environ['SLURM_STEP_NUM_TASKS']} shows srun without PMI"
    return None


_started_otherwise = None if _is_launched or _JOINED in os.environ else _foreign_launch()


def join() -> None:
    """Become one of the ranks, if a launcher started several. Until then, this process is alone."""
    global _world
    if _started_otherwise:  # each process would take itself for the only rank
        raise RuntimeError(
            f"distributed: several processes must be started through MPI, but {_started_otherwise}"
            ". Launch with `mpiexec -n N python ...` or `srun --mpi=pmix python ...`. For "
            "independent runs, unset that variable."
        )
    if _world is not None or not _is_launched:
        return
    try:
        from mpi4py import MPI
    except ImportError as error:
        raise RuntimeError(
            "running under mpiexec needs mpi4py. In tinynet's source folder, "
            'run pip install ".[mpi]".'
        ) from error
    os.environ[_JOINED] = str(os.getpid())
    if _started and MPI.COMM_WORLD.size == 1:
        raise RuntimeError(
            f"mpiexec started {_started} ranks, but mpi4py sees one. Use the mpiexec that belongs "
            f"to its library, {MPI.get_vendor()[0]}."
        )
    _world = MPI.COMM_WORLD.Dup()  # so that the script's own messages never meet ours
    _share_host(_world.Split_type(MPI.COMM_TYPE_SHARED))
    atexit.register(_leave)
    while _on_joining:
        _on_joining.pop(0)()


def when_joined(exchange: Callable[[], None]) -> None:
    """Call `exchange` once there are other ranks. Processes that never join stay independent."""
    if _world is not None:
        exchange()
    elif _is_launched:
        _on_joining.append(exchange)


def rank() -> int:
    return 0 if _world is None else _world.rank


def size() -> int:
    return 1 if _world is None else _world.size


def all_reduce(what: str, array: Array, op: str = "sum") -> Array:
    """A new array with the "sum", "min" or "max" over the ranks."""
    if _world is None:
        return array.copy()
    from mpi4py import MPI

    _agree(f"{what} ({op} of {array.dtype} {array.shape})")
    sent = _staged(array.astype(float32) if array.dtype == float16 else array)  # MPI has no half
    result = devices.namespace(sent).empty_like(sent)
    _world.Allreduce(sent, result, getattr(MPI, op.upper()))
    return _like(array, result.astype(array.dtype, copy=False))


def all_gather(what: str, array: Array) -> Array:
    """Every rank's array, along a new first axis."""
    _agree(f"{what} ({array.dtype} {array.shape})")
    sent = _staged(array)
    result = devices.namespace(sent).stack([sent] * size())
    _world.Allgather(sent, result)
    return _like(array, result)


def broadcast(what: str, array: Array, source: int = 0) -> Array:
    """The array of rank `source`."""
    if _world is None:
        return array
    _agree(f"{what} ({array.dtype} {array.shape} from rank {source})")
    result = _staged(array.copy())
    _world.Bcast(result.reshape(-1).view(uint8), source)
    return _like(array, result)


def gather_objects(what: str, value: Any) -> list[Any]:
    """Every rank's `value`, on every rank."""
    if _world is None:
        return [value]
    _agree(what)
    return _world.allgather(value)


def _staged(array: Array) -> Array:
    """`array` where MPI can read it, and dense."""
    if isinstance(array, np.ndarray) or os.getenv("TINYNET_CUDA_AWARE_MPI") != "1":
        return np.asarray(devices.transfer(array, devices.CPU), order="C")
    array = array.copy(order="C")
    cuda.synchronize(array.device.id)  # MPI knows nothing of the work that is still queued
    return array


def _like(original: Array, result: Array) -> Array:
    return devices.transfer(result, devices.device_of(original))


def _agree(step: str) -> None:
    """End the job unless all ranks have come to the same `step`, where MPI would wait for ever.

    Each tells the next in a ring, so any difference shows between some pair of neighbours.
    """
    before, after = (rank() - 1) % size(), (rank() + 1) % size()
    other = _world.sendrecv(step, after, source=before)
    if other != step:
        _end_job(
            f"the ranks are out of step: rank {rank()} is at {step}, but rank {before} is at "
            f"{other}. Every rank must make the same exchanges, in the same order."
        )


def _leave() -> None:
    if os.environ.get(_JOINED) == str(os.getpid()) and not sys.modules["mpi4py.MPI"].Is_finalized():
        _agree("the end of the script")


def _end_job(reason: str) -> None:
    print(f"tinynet: {reason}", file=sys.stderr, flush=True)
    sys.stdout.flush()
    # A launcher ends the whole job when one rank dies by a signal. MPI's own Abort works only
    # once every rank has joined, and can overtake the message above.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTERM)


def _share_host(neighbours: Any) -> None:
    """Give each rank on this host its part of the cores that it may use, and one of the GPUs."""
    cores = getattr(os, "sched_getaffinity", lambda _: set(range(os.cpu_count() or 1)))(0)
    rivals = sum(not cores.isdisjoint(other) for other in neighbours.allgather(cores))
    if "OMP_NUM_THREADS" not in os.environ:
        share = max(library.usable_cores() // rivals, 1)
        library.set_num_threads(min(library.get_num_threads(), share))
    gpus.prefer(neighbours.rank)


def _on_exception(*exception: Any, show: Any = sys.excepthook) -> None:
    show(*exception)
    if os.environ.get(_JOINED, str(os.getpid())) == str(os.getpid()):
        _end_job(f"rank {_launched_as} ends the job with {exception[0].__name__}: {exception[1]}")


if _is_launched:  # now, since the other ranks would wait for one that fails before it joins
    sys.excepthook = _on_exception
