"""The four main nets in JAX and tinygrad, and two programs in JAX, each step compiled whole."""

import math
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from workloads import Workload

KINDS = ["Linear", "Conv2d", "BatchNorm1d", "BatchNorm2d", "ReLU"]
KINDS += ["MaxPool2d", "AdaptiveAvgPool2d", "Flatten"]


def translated(workload: Workload, run: Callable[..., Any]) -> Any:
    """The net, with each layer calling ``run(kind, its name, its arguments, x)``."""

    class Module:
        def __call__(self, x: Any) -> Any:
            return self.forward(x)

        def christen(self, prefix: str) -> None:
            for name, child in vars(self).items():
                if isinstance(child, Module):
                    child.christen(f"{prefix}{name}.")
            self.prefix = prefix

    class Layer(Module):
        def __init__(self, kind: str, *args: Any, **options: Any) -> None:
            self.forward = lambda x: run(kind, self.prefix, args, x)

    class Sequential(Module):
        def __init__(self, *layers: Module) -> None:
            self.layers = layers
            vars(self).update({str(number): layer for number, layer in enumerate(layers)})

        def forward(self, x: Any) -> Any:
            for layer in self.layers:
                x = layer(x)
            return x

    layers = {kind: partial(Layer, kind) for kind in KINDS}
    model = workload.build(SimpleNamespace(Module=Module, Sequential=Sequential, **layers))
    model.christen("")
    return model


def is_learned(name: str) -> bool:
    return name.endswith(("weight", "bias"))


def jax_step(workload: Workload, given: dict[str, Any]) -> Callable[[], Any]:
    import jax
    import jax.numpy as jnp

    if given["x"].ndim == 4:
        given["x"] = given["x"].transpose(0, 2, 3, 1)  # XLA's faster layout

    def compute_loss(weights: Any, running: Any, x: Any, y: Any) -> Any:
        running = dict(running)

        def run(kind: str, name: str, args: Any, x: Any) -> Any:
            weight, bias = weights.get(name + "weight"), weights.get(name + "bias")
            if kind == "Linear":
                return x @ weight.T + bias
            if kind == "Conv2d":
                stride, padding, axes = (
                    (args[3],) * 2,
                    [(args[4],) * 2] * 2,
                    ("NHWC", "OIHW", "NHWC"),
                )
                return jax.lax.conv_general_dilated(
                    x, weight, stride, padding, dimension_numbers=axes
                )
            if kind.startswith("BatchNorm"):
                mean, var = x.mean(range(x.ndim - 1)), x.var(range(x.ndim - 1))
                for key, value in ((name + "running_mean", mean), (name + "running_var", var)):
                    running[key] = 0.9 * running[key] + 0.1 * value
                return (x - mean) * jax.lax.rsqrt(var + 1e-5) * weight + bias
            if kind == "MaxPool2d":
                size = (1, 2, 2, 1)
                return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, size, size, "VALID")
            if kind == "Flatten":
                return x.transpose(0, 3, 1, 2).reshape(len(x), -1)
            return jax.nn.relu(x) if kind == "ReLU" else x.mean((1, 2), keepdims=True)

        log_p = jax.nn.log_softmax(translated(workload, run)(x))
        return -jnp.take_along_axis(log_p, y[:, None], 1).mean(), running

    return jax_training(compute_loss, given, workload.optimizer == "adam")


def jax_pinn(weights: Any, running: Any, x: Any, t: Any) -> Any:
    import jax
    import jax.numpy as jnp

    def net(x: Any, t: Any) -> Any:
        h = jnp.concatenate([x, t], 1)
        for layer in (0, 2, 4):
            h = jnp.tanh(h @ weights[f"net.{layer}.weight"].T + weights[f"net.{layer}.bias"])
        return h @ weights["net.6.weight"].T + weights["net.6.bias"]

    def slope(function: Any, along: int) -> Any:
        return jax.grad(lambda x, t: function(x, t).sum(), along)

    u_x = slope(net, 0)
    residual = slope(net, 1)(x, t) + net(x, t) * u_x(x, t) - 0.01 / math.pi * slope(u_x, 0)(x, t)
    return (residual**2).mean(), running


