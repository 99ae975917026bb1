"""Free axes besides the batch, and the names of a file's inputs and outputs."""

import numpy as np
import pytest
from exported import Calls, check, loaded, trained

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn

BOTH = {"input": {0: "batch", 1: "length"}}
SIZES = [(5, 40), (1, 1), (3, 19)]


def check_sequences(model, path, sizes=SIZES, example=(1, 6)):
    check(model, lambda size: (tn.randn(*size, 4),), path, sizes, example, dynamic_axes=BOTH)


SEQUENCE_LAYERS = [
    "RNN(4, 5)", "RNN(4, 3, 2, 'relu', bias=False, bidirectional=True)",
    "LSTM(4, 5, 2, dropout=0.5)", "LSTM(4, 3, batch_first=True, bidirectional=True)",
    "GRU(4, 5, 2, batch_first=True, bidirectional=True)", "GRU(4, 5, bias=False)",
    "TransformerEncoderLayer(4, 2, 8)",
    "TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True, norm_first=True), 2)",
]  # fmt: skip


@pytest.mark.parametrize("layer", SEQUENCE_LAYERS)
def test_sequence_layer(layer, tmp_path):
    check_sequences(eval(f"nn.{layer}"), tmp_path / "m.onnx")


@pytest.mark.parametrize("layer", ["LSTM(4, 5)", "LSTM(4, 5, proj_size=2)", "GRU(4, 5).double()"])
@pytest.mark.filterwarnings("ignore:export.*no float64 kernel")
def test_one_sequence_of_a_fixed_length(layer, tmp_path):
    model = eval(f"nn.{layer}")
    dtype = model.weight_ih_l0.dtype
    check(model, lambda _: (tn.randn(3, 4, dtype=dtype),), tmp_path / "m.onnx", dynamic_axes={})


def test_a_state_goes_in_and_out(tmp_path):
    def inputs(size):
        return tn.randn(*size, 4), (tn.randn(2, size[1], 5), tn.randn(2, size[1], 5))

    axes = {"x": {0: "length", 1: "batch"}, "h": {1: "batch"}, "c": {1: "batch"}, "y": [0, 1]}
    names = {"input_names": ["x", "h", "c"], "output_names": ["y"]}
    check(nn.LSTM(4, 5, 2), inputs, tmp_path / "m.onnx", SIZES, (3, 1), dynamic_axes=axes, **names)
    ports = {port.name: port.shape for port in loaded(tmp_path / "m.onnx").get_outputs()}
    state = [2, "batch", 5]
    assert ports == {"y": ["length", "batch", 5], "output_1": state, "output_2": state}


def test_a_transformer_with_two_lengths_and_masks(tmp_path):
    def forward(source, target, padding, model):
        causal = nn.Transformer.generate_square_subsequent_mask(target.size(1))
        return model(source, target, tgt_mask=causal, src_key_padding_mask=padding)

    def inputs(size):
        n, s, t = size
        return tn.randn(n, s, 4), tn.randn(n, t, 4), tn.arange(s) > tn.randint(s, (n, 1))

    axes = {f"input_{i}": {0: "batch", 1: name} for i, name in enumerate("sts")}
    model = Calls(forward, nn.Transformer(4, 2, 1, 1, 8, batch_first=True))
    sizes = [(3, 20, 11), (1, 1, 1)]
    check(model, inputs, tmp_path / "m.onnx", sizes, (1, 4, 4), dynamic_axes=axes)


