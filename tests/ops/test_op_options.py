"""Randomly drawn settings of the ops that have many, against PyTorch.

Whatever PyTorch accepts must give its values and gradients. Whatever it refuses is not compared.
"""

import random

import pytest
from op_calls import Call, assert_close, gradients
from op_samples import call, chance, ids, positive, x

torch = pytest.importorskip("torch")


def size(r, low, high, axes=2):
    """An integer, or one for each axis."""
    return r.choice([r.randint(low, high), tuple(r.randint(low, high) for _ in range(axes))])


def lengths(r, low, high, axes=2):
    return [r.randint(low, high) for _ in range(axes)]


def convolution(r, axes=2, transposed=False):
    groups, inputs, outputs = r.choice([1, 1, 2, 3]), r.choice([1, 2, 5]), r.choice([1, 2, 9])
    channels = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    options = {"stride": size(r, 1, 3, axes), "padding": size(r, 0, 3, axes), "groups": groups}
    options["dilation"] = r.choice([1, size(r, 1, 3, axes)])
    if transposed:
        options["output_padding"] = r.choice([0, size(r, 0, 2)])
    elif r.random() < 0.2:
        options |= {"stride": 1, "padding": "same"}
    images = x(*r.choice([(), (1,), (3,)]), groups * inputs, *lengths(r, 1, 9, axes))
    bias = r.choice([None, x(groups * outputs)])
    return call(images, x(*channels, *lengths(r, 1, 4, axes)), bias, **options)


def pooling(r, axes=2, **options):
    window = size(r, 1, 4, axes), r.choice([None, size(r, 1, 4, axes)]), size(r, 0, 1, axes)
    images = x(*r.choice([(), (2,)]), r.choice([1, 3, 17]), *lengths(r, 1, 9, axes))
    return call(images, *window, ceil_mode=r.random() < 0.5, **options)


def padding(r):
    axes, mode = r.randint(1, 3), r.choice(["constant", "reflect", "replicate", "circular"])
    amounts = lengths(r, 0 if mode == "circular" else -1, 3, 2 * axes)
    return call(x(2, 2, *lengths(r, 2, 5, axes)), amounts, mode)


def resizing(r):
    axes = r.randint(1, 3)
    is_linear = r.random() < 0.6
    # PyTorch's nearest kernels disagree among themselves just above a factor of 1 or 2.
    choices = [0.5, 0.7, 1.0, 2.0, 2.6, 3.3] + [1.1, 2.1] * is_linear
    factors = tuple(r.choices(choices, k=axes))
    options = r.choice([{"size": size(r, 1, 12, axes)}, {"scale_factor": factors}])
    if is_linear:
        mode = ["linear", "bilinear", "trilinear"][axes - 1]
        options |= {"mode": mode, "align_corners": r.choice([None, False, True])}
    return call(x(1, 2, *lengths(r, 1, 7, axes)), **options)


def classification(r, **options):
    rows, pixels, classes = r.randint(1, 4), lengths(r, 1, 3, r.randint(0, 2)), r.randint(1, 5)
    options["weight"] = r.choice([None, positive(classes, fixed=True)])
    options["reduction"] = r.choice(["mean", "sum", "none"])
    if "label_smoothing" in options and r.random() < 0.3:
        return call(x(rows, classes, *pixels), chance(rows, classes, *pixels), **options)
    options["ignore_index"] = r.choice([-100, 0, 1])
    return call(x(rows, classes, *pixels), ids(classes, rows, *pixels), **options)


def contraction(r):
    sizes = dict(zip("abcD", lengths(r, 1, 3, 4), strict=True))
    terms = ["".join(r.choices("abcD", k=r.randint(0, 3))) for _ in range(r.randint(1, 3))]
    batches = [r.choice([(), (1,), (2,), (3, 2)]) for _ in terms]
    dots = r.choice(["", "..."])
    shapes = [(*b * bool(dots), *map(sizes.get, t)) for b, t in zip(batches, terms, strict=True)]
    letters = sorted(set("".join(terms)))
    output = "".join(r.sample(letters, r.randint(0, len(letters))))
    arrow = r.choice(["", f"->{output}{dots}"])
    return call(",".join(dots + term for term in terms) + arrow, *(x(*s) for s in shapes))


def max_pooling(r, axes=2):
    return pooling(r, axes, dilation=r.choice([1, size(r, 1, 2, axes)]), return_indices=True)


DRAWS = {
    "conv1d": lambda r: convolution(r, 1),
    "conv2d": convolution,
    "conv_transpose2d": lambda r: convolution(r, transposed=True),
    "max_pool1d": lambda r: max_pooling(r, 1),
    "max_pool2d": max_pooling,
    "avg_pool2d": lambda r: pooling(
        r, count_include_pad=r.random() < 0.5, divisor_override=r.choice([None, None, 5])
    ),
    "adaptive_avg_pool2d": lambda r: call(x(2, 3, *lengths(r, 1, 8)), size(r, 1, 9)),
    "pad": padding,
    "interpolate": resizing,
    "nll_loss": classification,
    "cross_entropy": lambda r: classification(r, label_smoothing=r.choice([0, 0, 0.1, 1])),
    "einsum": contraction,
}


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("name", DRAWS)
def test_random_settings_agree_with_pytorch(main_device, full_size, name):
    r, wanted = random.Random(0), 100 if full_size else 10
    compared = 0
    for _ in range(10 * wanted):
        case = DRAWS[name](r)
        sample = Call(name, case)
        inputs, theirs = sample.tensors(), sample.tensors(torch)
        try:
            expected = sample(*theirs, library=torch, functional=torch.nn.functional)
        except (RuntimeError, ValueError):
            continue
        if not expected[0].numel() or not expected[0].isfinite().all():
            continue  # PyTorch's gradients are not defined there
        print(case)  # on failure, the last line is the case
        outputs = sample(*inputs)
        assert_close(outputs, expected)
        assert_close(gradients(outputs, inputs), gradients(expected, theirs, torch))
        if (compared := compared + 1) == wanted:
            break
    assert compared == wanted
