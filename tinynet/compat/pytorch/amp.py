"""``torch.amp``. Everything is computed in the tensors' own types, so no loss needs scaling."""

from typing import Any

from tinynet import cuda
from tinynet.compat.pytorch.stand_ins import no_effect, unchanged
from tinynet.optim.optimizer import Optimizer

autocast = no_effect
custom_fwd = custom_bwd = unchanged


class GradScaler:
    """A scaler whose scale is always 1. Like PyTorch's, it skips a step that is not finite."""

    def __init__(self, device: Any = "cuda", *args: Any, enabled: bool = True, **kwargs: Any):
        self._enabled = enabled and (device == "cpu" or cuda.is_available())

    def is_enabled(self) -> bool:
        return self._enabled

    def get_scale(self) -> float:
        return 1.0

    def scale(self, outputs: Any) -> Any:
        return outputs

    def unscale_(self, optimizer: Optimizer) -> None:
        pass

    def step(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        grads = (p.grad for group in optimizer.param_groups for p in group["params"])
        if self._enabled and not all(grad is None or grad.isfinite().all() for grad in grads):
            return None
        return optimizer.step(*args, **kwargs)

    def update(self, new_scale: float | None = None) -> None:
        pass

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        pass