def jax_loop(weights: Any, running: Any, x: Any, labels: Any) -> Any:
    import jax
    import jax.numpy as jnp

    def cell(state: Any, gates: Any) -> Any:
        h, c = state
        i, f, g, o = jnp.split(gates + h @ weights["recur.weight"].T, 4, 1)
        c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        return (jax.nn.sigmoid(o) * jnp.tanh(c), c), None

    gates, zeros = x @ weights["read.weight"].T + weights["read.bias"], jnp.zeros((len(x), 64))
    (h, _), _ = jax.lax.scan(cell, (zeros, zeros), gates.swapaxes(0, 1))
    log_p = jax.nn.log_softmax(h @ weights["head.weight"].T + weights["head.bias"])
    return -jnp.take_along_axis(log_p, labels[:, None], 1).mean(), running


JAX_PROGRAMS = {"pinn": jax_pinn, "loop": jax_loop}


def jax_training(compute_loss: Any, given: dict[str, Any], is_adam: bool) -> Callable[[], Any]:
    import jax
    import jax.numpy as jnp

    x, y = jnp.asarray(given.pop("x")), jnp.asarray(given.pop("y"))

    @partial(jax.jit, donate_argnums=0)
    def update(state: Any, x: Any, y: Any) -> Any:
        weights, running, mean, square, count = state
        (loss, running), grads = jax.value_and_grad(compute_loss, has_aux=True)(
            weights, running, x, y
        )
        for key, grad in grads.items():
            if is_adam:
                mean[key], square[key] = (
                    0.9 * mean[key] + 0.1 * grad,
                    0.999 * square[key] + 0.001 * grad**2,
                )
                spread = jnp.sqrt(square[key] / (1 - 0.999**count)) + 1e-8
                weights[key] -= 1e-3 * mean[key] / (1 - 0.9**count) / spread
            else:
                mean[key] = 0.9 * mean[key] + grad
                weights[key] -= 0.01 * mean[key]
        return (weights, running, mean, square, count + 1), loss

    weights = {key: jnp.asarray(value) for key, value in given.items() if is_learned(key)}
    running = {key: jnp.asarray(value) for key, value in given.items() if "running" in key}
    mean, square = (jax.tree.map(jnp.zeros_like, weights) for _ in range(2))
    state = (weights, running, mean, square if is_adam else {}, jnp.ones(()))

    def step() -> Any:
        nonlocal state
        state, loss = update(state, x, y)
        return loss.block_until_ready()

    return step


def tinygrad_step(workload: Workload, given: dict[str, Any]) -> Callable[[], Any]:
    from tinygrad import Context, Tensor, TinyJit, nn

    x, y = Tensor(given.pop("x")).realize(), Tensor(given.pop("y").astype("int32")).realize()
    weights = {key: Tensor(value).realize() for key, value in given.items() if is_learned(key)}
    norms: dict[str, Any] = {}

    def run(kind: str, name: str, args: Any, x: Any) -> Any:
        weight, bias = weights.get(name + "weight"), weights.get(name + "bias")
        if kind == "Linear":
            return x.linear(weight.T, bias)
        if kind == "Conv2d":
            return x.conv2d(weight, stride=args[3], padding=args[4])
        if kind.startswith("BatchNorm"):
            norm = norms.setdefault(name, nn.BatchNorm(args[0]))
            norm.weight, norm.bias = weight, bias
            return norm(x)
        if kind == "AdaptiveAvgPool2d":
            return x.mean((2, 3))
        return (
            x.max_pool2d() if kind == "MaxPool2d" else x.relu() if kind == "ReLU" else x.flatten(1)
        )

    model, learned = translated(workload, run), list(weights.values())
    is_adam = workload.optimizer == "adam"
    optimizer = nn.optim.Adam(learned, 1e-3) if is_adam else nn.optim.SGD(learned, 0.01, 0.9)

    @TinyJit
    @Context(TRAINING=1)
    def update(x: Any, y: Any) -> Any:
        optimizer.zero_grad()
        loss = model(x).sparse_categorical_crossentropy(y).backward()
        return loss.realize(*optimizer.schedule_step())

    return lambda: update(x, y).numpy()
