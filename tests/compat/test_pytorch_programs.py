"""Whole programs: ones written for PyTorch run here, and the benchmark's nets follow PyTorch."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from op_calls import values

import tinynet as tn

TESTS = Path(__file__).parent
NETS = runpy.run_path(str(TESTS.parents[1] / "benchmarks" / "workloads.py"))["NETS"]


@pytest.mark.parametrize("name", ["vae", "unet", "transformer"])
def test_program_learns_with_only_its_imports_changed(name):
    path, namespace = TESTS / "programs" / f"{name}.py", {}
    source = path.read_text().replace("import torch\n", "import tinynet as torch\n")
    source = source.replace("from torch", "from tinynet")
    exec(compile(source, path, "exec"), namespace)
    assert namespace["torch"] is tn and namespace["nn"] is tn.layers
    losses = namespace["main"]()
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("name", NETS)
def test_net_follows_pytorch_step_for_step(main_device, full_size, name):
    if not full_size and name == "resnet20":
        pytest.skip("too slow on this backend")
    torch, workload = pytest.importorskip("torch"), NETS[name]
    ours, theirs = workload.build(tn.layers).double(), workload.build(torch.nn).double()
    theirs.load_state_dict({k: torch.tensor(v.cpu().numpy()) for k, v in ours.state_dict().items()})
    x, labels = workload.batch(4)

    def steps(t, F, model):
        optimizer = workload.make_optimizer(t.optim, model)
        for step in range(3):
            optimizer.zero_grad()
            loss = F.cross_entropy(model(t.tensor(x + step).double()), t.tensor(labels))
            loss.backward()
            optimizer.step()
            yield [loss, *model.state_dict().values()]
        yield [model.eval()(t.tensor(x).double())]

    both = steps(tn, tn.functional, ours), steps(torch, torch.nn.functional, theirs)
    # A bias before BatchNorm has only rounding for a gradient, which Adam scales by lr / eps.
    tolerance = 1e-9 if workload.optimizer == "adam" else 1e-11
    for got, expected in zip(*both, strict=True):
        for a, b in zip(got, expected, strict=True):
            np.testing.assert_allclose(values(a), values(b), tolerance, tolerance, strict=True)
