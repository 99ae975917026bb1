"""Making sure that ranks which share out the data train one model."""

import zlib
from typing import Any

from tinynet.core.tensor import Tensor
from tinynet.data import DistributedSampler
from tinynet.data.loader import samplers_of
from tinynet.io import mpi
from tinynet.layers.module import Module
from tinynet.optim.optimizer import Optimizer

_ADVICE = "Wrap the whole model in tn.distributed.DataParallel, or do not shard the data."


def is_sharded(data: Any) -> bool:
    samplers = [x for x in samplers_of(data) if isinstance(x, DistributedSampler)]
    return getattr(data, "shard", False) or any(x.num_replicas > 1 for x in samplers)


def unwrapped_parameters(model: Module, optimizer: Optimizer, data: Any) -> list[Tensor]:
    """Those that learn from a shard without DataParallel. Raises if nothing could average them."""
    if mpi.size() == 1 or not is_sharded(data):
        return []
    learned = [x for group in optimizer.param_groups for x in group["params"] if x.requires_grad]
    # A wrapper may lie outside `model`, or have parameters that were frozen when it last looked.
    wrapped = {x for m in model.modules() if hasattr(m, "no_sync") for x in m.parameters()}
    bare = [x for x in learned if x not in wrapped and not x.node.after_backward]
    is_built_in = type(optimizer).__module__.startswith("tinynet.")
    may_average = not is_built_in or any(x.node.hooks for x in bare)
    if bare and len(bare) == len(learned) and not may_average:
        raise ValueError(
            "fit: the data is sharded, but nothing averages the gradients, so the ranks would "
            f"drift apart. {_ADVICE}"
        )
    return bare


def check_in_step(parameters: list[Tensor]) -> None:
    checksums = [zlib.crc32(x.detach().cpu().numpy().tobytes()) for x in parameters]
    if checksums and any(c != checksums for c in mpi.gather_objects("fit's parameters", checksums)):
        raise ValueError(f"fit: the data is sharded, and the ranks have drifted apart. {_ADVICE}")
