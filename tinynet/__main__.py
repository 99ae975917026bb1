"""``python -m tinynet``: what is installed, and what it runs on."""

import argparse
import sys

import tinynet as tn
from tinynet.cpu import library
from tinynet.debug import cuda_check


def describe() -> None:
    devices = ["cpu", *(f"cuda:{index}" for index in range(tn.cuda.device_count()))]
    print(f"tinynet {tn.__version__}")
    print(f"kernels: {library.instruction_set} (available: {', '.join(library.available())})")
    print(f"threads: {tn.get_num_threads()}")
    print(f"devices: {', '.join(devices)}")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m tinynet", description=__doc__)
    summary = "compare each CUDA kernel with the CPU's"
    check = parser.add_subparsers(dest="command").add_parser(
        "check", help=summary, description=summary
    )
    check.add_argument("--device", default="cuda", help="cuda (the default), cuda:1, ...")
    check.add_argument("--compile-only", action="store_true", help="needs NVRTC, but no GPU")
    check.add_argument("--arch", help="what to compile for; default: sm_90")
    args = parser.parse_args(arguments)
    if args.command is None:
        return describe()
    if args.arch and not args.compile_only:
        check.error("--arch goes with --compile-only")
    try:
        if args.compile_only:
            cuda_check.compile_all(args.arch or "sm_90")
        elif not cuda_check.compare(tn.device(args.device)):
            sys.exit("Some checks FAILED.")
    except (RuntimeError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
