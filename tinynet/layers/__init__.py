"""Layers and losses, by convention imported as ``nn``."""

# ruff: noqa: F401, F403
from tinynet.layers import init, utils
from tinynet.layers.activations import *
from tinynet.layers.attention import *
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
from tinynet.layers.containers import *
from tinynet.layers.convolution import *
from tinynet.layers.dropout import *
from tinynet.layers.embeddings import *
from tinynet.layers.likelihoods import *
from tinynet.layers.linear import *
from tinynet.layers.losses import *
from tinynet.layers.margins import *
from tinynet.layers.module import Module
from tinynet.layers.normalization import *
from tinynet.layers.padding import *
from tinynet.layers.parameter import Buffer, Parameter
from tinynet.layers.pooling import *
from tinynet.layers.recurrent import *
from tinynet.layers.resampling import *
from tinynet.layers.shapes import *
from tinynet.layers.transformers import *

__all__ = ["init", "utils", *(name for name, x in dict(globals()).items() if callable(x))]
