"""Attention and the Transformer layers in ONNX Runtime, at other lengths than the example's."""

import math

import numpy as np
import pytest

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn

pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


class Calling(nn.Module):
    def __init__(self, layer, call):
        super().__init__()
        self.layer, self.call = layer, call

    def forward(self, x, y):
        return self.call(self.layer, x, y)


def ahead(x):
    return nn.Transformer.generate_square_subsequent_mask(len(x))


def padding(x):
    return x[..., 0].transpose(0, 1) > 0


def grouped(_, x, y):
    query, key = (z.unflatten(2, (-1, 2)).permute(1, 2, 0, 3) for z in (x, y[..., :4]))
    return F.scaled_dot_product_attention(query, key, key, is_causal=True, enable_gqa=True)


# Of x, which is (L, N, 8), and y, which is (S, N, 8).
CASES = {
    "weights": (nn.MultiheadAttention, {}, lambda m, x, y: m(x, y, y, padding(y), is_causal=True)),
    "extra keys": (
        nn.MultiheadAttention,
        {"add_bias_kv": True, "add_zero_attn": True},
        lambda m, x, y: m(x, y, y, padding(y), average_attn_weights=False, is_causal=True),
    ),
    "batch first": (
        nn.TransformerEncoderLayer,
        {"dim_feedforward": 6, "batch_first": True, "norm_first": True, "activation": "gelu"},
        lambda m, x, y: m(x.transpose(0, 1), ahead(x) == -math.inf, padding(x)),
    ),
    "transformer": (
        nn.Transformer,
        {"num_encoder_layers": 1, "num_decoder_layers": 1, "dim_feedforward": 6},
        lambda m, x, y: m(y, x, tgt_mask=ahead(x), memory_key_padding_mask=padding(y)),
    ),
    "grouped heads": (nn.Identity, {}, grouped),
}


@pytest.mark.parametrize("name", CASES)
def test_both_lengths_and_the_batch_are_free(name, tmp_path):
    kind, options, call = CASES[name]
    model, path = Calling(kind(8, 2, **options), call).eval(), tmp_path / "model.onnx"
    free = {"input_0": {0: "queries", 1: "batch"}, "input_1": {0: "keys", 1: "batch"}}
    tn.onnx.export(model, (tn.randn(4, 3, 8), tn.randn(5, 3, 8)), path, dynamic_axes=free)
    session = onnxruntime.InferenceSession(path, None, ["CPUExecutionProvider"])
    for queries, keys, batch in [(1, 1, 1), (19, 11, 5), (2, 30, 2)]:
        x, y = tn.randn(queries, batch, 8), tn.randn(keys, batch, 8)
        found, expected = (
            session.run(None, {"input_0": x.numpy(), "input_1": y.numpy()}),
            model(x, y),
        )
        for a, b in zip(found, expected if type(expected) is tuple else [expected], strict=True):
            np.testing.assert_allclose(a, b.detach().numpy(), atol=2e-5, equal_nan=False)
