"""What to say of a PyTorch name that tinynet lacks."""

import dis
import re
import sys
from abc import ABCMeta
from functools import cache
from types import FrameType

_ONNX = "Export the model with tinynet.onnx.export"
USE_MPI = "Several processes run under MPI, with tinynet.distributed.DataParallel"
# Patterns of names, and what to do instead.
ADVICE = {
    r"Lazy[A-Z]\w+|Uninitialized\w+": "Give each layer the size of its input",
    r"bfloat16": "Use float32, or float16 to save memory",
    r"i?r?fft\w*|i?stft": "For values without gradients, use numpy.fft on x.numpy()",
    r"complex|polar|view_as_(complex|real)|angle|imag|cfloat|cdouble": (
        "There are no complex types. Keep the real and imaginary parts as two tensors"
    ),
    r"(to_)?sparse\w*|coalesce|SparseAdam": "There are no sparse tensors. Use dense ones",
    r"ao|qat|intrinsic|(de)?quantiz\w+": f"{_ONNX}, and quantise that",
    r"vmap": "Write the function for a batch, or use tn.stack([f(row) for row in x])",
    r"export|symbolic_trace": _ONNX,
    r"profile|ProfilerActivity": "Use tinynet.profile",
    r"share_memory_?": USE_MPI,
    r"storage|\w*Storage": "x.array is the NumPy or CuPy array",
    r"as_strided_": "Use as_strided",
    r"set_": "Assign to x.data",
    r"gradgradcheck": "Use gradcheck(..., order=2)",
    r"register_post_accumulate_grad_hook": "Use register_hook",
    r"grad|grad_and_value|jacfwd|jacrev|jvp|vjp|hessian": "Use autograd.functional",
    r"multi_head_attention_forward": "Use nn.MultiheadAttention",
    r"nested": "Pad the sequences, and pass a mask",
    r"symeig": "Use linalg.eigh",
    r"swa_utils": "Average the weights with lerp_, then call nn.update_batch_norm",
    r"Adafactor|Muon": "Use AdamW, or subclass Optimizer",
    r"Rprop": "Use SGD, or subclass Optimizer",
    r"cpp_extension": "Write an op with tinynet.autograd.op, or a Function",
}
# Packages of which only a few names are here.
_PACKAGES = {
    "_utils": "It is private to PyTorch",
    "fusion": "Use nn.fold_batch_norm",
    "distributed": USE_MPI,
    "fx": _ONNX,
    "profiler": "Use tinynet.profile",
    "vision": "The manual lists what tinynet.vision has",
}
# Members of PyTorch's classes, which explain themselves if ours has no such member.
TENSOR_MEMBERS = (
    "angle as_strided_ as_subclass bfloat16 cdouble cfloat coalesce dequantize imag "
    "istft register_post_accumulate_grad_hook set_ share_memory_ stft storage symeig to_sparse "
    "to_sparse_coo to_sparse_csr"
)
MODULE_MEMBERS = "bfloat16 share_memory"


def advice_for(name: str) -> str | None:
    return next((advice for names, advice in ADVICE.items() if re.fullmatch(names, name)), None)


def explain(owner: str, name: str) -> str:
    missing = f"{owner} has no attribute {name!r}"
    if advice := advice_for(name):
        return f"{missing}: tinynet does not have this part of PyTorch. {advice}."
    return f'{missing}. If PyTorch has it, tinynet does not yet; see "Coming from PyTorch".'


class Missing(NotImplementedError, AttributeError):
    """The use of a part of PyTorch that is left out."""


class Refused(ABCMeta):
    """A class, function or package that a program may import, test for or subclass, but not call.

    As a flag it is off, and it answers questions such as ``is_available()`` with False.
    """

    advice: str

    def __call__(cls, *args: object, **kwargs: object) -> bool:
        if re.search(r"\._?((is|has|are)_\w+|\w+_available)$", cls.__name__):
            return False
        raise Missing(f"tinynet does not have PyTorch's {cls.__name__}. {cls.advice}.")

    def __getattr__(cls, name: str) -> "Refused":
        if name.startswith("__") or "CALL" in _asker()[0]:  # as by hasattr
            raise AttributeError(explain(cls.__name__, name))
        return refused(f"{cls.__name__}.{name}", cls.advice)

    def __getitem__(cls, types: object) -> "Refused":
        return cls

    def __bool__(cls) -> bool:
        return False


@cache
def refused(name: str, advice: str) -> Refused:
    return Refused(name, (), {"advice": advice, "__path__": [], "__spec__": None})


def stand_in(path: str, is_import: bool = False) -> Refused | None:
    """What a missing `path` gives under the launcher, or None if it should raise at once.

    Libraries name far more than any one program calls, so the error can wait for the call. Code
    that asks whether a name exists, by ``hasattr`` or inside ``try``, gets the true answer.
    """
    names = reversed(path.split("."))
    advice = next(filter(None, (advice_for(name) or _PACKAGES.get(name) for name in names)), None)
    if is_import and advice:
        return refused(path, advice)
    action, frame = _asker()
    is_library = frame.f_globals.get("__name__") != "__main__"
    if not (action.startswith("IMPORT") or (is_library and action.startswith("LOAD"))):
        return None
    guards = getattr(dis.Bytecode(frame.f_code), "exception_entries", ())  # from Python 3.11
    if any(guard.start <= frame.f_lasti < guard.end for guard in guards):
        return None
    return refused(path, advice or 'See "Coming from PyTorch"')


def _asker() -> tuple[str, FrameType]:
    """The instruction that wants a name, and its frame."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("tinynet.", "importlib")
    ):
        frame = frame.f_back
    return dis.opname[frame.f_code.co_code[frame.f_lasti]], frame


class Absent:
    """Stands where a member would. A ``__getattr__`` would slow every attribute of the class."""

    def __init__(self, name: str) -> None:
        self.name, self.__doc__ = name, None

    def __get__(self, instance: object, owner: type) -> "Absent":
        if instance is None:  # as for a property, so that tools can walk the class
            return self
        raise Missing(explain(owner.__name__, self.name))


def mark(kind: type, members: str) -> None:
    for name in members.split():
        if not hasattr(kind, name):
            setattr(kind, name, Absent(name))
