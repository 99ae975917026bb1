"""The published ResNets give PyTorch's logits: as loaded, folded, and in ONNX Runtime."""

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
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLE.parent)
        return runpy.run_path(str(EXAMPLE))


def pytorch_logits(path, images):
    """Written from the file's keys alone, so that it shares no mistake with the model."""
    torch = pytest.importorskip("torch")
    state, F = pytest.importorskip("safetensors.torch").load_file(path), torch.nn.functional

    def unit(x, conv, norm, stride=1):
        weight = state[f"{conv}.weight"]
        parts = [
            state[f"{norm}.{key}"] for key in ("running_mean", "running_var", "weight", "bias")
        ]
        return F.batch_norm(F.conv2d(x, weight, None, stride, weight.shape[-1] // 2), *parts)

    x = F.max_pool2d(unit(torch.tensor(images), "conv1", "bn1", 2).relu(), 3, 2, 1)
    blocks = {key.partition(".conv1")[0] for key in state if ".conv1." in key}
    for block in sorted(blocks):
        stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
        if f"{block}.conv3.weight" in state:
            y = unit(x, f"{block}.conv1", f"{block}.bn1").relu()
            y = unit(y, f"{block}.conv2", f"{block}.bn2", stride).relu()
            y = unit(y, f"{block}.conv3", f"{block}.bn3")
        else:
            y = unit(x, f"{block}.conv1", f"{block}.bn1", stride).relu()
            y = unit(y, f"{block}.conv2", f"{block}.bn2")
        if f"{block}.downsample.0.weight" in state:
            x = unit(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = (x + y).relu()
    return F.linear(x.mean((2, 3)), state["fc.weight"], state["fc.bias"]).numpy()


@pytest.mark.parametrize("name, norms", [("resnet18", 20), ("resnet50", 53)])
def test_logits_match_pytorch(example, tmp_path, name, norms):
    from huggingface_hub import hf_hub_download

    path = hf_hub_download(f"timm/{name}.a1_in1k", "model.safetensors")
    model, images = getattr(tn.vision.models, name)(weights="DEFAULT").eval(), example["photos"]()
    expected = pytorch_logits(path, images.numpy())
    np.testing.assert_allclose(model(images).detach().numpy(), expected, rtol=0, atol=1e-4)

    folded = nn.fold_batch_norm(model, images[:1])
    counts = [sum(isinstance(m, nn.BatchNorm) for m in net.modules()) for net in (model, folded)]
    assert counts == [norms, 0]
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


def test_torchvisions_names_for_the_weights_warn_whose_they_are(example):
    models = tn.vision.models
    expected = models.ResNet18_Weights.DEFAULT.get_state_dict()["fc.bias"]
    for options in ({"pretrained": True}, {"weights": models.ResNet18_Weights.IMAGENET1K_V1}):
        with pytest.warns(UserWarning, match="timm/resnet18.a1_in1k, not torchvision's"):
            assert tn.equal(models.resnet18(**options).fc.bias, expected)


def test_the_example_classifies_and_fine_tunes(example, monkeypatch, tmp_path, capsys):
    pytest.importorskip("matplotlib").use("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE)])
    example["main"]()
    output = capsys.readouterr().out
    assert re.search("china.jpg: bell cote.*palace", output)
    assert float(re.search(r"held-out accuracy: ([\d.]+)", output)[1]) > 80
    assert (tmp_path / "pretrained_resnet.png").exists()
