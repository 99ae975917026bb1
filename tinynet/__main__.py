"""``python -m tinynet``: say what is installed, check a GPU, or run a PyTorch program."""

import argparse
import os
import sys

import tinynet as tn
from tinynet.compat.pytorch import launching
from tinynet.cpu import library
from tinynet.debug import cuda_check


def describe() -> None:
    devices = ["cpu", *(f"cuda:{index}" for index in range(tn.cuda.device_count()))]
    print(f"tinynet {tn.__version__}")
    print(f"kernels: {library.instruction_set} (available: {', '.join(library.available())})")
    print(f"threads: {tn.get_num_threads()}")
    print(f"devices: {', '.join(devices)}")


def run_program(parser: argparse.ArgumentParser, words: list[str]) -> None:
    """All that follows the program's name is the program's own, so argparse never sees it."""
    is_module = words[:1] == ["-m"]
    words = words[1:] if is_module else words
    if not words or words[0].startswith("-"):
        parser.parse_args(words[:1])  # for --help, or to refuse an option
        parser.error("name a script, or a module after -m")
    if not is_module and not os.path.isfile(words[0]):
        parser.error(f"there is no file {words[0]!r}")
    launching.run(words[0], words[1:], is_module)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m tinynet", description=__doc__)
    commands = parser.add_subparsers(dest="command")
    summary = "run a PyTorch program, in which `import torch` gives tinynet"
    usage = "%(prog)s (SCRIPT | -m MODULE) [ARGUMENT ...]"
    run = commands.add_parser("run", help=summary, description=summary, usage=usage)
    summary = "compare each CUDA kernel with the CPU's"
    check = commands.add_parser("check", help=summary, description=summary)
    check.add_argument("--device", default="cuda", help="cuda (the default), cuda:1, ...")
    check.add_argument("--compile-only", action="store_true", help="needs NVRTC, but no GPU")
    check.add_argument("--arch", help="what to compile for; default: sm_90")
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments[:1] == ["run"]:
        return run_program(run, arguments[1:])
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
