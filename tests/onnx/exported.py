"""Exporting a model, and comparing it with its file in ONNX Runtime."""

import numpy as np
import pytest

import tinynet as tn
from tinynet import layers as nn
from tinynet.core.tensor import tensors_in

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


class Calls(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs):
        return self.function(*inputs, *self.layers)


def loaded(path):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def results(session, inputs):
    pairs = zip(session.get_inputs(), tensors_in(inputs), strict=True)
    return session.run(None, {port.name: x.detach().cpu().numpy() for port, x in pairs})


def check(model, make_inputs, path, sizes=(5, 1, 11), example=4, **options):
    """Export on ``make_inputs(example)``, and compare on each of `sizes`."""
    tn.onnx.export(model, make_inputs(example), path, **options)
    session = loaded(path)
    for size in sizes:
        inputs = make_inputs(size)
        found = results(session, inputs)
        with tn.no_grad():
            expected = tensors_in(model.eval()(*inputs))
        for got, wanted in zip(found, expected, strict=True):
            wanted = wanted.detach().cpu().numpy()
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, strict=True)


def normal(*shapes):
    return lambda batch: tuple(tn.randn(batch, *shape) for shape in shapes)


def trained(model):
    """With parameters and statistics away from the 0s and 1s that would hide a mistake."""
    for x in model.state_dict().values():
        if x.is_floating_point():
            x.mul_(0.5 + tn.rand(x.shape)).add_(0.1 * tn.rand(x.shape))
    return model
