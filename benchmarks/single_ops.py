"""Time single ops of every family beside PyTorch, each library in its own process, by turns.

"large" is forward and backward on a million floats, and "small" is a recorded forward on 8 by 8.
"others" is "large" for the ops that are no sweep over memory, such as LAPACK's.
"products" compares each transposition of a matrix product with the plain one.
"""

import argparse
import importlib
import operator
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Any

import numpy as np

# a and b are matrices, p is one of probabilities and d one of float64. image is (N, C, H, W).
OPS = """
a + b; a * b; a / p; a * 2; a + row; a * column; -a; a ** 2; p ** 1.5; a.abs(); a.exp(); p.log();
p.log1p(); p.sqrt(); p.rsqrt(); a.sin(); a.cos(); a.erf(); a.clamp(-1, 1); tn.maximum(a, b);
tn.where(mask, a, b); a.masked_fill(mask, 0); a > 0; a.double(); d.exp(); d.tanh(); d.sin();
a.tanh(); a.sigmoid(); F.relu(a); F.leaky_relu(a); F.elu(a); F.gelu(a); F.silu(a); F.softplus(a);
F.dropout(a, 0.3); a.softmax(1); a.softmax(0); a.log_softmax(1); a.logsumexp(1);
a.sum(); a.sum(0); a.mean(1); a.amax(1); a.max(1)[0]; a.argmax(1); a.var(1); a.std(0); a.norm();
a.norm(dim=1); F.normalize(a); a.cumsum(1); a.cumsum(0); a.sort(1)[0]; a.topk(5, 1)[0];
a.T; a.reshape(-1); a.unsqueeze(0); a[1:, ::2]; a.T.contiguous(); a.clone(); tn.cat([a, b], 1);
tn.stack([a, b]); a.chunk(4, 1); a.unbind(0); a.flip((1,)); a.roll(3, 1); a.repeat(2, 1); a.tril();
F.pad(a, (1, 2)); F.pad(image, (1, 1, 1, 1), "reflect"); a[labels]; a[mask]; a.gather(1, ids);
a.index_select(1, labels); F.embedding(labels, a); a.scatter(1, order, b); a.clone().mul_(b);
F.mse_loss(a, b); F.l1_loss(a, b); F.smooth_l1_loss(a, b); F.cross_entropy(a, labels);
F.nll_loss(a, labels); F.binary_cross_entropy(p, target);
F.binary_cross_entropy_with_logits(a, target); F.layer_norm(a, a.shape[1:], row, row);
F.group_norm(image, 2); F.max_pool2d(image, 2); F.avg_pool2d(image, 2);
F.adaptive_avg_pool2d(image, 7); F.interpolate(image, scale_factor=2);
F.interpolate(image, scale_factor=2, mode="bilinear"); a @ row; a @ b; F.linear(a, b, row);
tn.randn_like(a); tn.rand_like(a); tn.bernoulli(target); tn.zeros_like(a);
a.floor(); a.round(); a.fmod(p); a.tan(); p.asin(); tn.atan2(a, b); a.cosh(); p.log2(); p.logit();
tn.logaddexp(a, b); p.lgamma(); p.erfinv(); a.lerp(b, 0.3); a.nan_to_num(); a.reciprocal();
F.relu6(a); F.hardswish(a); F.mish(a); F.glu(a); p.prod(1); p.cumprod(1); a.cummax(1)[0];
a.logcumsumexp(1); a.median(1)[0]; a.kthvalue(3, 1)[0]; a.nansum(1); a.diff(); a.diag();
a.repeat_interleave(2, 0); a.unfold(1, 4, 2); a.index_add(0, labels, b); a.scatter_add(1, ids, b);
tn.searchsorted(sorted_row, target); F.kl_div(a, target, reduction="batchmean");
F.cosine_similarity(a, b); F.soft_margin_loss(a, target); F.instance_norm(image);
F.rms_norm(a, a.shape[1:], row); F.pixel_unshuffle(image, 2); F.unfold(image, 3);
F.adaptive_max_pool2d(image, 7); F.grid_sample(image, grid, align_corners=False);
F.max_pool3d(image[:, None], 2); F.max_pool3d(volume, 2); tn.addmm(row, a, b); tn.cdist(a, b)
"""
# These wait on LAPACK, or their shape depends on values, or they are made of 2-d kernels.
OTHERS = """
tn.linalg.solve(a, b); tn.linalg.inv(a); tn.linalg.slogdet(a)[1]; tn.linalg.qr(a)[1];
tn.linalg.svdvals(a); tn.linalg.eigvalsh(a); mask.nonzero(); ids.unique(); ids[0].bincount();
F.conv3d(volume, filters, padding=1)
"""
PRODUCTS = ["a @ b", "a.T @ b", "a @ b.T", "a.T @ b.T"]
SIZES = {"large": (1000, (16, 16, 64, 64)), "small": (8, (1, 2, 8, 8))}


