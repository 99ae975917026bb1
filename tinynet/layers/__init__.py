"""Layers and losses, by convention imported as ``nn``."""

from tinynet.layers import init, utils
from tinynet.layers.activations import (
    ELU,
    GELU,
    Dropout,
    Dropout2d,
    LeakyReLU,
    LogSoftmax,
    PReLU,
    ReLU,
    Sigmoid,
    SiLU,
    Softmax,
    Softplus,
    Tanh,
)
from tinynet.layers.batch_norm.diagnosis import diagnose_batch_norm
from tinynet.layers.batch_norm.folding import fold_batch_norm
from tinynet.layers.batch_norm.layer import BatchNorm, BatchNorm1d, BatchNorm2d, BatchNorm3d
from tinynet.layers.batch_norm.sync import SyncBatchNorm
from tinynet.layers.batch_norm.tools import (
    freeze_batch_norm,
    pause_batch_norm_updates,
    update_batch_norm,
)
from tinynet.layers.batch_norm.variants import BatchRenorm, GhostBatchNorm
from tinynet.layers.containers import ModuleDict, ModuleList, Sequential
from tinynet.layers.convolution import Conv1d, Conv2d, ConvTranspose2d
from tinynet.layers.linear import Embedding, Linear
from tinynet.layers.losses import (
    BCELoss,
    BCEWithLogitsLoss,
    CrossEntropyLoss,
    L1Loss,
    MSELoss,
    NLLLoss,
    SmoothL1Loss,
)
from tinynet.layers.module import Module, Parameter
from tinynet.layers.normalization import GroupNorm, LayerNorm
from tinynet.layers.shapes import (
    AdaptiveAvgPool2d,
    AvgPool2d,
    Flatten,
    Identity,
    MaxPool1d,
    MaxPool2d,
    Unflatten,
    Upsample,
)

__all__ = [
    "AdaptiveAvgPool2d", "AvgPool2d", "BCELoss", "BCEWithLogitsLoss", "BatchNorm", "BatchNorm1d",
    "BatchNorm2d", "BatchNorm3d", "BatchRenorm", "Conv1d", "Conv2d", "ConvTranspose2d",
    "CrossEntropyLoss", "Dropout", "Dropout2d", "ELU", "Embedding", "Flatten", "GELU",
    "GhostBatchNorm", "GroupNorm", "Identity", "L1Loss", "LayerNorm", "LeakyReLU", "Linear",
    "LogSoftmax", "MSELoss", "MaxPool1d", "MaxPool2d", "Module", "ModuleDict", "ModuleList",
    "NLLLoss", "PReLU", "Parameter", "ReLU", "Sequential", "SiLU", "Sigmoid", "SmoothL1Loss",
    "Softmax", "Softplus", "SyncBatchNorm", "Tanh", "Unflatten", "Upsample", "diagnose_batch_norm",
    "fold_batch_norm", "freeze_batch_norm", "init", "pause_batch_norm_updates", "update_batch_norm",
    "utils",
]  # fmt: skip

from tinynet.layers.attention import *  # noqa: E402, F403
from tinynet.layers.attention import __all__ as _attention  # noqa: E402
from tinynet.layers.recurrent import *  # noqa: E402, F403
from tinynet.layers.recurrent import __all__ as _recurrent  # noqa: E402
from tinynet.layers.transformers import *  # noqa: E402, F403
from tinynet.layers.transformers import __all__ as _transformers  # noqa: E402

__all__ += _attention + _transformers + _recurrent
