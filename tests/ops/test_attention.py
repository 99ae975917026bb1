"""What the op table cannot say of attention: its memory, dropout, hidden NaNs and layouts."""

import math
import subprocess
import sys

import numpy as np
import pytest
from op_calls import assert_close, gradients

import tinynet as tn
from tinynet import functional as F


def operands(*shape):
    return [tn.randn(*shape, dtype=tn.float64, requires_grad=True) for _ in range(3)]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of resident memory from /proc")
def test_memory_is_linear_in_the_length():
    """In a process of its own, since Python cannot see what the kernels allocate."""
    program = """if True:
        import re, tinynet as tn
        for length in (64, 8192):
            x = tn.randn(1, 2, length, 16, requires_grad=True)
            is_seen = tn.arange(length) < length - 5
            tn.functional.scaled_dot_product_attention(x, x, x, is_seen, 0.1, True).sum().backward()
            print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    """
    if tn.cpu.library.kernels is None:
        pytest.skip("tests/dispatch measures the portable version")
    before, after = map(int, subprocess.check_output([sys.executable, "-c", program]).split())
    assert after - before < 32 * 1024  # KiB; the scores would take 512 MiB


def test_dropout_falls_on_the_weights_at_every_order(device):
    q, k, v = operands(2, 4, 3)

    def attend(q, k, v):
        tn.manual_seed(1)
        return F.scaled_dot_product_attention(q, k, v, dropout_p=0.4, is_causal=True)

    tn.manual_seed(1)
    kept = F.dropout(tn.ones(2, 4, 4, dtype=tn.float64), 0.4)
    scores = (q @ k.transpose(1, 2) / math.sqrt(3)).where(tn.ones(4, 4).tril() > 0, -math.inf)
    results = []
    for y in (scores.softmax(2) * kept @ v, attend(q, k, v)):
        first = gradients([y], [q, k, v], create_graph=True)
        results.append([y, *first, *gradients(first, [q, k, v])])
    assert_close(*results)
    assert_close(gradients([attend(q, k, v)], [q, k, v]), results[0][1:4])
    assert not F.scaled_dot_product_attention(q, k, v, dropout_p=1).any()


@pytest.mark.parametrize("as_floats", [False, True])
def test_a_hidden_nan_changes_no_derivative_of_any_order(device, as_floats):
    inputs, mask = operands(2, 4, 3), tn.ones(4, 4, dtype=tn.bool)
    mask[2] = mask[:, 2] = False
    mask = tn.where(mask, 0.0, -math.inf) if as_floats else mask
    results = []
    for _ in range(2):
        y = F.scaled_dot_product_attention(*inputs, mask)
        first = gradients([y], inputs, create_graph=True)
        plain = gradients([y], inputs, retain_graph=True)
        results.append([y, *plain, *first, *gradients(first, inputs)])
        for x in inputs:
            x.data[:, 2] = math.nan
    assert all(x.isfinite().all() for x in results[1])
    assert_close(*results)


def test_the_result_may_be_overwritten_but_not_an_operand(main_device):
    inputs = operands(1, 2, 5, 3)
    expected = gradients([F.scaled_dot_product_attention(*inputs).relu()], inputs)
    assert_close(gradients([F.scaled_dot_product_attention(*inputs).relu_()], inputs), expected)
    value = inputs[2].clone()
    y = F.scaled_dot_product_attention(*inputs[:2], value)
    value += 1
    with pytest.raises(RuntimeError):
        y.sum().backward()


def test_heads_that_were_split_from_one_axis_join_without_a_copy():
    q, k, v = tn.randn(2, 5, 3, 4, 8).permute(2, 0, 3, 1, 4)
    y = F.scaled_dot_product_attention(q, k, v)
    assert np.shares_memory(y.transpose(1, 2).view(2, 5, 32).numpy(), y.numpy())


def test_no_features_keys_or_queries(device):
    v = tn.tensor([[2.0], [4.0]])
    assert F.scaled_dot_product_attention(tn.ones(1, 0), tn.ones(2, 0), v).tolist() == [[3.0]]
    assert F.scaled_dot_product_attention(tn.ones(1, 3), tn.ones(0, 3), v[:0]).tolist() == [[0.0]]
    assert F.scaled_dot_product_attention(v[:0], v, v, is_causal=True).shape == (0, 1)
