"""The published ResNet-18 gives PyTorch's logits: as loaded, folded, and in ONNX Runtime."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import tinynet as tn
from tinynet import layers as nn

pytestmark = pytest.mark.slow
EXAMPLE = Path(__file__).parents[2] / "examples" / "pretrained_resnet.py"


@pytest.fixture(scope="module")
def example():
    pytest.importorskip("huggingface_hub")
    pytest.importorskip("sklearn")
    return runpy.run_path(str(EXAMPLE))


def pytorch_logits(path, images):
    """Written from the file's keys alone, so that it shares no mistake with the example."""
    torch = pytest.importorskip("torch")
    state, F = pytest.importorskip("safetensors.torch").load_file(path), torch.nn.functional

    def unit(x, conv, norm, stride=1):
        weight = state[f"{conv}.weight"]
        parts = [
            state[f"{norm}.{key}"] for key in ("running_mean", "running_var", "weight", "bias")
        ]
        return F.batch_norm(F.conv2d(x, weight, None, stride, weight.shape[-1] // 2), *parts)

    x = F.max_pool2d(unit(torch.tensor(images), "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in (f"layer{i}.{j}" for i in range(1, 5) for j in range(2)):
        shrinks = f"{block}.downsample.0.weight" in state
        y = unit(x, f"{block}.conv1", f"{block}.bn1", 1 + shrinks).relu()
        x = unit(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x
        x = (x + unit(y, f"{block}.conv2", f"{block}.bn2")).relu()
    return F.linear(x.mean((2, 3)), state["fc.weight"], state["fc.bias"]).numpy()


def test_logits_match_pytorch(example, tmp_path):
    path = example["download"]("timm/resnet18.a1_in1k", "model.safetensors")
    model, images = example["ResNet18"]().eval(), example["normalised"](example["photos"]())
    model.load_state_dict(tn.load(path))
    expected = pytorch_logits(path, images.numpy())
    np.testing.assert_allclose(model(images).detach().numpy(), expected, rtol=0, atol=1e-4)

    folded = nn.fold_batch_norm(model, images[:1])
    counts = [sum(isinstance(m, nn.BatchNorm) for m in net.modules()) for net in (model, folded)]
    assert counts == [20, 0]
    np.testing.assert_allclose(folded(images).detach().numpy(), expected, rtol=0, atol=2e-4)

    pytest.importorskip("onnx")
    onnxruntime = pytest.importorskip("onnxruntime")
    for net in (model, folded):
        tn.onnx.export(net, images[:1], tmp_path / "net.onnx")
        session = onnxruntime.InferenceSession(
            tmp_path / "net.onnx", None, ["CPUExecutionProvider"]
        )
        [found] = session.run(None, {"input": images.numpy()})
        np.testing.assert_allclose(found, expected, rtol=0, atol=2e-4)


def test_the_example_classifies_and_fine_tunes(example, monkeypatch, tmp_path, capsys):
    pytest.importorskip("matplotlib").use("agg")
    monkeypatch.syspath_prepend(EXAMPLE.parent)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE)])
    example["main"]()
    output = capsys.readouterr().out
    assert re.search("china.jpg:.*monastery", output)
    assert float(re.search(r"held-out accuracy: ([\d.]+)", output)[1]) > 80
    assert (tmp_path / "pretrained_resnet.png").exists()
