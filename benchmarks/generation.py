"""Time text generation with distilgpt2 and a key-value cache, in tinynet and in PyTorch eager.

Both run the model of examples/pretrained_gpt2.py, each in a process of its own. They must choose
the same tokens, and then they take turns. It needs torch and huggingface_hub.
"""

import argparse
import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

EXAMPLE = Path(__file__).parents[1] / "examples" / "pretrained_gpt2.py"
CONTENDERS = ["tinynet", "PyTorch"]


@cache
def loaded(name, threads):
    """The library, and the example's model made of its layers."""
    if name == "tinynet":
        import tinynet as library

        nn, F, load = library.layers, library.functional, library.load
    else:
        import torch as library
        from safetensors.torch import load_file as load

        nn, F = library.nn, library.nn.functional
    library.set_num_threads(threads)
    source, names = EXAMPLE.read_text(encoding="utf-8"), {"tn": library, "nn": nn, "F": F}
    exec(source[source.index("REPOSITORY =") : source.index("def main")], names)
    return library, names["GPT2"]().load_published(load(names["download"]("model.safetensors")))


def one_round(name, threads, prompt, count):
    """The likeliest tokens, the seconds to the first of them, and the median for each other."""
    library, model = loaded(name, threads)
    tokens, moments = [], [time.perf_counter()]
    with library.inference_mode():
        for token in model.generate(library.tensor(prompt), count, top_k=1):
            tokens.append(token)
            moments.append(time.perf_counter())
    time.sleep(0.15)  # idle threads spin for a while, and would slow the next contender
    first, *others = np.diff(moments)
    return tokens, first, statistics.median(others)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--prompt", type=int, default=32, help="its length; default: 32")
    parser.add_argument("--tokens", type=int, default=32, help="to add in each round; default: 32")
    args = parser.parse_args()
    prompt = np.random.default_rng(0).integers(0, 50_000, args.prompt).tolist()
    spawn = multiprocessing.get_context("spawn")
    workers = [ProcessPoolExecutor(1, spawn) for _ in CONTENDERS]
    rounds = []
    for _ in range(1 + args.rounds):  # the first loads the models
        ours, theirs = (
            worker.submit(one_round, name, args.threads, prompt, args.tokens).result()
            for name, worker in zip(CONTENDERS, workers, strict=True)
        )
        np.testing.assert_array_equal(ours[0], theirs[0])
        rounds.append([ours[1:], theirs[1:]])
    for worker in workers:
        worker.shutdown()

    seconds = np.array(rounds[1:])  # by round, contender and stage
    print(f"distilgpt2, {args.threads} threads, {args.tokens} tokens after {args.prompt}")
    print(f"{'':24}{'first token, ms':>16}{'then, tokens/s':>16}")
    for name, (first, each) in zip(CONTENDERS, np.median(seconds, 0), strict=True):
        print(f"{name:24}{1000 * first:16.1f}{1 / each:16.1f}")
    first, each = np.median(seconds[:, 1] / seconds[:, 0], 0)
    print(f"{'its time over ours':24}{first:16.2f}{each:16.2f}")


if __name__ == "__main__":
    main()
