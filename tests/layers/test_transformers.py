"""Attention and Transformer layers: against PyTorch's, with the same weights, and on their own."""

import itertools
import math
import pickle

import numpy as np
import pytest
from op_calls import assert_close, gradients

import tinynet as tn
from tinynet import layers as nn

pytestmark = pytest.mark.filterwarnings(  # PyTorch's
    "ignore:Support for mismatched", "ignore:enable_nested_tensor"
)
BATCH, QUERIES, KEYS, WIDTH, HEADS = 3, 4, 5, 8, 2


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def mask(kind, *shape):
    """It never hides the first key, since PyTorch may give NaN to a query that sees nothing."""
    is_hidden = (normal(*shape) > 0.5) & (np.arange(shape[-1]) > 0)
    return {None: None, bool: is_hidden, float: np.where(is_hidden, -np.inf, normal(*shape))}[kind]


def sequences(layout, length, width=WIDTH):
    shapes = {"batch": (BATCH, length), "length": (length, BATCH), "alone": (length,)}
    return normal(*shapes[layout], width)


def twins(build):
    """Our layer and PyTorch's, in float64, with the same random weights."""
    torch = pytest.importorskip("torch")
    ours, theirs = build(nn).double(), build(torch.nn).double()
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    ours.load_state_dict({key: tn.tensor(x.numpy()) for key, x in theirs.state_dict().items()})
    return ours, theirs


def assert_same_call(layers, *arrays, **options):
    results = []
    for layer, library in zip(layers, (tn, pytest.importorskip("torch")), strict=True):
        tensors = {id(x): library.tensor(x, requires_grad=True) for x in arrays}
        named = {k: library.tensor(x) if type(x) is np.ndarray else x for k, x in options.items()}
        outputs = layer(*(tensors[id(x)] for x in arrays), **named)
        outputs = [y for y in outputs if y is not None] if type(outputs) is tuple else [outputs]
        inputs = [*tensors.values(), *layer.parameters()]
        results.append(outputs + gradients(outputs, inputs, library))
    assert_close(*results)


@pytest.mark.parametrize("layout", ["batch", "length", "alone"])
@pytest.mark.parametrize(
    "options",
    [{}, {"bias": False, "kdim": 3, "vdim": 6}, {"add_bias_kv": True, "add_zero_attn": True}],
    ids=["plain", "widths", "extra-keys"],
)
def test_attention_agrees_with_pytorch_for_every_kind_of_mask(main_device, layout, options):
    first = layout == "batch"
    layers = twins(lambda nn: nn.MultiheadAttention(WIDTH, HEADS, batch_first=first, **options))
    key, value = (sequences(layout, KEYS, options.get(name, WIDTH)) for name in ("kdim", "vdim"))
    batch = () if layout == "alone" else (BATCH,)
    kinds = itertools.product([None, bool, float], repeat=2)
    for number, (kind, padding) in enumerate(kinds):
        heads = [math.prod(batch) * HEADS] * (number % 2)
        assert_same_call(
            layers,
            sequences(layout, QUERIES),
            key,
            value,
            attn_mask=mask(kind, *heads, QUERIES, KEYS),
            key_padding_mask=mask(padding, *batch, KEYS),
            need_weights=number % 4 < 3,
            average_attn_weights=number % 4 < 2,
        )


@pytest.mark.parametrize("layout", ["batch", "length", "alone"])
@pytest.mark.parametrize(
    "options", [{}, {"norm_first": True, "activation": "gelu", "bias": False, "layer_norm_eps": 1}]
)
def test_the_transformer_agrees_with_pytorch(main_device, layout, options):
    first, batch = layout == "batch", () if layout == "alone" else (BATCH,)
    layers = twins(
        lambda nn: nn.Transformer(WIDTH, HEADS, 2, 2, 6, 0, batch_first=first, **options)
    )
    assert_same_call(
        layers,
        sequences(layout, KEYS),
        sequences(layout, QUERIES),
        src_mask=mask(float, KEYS, KEYS),
        tgt_mask=~np.tri(QUERIES, dtype=bool),
        memory_mask=mask(bool, QUERIES, KEYS),
        src_key_padding_mask=mask(bool, *batch, KEYS),
        tgt_key_padding_mask=mask(bool, *batch, QUERIES),
        memory_key_padding_mask=mask(float, *batch, KEYS),
        tgt_is_causal=True,
    )


@pytest.mark.parametrize(
    "build",
    [
        lambda nn: nn.MultiheadAttention(256, 4, add_bias_kv=True),
        lambda nn: nn.MultiheadAttention(256, 4, kdim=8, vdim=700),
        lambda nn: nn.TransformerDecoderLayer(256, 4, 512),
        lambda nn: nn.Transformer(256, 4, 1, 1, 512, batch_first=True),
    ],
)
def test_parameters_start_as_pytorchs_do(build):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    pairs = zip(build(nn).named_parameters(), build(torch.nn).named_parameters(), strict=True)
    for (name, ours), (their_name, theirs) in pairs:
        assert (name, ours.shape) == (their_name, theirs.shape)
        tolerance = 3 / math.sqrt(ours.numel())
        assert ours.abs().mean().item() == pytest.approx(theirs.abs().mean().item(), tolerance)


