"""``python -m tinynet``: what is installed, and what it runs on."""

import argparse

import tinynet as tn
from tinynet.cpu import library


def main() -> None:
    argparse.ArgumentParser("python -m tinynet", description=__doc__).parse_args()
    devices = ["cpu", *(f"cuda:{index}" for index in range(tn.cuda.device_count()))]
    print(f"tinynet {tn.__version__}")
    print(f"kernels: {library.instruction_set} (available: {', '.join(library.available())})")
    print(f"threads: {tn.get_num_threads()}")
    print(f"devices: {', '.join(devices)}")


if __name__ == "__main__":
    main()
