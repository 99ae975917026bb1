"""Special functions, under SciPy's names. Most of them are also in ``tinynet`` itself."""

from tinynet.ops.activations import erf
from tinynet.ops.activations import sigmoid as expit
from tinynet.ops.logarithms import entr, exp2, logit, xlog1py, xlogy
from tinynet.ops.pointwise import expm1, log1p
from tinynet.ops.reductions import logsumexp
from tinynet.ops.rounding import round
from tinynet.ops.softmaxes import log_softmax, softmax
from tinynet.ops.special import digamma, erfc, erfinv, log_ndtr, ndtr, ndtri, polygamma
from tinynet.ops.special import lgamma as gammaln
from tinynet.ops.special import mvlgamma as multigammaln
from tinynet.ops.trigonometry import sinc

psi = digamma

__all__ = [
    "digamma", "entr", "erf", "erfc", "erfinv", "exp2", "expit", "expm1", "gammaln", "log1p",
    "log_ndtr", "log_softmax", "logit", "logsumexp", "multigammaln", "ndtr", "ndtri", "polygamma",
    "psi", "round", "sinc", "softmax", "xlog1py", "xlogy",
]  # fmt: skip
