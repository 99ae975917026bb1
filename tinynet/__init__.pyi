# Written by `make stubs`, from the ops' declarations. Do not edit.
from tinynet import autograd as autograd
from tinynet import cuda as cuda
from tinynet import dispatch as dispatch
from tinynet import functional as functional
from tinynet import ops as ops
from tinynet.core.devices import device as device
from tinynet.core.devices import set_default_device as set_default_device
from tinynet.core.dtypes import bool_ as bool_
from tinynet.core.dtypes import float16 as float16
from tinynet.core.dtypes import float32 as float32
from tinynet.core.dtypes import float64 as float64
from tinynet.core.dtypes import int8 as int8
from tinynet.core.dtypes import int32 as int32
from tinynet.core.dtypes import int64 as int64
from tinynet.core.dtypes import uint8 as uint8
from tinynet.core.modes import enable_grad as enable_grad
from tinynet.core.modes import inference_mode as inference_mode
from tinynet.core.modes import is_grad_enabled as is_grad_enabled
from tinynet.core.modes import no_grad as no_grad
from tinynet.core.modes import set_grad_enabled as set_grad_enabled
from tinynet.core.random import Generator as Generator
from tinynet.core.random import get_rng_state as get_rng_state
from tinynet.core.random import manual_seed as manual_seed
from tinynet.core.random import set_rng_state as set_rng_state
from tinynet.core.tensor import Size as Size
from tinynet.core.tensor import Tensor as Tensor
from tinynet.cpu.library import get_num_threads as get_num_threads
from tinynet.cpu.library import set_num_threads as set_num_threads
from tinynet.cpu.library import set_winograd_enabled as set_winograd_enabled
from tinynet.ops.creation import arange as arange
from tinynet.ops.creation import empty as empty
from tinynet.ops.creation import empty_like as empty_like
from tinynet.ops.creation import eye as eye
from tinynet.ops.creation import full as full
from tinynet.ops.creation import full_like as full_like
from tinynet.ops.creation import linspace as linspace
from tinynet.ops.creation import ones as ones
from tinynet.ops.creation import ones_like as ones_like
from tinynet.ops.creation import zeros as zeros
from tinynet.ops.creation import zeros_like as zeros_like
from tinynet.ops.importing import as_tensor as as_tensor
from tinynet.ops.importing import from_dlpack as from_dlpack
from tinynet.ops.importing import from_numpy as from_numpy
from tinynet.ops.importing import tensor as tensor
from tinynet.ops.sampling import rand as rand
from tinynet.ops.sampling import rand_like as rand_like
from tinynet.ops.sampling import randint as randint
from tinynet.ops.sampling import randn as randn
from tinynet.ops.sampling import randn_like as randn_like
from tinynet.ops.sampling import randperm as randperm
from tinynet import compiling as compiling
from tinynet import data as data
from tinynet import debug as debug
from tinynet import distributed as distributed
from tinynet import distributions as distributions
from tinynet import func as func
from tinynet import io as io
from tinynet import layers as layers
from tinynet import linalg as linalg
from tinynet import nn as nn
from tinynet import onnx as onnx
from tinynet import optim as optim
from tinynet import special as special
from tinynet import train as train
from tinynet import utils as utils
from tinynet import vision as vision
from tinynet.compiling import compile as compile
from tinynet.debug.anomalies import detect_anomaly as detect_anomaly
from tinynet.io.checkpoints import load as load
from tinynet.debug.profiling import profile as profile
from tinynet.io.checkpoints import save as save
from tinynet.debug.summarizing import summary as summary
from tinynet.core.dtypes import Array, DType
from typing import Any
e: Any
from numpy import dtype as dtype
from tinynet.ops.activations import celu as celu
from tinynet.ops.activations import erf as erf
from tinynet.ops.activations import relu as relu
from tinynet.ops.activations import selu as selu
from tinynet.ops.activations import sigmoid as sigmoid
from tinynet.ops.activations import tanh as tanh
from tinynet.ops.axes import atleast_1d as atleast_1d
from tinynet.ops.axes import atleast_2d as atleast_2d
from tinynet.ops.axes import atleast_3d as atleast_3d
from tinynet.ops.axes import broadcast_shapes as broadcast_shapes
from tinynet.ops.axes import broadcast_tensors as broadcast_tensors
from tinynet.ops.axes import broadcast_to as broadcast_to
from tinynet.ops.axes import movedim as _moveaxis
moveaxis = _moveaxis
from tinynet.ops.axes import movedim as movedim
from tinynet.ops.axes import narrow as narrow
from tinynet.ops.axes import ravel as ravel
from tinynet.ops.axes import select as select
from tinynet.ops.axes import swapaxes as swapaxes
from tinynet.ops.comparisons import allclose as allclose
from tinynet.ops.comparisons import bitwise_and as bitwise_and
from tinynet.ops.comparisons import bitwise_left_shift as bitwise_left_shift
from tinynet.ops.comparisons import bitwise_not as bitwise_not
from tinynet.ops.comparisons import bitwise_or as bitwise_or
from tinynet.ops.comparisons import bitwise_right_shift as bitwise_right_shift
from tinynet.ops.comparisons import bitwise_xor as bitwise_xor
from tinynet.ops.comparisons import eq as eq
from tinynet.ops.comparisons import equal as equal
from tinynet.ops.comparisons import ge as _greater_equal
greater_equal = _greater_equal
from tinynet.ops.comparisons import ge as ge
from tinynet.ops.comparisons import gt as _greater
greater = _greater
from tinynet.ops.comparisons import gt as gt
from tinynet.ops.comparisons import isclose as isclose
from tinynet.ops.comparisons import isfinite as isfinite
from tinynet.ops.comparisons import isinf as isinf
from tinynet.ops.comparisons import isnan as isnan
from tinynet.ops.comparisons import isneginf as isneginf
from tinynet.ops.comparisons import isposinf as isposinf
from tinynet.ops.comparisons import le as _less_equal
less_equal = _less_equal
from tinynet.ops.comparisons import le as le
from tinynet.ops.comparisons import logical_and as logical_and
from tinynet.ops.comparisons import logical_not as logical_not
from tinynet.ops.comparisons import logical_or as logical_or
from tinynet.ops.comparisons import logical_xor as logical_xor
from tinynet.ops.comparisons import lt as _less
less = _less
from tinynet.ops.comparisons import lt as lt
from tinynet.ops.comparisons import ne as _not_equal
not_equal = _not_equal
from tinynet.ops.comparisons import ne as ne
from tinynet.ops.comparisons import signbit as signbit
from tinynet.ops.contractions import addbmm as addbmm
from tinynet.ops.contractions import addmm as addmm
from tinynet.ops.contractions import addmv as addmv
from tinynet.ops.contractions import addr as addr
from tinynet.ops.contractions import baddbmm as baddbmm
from tinynet.ops.contractions import cross as cross
from tinynet.ops.contractions import dot as _vdot
vdot = _vdot
from tinynet.ops.contractions import dot as dot
from tinynet.ops.contractions import inner as inner
from tinynet.ops.contractions import kron as kron
from tinynet.ops.contractions import mv as mv
from tinynet.ops.contractions import tensordot as tensordot
from tinynet.ops.conversions import clone as clone
from tinynet.ops.conversions import detach as detach
from tinynet.ops.copying import cat as _concat
concat = _concat
from tinynet.ops.copying import cat as _concatenate
concatenate = _concatenate
from tinynet.ops.copying import cat as cat
from tinynet.ops.copying import flip as flip
from tinynet.ops.copying import roll as roll
from tinynet.ops.copying import stack as stack
from tinynet.ops.copying import tril as tril
from tinynet.ops.copying import triu as triu
from tinynet.ops.decompositions import older_qr as _qr
qr = _qr
from tinynet.ops.decompositions import older_svd as _svd
svd = _svd
from tinynet.ops.decompositions import pinverse as pinverse
from tinynet.ops.diagonals import block_diag as block_diag
from tinynet.ops.diagonals import diag as diag
from tinynet.ops.diagonals import diag_embed as diag_embed
from tinynet.ops.diagonals import diagflat as diagflat
from tinynet.ops.diagonals import diagonal as diagonal
from tinynet.ops.distances import cdist as cdist
from tinynet.ops.draws import normal as normal
from tinynet.ops.draws import randint_like as randint_like
from tinynet.ops.formulas import addcdiv as addcdiv
from tinynet.ops.formulas import addcmul as addcmul
from tinynet.ops.formulas import clamp_max as clamp_max
from tinynet.ops.formulas import clamp_min as clamp_min
from tinynet.ops.formulas import copysign as copysign
from tinynet.ops.formulas import fmax as fmax
from tinynet.ops.formulas import fmin as fmin
from tinynet.ops.formulas import heaviside as heaviside
from tinynet.ops.formulas import lerp as lerp
from tinynet.ops.formulas import nan_to_num as nan_to_num
from tinynet.ops.formulas import positive as positive
from tinynet.ops.formulas import real as _conj
conj = _conj
from tinynet.ops.formulas import real as real
from tinynet.ops.formulas import reciprocal as reciprocal
from tinynet.ops.formulas import rsub as rsub
from tinynet.ops.grids import cartesian_prod as cartesian_prod
from tinynet.ops.grids import combinations as combinations
from tinynet.ops.grids import logspace as logspace
from tinynet.ops.grids import tril_indices as tril_indices
from tinynet.ops.grids import triu_indices as triu_indices
from tinynet.ops.grids import unravel_index as unravel_index
from tinynet.ops.indexing import gather as gather
from tinynet.ops.indexing import index_select as index_select
from tinynet.ops.logarithms import exp2 as exp2
from tinynet.ops.logarithms import float_power as float_power
from tinynet.ops.logarithms import ldexp as ldexp
from tinynet.ops.logarithms import log10 as log10
from tinynet.ops.logarithms import log2 as log2
from tinynet.ops.logarithms import logaddexp as logaddexp
from tinynet.ops.logarithms import logaddexp2 as logaddexp2
from tinynet.ops.logarithms import logit as logit
from tinynet.ops.logarithms import xlogy as xlogy
from tinynet.ops.matrix_functions import matrix_exp as matrix_exp
from tinynet.ops.matrix_functions import matrix_power as matrix_power
from tinynet.ops.norms import dist as dist
from tinynet.ops.norms import norm as norm
from tinynet.ops.norms import renorm as renorm
from tinynet.ops.norms import std as std
from tinynet.ops.norms import std_mean as std_mean
from tinynet.ops.norms import var as var
from tinynet.ops.norms import var_mean as var_mean
from tinynet.ops.patches import channel_shuffle as channel_shuffle
from tinynet.ops.patches import pixel_shuffle as pixel_shuffle
from tinynet.ops.patches import pixel_unshuffle as pixel_unshuffle
from tinynet.ops.piecewise import hardshrink as hardshrink
from tinynet.ops.piecewise import threshold as threshold
from tinynet.ops.pointwise import abs as _absolute
absolute = _absolute
from tinynet.ops.pointwise import abs as abs
from tinynet.ops.pointwise import add as add
from tinynet.ops.pointwise import clamp as _clip
clip = _clip
from tinynet.ops.pointwise import clamp as clamp
from tinynet.ops.pointwise import div as _divide
divide = _divide
from tinynet.ops.pointwise import div as _true_divide
true_divide = _true_divide
from tinynet.ops.pointwise import div as div
from tinynet.ops.pointwise import exp as exp
from tinynet.ops.pointwise import expm1 as expm1
from tinynet.ops.pointwise import floor_divide as floor_divide
from tinynet.ops.pointwise import log as log
from tinynet.ops.pointwise import log1p as log1p
from tinynet.ops.pointwise import masked_fill as masked_fill
from tinynet.ops.pointwise import maximum as maximum
from tinynet.ops.pointwise import minimum as minimum
from tinynet.ops.pointwise import mul as _multiply
multiply = _multiply
from tinynet.ops.pointwise import mul as mul
from tinynet.ops.pointwise import neg as _negative
negative = _negative
from tinynet.ops.pointwise import neg as neg
from tinynet.ops.pointwise import pow as pow
from tinynet.ops.pointwise import remainder as remainder
from tinynet.ops.pointwise import rsqrt as rsqrt
from tinynet.ops.pointwise import sign as _sgn
sgn = _sgn
from tinynet.ops.pointwise import sign as sign
from tinynet.ops.pointwise import sqrt as sqrt
from tinynet.ops.pointwise import square as square
from tinynet.ops.pointwise import sub as _subtract
subtract = _subtract
from tinynet.ops.pointwise import sub as sub
from tinynet.ops.pointwise import where as where
from tinynet.ops.products import bmm as bmm
from tinynet.ops.products import einsum as einsum
from tinynet.ops.products import matmul as matmul
from tinynet.ops.products import mm as mm
from tinynet.ops.products import outer as _ger
ger = _ger
from tinynet.ops.products import outer as outer
from tinynet.ops.quantiles import kthvalue as kthvalue
from tinynet.ops.quantiles import median as median
from tinynet.ops.quantiles import mode as mode
from tinynet.ops.quantiles import nanmedian as nanmedian
from tinynet.ops.quantiles import nanquantile as nanquantile
from tinynet.ops.quantiles import quantile as quantile
from tinynet.ops.reductions import all as all
from tinynet.ops.reductions import amax as amax
from tinynet.ops.reductions import amin as amin
from tinynet.ops.reductions import aminmax as aminmax
from tinynet.ops.reductions import any as any
from tinynet.ops.reductions import argmax as argmax
from tinynet.ops.reductions import argmin as argmin
from tinynet.ops.reductions import count_nonzero as count_nonzero
from tinynet.ops.reductions import logsumexp as logsumexp
from tinynet.ops.reductions import max as max
from tinynet.ops.reductions import mean as mean
from tinynet.ops.reductions import min as min
from tinynet.ops.reductions import nanmean as nanmean
from tinynet.ops.reductions import nansum as nansum
from tinynet.ops.reductions import sum as sum
from tinynet.ops.rounding import ceil as ceil
from tinynet.ops.rounding import floor as floor
from tinynet.ops.rounding import fmod as fmod
from tinynet.ops.rounding import frac as frac
from tinynet.ops.rounding import gcd as gcd
from tinynet.ops.rounding import lcm as lcm
from tinynet.ops.rounding import round as round
from tinynet.ops.rounding import trunc as _fix
fix = _fix
from tinynet.ops.rounding import trunc as trunc
from tinynet.ops.sampling import bernoulli as bernoulli
from tinynet.ops.sampling import multinomial as multinomial
from tinynet.ops.scans import cummax as cummax
from tinynet.ops.scans import cummin as cummin
from tinynet.ops.scans import cumprod as cumprod
from tinynet.ops.scans import cumsum as cumsum
from tinynet.ops.scans import logcumsumexp as logcumsumexp
from tinynet.ops.scans import prod as prod
from tinynet.ops.scattering import diagonal_scatter as diagonal_scatter
from tinynet.ops.scattering import index_add as index_add
from tinynet.ops.scattering import index_copy as index_copy
from tinynet.ops.scattering import index_fill as index_fill
from tinynet.ops.scattering import index_put as index_put
from tinynet.ops.scattering import index_put_ as index_put_
from tinynet.ops.scattering import index_reduce as index_reduce
from tinynet.ops.scattering import masked_scatter as masked_scatter
from tinynet.ops.scattering import put as put
from tinynet.ops.scattering import scatter as scatter
from tinynet.ops.scattering import scatter_add as scatter_add
from tinynet.ops.scattering import scatter_reduce as scatter_reduce
from tinynet.ops.scattering import select_scatter as select_scatter
from tinynet.ops.scattering import slice_scatter as slice_scatter
from tinynet.ops.searching import bincount as bincount
from tinynet.ops.searching import bucketize as bucketize
from tinynet.ops.searching import histc as histc
from tinynet.ops.searching import histogram as histogram
from tinynet.ops.searching import isin as isin
from tinynet.ops.searching import searchsorted as searchsorted
from tinynet.ops.searching import unique as unique
from tinynet.ops.searching import unique_consecutive as unique_consecutive
from tinynet.ops.selecting import masked_select as masked_select
from tinynet.ops.selecting import nonzero as _argwhere
argwhere = _argwhere
from tinynet.ops.selecting import nonzero as nonzero
from tinynet.ops.selecting import take as take
from tinynet.ops.selecting import take_along_dim as take_along_dim
from tinynet.ops.shape import flatten as flatten
from tinynet.ops.shape import meshgrid as meshgrid
from tinynet.ops.shape import permute as permute
from tinynet.ops.shape import reshape as reshape
from tinynet.ops.shape import squeeze as squeeze
from tinynet.ops.shape import t as t
from tinynet.ops.shape import transpose as _swapdims
swapdims = _swapdims
from tinynet.ops.shape import transpose as transpose
from tinynet.ops.shape import unflatten as unflatten
from tinynet.ops.shape import unsqueeze as unsqueeze
from tinynet.ops.similarity import cosine_similarity as cosine_similarity
from tinynet.ops.similarity import pairwise_distance as pairwise_distance
from tinynet.ops.similarity import pdist as pdist
from tinynet.ops.softmaxes import log_softmax as log_softmax
from tinynet.ops.softmaxes import softmax as softmax
from tinynet.ops.solving import cholesky as cholesky
from tinynet.ops.solving import cholesky_inverse as cholesky_inverse
from tinynet.ops.solving import cholesky_solve as cholesky_solve
from tinynet.ops.solving import det as det
from tinynet.ops.solving import inverse as inverse
from tinynet.ops.solving import logdet as logdet
from tinynet.ops.solving import slogdet as slogdet
from tinynet.ops.sorting import argsort as argsort
from tinynet.ops.sorting import msort as msort
from tinynet.ops.sorting import sort as sort
from tinynet.ops.sorting import topk as topk
from tinynet.ops.special import digamma as digamma
from tinynet.ops.special import erfc as erfc
from tinynet.ops.special import erfinv as erfinv
from tinynet.ops.special import lgamma as lgamma
from tinynet.ops.special import mvlgamma as mvlgamma
from tinynet.ops.special import polygamma as polygamma
from tinynet.ops.splitting import chunk as chunk
from tinynet.ops.splitting import dsplit as dsplit
from tinynet.ops.splitting import hsplit as hsplit
from tinynet.ops.splitting import split as split
from tinynet.ops.splitting import split_with_sizes as split_with_sizes
from tinynet.ops.splitting import tensor_split as tensor_split
from tinynet.ops.splitting import unbind as unbind
from tinynet.ops.splitting import vsplit as vsplit
from tinynet.ops.stacking import column_stack as column_stack
from tinynet.ops.stacking import dstack as dstack
from tinynet.ops.stacking import fliplr as fliplr
from tinynet.ops.stacking import flipud as flipud
from tinynet.ops.stacking import hstack as hstack
from tinynet.ops.stacking import repeat_interleave as repeat_interleave
from tinynet.ops.stacking import rot90 as rot90
from tinynet.ops.stacking import tile as tile
from tinynet.ops.stacking import vstack as _row_stack
row_stack = _row_stack
from tinynet.ops.stacking import vstack as vstack
from tinynet.ops.statistics import corrcoef as corrcoef
from tinynet.ops.statistics import cov as cov
from tinynet.ops.statistics import cumulative_trapezoid as cumulative_trapezoid
from tinynet.ops.statistics import diff as diff
from tinynet.ops.statistics import trace as trace
from tinynet.ops.statistics import trapezoid as _trapz
trapz = _trapz
from tinynet.ops.statistics import trapezoid as trapezoid
from tinynet.ops.trigonometry import acos as _arccos
arccos = _arccos
from tinynet.ops.trigonometry import acos as acos
from tinynet.ops.trigonometry import acosh as _arccosh
arccosh = _arccosh
from tinynet.ops.trigonometry import acosh as acosh
from tinynet.ops.trigonometry import asin as _arcsin
arcsin = _arcsin
from tinynet.ops.trigonometry import asin as asin
from tinynet.ops.trigonometry import asinh as _arcsinh
arcsinh = _arcsinh
from tinynet.ops.trigonometry import asinh as asinh
from tinynet.ops.trigonometry import atan as _arctan
arctan = _arctan
from tinynet.ops.trigonometry import atan as atan
from tinynet.ops.trigonometry import atan2 as _arctan2
arctan2 = _arctan2
from tinynet.ops.trigonometry import atan2 as atan2
from tinynet.ops.trigonometry import atanh as _arctanh
arctanh = _arctanh
from tinynet.ops.trigonometry import atanh as atanh
from tinynet.ops.trigonometry import cos as cos
from tinynet.ops.trigonometry import cosh as cosh
from tinynet.ops.trigonometry import deg2rad as deg2rad
from tinynet.ops.trigonometry import hypot as hypot
from tinynet.ops.trigonometry import rad2deg as rad2deg
from tinynet.ops.trigonometry import sin as sin
from tinynet.ops.trigonometry import sinc as sinc
from tinynet.ops.trigonometry import sinh as sinh
from tinynet.ops.trigonometry import tan as tan
from tinynet.ops.types import can_cast as can_cast
from tinynet.ops.types import finfo as finfo
from tinynet.ops.types import get_default_dtype as get_default_dtype
from tinynet.ops.types import iinfo as iinfo
from tinynet.ops.types import is_floating_point as is_floating_point
from tinynet.ops.types import is_tensor as is_tensor
from tinynet.ops.types import numel as numel
from tinynet.ops.types import promote_types as promote_types
from tinynet.ops.types import result_type as result_type
from tinynet.ops.types import set_default_dtype as set_default_dtype
from tinynet.ops.windows import as_strided as as_strided
inf: Any
int16: Any
int: Any
nan: Any
newaxis: Any
pi: Any
short: Any
bool: DType
long: DType
half: DType
float: DType
double: DType
__version__: str
