"""What a release offers, as data. Run on a release, this writes its fixtures into a folder."""

import importlib
import inspect
import json
import pickle
import sys
from pathlib import Path

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn

MODULES = [
    "", ".autograd", ".cuda", ".data", ".dispatch", ".distributed", ".functional", ".gpuarray",
    ".layers", ".layers.init", ".layers.utils", ".onnx", ".optim", ".optim.lr_scheduler", ".train",
]  # fmt: skip


def exported(module):
    """The names in `__all__`, or without it those that the module itself defines."""
    own = [k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    return [name for name in getattr(module, "__all__", own) if not name.startswith("_")]


def members(kind):
    """The public attributes and operators of a class, but for those of the four great bases."""
    ours = {base for base in kind.__mro__ if base.__module__.startswith("tinynet.")}
    for base in (tn.Tensor, nn.Module, nn.BatchNorm, tn.optim.Optimizer):
        if kind is not base and issubclass(kind, base):
            ours -= set(base.__mro__)
    for name in sorted({name for base in ours for name in vars(base)}):
        is_operator = name.startswith("__") and inspect.isfunction(getattr(kind, name, None))
        if is_operator or not name.startswith("_"):
            yield name


def public_objects():
    """Every public name, with what it stands for."""
    for suffix in MODULES:
        module = importlib.import_module(f"tinynet{suffix}")
        for name in exported(module):
            value = getattr(module, name)
            yield f"{module.__name__}.{name}", value
            for member in members(value) if inspect.isclass(value) else ():
                yield f"{module.__name__}.{name}.{member}", getattr(value, member, None)


def parameters(value):
    """Each parameter as "KIND name=default", or None for what tinynet does not define to call."""
    if not callable(value) or not getattr(value, "__module__", "").startswith("tinynet"):
        return None
    try:
        listed = inspect.signature(value).parameters.values()
    except ValueError:  # a subclass of dict
        return None
    return [f"{p.kind.name} {p.replace(annotation=p.empty)}" for p in listed]


def pickled_names():
    """Where a pickle would look for each public class and function."""
    values = [value for _, value in public_objects() if parameters(value) is not None]
    names = {f"{x.__module__}:{x.__qualname__}" for x in values if "." not in x.__qualname__}
    return sorted(names)


def training_run():
    """A model in mid-training, with all that goes with it."""
    tn.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.GroupNorm(2, 4)),
        *(nn.GhostBatchNorm(4, 2), nn.BatchRenorm(4), nn.SyncBatchNorm(4), nn.PReLU(4)),
        *(nn.Flatten(), nn.Dropout(0.2), nn.Linear(36, 8), nn.LayerNorm(8), nn.Linear(8, 3)),
    ).double()
    model[0].functions = [F.relu, F.softmax, tn.sin, tn.cat, tn.zeros, F.mse_loss]
    optimizer = tn.optim.Adam(model.parameters(), 0.01)
    x, y = tn.randn(6, 1, 8, 8, dtype=tn.float64), tn.arange(6) % 3
    run = {
        "model": model,
        "optimizer": optimizer,
        "scheduler": tn.optim.lr_scheduler.StepLR(optimizer, 2),
        "loss": nn.CrossEntropyLoss(),
        "loader": tn.data.DataLoader(
            tn.data.TensorDataset(x, y), 6, shuffle=True, generator=tn.Generator().manual_seed(1)
        ),
        "device": tn.device("cpu"),
    }
    losses(run, 1)
    return run | {"folded": nn.fold_batch_norm(model[:3], x), "x": x}


def losses(run, steps):
    tn.manual_seed(2)
    found = []
    for _ in range(steps):
        ((x, y),) = run["loader"]
        run["optimizer"].zero_grad()
        loss = run["loss"](run["model"](x), y)
        loss.backward()
        run["optimizer"].step()
        run["scheduler"].step()
        found.append(loss.item())
    return found


def write(folder):
    content = pickle.dumps(training_run(), protocol=4)
    run = pickle.loads(content)
    facts = {
        "signatures": {name: parameters(value) for name, value in public_objects()},
        "pickled names": pickled_names(),
        "folded output": run["folded"](run["x"]).sum().item(),
        "next losses": losses(run, 3),
    }
    folder.mkdir()
    (folder / "run.pickle").write_bytes(content)
    entries = [f"{json.dumps(k)}: {json.dumps(v)}" for k, v in facts.pop("signatures").items()]
    (folder / "signatures.json").write_text("{\n" + ",\n".join(entries) + "\n}\n")
    (folder / "run.json").write_text(json.dumps(facts, indent=1) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
