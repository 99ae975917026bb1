"""Training throughput of several one-thread ranks against one, at the same batch for each rank.

The jobs take turns, so that a change in the machine's speed reaches them all.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from workloads import NETS

import tinynet as tn
from tinynet import distributed, optim
from tinynet import functional as F
from tinynet import layers as nn

WARM_UP = 20


def samples_per_second(net: str, steps: int, sync: bool) -> float:
    workload = NETS[net]
    model = workload.build(nn)
    model = distributed.DataParallel(
        nn.SyncBatchNorm.convert_sync_batchnorm(model) if sync else model
    )
    optimizer = workload.make_optimizer(optim, model)
    x, y = map(tn.from_numpy, workload.batch())
    for step in range(-WARM_UP, steps):
        if step == 0:
            start = time.perf_counter()
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
    slowest = distributed.all_reduce(tn.tensor(time.perf_counter() - start), "max").item()
    return steps * len(x) * distributed.get_world_size() / slowest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--net", choices=NETS, default="cnn")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--steps", type=int, default=100, help="timed steps in each job")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--worker", choices=["BatchNorm", "SyncBatchNorm"], help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        speed = samples_per_second(args.net, args.steps, args.worker == "SyncBatchNorm")
        if distributed.get_rank() == 0:
            print(speed)
        return
    launcher = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    jobs = [(1, "BatchNorm"), (args.ranks, "BatchNorm"), (args.ranks, "SyncBatchNorm")]
    speeds: dict[tuple[int, str], list[float]] = {job: [] for job in jobs}
    for _ in range(args.rounds):
        for (ranks, norm), found in speeds.items():
            script = [sys.executable, __file__, *sys.argv[1:], "--worker", norm]
            output = subprocess.check_output([launcher, "-n", str(ranks), *script], env=environment)
            found.append(float(output))
    print(f"{args.net}, {tn.cpu.library.instruction_set} kernels, medians of {args.rounds} rounds")
    for (ranks, norm), found in speeds.items():
        ratios = [speed / alone for speed, alone in zip(found, speeds[jobs[0]], strict=True)]
        print(
            f"{ranks} x {norm:<13} {statistics.median(found):8.0f} samples/s  "
            f"{statistics.median(ratios):.2f} times one rank "
            f"({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
