"""Time tinynet beside PyTorch, torch.compile, JAX and tinygrad: those that are installed.

Each library runs in its own process, from the same weights and batch. Their first three steps
must agree. Then they take turns, so that a change in the machine's speed reaches them all.
"""

import argparse
import json
import math
import operator
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from programs import PROGRAMS
from runner import package_of
from translations import JAX_PROGRAMS
from workloads import BATCH_NORMS, NETS, SWEEP

import tinynet as tn
from tinynet.core.modes import observe

# "torch" is channels-last and "torch-nchw" is not. The faster one counts as PyTorch eager.
LIBRARIES = ["tinynet", "tn.compile", "torch", "torch-nchw", "torch.compile", "jax", "tinygrad"]
BASELINE = "tinynet-before"
GROUPS = {"programs": PROGRAMS, "nets": NETS, "batch-norm": BATCH_NORMS, "sweep": SWEEP}


def prepare(name: str, batch_factor: int) -> tuple[dict[str, Any], float]:
    """The arrays that every library starts from, and a step's floating-point operations."""
    if name in BATCH_NORMS:
        shape, channels_last = BATCH_NORMS[name]
        shape = (shape[0], *shape[2:], shape[1]) if channels_last else shape
        random = np.random.default_rng(0)
        return {key: random.standard_normal(shape, np.float32) for key in "xy"}, 0
    tn.manual_seed(0)
    products = []
    if name in PROGRAMS:
        workload, random = PROGRAMS[name], np.random.default_rng(0)
        x, y = workload.x(random), workload.y(random)
        model, inputs = workload.build(tn, tn.layers, tn.functional), (x, y)
    else:
        workload = (NETS | SWEEP)[name]
        x, y = workload.batch(workload.input_shape[0] * batch_factor)
        model, inputs = workload.build(tn.layers).eval(), (x,)

    def count(op: str, run: Any, args: Any, kwargs: Any) -> Any:
        result = run(*args, **kwargs)
        if op.startswith(("conv", "linear", "matmul")) and not op.endswith("backward"):
            outputs = args[0] if "transpose" in op else result
            terms = args[0].shape[-1] if op == "matmul" else math.prod(args[1].shape[1:])
            passes = 1 + (args[0].requires_grad + 1) * bool(workload.optimizer)
            products.append(passes * outputs.numel() * terms)
        elif op == "recurrence":
            positions = result[0].numel() // result[0].shape[-1]
            products.append(3 * positions * sum(weight.numel() for weight in args[3][:2]))
        return result

    with observe(count):
        model(*map(tn.from_numpy, inputs))
    weights = {key: value.numpy() for key, value in model.state_dict().items()}
    return weights | {"x": x, "y": y}, 2 * sum(products)


def can_run(library: str, name: str, axes: int, device: str) -> bool:
    if library == "torch-nchw":
        return axes == 4 and name not in BATCH_NORMS
    translated = {"torch.compile": NETS | PROGRAMS, "jax": NETS | JAX_PROGRAMS, "tinygrad": NETS}
    return library not in translated or (name in translated[library] and device == "cpu")


