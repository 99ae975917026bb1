"""Optimizer steps. Each kernel hands back the rows with strided arrays, for the portable one."""

from typing import Any

from tinynet import portable
from tinynet.cpu import library
from tinynet.portable.optimizers import Rows


def sgd_step(rows: Rows, *settings: Any) -> None:
    portable.sgd_step(library.kernels.sgd_step(rows, *settings), *settings)


def adam_step(rows: Rows, *settings: Any) -> None:
    portable.adam_step(library.kernels.adam_step(rows, *settings), *settings)


def rmsprop_step(rows: Rows, *settings: Any) -> None:
    portable.rmsprop_step(library.kernels.rmsprop_step(rows, *settings), *settings)
