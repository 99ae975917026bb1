"""Names around layers and optimizers: wrappers, PyTorch's base classes, and type aliases."""

import copy
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import tinynet as tn
from tinynet import layers
from tinynet.compat.pytorch.absent import USE_MPI, refused
from tinynet.compat.pytorch.stand_ins import namespace, never, nothing
from tinynet.core.graph import Handle
from tinynet.layers import convolution, losses
from tinynet.layers.state import IncompatibleKeys


class DataParallel(layers.Module):
    """Runs `module` on the whole batch, on one device. Its weights are named as in PyTorch."""

    def __init__(
        self, module: layers.Module, device_ids: Any = None, output_device: Any = None, dim: int = 0
    ) -> None:
        super().__init__()
        self.module = module

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return data_parallel(self.module, inputs, module_kwargs=kwargs)


def data_parallel(
    module: layers.Module,
    inputs: Any,
    device_ids: Any = None,
    output_device: Any = None,
    dim: int = 0,
    module_kwargs: dict[str, Any] | None = None,
) -> Any:
    weight = next(module.parameters(), None)

    def moved(x: Any) -> Any:  # programs leave it to the wrapper to bring the batch to the GPU
        return x.to(weight.device) if weight is not None and isinstance(x, tn.Tensor) else x

    args = inputs if isinstance(inputs, tuple) else (inputs,)
    kwargs = {name: moved(x) for name, x in (module_kwargs or {}).items()}
    return module(*map(moved, args), **kwargs)


class FlopCounterMode:
    """A counter that trainers make in case they need it. It cannot be started."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.get_flop_counts, self.get_total_flops = dict, int

    def __enter__(self) -> None:
        raise NotImplementedError("tinynet does not count operations. Use tinynet.profile.")

    __exit__ = nothing


def _ntuple(n: int, name: str = "") -> Callable[[Any], tuple[Any, ...]]:
    return lambda x: tuple(x) if isinstance(x, Iterable) else (x,) * n


def _get_clones(module: layers.Module, N: int) -> layers.ModuleList:
    return layers.ModuleList([copy.deepcopy(module) for _ in range(N)])


_tuples = {"_single": _ntuple(1), "_pair": _ntuple(2), "_triple": _ntuple(3)}
_optimizers = {"required": object(), "ParamsT": Iterable[Any], "StateDict": dict[str, Any]}
_in_place = ("celu", "elu", "hardtanh", "leaky_relu", "relu", "selu", "threshold")
_NO_LAZY = "Give each layer the size of its input"

NAMES: dict[str, dict[str, Any]] = {
    "nn": {
        "DataParallel": DataParallel,
        "data_parallel": data_parallel,
        "DistributedDataParallel": refused("DistributedDataParallel", USE_MPI),
        "UninitializedParameter": refused("UninitializedParameter", _NO_LAZY),
        "NLLLoss2d": layers.NLLLoss,
        "is_lazy": never,
        "_IncompatibleKeys": IncompatibleKeys,
        "_BatchNorm": layers.BatchNorm,
        "_ConvNd": convolution._Conv,
        "_InstanceNorm": layers.InstanceNorm2d.__base__,
        "_get_activation_fn": partial(getattr, tn.functional),
        "_get_clones": _get_clones,
        "NonDynamicallyQuantizableLinear": layers.Linear,
        "_Loss": losses._Loss,
        "_WeightedLoss": losses._WeightedLoss,
        **_tuples,
        "_quadruple": _ntuple(4),
        "_ntuple": _ntuple,
        **{f"_size_{n}_t": int | tuple[int, ...] for n in (1, 2, 3, "any")},
    },
    "nn.functional": {
        **_tuples,
        **{f"{name}_": partial(getattr(tn.functional, name), inplace=True) for name in _in_place},
        "Tensor": tn.Tensor,
    },
    "nn.utils": {"skip_init": lambda module_cls, *args, **kwargs: module_cls(*args, **kwargs)},
    "optim.optimizer": _optimizers,
    "utils": {
        "dlpack": namespace("utils.dlpack", from_dlpack=tn.from_dlpack),
        "flop_counter": namespace("utils.flop_counter", FlopCounterMode=FlopCounterMode),
        "hooks": namespace("utils.hooks", RemovableHandle=Handle),
    },
}
