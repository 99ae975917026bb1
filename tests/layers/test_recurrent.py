"""Recurrent layers and packed sequences, against PyTorch and by their own rules."""

import copy
import pickle
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from op_calls import assert_close, gradients

import tinynet as tn
from tinynet import layers as nn
from tinynet.core.tensor import tensors_in
from tinynet.layers import rnn_utils as rnn

LENGTHS = [2, 5, 1, 5, 3, 4, 2, 2, 1]


def flat(value):
    return [x for item in value for x in flat(item)] if isinstance(value, tuple) else [value]


def twins(torch, source):
    theirs = eval(f"torch.nn.{source}").double()
    ours = eval(f"nn.{source}").double()
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict({k: tn.tensor(v.numpy()) for k, v in theirs.state_dict().items()})
    return ours, theirs


def assert_same_run(torch, source, x, run):
    """`run(layer, utils, x, state)` gives the same values and gradients in both libraries."""
    layers, results = twins(torch, source), []
    last = flat(run(layers[0], rnn, tn.tensor(x), None))[-2 if "LSTM" in source else -1 :]
    first = [np.random.default_rng(0).normal(size=part.shape) for part in last]
    for library, layer, utils in zip((tn, torch), layers, (rnn, torch.nn.utils.rnn), strict=True):
        inputs = [library.tensor(array, requires_grad=True) for array in (x, *first)]
        state = tuple(inputs[1:]) if len(first) == 2 else inputs[1]
        outputs = flat(run(layer, utils, inputs[0], state))
        outputs += flat(run(layer, utils, inputs[0], None))
        results.append(outputs + gradients(outputs, [*inputs, *layer.parameters()], library))
    assert_close(*results)


LAYERS = [
    "RNN(3, 5)", "RNN(3, 17, 2, 'relu', False, True)", "GRU(3, 35, 2, bidirectional=True)",
    "GRU(3, 4, bias=False)", "LSTM(3, 19, 3, batch_first=True, bidirectional=True)",
    "LSTM(3, 5, 2, bidirectional=True, proj_size=2)",
]  # fmt: skip


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize("shape", [(5, 9, 3), (1, 1, 3), (4, 3)])
@pytest.mark.parametrize("source", LAYERS)
def test_layers_agree_with_pytorch(main_device, source, shape):
    x = np.random.default_rng(1).normal(size=shape)
    torch = pytest.importorskip("torch")
    assert_same_run(torch, source, x, lambda layer, _, x, state: layer(x, state))


@pytest.mark.parametrize("shape", [(6, 3), (3,)])
@pytest.mark.parametrize(
    "source", ["RNNCell(3, 5)", "RNNCell(3, 5, False, 'relu')", "GRUCell(3, 70)", "LSTMCell(3, 33)"]
)
def test_cells_agree_with_pytorch(main_device, source, shape):
    x = np.random.default_rng(1).normal(size=shape)
    torch = pytest.importorskip("torch")
    assert_same_run(torch, source, x, lambda cell, _, x, state: cell(x, cell(x, state)))


@pytest.mark.parametrize("source", LAYERS)
def test_packed_sequences_agree_with_pytorch(main_device, source):
    def run(layer, utils, x, state):
        packed = utils.pack_padded_sequence(x, LENGTHS, batch_first=True, enforce_sorted=False)
        output, last = layer(packed, state)
        return utils.pad_packed_sequence(output, padding_value=-1, total_length=7), last

    x = np.random.default_rng(1).normal(size=(9, 6, 3))
    assert_same_run(pytest.importorskip("torch"), source, x, run)


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("side", ["left", "right"])
def test_padding_agrees_with_pytorch(main_device, batch_first, side):
    torch, results = pytest.importorskip("torch"), []
    for library, utils in ((tn, rnn), (torch, torch.nn.utils.rnn)):
        arrays = [np.random.default_rng(n).normal(size=(n, 2)) for n in (2, 0, 4, 1)]
        inputs = [library.tensor(array, requires_grad=True) for array in arrays]
        padded = utils.pad_sequence(inputs, batch_first, 7, side)
        assert padded.is_contiguous()
        results.append([padded, *gradients([padded], inputs, library)])
    assert_close(*results)


def test_packing_round_trip(main_device):
    sequences = [tn.randint(9, (n, 2)) for n in LENGTHS]
    packed = pickle.loads(pickle.dumps(rnn.pack_sequence(sequences, enforce_sorted=False)))
    assert packed.batch_sizes.tolist() == [9, 7, 4, 3, 2]
    assert [x.tolist() for x in rnn.unpack_sequence(packed)] == [x.tolist() for x in sequences]


def test_padding_never_reaches_a_packed_result(main_device):
    layer, x = nn.LSTM(2, 3, bidirectional=True), tn.randn(4, 2, 2)
    x[2:, 1] = np.nan
    _, (h, _) = layer(rnn.pack_padded_sequence(x, tn.tensor([4, 2])))
    assert tn.allclose(h[:, 1], layer(x[:2, 1])[1][0], atol=1e-6)


def test_dropout_acts_between_layers_in_training(main_device):
    layer, x = nn.GRU(2, 8, 2, dropout=0.5), tn.randn(5, 3, 2)
    (a, h), (b, g) = layer(x), layer(x)
    assert tn.equal(h[0], g[0]) and not tn.equal(a, b) and (a != 0).all()
    assert tn.equal(layer.eval()(x)[0], layer(x)[0])
    with pytest.warns(UserWarning, match="num_layers=1"):
        nn.LSTM(2, 3, dropout=0.1)