class Gpt(nn.Module):
    def __init__(self, limit):
        super().__init__()
        self.places, self.qkv = nn.Embedding(limit, 4), nn.Linear(4, 12)
        self.register_buffer("seen", tn.ones(1, 1, limit, limit).tril())

    def forward(self, x):
        n, t, width = x.size()
        assert t <= self.seen.shape[-1]
        parts = self.qkv(x + self.places(tn.arange(0, t).unsqueeze(0))).split(4, 2)
        q, k, v = (part.view(n, t, 2, width // 2).transpose(1, 2) for part in parts)
        scores = (q @ k.transpose(-2, -1)).masked_fill(self.seen[:, :, :t, :t] == 0, -np.inf)
        y = (scores.softmax(-1) @ v).transpose(1, 2).contiguous().view(n * t, width)
        return y, y.view(n, t, width)[:, [-1]]


@pytest.mark.parametrize("length", [1, 40])
def test_a_model_with_a_longest_length(length, tmp_path):
    check_sequences(Gpt(40), tmp_path / "m.onnx", example=(1, length))


EXPRESSIONS = [
    "x.sum(1) / t, x.mean((0, 1)), x.var(1, False), x.reshape(n * t, 2, 2), x * (n + t)",
    "x[:, -1], x[:, 1:] - x[:, :-1], x[:, ::2], x.flip(1), tn.cat([x, x], 1).view(n, 2 * t, 4)",
    "x[..., 0] * (tn.arange(t) // 16), x[..., 0] + tn.arange(t, 2 * t), tn.arange(0, t, 0.5)",
    "tn.ones(t, t).tril(-20), tn.full((t, t), -np.inf).triu(1), tn.eye(t), tn.full((n,), t)",
    "(tn.arange(t)[:, None] * tn.arange(0, 4.0).exp() / 99).sin() + x, x.new_zeros(n, t + 1)",
    "tn.tensor(np.triu(np.ones((1, t, t)), 1)) == 0, tn.tensor(t) ** -0.5",
    "x[:, ::3].transpose(1, 2).reshape(n, 2, 2, (t + 2) // 3)",
]  # fmt: skip


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_ops_along_a_free_length(expression, tmp_path):
    function = eval(f"lambda x, n, t: [{expression}]")
    check_sequences(Calls(lambda x: function(x, *x.shape[:2])), tmp_path / "m.onnx")


def test_a_mask_that_the_model_keeps_between_calls(tmp_path):
    masks = {}

    def forward(x):
        t = x.size(1)
        if t not in masks:
            masks[t] = tn.ones(t, t).tril().log()
        return (x @ x.transpose(1, 2) + masks[t]).softmax(-1)

    check_sequences(Calls(forward), tmp_path / "m.onnx")


def test_a_free_image_size(tmp_path):
    def forward(x, down, up):
        fine = down(x)
        coarse = F.avg_pool2d(F.max_pool2d(fine, 3, 2, 1), 2)
        grown = F.interpolate(coarse, fine.shape[2:], mode="bilinear")
        doubled = F.interpolate(F.pad(coarse, (1, 1, 1, 1), "replicate"), scale_factor=2)
        return up(tn.cat([fine, grown], 1)), doubled, F.adaptive_avg_pool2d(coarse, 1).flatten(1)

    down = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.GroupNorm(2, 4), nn.BatchNorm2d(4))
    model = trained(Calls(forward, down, nn.ConvTranspose2d(8, 2, 2, 2)))
    sizes, axes = [(2, 31, 50), (1, 9, 8)], {"input": [0, 2, 3]}
    path = tmp_path / "m.onnx"
    check(
        model, lambda s: (tn.randn(s[0], 3, *s[1:]),), path, sizes, (1, 16, 16), dynamic_axes=axes
    )


def test_dicts_keep_their_keys(tmp_path):
    def forward(batch, scale):
        return {"sum": batch["a"] + batch["b"], "parts": [batch["a"], scale], "a": batch["a"]}

    def inputs(n):
        return {"a": tn.randn(n, 2), "b": tn.randn(n, 2)}, tn.randn(n)

    check(Calls(forward), inputs, tmp_path / "m.onnx")
    session = loaded(tmp_path / "m.onnx")
    assert [port.name for port in session.get_inputs()] == ["a", "b", "input_2"]
    assert [port.name for port in session.get_outputs()] == [
        "sum",
        "parts.0",
        "parts.1",
        "output_3",
    ]


def pads_and_packs(x, layer):
    return layer(nn.utils.rnn.pack_padded_sequence(x, (x[..., 0] > -9).sum(1), True))[1]


REFUSED = [
    (lambda x, _: tn.stack([x[:, t] for t in range(x.shape[1])]), "cannot loop over a free axis"),
    (lambda x, _: x * x.shape[1] ** -0.5, "mul.*only whole numbers"),
    (lambda x, _: x[:, -100:], "getitem.*beyond the example"),
    (lambda x, _: x.view(len(x), 24), "'length' must be free"),
    (lambda x, layer: layer(x), "recurrence.*proj_size with a free length"),
    (pads_and_packs, "takes values out of a tensor"),
]


@pytest.mark.parametrize(("forward", "message"), REFUSED)
def test_what_cannot_follow_the_length_raises(forward, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        check_sequences(Calls(forward, nn.LSTM(4, 3, proj_size=2)), tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_pytorch_keywords(tmp_path):
    options = {"export_params": True, "do_constant_folding": True, "opset_version": 11}
    with pytest.warns(UserWarning, match="opset 19, not in 11"):
        tn.onnx.export(nn.ReLU(), args=tn.ones(2, 3), f=tmp_path / "m.onnx", **options)
    assert loaded(tmp_path / "m.onnx").get_outputs()[0].shape == ["batch", 3]


BAD_OPTIONS = [
    ({"export_params": False}, "always holds the weights"),
    ({"dynamic_axes": {"x": [0]}}, "dynamic_axes has {'x'}"),
    ({"dynamic_axes": {"input": [2]}}, "for 'input', axis 2 is out of range"),
    ({"dynamic_axes": {"input": {0: "n", 1: "n"}}}, "'n' must have one size"),
    ({"dynamic_axes": [0]}, "must be a dict"),
    ({"input_names": "x"}, "must be a list of names"),
    ({"output_names": ["a", "b"]}, "there are 1 tensors"),
    ({"input_names": ["x"], "output_names": ["x"]}, "used once"),
]


@pytest.mark.parametrize(("options", "message"), BAD_OPTIONS)
def test_bad_names_and_axes(options, message, tmp_path):
    with pytest.raises((TypeError, ValueError), match=message):
        tn.onnx.export(nn.ReLU(), tn.ones(2, 3), tmp_path / "m.onnx", **options)
