"""What to say of a PyTorch name that tinynet lacks."""

import re
from typing import NoReturn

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
# Rare classes and losses. Libraries list every one in tables, so the launcher lets them be named.
IN_TABLES = {
    "distributions": (
        "AffineTransform Binomial Cauchy Chi2 ComposeTransform ContinuousBernoulli ExpTransform "
        "ExponentialFamily Geometric Gumbel HalfCauchy HalfNormal Kumaraswamy LogNormal "
        "LogisticNormal LowRankMultivariateNormal MixtureSameFamily Multinomial NegativeBinomial "
        "OneHotCategoricalStraightThrough Pareto Poisson RelaxedBernoulli RelaxedOneHotCategorical "
        "SigmoidTransform StudentT TanhTransform Transform TransformedDistribution VonMises Weibull"
    ),
    "nn": "AdaptiveLogSoftmaxWithLoss FractionalMaxPool2d FractionalMaxPool3d MultiLabelMarginLoss",
    "nn.functional": "fractional_max_pool2d fractional_max_pool3d multilabel_margin_loss",
    "optim": "Adafactor Muon Rprop SparseAdam",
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


class Refused(type):
    """A class, function or package that a program may import or test for, but not call."""

    advice: str

    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(f"tinynet does not have PyTorch's {cls.__name__}. {cls.advice}.")

    def __getattr__(cls, name: str) -> "Refused":
        if name.startswith("__"):
            raise AttributeError(name)
        return refused(f"{cls.__name__}.{name}", cls.advice)


def refused(name: str, advice: str) -> Refused:
    return Refused(name, (), {"advice": advice, "__path__": [], "__spec__": None})


def left_out(path: str) -> Refused | None:
    """What an import of `path` gives under the launcher, if it is left out on purpose.

    Libraries import far more than any one program calls, so the error can wait for the call.
    """
    for name in reversed(path.split(".")):
        if advice := advice_for(name) or _PACKAGES.get(name):
            return refused(path, advice)
    return None


class Absent:
    """Stands where a member would. A ``__getattr__`` would slow every attribute of the class."""

    def __init__(self, name: str) -> None:
        self.name, self.__doc__ = name, None

    def __get__(self, instance: object, owner: type) -> "Absent":
        if instance is None:  # as for a property, so that tools can walk the class
            return self
        raise AttributeError(explain(owner.__name__, self.name))


def mark(kind: type, members: str) -> None:
    for name in members.split():
        if not hasattr(kind, name):
            setattr(kind, name, Absent(name))
