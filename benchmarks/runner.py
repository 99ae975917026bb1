"""One library on one workload, in a process of its own. compare.py starts it and gives it turns."""

import json
import os
import sys
import time
from collections.abc import Callable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import numpy as np
import translations
from programs import PROGRAMS
from workloads import BATCH_NORMS, NETS, SWEEP

Step = Callable[[], Any]


def eager_step(
    tn: Any, library: str, name: str, given: dict[str, Any], device: str
) -> tuple[Step, list[Any]]:
    """A step of ordinary model code, and the modules that draw noise. `tn` may be torch."""
    is_torch = tn.__name__ == "torch"
    nn, F = (tn.nn, tn.nn.functional) if is_torch else (tn.layers, tn.functional)
    x, y = (tn.from_numpy(given.pop(key)).to(device) for key in ("x", "y"))
    whole = tn.compile if library == "tn.compile" else lambda step: step
    if name in BATCH_NORMS:
        layer = (nn.BatchNorm1d if x.ndim == 2 else nn.BatchNorm2d)(
            x.shape[1 if not BATCH_NORMS[name][1] else -1]
        ).to(device)
        if BATCH_NORMS[name][1]:
            x, y = x.permute(0, 3, 1, 2), y.permute(0, 3, 1, 2)
        inputs = [x.requires_grad_(), layer.weight, layer.bias]
        return whole(lambda: tn.autograd.grad(layer(x), inputs, y)[0][:2, :2]), []

    workload = (NETS | SWEEP | PROGRAMS)[name]
    model = (workload.build(tn, nn, F) if name in PROGRAMS else workload.build(nn)).to(device)
    model.load_state_dict({key: tn.from_numpy(value) for key, value in given.items()})
    if library in ("torch", "torch.compile") and x.ndim == 4:
        model, x = model.to(memory_format=tn.channels_last), x.to(memory_format=tn.channels_last)
    if workload.optimizer is None:
        model = whole(model.eval())
        return tn.inference_mode()(lambda: model(x)), []
    if name in PROGRAMS:
        optimizer = getattr(tn.optim, workload.optimizer)(model.parameters(), fused=True)
        noisy = [model]
    else:
        optimizer = workload.make_optimizer(tn.optim, model, fused=True)
        noisy = [layer for layer in model.modules() if isinstance(layer, nn.Dropout)]

    returns_loss = name in PROGRAMS

    def compute_loss() -> Any:
        return model(x, y) if returns_loss else F.cross_entropy(model(x), y)

    forward = tn.compile(compute_loss) if library == "torch.compile" else compute_loss

    @whole
    def step() -> Any:
        optimizer.zero_grad()
        loss = forward()
        loss.backward()
        optimizer.step()
        return loss

    return step, noisy


def memory(field: str) -> float:
    """Resident megabytes, now (VmRSS) or at most (VmHWM). Linux only."""
    status = Path("/proc/self/status")
    return int(status.read_text().split(f"{field}:")[1].split()[0]) / 1024 if status.exists() else 0


def package_of(library: str) -> str:
    return "tinynet" if library == "tn.compile" else library.replace("-", ".").split(".")[0]


def main(library: str, name: str, file: str, device: str) -> None:
    if baseline := os.environ.get("TINYNET_BASELINE"):
        sys.path.insert(0, baseline)
        sys.meta_path.insert(0, PathFinder)  # ahead of an editable installation's hook
    module = __import__(package_of(library))
    is_there = baseline and Path(module.__file__).is_relative_to(baseline)
    if baseline and not (is_there and module.cpu.library.kernels):
        sys.exit(f"{baseline} holds no tinynet with its kernels built")
    if module.__name__ == "torch":
        module.backends.cudnn.benchmark, module.backends.cudnn.allow_tf32 = True, False
        import torch._dynamo  # noqa: F401 - its optimizers load this, which is no cost of training
    before, given, noisy = memory("VmRSS"), dict(np.load(file)), []
    if library == "jax" and name in PROGRAMS:
        step = translations.jax_training(translations.JAX_PROGRAMS[name], given, is_adam=True)
    elif library in ("jax", "tinygrad"):
        step = getattr(translations, f"{library}_step")(NETS[name], given)
    else:
        step, noisy = eager_step(module, library, name, given, device)
    wait = module.cuda.synchronize if device != "cpu" else lambda: None

    def answer(**message: Any) -> None:
        print(json.dumps(message), flush=True)

    for part in noisy:  # the libraries draw different noise, so the compared steps have none
        part.eval()
    outputs = [step().tolist()]
    first_step = time.time()
    outputs += [step().tolist() for _ in range(2)]
    if library == "tn.compile":  # its start includes the recording, and its first replay is checked
        first_step = time.time()
    if module.__name__ == "tinynet":
        outputs.append(step().tolist())
    for part in noisy:
        part.train()
    for _ in range(2 * (library == "tn.compile")):  # it records the new mode
        step()
    answer(outputs=outputs, first_step=first_step)

    for line in sys.stdin:
        step()  # wakes the threads and fills the caches
        times, deadline = [], time.perf_counter() + float(line)
        while len(times) < 2 or time.perf_counter() < deadline:
            wait()
            start = time.perf_counter()
            step()
            wait()
            times.append(time.perf_counter() - start)
        answer(seconds=float(np.median(times)), peak=memory("VmHWM"), before=before)


if __name__ == "__main__":
    main(*sys.argv[1:])