def operands(tn: Any, size: str) -> dict[str, Any]:
    (side, image), random = SIZES[size], np.random.default_rng(0)
    square = side, side

    def learned(array: np.ndarray, dtype: Any = np.float32) -> Any:
        return tn.tensor(array.astype(dtype), requires_grad=True)

    shapes = {"a": square, "b": square, "row": side, "column": (side, 1), "image": image}
    shapes |= {"volume": (2, 8, 16, *image[2:]), "filters": (16, 8, 3, 3, 3)}
    return {name: learned(random.normal(size=shape)) for name, shape in shapes.items()} | {
        "p": learned(random.uniform(0.05, 0.95, square)),
        "d": learned(random.normal(size=square), np.float64),
        "e": learned(random.normal(size=square), np.float64),
        "target": tn.tensor(random.random(square, np.float32)),
        "mask": tn.tensor(random.random(square) < 0.5),
        "labels": tn.tensor(random.integers(side, size=side)),
        "ids": tn.tensor(random.integers(side, size=square)),
        "order": tn.tensor(random.random(square).argsort(1)),
        "sorted_row": tn.linspace(0, 1, side),
        "grid": learned(random.uniform(-1, 1, (image[0], *image[2:], 2))),
    }


def make_step(tn: Any, names: dict[str, Any], expression: str, backward: bool) -> Callable[[], Any]:
    forward = eval(f"lambda: {expression}", names)
    result = forward()
    results = list(result) if isinstance(result, tuple) else [result]
    if not (backward and results[0].requires_grad):
        return forward
    used = [names.get(name) for name in forward.__code__.co_names]
    inputs = [x for x in used if getattr(x, "requires_grad", False)]
    upstream = [tn.ones(tuple(y.shape), dtype=y.dtype) for y in results]

    def step() -> None:
        tn.autograd.backward(forward(), upstream)
        for x in inputs:
            x.grad = None

    return step


def serve(library: str) -> None:
    """Answer each line, "size|backward|seconds|expression", with the median time of that step."""
    tn = importlib.import_module(library)
    F = tn.functional if library == "tinynet" else tn.nn.functional
    names = {size: operands(tn, size) | {"tn": tn, "F": F} for size in SIZES}
    for line in sys.stdin:
        size, backward, seconds, expression = line.split("|")
        step = make_step(tn, names[size], expression.strip(), backward == "True")
        calls = 20 if size == "small" else 1  # so that the clock's own cost does not count
        times, deadline = [], time.perf_counter() + float(seconds)
        while len(times) < 3 or time.perf_counter() < deadline:
            start = time.perf_counter()
            for _ in range(calls):
                step()
            times.append((time.perf_counter() - start) / calls)
        print(statistics.median(times), flush=True)


def take_turns(rounds: int, *turns: tuple[Any, str]) -> tuple[float, float, float]:
    """The times of two (process, request) pairs, and the median of the second over the first."""
    times: list[list[float]] = [[], []]
    for _ in range(rounds):
        for (process, request), found in zip(turns, times, strict=True):
            time.sleep(0.01)  # lets the last library's threads stop spinning
            print(request, file=process.stdin, flush=True)
            found.append(float(process.stdout.readline()))
    ratio = statistics.median(map(operator.truediv, times[1], times[0]))
    return statistics.median(times[0]), statistics.median(times[1]), ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="*", default=[*SIZES, "others", "products"])
    parser.add_argument("--only", nargs="*", default=[""], help="parts of the ops' expressions")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.serve)
    if not find_spec("torch"):
        return print("single ops are timed beside PyTorch, which is not installed")
    sweeps = {"large": ("large", OPS), "small": ("small", OPS), "others": ("large", OTHERS)}
    with ExitStack() as stack:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        ours, theirs = (
            stack.enter_context(subprocess.Popen([sys.executable, __file__, "--serve", x], **pipes))
            for x in ("tinynet", "torch")
        )
        for sweep in [sweep for sweep in sweeps if sweep in options.sweeps]:
            print(f"{sweep:56}tinynet µs  PyTorch µs  ratio")
            (size, texts), ratios = sweeps[sweep], {}
            for text in map(str.strip, texts.split(";")):
                if not any(part in text for part in options.only):
                    continue
                request = f"{size}|{size == 'large'}|0.03|{text}"
                a, b, ratios[text] = take_turns(options.rounds, (ours, request), (theirs, request))
                print(f"{text:56}{a * 1e6:10.1f}{b * 1e6:12.1f}{ratios[text]:7.2f}", flush=True)
            mean, least = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.get)
            print(f"{sweep}: geometric mean {mean:.2f}, least {ratios[least]:.2f} for {least}\n")
        if "products" in options.sweeps:
            print(f"{'products':16}{'ms':>8}  over the plain one  PyTorch's over ours")
            for texts in PRODUCTS, [text.replace("a", "d").replace("b", "e") for text in PRODUCTS]:
                requests = [f"large|False|0.1|{text}" for text in texts]
                for text, request in zip(texts, requests, strict=True):
                    _, own, ratio = take_turns(options.rounds, (ours, requests[0]), (ours, request))
                    *_, lead = take_turns(options.rounds, (ours, request), (theirs, request))
                    print(f"{text:16}{own * 1e3:8.2f}{ratio:20.2f}{lead:21.2f}", flush=True)


if __name__ == "__main__":
    main()