def measure(name: str, given: dict[str, Any], options: argparse.Namespace) -> dict[str, Any]:
    """For each library: its times, its start-up and its memory."""
    libraries = [
        library
        for library in options.libraries
        if find_spec(package_of(library))
        and can_run(library, name, given["x"].ndim, options.device)
    ]
    environment = os.environ | {"OMP_NUM_THREADS": str(options.threads)}
    if options.avx2:
        environment |= {"TINYNET_KERNELS": "avx2", "ATEN_CPU_CAPABILITY": "avx2"}
        environment |= {"ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
    runners, results = {}, {}
    with ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "given.npz")
        np.savez(file, **given)
        environment |= {
            "TORCHINDUCTOR_CACHE_DIR": str(file.parent),
            "CACHELEVEL": "0",
        }  # cold starts
        for library in libraries:
            command = [sys.executable, Path(__file__).with_name("runner.py"), library, name, file]
            start, pipes = time.time(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            path = {"TINYNET_BASELINE": options.baseline} if library == BASELINE else {}
            runner = subprocess.Popen(
                [*command, options.device], env=environment | path, text=True, **pipes
            )
            if not (line := stack.enter_context(runner).stdout.readline()):
                print(f"{name}: {library} failed, and is left out", file=sys.stderr)
                continue
            first = json.loads(line)
            runners[library] = runner
            results[library] = {"start": first["first_step"] - start, "times": [], **first}
            expected = next(iter(results.values()))["outputs"][: len(first["outputs"])]
            message = f"{name}: {library} disagrees with {libraries[0]}"
            np.testing.assert_allclose(first["outputs"], expected, 2e-3, 2e-3, err_msg=message)
        if options.busy:
            neighbour = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            stack.callback(stack.enter_context(neighbour).kill)
        for number in range(options.rounds):
            for library, runner in runners.items():
                if number >= 3 and results[library]["seconds"] > 0.5:
                    continue
                time.sleep(0.03)  # lets the last library's threads stop spinning
                print(options.seconds, file=runner.stdin, flush=True)
                results[library] |= json.loads(runner.stdout.readline())
                results[library]["times"].append(results[library]["seconds"])
    for result in results.values():
        result["seconds"] = statistics.median(result["times"])
    eager = [results.pop(library) for library in ("torch", "torch-nchw") if library in results]
    best = {"PyTorch": min(eager, key=lambda result: result["seconds"])} if eager else {}
    return {"tinynet": results.pop("tinynet")} | best | results


def peak_flops() -> float:
    """The rate of a large float32 matrix product, in tinynet or NumPy, whichever is faster."""
    a = np.ones((1536, 1536), np.float32)
    products = [lambda: tn.dispatch.matmul(a, a)]
    if tn.get_num_threads() == tn.cpu.library.usable_cores():  # NumPy takes them all
        products.append(lambda: a @ a)
    return 2 * len(a) ** 3 / min(min(timeit.repeat(f, number=1, repeat=8)) for f in products)


def copy_seconds(x: np.ndarray, threads: int) -> float:
    """The time to copy x into memory that is paged in already."""
    sources, targets = (np.array_split(array.ravel(), threads) for array in (x, x.copy()))
    with ThreadPoolExecutor(threads) as pool:
        return min(timeit.repeat(lambda: list(pool.map(np.copyto, targets, sources)), number=1))


def draw(speedups: dict[str, float], path: str) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(7, 0.27 * len(speedups) + 0.8), layout="constrained")
    colours = [f"C{[name in group for group in GROUPS.values()].index(True)}" for name in speedups]
    axes.bar_label(axes.barh(list(speedups), speedups.values(), color=colours), fmt=" %.1f")
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xlabel="PyTorch eager's time over tinynet's", ylim=(len(speedups) - 0.4, -0.6))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    every = [name for group in GROUPS.values() for name in group]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of: {', '.join([*GROUPS, *every])}")
    parser.add_argument("--peers", nargs="*", default=LIBRARIES[1:], choices=LIBRARIES[1:])
    parser.add_argument("--baseline", type=os.path.abspath, help="another version's pip --target")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=tn.get_num_threads())
    parser.add_argument("--avx2", action="store_true", help="keep tinynet and PyTorch to AVX2")
    parser.add_argument("--busy", action="store_true", help="run beside a spinning process")
    parser.add_argument("--batch-factor", type=int, default=1, help="multiplies each net's batch")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.1, help="the length of a turn")
    parser.add_argument("--chart", help="a picture file for the ratios to PyTorch")
    options = parser.parse_args()
    options.libraries = ["tinynet", *options.peers, *[BASELINE] * bool(options.baseline)]
    names = [name for key in options.workloads or GROUPS for name in GROUPS.get(key, [key])]
    if unknown := set(names) - set(every):
        parser.error(f"there is no workload {unknown.pop()!r}")

    tn.set_num_threads(options.threads)
    peak, speedups = peak_flops(), {}
    print(f"{options.device}, {options.threads} threads, CPU peak {peak / 1e9:.0f} GFLOP/s")
    print(f"{'':41}ms  spread  ratio  start s  peak MB  work MB  of peak")
    for name in names:
        given, flops = prepare(name, options.batch_factor)
        # BatchNorm must move as much memory as four copies do.
        floor = flops / peak
        if name in BATCH_NORMS:
            floor = 4 * copy_seconds(given["x"], options.threads)
        results = measure(name, given, options)
        for library, result in results.items():
            seconds, times = result["seconds"], result["times"]
            ratio = statistics.median(map(operator.truediv, times, results["tinynet"]["times"]))
            spread = np.ptp(np.percentile(times, [25, 75])) / 2 / seconds
            rate = flops / 1e9 or 8 * given["x"].nbytes / 1e9
            unit = "GFLOP/s" if flops else "GB/s"
            share = (
                f"{floor / seconds:9.0%}"
                if options.device == "cpu"
                else f" {rate / seconds:.0f} {unit}"
            )
            print(
                f"{name:20}{library:14}{seconds * 1e3:9.3f}{spread:8.0%}"
                f"{ratio:7.2f}{result['start']:9.2f}{result['peak']:9.0f}"
                f"{result['peak'] - result['before']:9.0f}{share}",
                flush=True,
            )
            if library == "PyTorch":
                speedups[name] = ratio
    if sweep := [ratio for name, ratio in speedups.items() if name in SWEEP]:
        print(
            f"sweep: geometric mean {statistics.geometric_mean(sweep):.2f}, least {min(sweep):.2f}"
        )
    if options.chart:
        draw(speedups, options.chart)


if __name__ == "__main__":
    main()