def test_second_derivatives_of_the_last_state(main_device):
    layer, x = nn.LSTM(2, 2).double(), tn.randn(3, 2, 2).double().requires_grad_()
    assert tn.autograd.gradcheck(lambda x: layer(x)[1][1], [x], order=2)


def test_backward_twice_and_after_a_write_to_the_output(main_device):
    layer, x = nn.GRU(2, 3), tn.randn(4, 2, 2, requires_grad=True)
    (expected,) = tn.autograd.grad(layer(x)[0].relu().sum(), x)
    loss = layer(x)[0].relu_().sum()
    for _ in range(2):
        assert tn.equal(tn.autograd.grad(loss, x, retain_graph=True)[0], expected)


def test_the_two_biases_do_not_share_a_gradient():
    layer = nn.LSTM(2, 3)
    layer(tn.randn(4, 2, 2))[0].sum().backward()
    layer.bias_ih_l0.grad.zero_()
    assert layer.bias_hh_l0.grad.any()


def test_float16_is_rounded_once(main_device):
    layer, x = nn.LSTM(2, 3).half(), tn.randn(20, 2, 2).half()
    expected = tensors_in(copy.deepcopy(layer).float()(x.float()))
    for found, wanted in zip(tensors_in(layer(x)), expected, strict=True):
        assert found.dtype == tn.float16 and tn.equal(found, wanted.half())


@pytest.mark.parametrize(("kind", "size", "batch"), [("LSTM", 70, 23), ("GRU", 300, 5)])
def test_the_bits_do_not_depend_on_the_threads(kind, size, batch):
    layer, x = getattr(nn, kind)(5, size, device="cpu"), tn.randn(4, batch, 5, device="cpu")
    threads, results = tn.get_num_threads(), []
    try:
        for count in (1, 3):
            tn.set_num_threads(count)
            outputs = tensors_in(layer(x))
            results.append(outputs + gradients(outputs, list(layer.parameters())))
    finally:
        tn.set_num_threads(threads)
    assert all(map(tn.equal, *results))


def test_initial_values_and_repr():
    layer = nn.LSTM(10, 100, 2, batch_first=True)
    assert all(0.095 < p.abs().max().item() <= 0.1 for p in layer.parameters())
    assert repr(layer) == "LSTM(10, 100, num_layers=2, batch_first=True)"


@pytest.mark.slow
def test_the_example_learns(monkeypatch, tmp_path, capsys):
    pytest.importorskip("matplotlib")
    script = Path(__file__).parents[2] / "examples" / "lstm.py"
    monkeypatch.syspath_prepend(script.parent)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["lstm", "--epochs", "2"])
    runpy.run_path(str(script), run_name="__main__")
    # Letter frequencies alone give about 20. Under 3, the net has seen the answers.
    assert 3 < float(re.search(r"perplexity: ([\d.]+)", capsys.readouterr().out)[1]) < 13
    assert (tmp_path / "lstm.png").exists()


BAD = [
    ("nn.LSTM(3, 0)", "LSTM: hidden_size must be at least 1"),
    ("nn.GRU(3, 4.0)", "GRU: hidden_size must be an integer"),
    ("nn.GRU(3, 4, proj_size=2)", "proj_size is for an LSTM"),
    ("nn.LSTM(3, 4, 2, dropout=2)", "dropout must be from 0 to 1"),
    ("nn.RNN(3, 4, nonlinearity='elu')", "'tanh' or 'relu'"),
    ("nn.LSTM(3, 4)(tn.ones(5, 2, 4))", r"LSTM: expected .*3\), but got shape \(5, 2, 4\)"),
    ("nn.LSTM(3, 4)(tn.ones(0, 2, 3))", "at least one step"),
    ("nn.LSTM(3, 4)(tn.ones(5, 3).double())", "LSTM: .*float64 and float32"),
    ("nn.LSTM(3, 4)(tn.ones(5, 3), tn.ones(1, 4))", r"a pair of tensors, \(h, c\)"),
    ("nn.GRU(3, 4)(tn.ones(5, 3), (tn.ones(1, 4),) * 2)", "must be one tensor"),
    ("nn.GRU(3, 4, batch_first=True)(tn.ones(2, 5, 3), tn.ones(2, 1, 4))", r"shape \(1, 2, 4\)"),
    ("nn.GRUCell(3, 4)(tn.ones(2, 3), tn.ones(3, 4))", r"GRUCell: .*shape \(2, 4\)"),
    ("rnn.pad_sequence([])", "one or more tensors"),
    ("rnn.pad_sequence([[1, 2]])", "must be a Tensor"),
    ("rnn.pad_sequence([tn.ones(2, 3), tn.ones(2, 4)])", "differ only in their first axis"),
    ("rnn.pack_padded_sequence(tn.ones(3, 2), [1, 2])", "enforce_sorted=False"),
    ("rnn.pack_padded_sequence(tn.ones(3, 2), [4, 2])", "from 1 to 3"),
    ("rnn.pack_padded_sequence(tn.ones(3, 2), [2, 0])", "from 1 to 3"),
    ("rnn.pack_padded_sequence(tn.ones(3, 2), [2, 2, 1])", "holds 2 sequences"),
    ("rnn.pad_packed_sequence(rnn.pack_sequence([tn.ones(3)]), total_length=2)", "at least"),
]


@pytest.mark.parametrize(("source", "message"), BAD)
def test_bad_input_is_refused(source, message):
    with pytest.raises((TypeError, ValueError), match=message):
        eval(source)
