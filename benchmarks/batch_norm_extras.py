"""Forward and backward of the less common BatchNorm forms and PaddlePaddle's ops, beside PyTorch.

Each case is written once, as `case(tn, F, make)`, and returns the function to time. Where PyTorch
lacks an op, it runs the few lines that its users would write.
"""

import argparse
import timeit

import numpy as np
import torch

import tinynet

random = np.random.default_rng(0)


def float16(tn, F, make):
    x, weight, bias = make(32, 64, 56, 56, dtype=np.float16), make(64), make(64)
    return lambda: F.batch_norm(x, None, None, weight, bias, True)


def int8(tn, F, make):
    x = tn.from_numpy(random.integers(-128, 128, (32, 64, 56, 56), np.int8))
    given = [tn.zeros(64), tn.ones(64), tn.ones(64), tn.zeros(64)]
    if tn is tinynet:
        return lambda: F.batch_norm(x, *given)
    x = torch._make_per_tensor_quantized_tensor(x.view(torch.uint8), 1.0, 128)
    return lambda: torch.quantized_batch_norm(x, *given[2:], *given[:2], 1e-5, 1.0, 128)


def mask(tn, F, make):
    x, weight, bias = make(64, 400, 128), make(128), make(128)
    valid = tn.from_numpy(np.arange(400) < np.linspace(100, 400, 64)[:, None])
    if tn is tinynet:
        return lambda: F.batch_norm(x, None, None, weight, bias, True, axis=-1, mask=valid)
    return lambda: torch.zeros_like(x).index_put(
        (valid,), F.batch_norm(x[valid], None, None, weight, bias, True)
    )


def bilinear(tn, F, make):
    x, options = make(10, 16, 28, 30), {"coordinates": "asymmetric"} if tn is tinynet else {}
    return lambda: F.interpolate(x, scale_factor=2, mode="bilinear", **options)


def add_bias(tn, F, make):
    a, b = make(330, 3210), make(3210)
    return lambda: a.clone().add_(b, alpha=1.5)


def add_dot_mul(tn, F, make):
    a, b, c = make(330, 3210), make(330, 3210), make(3210)
    return lambda: a.clone().addcmul_(b, c)


def add_at_offset(tn, F, make):
    a, b = make(200, 1000), make(200, 512)

    def run():
        result = a.clone()
        result[:, 100:612] += b
        return result

    return run


def select_rows(tn, F, make):
    table, ids = make(100, 50), tn.from_numpy(random.integers(-1, 100, 80_000))
    if tn is tinynet:
        return lambda: F.embedding(ids, table, skip_index=-1)
    return lambda: F.embedding(ids.clamp(min=0), table) * (ids >= 0)[:, None]


def copy_by_row_index(tn, F, make):
    b, ids = make(1200, 1024), tn.from_numpy(random.integers(0, 1200, 1000))
    return lambda: tn.index_select(b, 0, ids)


def param_relu(tn, F, make):
    x, w = make(100, 100), make(4)
    return lambda: F.prelu(x, w if tn is tinynet else w.repeat_interleave(25))


def shared_bias(tn, F, make):
    x, b = make(520, 3200), make(16)
    if tn is tinynet:
        return lambda: F.add_shared_bias(x, b, 0.5)
    return lambda: x.add(b.repeat_interleave(200), alpha=0.5)


def multilabel(tn, F, make):
    p, ids = make(2000, 2000), random.integers(0, 2000, (2000, 3))
    if tn is tinynet:
        return lambda: F.multilabel_cross_entropy(p, ids)
    ids = torch.from_numpy(ids)
    return lambda: F.binary_cross_entropy(p, torch.zeros_like(p).scatter_(1, ids, 1.0))


CASES = [
    float16, int8, mask, bilinear, add_bias, add_dot_mul, add_at_offset, select_rows,
    copy_by_row_index, param_relu, shared_bias, multilabel,
]  # fmt: skip


def milliseconds(case, tn, F, repeats):
    leaves = []

    def make(*shape, dtype=np.float32):
        leaves.append(tn.from_numpy(random.uniform(0.01, 0.99, shape).astype(dtype)))
        return leaves[-1].requires_grad_()

    forward = case(tn, F, make)
    upstream = tn.ones_like(forward()) if leaves else None
    step = (lambda: tn.autograd.grad(forward(), leaves, upstream)) if leaves else forward
    return 1000 * float(np.median(timeit.repeat(step, number=1, repeat=repeats)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=15)
    repeats = parser.parse_args().repeats
    print(f"{'median ms':<18} {'tinynet':>8} {'PyTorch':>8} {'ratio':>6}")
    for case in CASES:
        ours = milliseconds(case, tinynet, tinynet.functional, repeats)
        theirs = milliseconds(case, torch, torch.nn.functional, repeats)
        print(f"{case.__name__:<18} {ours:8.2f} {theirs:8.2f} {ours / theirs:6.2f}")
