"""The layers and losses as plain functions, by convention imported as ``F``."""

from tinynet.ops.activations import (
    add_shared_bias,
    dropout,
    dropout2d,
    elu,
    gelu,
    leaky_relu,
    log_softmax,
    prelu,
    relu,
    sigmoid,
    silu,
    softmax,
    softplus,
    tanh,
)
from tinynet.ops.attention import scaled_dot_product_attention
from tinynet.ops.batch_norm import batch_norm
from tinynet.ops.convolution import conv1d, conv2d, conv_transpose2d
from tinynet.ops.indexing import embedding, one_hot
from tinynet.ops.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    l1_loss,
    mse_loss,
    nll_loss,
    smooth_l1_loss,
)
from tinynet.ops.multilabel import multilabel_cross_entropy
from tinynet.ops.normalization import group_norm, layer_norm
from tinynet.ops.pooling import adaptive_avg_pool2d, avg_pool2d, max_pool1d, max_pool2d
from tinynet.ops.products import linear
from tinynet.ops.reductions import normalize
from tinynet.ops.resampling import interpolate, pad

__all__ = [
    "adaptive_avg_pool2d", "add_shared_bias", "avg_pool2d", "batch_norm", "binary_cross_entropy",
    "binary_cross_entropy_with_logits", "conv1d", "conv2d", "conv_transpose2d", "cross_entropy",
    "dropout", "dropout2d", "elu", "embedding", "gelu", "group_norm", "interpolate", "l1_loss",
    "layer_norm", "leaky_relu", "linear", "log_softmax", "max_pool1d", "max_pool2d", "mse_loss",
    "multilabel_cross_entropy", "nll_loss", "normalize", "one_hot", "pad", "prelu", "relu",
    "scaled_dot_product_attention", "sigmoid", "silu", "smooth_l1_loss", "softmax", "softplus",
    "tanh",
]  # fmt: skip
