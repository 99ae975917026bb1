"""Time ResNet-18 or an MLP on one sample: in tinynet, in PyTorch eager and in ONNX Runtime.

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

MODELS = Path(__file__).parents[1] / "tinynet" / "vision" / "models" / "resnet.py"
CONTENDERS = [
    "tinynet, compiled",
    "tinynet, folded",
    "tinynet",
    "PyTorch eager",
    "PyTorch eager, channels-last",
    "PyTorch eager, channels-last, folded",
    "ONNX Runtime",
]


def resnet18(nn):
    """The model of tinynet.vision, made of either library's layers."""
    source, names = MODELS.read_text(encoding="utf-8"), {"nn": nn}
    classes = source[source.index("def conv3x3") : source.index("def _builder")]
    exec(f"from __future__ import annotations\n{classes}", names)
    return names["ResNet"](names["BasicBlock"], [2, 2, 2, 2]).eval()


def mlp(nn):
    sizes = [(784, 256), (256, 256)]
    blocks = [(nn.Linear(a, b), nn.BatchNorm1d(b), nn.ReLU()) for a, b in sizes]
    return nn.Sequential(*blocks[0], *blocks[1], nn.Linear(256, 10)).eval()


NETS = {"resnet18": (resnet18, (1, 3, 224, 224)), "mlp": (mlp, (1, 784))}


def image_for(net):
    return np.random.default_rng(0).standard_normal(NETS[net][1], np.float32)


def prepare(net, folder):
    import tinynet as tn

    tn.manual_seed(0)
    model, image = NETS[net][0](tn.layers), image_for(net)
    tn.layers.update_batch_norm(model, tn.randn(8, *image.shape[1:]), one_pass=True)
    tn.save(model.state_dict(), folder / "weights.safetensors")
    tn.onnx.export(tn.layers.fold_batch_norm(model, image), image, folder / "folded.onnx")


@cache
def predictor(name, net, folder, threads):
    build, image = NETS[net][0], image_for(net)
    if name == "ONNX Runtime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(
            folder / "folded.onnx", options, ["CPUExecutionProvider"]
        )
        return lambda: session.run(None, {"input": image})[0]
    if name.startswith("tinynet"):
        import tinynet as library

        model, x = build(library.layers), library.tensor(image)
        model.load_state_dict(library.load(folder / "weights.safetensors"))
        model = library.layers.fold_batch_norm(model, x) if "folded" in name else model
        model = library.compile(model) if "compiled" in name else model
    else:
        import torch as library
        from safetensors.torch import load_file

        model, x = build(library.nn), library.tensor(image)
        model.load_state_dict(load_file(folder / "weights.safetensors"))
        for parent in list(model.modules()) if "folded" in name else []:
            children = list(parent.named_children())
            for (first, conv), (second, norm) in zip(children, children[1:], strict=False):
                if isinstance(norm, library.nn.BatchNorm2d):
                    setattr(parent, first, library.nn.utils.fuse_conv_bn_eval(conv, norm))
                    setattr(parent, second, library.nn.Identity())
        if "channels-last" in name and x.ndim == 4:
            model, x = (item.to(memory_format=library.channels_last) for item in (model, x))
    library.set_num_threads(threads)
    return library.inference_mode()(lambda: model(x).numpy())


def one_round(seconds, *setup):
    """The output, and the median milliseconds of a call."""
    predict, times = predictor(*setup), []
    for _ in range(3):
        output = predict()
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or len(times) < 3:
        predict()
        times.append(1000 * (time.perf_counter() - start))
    time.sleep(0.15)  # idle threads spin for a while, and would slow the next contender
    return output, statistics.median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("net", nargs="?", default="resnet18", choices=NETS)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.1, help="the length of a turn")
    args = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    workers = {name: ProcessPoolExecutor(1, spawn) for name in CONTENDERS}
    times = {name: [] for name in CONTENDERS}
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1, spawn) as worker:
            worker.submit(prepare, args.net, Path(folder)).result()

        def run(name, seconds):
            setup = name, args.net, Path(folder), args.threads
            return workers[name].submit(one_round, seconds, *setup).result()

        outputs = {name: run(name, 0)[0] for name in CONTENDERS}
        for name, output in outputs.items():
            np.testing.assert_allclose(output, outputs["PyTorch eager"], 0, 2e-4, False, name)
        for _ in range(args.rounds):
            for name in CONTENDERS:
                times[name].append(run(name, args.seconds)[1])
        for worker in workers.values():
            worker.shutdown()
    print(f"{args.net}, batch 1, {args.threads} threads{'':12}ms  over ours compiled")
    for name, values in times.items():
        ratio = statistics.median(np.divide(values, times["tinynet, compiled"]))
        print(f"{name:38}{statistics.median(values):8.3f}{ratio:8.2f}")


if __name__ == "__main__":
    main()
