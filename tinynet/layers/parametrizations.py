"""Weight and spectral normalisation as parametrizations, computed whenever the weight is read."""

from functools import partial
from typing import Any

from tinynet.core.tensor import Tensor
from tinynet.layers.module import Model, Module
from tinynet.layers.parametrize import register_parametrization
from tinynet.layers.weight_hooks import PowerIteration, lengths
from tinynet.ops.norms import normalize

__all__ = ["spectral_norm", "weight_norm"]

_FIRST_STEPS = 15  # of power iteration, as in PyTorch


class _WeightNorm(Module):
    def __init__(self, dim: int | None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, g: Tensor, v: Tensor) -> Tensor:
        return v * (g / lengths(v, self.dim))

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return lengths(weight, self.dim), weight


def _rename_older_state(
    name: str, module: Module, state: dict[str, Any], prefix: str, *_: Any
) -> None:
    for number, part in enumerate("gv"):
        if f"{prefix}{name}_{part}" in state:
            state[f"{prefix}parametrizations.{name}.original{number}"] = state.pop(
                f"{prefix}{name}_{part}"
            )


def weight_norm(module: Model, name: str = "weight", dim: int | None = 0) -> Model:
    """:func:`tinynet.layers.utils.weight_norm` as a parametrization. It loads that one's state too.

    >>> list(nn.utils.parametrizations.weight_norm(nn.Linear(3, 2, bias=False)).state_dict())
    ['parametrizations.weight.original0', 'parametrizations.weight.original1']
    """
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module.register_load_state_dict_pre_hook(partial(_rename_older_state, name))
    return module


class _SpectralNorm(Module):
    _u: Tensor
    _v: Tensor

    def __init__(self, weight: Tensor, iteration: PowerIteration) -> None:
        super().__init__()
        self.iteration = iteration
        if weight.ndim > 1:
            for name, guess in zip(("_u", "_v"), iteration.start(weight), strict=True):
                self.register_buffer(name, guess)
            iteration._replace(steps=_FIRST_STEPS).improve(
                iteration.matrix(weight), self._u, self._v
            )

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return normalize(weight, dim=0, eps=self.iteration.eps)
        if self.training:
            self.iteration.improve(self.iteration.matrix(weight), self._u, self._v)
        return self.iteration.divided(weight, self._u, self._v)


def spectral_norm(
    module: Model,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Model:
    """:func:`tinynet.layers.utils.spectral_norm` as a parametrization.

    >>> layer = nn.utils.parametrizations.spectral_norm(nn.Linear(3, 1))
    >>> round(layer.weight.norm().item(), 4)
    1.0
    """
    weight = getattr(module, name, None)
    if not isinstance(weight, Tensor):
        raise ValueError(f"spectral_norm: {type(module).__name__} has no tensor {name!r}")
    iteration = PowerIteration.of(module, dim, n_power_iterations, eps)
    return register_parametrization(module, name, _SpectralNorm(weight, iteration), unsafe=True)
