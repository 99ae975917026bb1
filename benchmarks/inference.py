"""Time ResNet-18 on one 224x224 image: folded in tinynet, in PyTorch eager and in ONNX Runtime.

Each runs in a process of its own, on the same random weights. Their outputs are compared first,
and then the rounds are interleaved. It needs torch, onnx and onnxruntime.
"""

import argparse
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

EXAMPLE = Path(__file__).parents[1] / "examples" / "pretrained_resnet.py"
IMAGE = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
CONTENDERS = [
    "tinynet, folded",
    "tinynet",
    "PyTorch eager",
    "PyTorch eager, channels-last",
    "PyTorch eager, channels-last, folded",
    "ONNX Runtime",
]


def resnet18(nn, F):
    """The example's model, made of either library's layers."""
    source, names = EXAMPLE.read_text(encoding="utf-8"), {"nn": nn, "F": F}
    exec(source[source.index("class Block") : source.index("def download")], names)
    return names["ResNet18"]().eval()


def prepare(folder):
    import tinynet as tn

    tn.manual_seed(0)
    model = resnet18(tn.layers, tn.functional)
    tn.layers.update_batch_norm(model, tn.randn(2, 3, 224, 224), one_pass=True)
    tn.save(model.state_dict(), folder / "weights.safetensors")
    tn.onnx.export(tn.layers.fold_batch_norm(model, IMAGE), IMAGE, folder / "folded.onnx")


@cache
def predictor(name, folder, threads):
    if name == "ONNX Runtime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(
            folder / "folded.onnx", options, ["CPUExecutionProvider"]
        )
        return lambda: session.run(None, {"input": IMAGE})[0]
    if name.startswith("tinynet"):
        import tinynet as library

        model, x = resnet18(library.layers, library.functional), library.tensor(IMAGE)
        model.load_state_dict(library.load(folder / "weights.safetensors"))
        model = library.layers.fold_batch_norm(model, x) if "folded" in name else model
    else:
        import torch as library
        from safetensors.torch import load_file

        model, x = resnet18(library.nn, library.nn.functional), library.tensor(IMAGE)
        model.load_state_dict(load_file(folder / "weights.safetensors"))
        for parent in list(model.modules()) if "folded" in name else []:
            children = list(parent.named_children())
            for (first, conv), (second, norm) in zip(children, children[1:], strict=False):
                if isinstance(norm, library.nn.BatchNorm2d):
                    setattr(parent, first, library.nn.utils.fuse_conv_bn_eval(conv, norm))
                    setattr(parent, second, library.nn.Identity())
        if "channels-last" in name:
            model, x = (item.to(memory_format=library.channels_last) for item in (model, x))
    library.set_num_threads(threads)
    return library.inference_mode()(lambda: model(x).numpy())


def one_round(calls, *setup):
    """The output, and the milliseconds of each call."""
    predict, times = predictor(*setup), []
    for _ in range(3 + calls):
        start = time.perf_counter()
        output = predict()
        times.append(1000 * (time.perf_counter() - start))
    time.sleep(0.15)  # idle threads spin for a while, and would slow the next contender
    return output, times[3:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--calls", type=int, default=7, help="timed calls in each round")
    args = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    workers = {name: ProcessPoolExecutor(1, spawn) for name in CONTENDERS}
    times = {name: [] for name in CONTENDERS}
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1, spawn) as worker:
            worker.submit(prepare, Path(folder)).result()

        def run(name, calls):
            return workers[name].submit(one_round, calls, name, Path(folder), args.threads).result()

        outputs = {name: run(name, 0)[0] for name in CONTENDERS}
        for name, output in outputs.items():
            np.testing.assert_allclose(output, outputs["PyTorch eager"], 0, 2e-4, False, name)
        for _ in range(args.rounds):
            for name in CONTENDERS:
                times[name] += run(name, args.calls)[1]
        for worker in workers.values():
            worker.shutdown()
    print(f"ResNet-18, batch 1, {args.threads} threads: median of {args.rounds * args.calls} calls")
    for name, values in times.items():
        print(f"{name:38}{statistics.median(values):8.2f} ms")


if __name__ == "__main__":
    main()