@pytest.mark.parametrize("extra", [False, True])
def test_is_causal_needs_no_mask(main_device, extra):
    layer = nn.MultiheadAttention(WIDTH, HEADS, add_bias_kv=extra, dtype=tn.float64)
    x = tn.tensor(sequences("length", KEYS))
    ahead = nn.Transformer.generate_square_subsequent_mask(KEYS)
    assert_close(layer(x, x, x, is_causal=True), layer(x, x, x, attn_mask=ahead))


def test_a_sequence_that_is_all_padding_gives_the_bias_and_no_nan(main_device):
    layer, x = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True), tn.randn(2, KEYS, WIDTH)
    nn.init.ones_(layer.out_proj.bias)
    y, weights = layer(x, x, x, tn.tensor([[False] * KEYS, [True] * KEYS]))
    (y.square().sum() + weights.square().sum()).backward()
    assert (y[1] == 1).all() and (weights[1] == 0).all()
    assert all(parameter.grad.isfinite().all() for parameter in layer.parameters())


def test_nan_in_the_padding_stays_there(main_device):
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(WIDTH, HEADS, 6), 2).double().eval()
    x = tn.tensor(sequences("alone", KEYS))
    x[3:] = math.nan
    assert_close([encoder(x, src_key_padding_mask=x[:, 0].isnan())[:3]], [encoder(x[:3])])


def test_the_weights_are_those_that_dropout_left_and_only_in_training(main_device):
    layer = nn.MultiheadAttention(WIDTH, 1, dropout=0.5, bias=False, dtype=tn.float64)
    x = tn.tensor(sequences("alone", 20))
    y, weights = layer(x, x, x)
    assert 0.4 < (weights == 0).float().mean().item() < 0.6
    assert_close([y], [layer.out_proj(weights @ x @ layer.in_proj_weight[2 * WIDTH :].T)])
    assert (layer.eval()(x, x, x)[1] > 0).all()


def test_a_stack_has_copies_of_its_layer_and_survives_pickling():
    layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 6, activation=nn.PReLU())
    encoder, x = nn.TransformerEncoder(layer, 3).eval(), tn.randn(KEYS, BATCH, WIDTH)
    assert len(list(encoder.parameters())) == 3 * len(list(layer.parameters())) == 39
    assert tn.equal(pickle.loads(pickle.dumps(encoder))(x), encoder(x))


def test_float16_layers_take_float32_masks(main_device):
    layer, x = nn.TransformerEncoderLayer(WIDTH, HEADS, 6).eval(), tn.randn(KEYS, BATCH, WIDTH)
    ahead = nn.Transformer.generate_square_subsequent_mask(KEYS)
    expected, found = layer(x, ahead), layer.half()(x.half(), ahead)
    assert found.dtype == tn.float16 and tn.allclose(found.float(), expected, atol=0.02)


@pytest.mark.parametrize(
    ("error", "message", "changes"),
    [
        (ValueError, r"\(L, N, 8\).* but are \(4, 3, 7\)", {"query": tn.ones(4, 3, 7)}),
        (ValueError, r"batch_first=False", {"query": tn.ones(4, 1, 8)}),
        (ValueError, r"and \(6, 3, 8\)", {"value": tn.ones(6, 3, 8)}),
        (ValueError, r"\(4, 5\) or \(6, 4, 5\), but is \(3,", {"attn_mask": tn.ones(3, 4, 5)}),
        (ValueError, r"key_padding_mask must be \(3, 5\)", {"key_padding_mask": tn.ones(5, 3)}),
        (TypeError, "must be bool.*int64", {"key_padding_mask": tn.ones(3, 5).long()}),
        (TypeError, "attn_mask must be a Tensor", {"attn_mask": np.ones((4, 5))}),
    ],
)
def test_bad_calls_are_refused(error, message, changes):
    call = {"query": tn.ones(4, 3, 8), "key": tn.ones(5, 3, 8), "value": tn.ones(5, 3, 8)}
    with pytest.raises(error, match=f"^MultiheadAttention: .*{message}"):
        nn.MultiheadAttention(8, 2)(**call | changes)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: nn.MultiheadAttention(8, 3), "8 and 3"),
        (lambda: nn.MultiheadAttention(8, 2, 1.5), "dropout"),
        (lambda: nn.TransformerDecoderLayer(8, 2, activation="tanh"), "'tanh'"),
        (lambda: nn.TransformerEncoder(nn.Identity(), -1), "num_layers"),
    ],
)
def test_bad_settings_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
