"""Show that memory stays flat over many steps, with Python's garbage collector off."""

import argparse
import gc

from compare import prepare
from runner import eager_step, memory
from workloads import NETS

import tinynet as tn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("net", choices=NETS)
parser.add_argument("--steps", type=int, default=1000)
options = parser.parse_args()

step, _ = eager_step(tn, "tinynet", options.net, prepare(options.net, 1)[0], "cpu")
gc.disable()
for number in range(1, options.steps + 1):
    step()
    if number in (10, 100, options.steps):
        print(f"after {number} steps: {memory('VmRSS'):.1f} MB")
