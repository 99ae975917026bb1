"""Differentiable ops, a file for each family, with value and gradient side by side.

Importing a family declares its ops, and so gives Tensor its methods.
"""

from tinynet.ops import (
    activations,
    attention,
    batch_norm,
    batch_norm_fusions,
    comparisons,
    conversions,
    convolution,
    copying,
    creation,
    importing,
    indexing,
    inplace,
    losses,
    multilabel,
    normalization,
    norms,
    padding,
    pointwise,
    pooling,
    products,
    reductions,
    resampling,
    sampling,
    scans,
    shape,
    softmaxes,
    sorting,
)
