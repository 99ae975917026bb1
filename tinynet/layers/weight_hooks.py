"""Weight and spectral normalisation as hooks, which compute the weight before each forward.

parametrizations.py has the same two in PyTorch's newer form, whose saved names differ.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from tinynet.core.checks import checked_axis
from tinynet.core.modes import no_grad
from tinynet.core.tensor import Tensor
from tinynet.layers.convolution import _ConvTranspose
from tinynet.layers.module import Model, Module
from tinynet.layers.parameter import Parameter
from tinynet.ops.norms import normalize
from tinynet.ops.sampling import randn


def own_parameter(caller: str, module: Module, name: str) -> Parameter:
    if name not in module._parameters:
        raise ValueError(f"{caller}: {type(module).__name__} has no parameter {name!r}")
    return module._parameters[name]


def lengths(weight: Tensor, dim: int | None) -> Tensor:
    """The norm of each slice along `dim`, or with None, and as in PyTorch with -1, of the whole."""
    if dim is None or dim == -1:
        return weight.norm()
    others = [axis for axis in range(weight.ndim) if axis != checked_axis(dim, weight.ndim)]
    return weight.norm(2, others, keepdim=True) if others else weight.abs()


class PowerIteration(NamedTuple):
    """Estimates the largest singular value of a weight, whose axis `dim` is the matrix's rows."""

    dim: int
    steps: int
    eps: float

    @classmethod
    def of(cls, module: Module, dim: int | None, steps: int, eps: float) -> "PowerIteration":
        if steps < 1:
            raise ValueError(f"spectral_norm: n_power_iterations must be positive, but got {steps}")
        return cls(int(isinstance(module, _ConvTranspose)) if dim is None else dim, steps, eps)

    def matrix(self, weight: Tensor) -> Tensor:
        return weight.movedim(self.dim, 0).reshape(weight.shape[self.dim], -1)

    def start(self, weight: Tensor) -> list[Tensor]:
        """Random guesses of the left and right singular vectors."""
        guesses = [
            randn(size, dtype=weight.dtype, device=weight.device)
            for size in self.matrix(weight).shape
        ]
        return [normalize(guess, dim=0, eps=self.eps) for guess in guesses]

    def improve(self, matrix: Tensor, first: Tensor, second: Tensor) -> None:
        """Move two singular vectors, in place. `first` has an element for each row of `matrix`."""
        with no_grad():
            for _ in range(self.steps):
                first.copy_(normalize(matrix @ second, dim=0, eps=self.eps))
                second.copy_(normalize(first @ matrix, dim=0, eps=self.eps))

    def divided(self, weight: Tensor, u: Tensor, v: Tensor) -> Tensor:
        # Copies, since a GAN calls the layer again, and so moves them, before backward.
        return weight / (u.clone() @ self.matrix(weight) @ v.clone())


@dataclass
class _WeightNorm:
    name: str
    dim: int | None

    def __call__(self, module: Module, args: object = ()) -> None:
        g, v = getattr(module, f"{self.name}_g"), getattr(module, f"{self.name}_v")
        setattr(module, self.name, v * (g / lengths(v, self.dim)))


@dataclass
class _SpectralNorm:
    name: str
    iteration: PowerIteration

    def __call__(self, module: Module, args: object = None) -> None:
        weight, u, v = (getattr(module, f"{self.name}_{part}") for part in ("orig", "u", "v"))
        if module.training and args is not None:  # it is about to run forward
            self.iteration.improve(self.iteration.matrix(weight).T, v, u)
        setattr(module, self.name, self.iteration.divided(weight, u, v))


def weight_norm(module: Model, name: str = "weight", dim: int | None = 0) -> Model:
    """Learn a weight as a length and a direction, ``g * v / norm(v)``. Returns `module`.

    The parameters ``weight_g`` and ``weight_v`` replace it. Each slice along `dim` has a length of
    its own, or with None the whole has one.

    >>> list(nn.utils.weight_norm(nn.Linear(3, 2)).state_dict())
    ['bias', 'weight_g', 'weight_v']
    """
    weight, hook = own_parameter("weight_norm", module, name), _WeightNorm(name, dim)
    g = lengths(weight.detach(), dim)
    delattr(module, name)
    module.register_parameter(f"{name}_g", Parameter(g))
    module.register_parameter(f"{name}_v", Parameter(weight))
    module.register_forward_pre_hook(hook)
    hook(module)
    return module


def spectral_norm(
    module: Model,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Model:
    """Divide a weight by its largest singular value, as GANs do. Returns `module`.

    ``weight_orig`` is learned. Each forward in training improves the estimate of that value by
    `n_power_iterations` steps. `dim` is the axis of the outputs: by default 0, or for a transposed
    convolution 1.

    >>> list(nn.utils.spectral_norm(nn.Linear(3, 2)).state_dict())
    ['bias', 'weight_orig', 'weight_u', 'weight_v']
    """
    weight = own_parameter("spectral_norm", module, name)
    iteration = PowerIteration.of(module, dim, n_power_iterations, eps)
    u, v = iteration.start(weight)
    delattr(module, name)
    module.register_parameter(f"{name}_orig", weight)
    setattr(module, name, weight.detach())  # initialising this still initialises the parameter
    module.register_buffer(f"{name}_u", u)
    module.register_buffer(f"{name}_v", v)
    module.register_forward_pre_hook(_SpectralNorm(name, iteration))
    return module


def _removed(caller: str, module: Model, name: str, kind: Any, parts: tuple[str, ...]) -> Model:
    for handle, hook in list(module._forward_pre_hooks.items()):
        if isinstance(hook, kind) and hook.name == name:
            with no_grad():
                hook(module)
            weight = Parameter(getattr(module, name))
            for attribute in (name, *(f"{name}_{part}" for part in parts)):
                delattr(module, attribute)
            module.register_parameter(name, weight)
            handle.remove()
            return module
    raise ValueError(f"{caller}: {name!r} of this {type(module).__name__} is not normalised so")


def remove_weight_norm(module: Model, name: str = "weight") -> Model:
    """Make the weight a plain parameter again, with its present value. Returns `module`.

    >>> layer = nn.utils.weight_norm(nn.Linear(3, 2))
    >>> list(nn.utils.remove_weight_norm(layer).state_dict())
    ['bias', 'weight']
    """
    return _removed("remove_weight_norm", module, name, _WeightNorm, ("g", "v"))


def remove_spectral_norm(module: Model, name: str = "weight") -> Model:
    """Make the weight a plain parameter again, with its present value. Returns `module`.

    >>> layer = nn.utils.spectral_norm(nn.Linear(3, 2))
    >>> list(nn.utils.remove_spectral_norm(layer).state_dict())
    ['bias', 'weight']
    """
    return _removed("remove_spectral_norm", module, name, _SpectralNorm, ("orig", "u", "v"))
