# Written by `make stubs`, from the ops' declarations. Do not edit.
# mypy: disable-error-code="misc"
import builtins
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tinynet.autograd.engine import Tensors
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import Array, Dims, DType, Shape
from tinynet.core.random import Generator
from tinynet.core.tensor import Tensor
from tinynet.ops.pointwise import Operand
from tinynet.ops.reductions import Selection

class TensorMethods:
    @property
    def T(self) -> Tensor: 'A view with the axes reversed.'
    def __abs__(self) -> Tensor: ...
    def __add__(self, other: Operand, *, alpha: builtins.float=1) -> Tensor: ...
    def __and__(self, other: Operand) -> Tensor: ...
    def __array_wrap__(self, array: Any, *_: Any, **__: Any) -> Tensor: ...
    def __contains__(self, element: Any) -> builtins.bool: ...
    def __eq__(self, other: Any) -> Any: ...
    def __floordiv__(self, other: Operand) -> Tensor: ...
    def __ge__(self, other: Operand) -> Tensor: ...
    def __getitem__(self, index: Any) -> Tensor: ...
    def __gt__(self, other: Operand) -> Tensor: ...
    def __iadd__(self, other: Operand, *, alpha: builtins.float=1) -> Tensor: ...
    def __iand__(self, other: Operand) -> Tensor: ...
    def __ifloordiv__(self, other: Operand) -> Tensor: ...
    def __imod__(self, other: Operand) -> Tensor: ...
    def __imul__(self, other: Operand) -> Tensor: ...
    def __invert__(self) -> Tensor: ...
    def __ior__(self, other: Operand) -> Tensor: ...
    def __ipow__(self, exponent: Operand) -> Tensor: ...
    def __isub__(self, other: Operand, *, alpha: builtins.float=1) -> Tensor: ...
    def __itruediv__(self, other: Operand) -> Tensor: ...
    def __ixor__(self, other: Operand) -> Tensor: ...
    def __le__(self, other: Operand) -> Tensor: ...
    def __lt__(self, other: Operand) -> Tensor: ...
    def __matmul__(self, other: Operand) -> Tensor: ...
    def __mod__(self, other: Operand) -> Tensor: ...
    def __mul__(self, other: Operand) -> Tensor: ...
    def __ne__(self, other: Any) -> Any: ...
    def __neg__(self) -> Tensor: ...
    def __or__(self, other: Operand) -> Tensor: ...
    def __pos__(self) -> Tensor: ...
    def __pow__(self, exponent: Operand) -> Tensor: ...
    def __radd__(self, other: Any) -> Tensor: ...
    def __rand__(self, other: Any) -> Tensor: ...
    def __reversed__(self) -> Tensor | Iterator[Tensor]: ...
    def __rfloordiv__(self, other: Any) -> Tensor: ...
    def __rmatmul__(self, other: Any) -> Tensor: ...
    def __rmod__(self, other: Any) -> Tensor: ...
    def __rmul__(self, other: Any) -> Tensor: ...
    def __ror__(self, other: Any) -> Tensor: ...
    def __rpow__(self, other: Any) -> Tensor: ...
    def __rsub__(self, other: Any) -> Tensor: ...
    def __rtruediv__(self, other: Any) -> Tensor: ...
    def __rxor__(self, other: Any) -> Tensor: ...
    def __setitem__(self, index: Any, value: Operand) -> Tensor: ...
    def __sub__(self, other: Operand, *, alpha: builtins.float=1) -> Tensor: ...
    def __truediv__(self, other: Operand) -> Tensor: ...
    def __xor__(self, other: Operand) -> Tensor: ...
    def _float_copy(self, data: Any) -> Array: ...
    def _reveal(self) -> None: ...
    def _update(self, function: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor: ...
    @property
    def _version(self) -> builtins.int: ...
    def abs(self) -> Tensor: 'The absolute value. Its gradient at 0 is 0.'
    def abs_(self) -> Tensor: '``abs``, written over `input`, which it returns.'
    def add(self, other: Operand, *, alpha: builtins.float=1) -> Tensor: '``input + alpha * other``.'
    def add_(self, other: Operand, *, alpha: builtins.float=1) -> Tensor: '``input += alpha * other``.'
    def addbmm(self, batch1: Tensor, batch2: Tensor, *, beta: builtins.float=1, alpha: builtins.float=1) -> Tensor: '``beta * input + alpha * bmm(batch1, batch2).sum(0)``.'
    def addbmm_(self, batch1: Tensor, batch2: Tensor, *, beta: builtins.float=1, alpha: builtins.float=1) -> Tensor: '``addbmm``, written over `input`, which it returns.'
    def addcmul_(self, tensor1: Tensor, tensor2: Tensor, *, value: builtins.float=1) -> Tensor: '``input += value * tensor1 * tensor2``.'
    def addmm(self, mat1: Tensor, mat2: Tensor, *, beta: builtins.float=1, alpha: builtins.float=1) -> Tensor: '``beta * input + alpha * mm(mat1, mat2)``. With a `beta` of 0, `input` may hold NaN.'
    def addmm_(self, mat1: Tensor, mat2: Tensor, *, beta: builtins.float=1, alpha: builtins.float=1) -> Tensor: '``addmm``, written over `input`, which it returns.'
    def addmv(self, mat: Tensor, vec: Tensor, *, beta: builtins.float=1, alpha: builtins.float=1) -> Tensor: '``beta * input + alpha * mv(mat, vec)``.'
    def addmv_(self, mat: Tensor, vec: Tensor, *, beta: builtins.float=1, alpha: builtins.float=1) -> Tensor: '``addmv``, written over `input`, which it returns.'
    def addr(self, vec1: Tensor, vec2: Tensor, *, beta: builtins.float=1, alpha: builtins.float=1) -> Tensor: '``beta * input + alpha * outer(vec1, vec2)``.'
    def addr_(self, vec1: Tensor, vec2: Tensor, *, beta: builtins.float=1, alpha: builtins.float=1) -> Tensor: '``addr``, written over `input`, which it returns.'
    def all(self, dim: Dims=..., keepdim: builtins.bool=...) -> Tensor: 'Whether every element is true.'
    def allclose(self, other: Operand, rtol: builtins.float=..., atol: builtins.float=..., equal_nan: builtins.bool=...) -> builtins.bool: 'Whether ``|input - other| <= atol + rtol * |other|`` everywhere.'
    def amax(self, dim: Dims=..., keepdim: builtins.bool=...) -> Tensor: 'The largest value. Ties split the gradient evenly.'
    def amin(self, dim: Dims=..., keepdim: builtins.bool=...) -> Tensor: 'The smallest value. Ties split the gradient evenly.'
    def any(self, dim: Dims=..., keepdim: builtins.bool=...) -> Tensor: 'Whether some element is true.'
    def argmax(self, dim: builtins.int | None=..., keepdim: builtins.bool=...) -> Tensor: 'The index of the first largest value; without `dim`, in the flattened tensor.'
    def argmin(self, dim: builtins.int | None=..., keepdim: builtins.bool=...) -> Tensor: 'The index of the first smallest value; without `dim`, in the flattened tensor.'
    def argsort(self, dim: builtins.int=..., descending: builtins.bool=..., stable: builtins.bool=...) -> Tensor: 'The indices that sort `input` along `dim`. Equal values always keep their order.'
    def argwhere(self, *, as_tuple: builtins.bool=False) -> Any: 'The indices of the elements that are not 0: a row for each, in row-major order.'
    def backward(self, gradient: Tensor | None=..., retain_graph: builtins.bool | None=..., create_graph: builtins.bool=..., inputs: Tensors | None=...) -> None: "Add this tensor's gradient to the ``.grad`` of every leaf that it depends on."
    def baddbmm(self, batch1: Tensor, batch2: Tensor, *, beta: builtins.float=1, alpha: builtins.float=1) -> Tensor: '``beta * input + alpha * bmm(batch1, batch2)``.'
    def baddbmm_(self, batch1: Tensor, batch2: Tensor, *, beta: builtins.float=1, alpha: builtins.float=1) -> Tensor: '``baddbmm``, written over `input`, which it returns.'
    def bernoulli(self, *, generator: Generator | None=None) -> Tensor: '1 with the probability that each element gives, and otherwise 0.'
    def bernoulli_(self, p: Tensor | builtins.float=..., *, generator: Generator | None=None) -> Tensor: 'Fill with 1 where a draw of probability `p` comes up, and with 0 elsewhere.'
    def bitwise_and(self, other: Operand) -> Tensor: '``input & other``.'
    def bitwise_and_(self, other: Operand) -> Tensor: '``bitwise_and``, written over `input`, which it returns.'
    def bitwise_not(self) -> Tensor: '``~input``.'
    def bitwise_not_(self) -> Tensor: '``bitwise_not``, written over `input`, which it returns.'
    def bitwise_or(self, other: Operand) -> Tensor: '``input | other``.'
    def bitwise_or_(self, other: Operand) -> Tensor: '``bitwise_or``, written over `input`, which it returns.'
    def bitwise_xor(self, other: Operand) -> Tensor: '``input ^ other``.'
    def bitwise_xor_(self, other: Operand) -> Tensor: '``bitwise_xor``, written over `input`, which it returns.'
    def bmm(self, mat2: Tensor) -> Tensor: ':func:`matmul` of two equal batches of matrices.'
    def bool(self) -> Tensor: 'The values as bool, or the tensor itself if they are that already.'
    def broadcast_to(self, *values: Any, size: Sequence[builtins.int]=...) -> Tensor: ":func:`expand`, with NumPy's name."
    def byte(self) -> Tensor: 'The values as uint8, or the tensor itself if they are that already.'
    def char(self) -> Tensor: 'The values as int8, or the tensor itself if they are that already.'
    def cholesky(self, upper: builtins.bool=...) -> Tensor: 'The lower triangular L for which ``L @ L.mT`` is the positive definite `input`.'
    def cholesky_inverse(self, upper: builtins.bool=...) -> Tensor: 'The inverse of A, given ``input = cholesky(A, upper)``.'
    def cholesky_solve(self, input2: Tensor, upper: builtins.bool=...) -> Tensor: 'The X for which ``A @ X`` is `input`, given ``input2 = cholesky(A, upper)``.'
    def chunk(self, chunks: builtins.int, dim: builtins.int=...) -> tuple[Tensor, ...]: 'At most `chunks` views along `dim`, all of one size but perhaps the last.'
    def clamp(self, min: Operand=..., max: Operand=...) -> Tensor: '`input`, raised to `min` and lowered to `max`. On a bound the gradient goes to `input`.'
    def clamp_(self, min: Operand=..., max: Operand=...) -> Tensor: '``clamp``, written over `input`, which it returns.'
    def clone(self) -> Tensor: 'A copy in new memory, which gradients pass through.'
    def conj(self) -> Tensor: 'The tensor itself, since there are no complex types.'
    def contiguous(self) -> Tensor: '`input` itself if it lies in memory in row-major order, otherwise a copy that does.'
    def copy_(self, src: Operand, non_blocking: builtins.bool=...) -> Tensor: 'Overwrite `input` with `src`, which is broadcast, converted and moved as needed.'
    def cos(self) -> Tensor: 'The cosine, of radians.'
    def cos_(self) -> Tensor: '``cos``, written over `input`, which it returns.'
    def cpu(self) -> Tensor: 'The values on the CPU.'
    def cross(self, other: Tensor, dim: builtins.int | None=...) -> Tensor: 'The cross product of 3-d vectors along `dim`, by default the first axis of size 3.'
    def cuda(self, device: builtins.int | None=..., non_blocking: builtins.bool=...) -> Tensor: 'The values on GPU number `device`, or on the current one.'
    def cumsum(self, dim: builtins.int) -> Tensor: 'The running total along `dim`.'
    def data_ptr(self) -> builtins.int: 'The address of the first element.'
    def det(self) -> Tensor: 'The determinant of each matrix. It has a gradient at singular ones too.'
    def detach(self) -> Tensor: 'The same memory, outside the graph.'
    def detach_(self) -> Tensor: 'Take this tensor itself out of the graph.'
    def diag(self, diagonal: builtins.int=...) -> Tensor: 'For a vector, the matrix with that diagonal. For a matrix, a copy of its diagonal.'
    def diag_embed(self, offset: builtins.int=..., dim1: builtins.int=..., dim2: builtins.int=...) -> Tensor: 'Square matrices of zeros, whose :func:`diagonal` is the last axis of `input`.'
    def diagflat(self, offset: builtins.int=...) -> Tensor: 'The matrix with all the elements of `input` on a diagonal.'
    def diagonal(self, offset: builtins.int=..., dim1: builtins.int=..., dim2: builtins.int=...) -> Tensor: 'A view of the diagonal over axes `dim1` and `dim2`, which give way to a new last axis.'
    def diagonal_scatter(self, src: Tensor, offset: builtins.int=..., dim1: builtins.int=..., dim2: builtins.int=...) -> Tensor: 'A copy of `input`, with `src` as the part that :func:`diagonal` would give.'
    def div(self, other: Operand) -> Tensor: '``input / other``, in floats even for integers.'
    def div_(self, other: Operand) -> Tensor: '``div``, written over `input`, which it returns.'
    def dot(self, tensor: Tensor) -> Tensor: 'The dot product of two vectors.'
    def double(self) -> Tensor: 'The values as float64, or the tensor itself if they are that already.'
    def dsplit(self, indices_or_sections: builtins.int | Sequence[builtins.int] | Tensor) -> tuple[Tensor, ...]: ':func:`tensor_split` along axis 2. Sections must come out equal.'
    def element_size(self) -> builtins.int: 'The bytes in one element.'
    def eq(self, other: Operand) -> Tensor: '``input == other``.'
    def equal(self, other: Tensor) -> builtins.bool: 'Whether the two have the same shape and values.'
    def erf(self) -> Tensor: 'The error function.'
    def erf_(self) -> Tensor: '``erf``, written over `input`, which it returns.'
    def exp(self) -> Tensor: 'e to the power of each element.'
    def exp_(self) -> Tensor: '``exp``, written over `input`, which it returns.'
    def expand(self, *values: Any, size: Sequence[builtins.int]=...) -> Tensor: 'Broadcast to `size` without a copy. A size of -1 keeps that axis as it is.'
    def expand_as(self, other: Tensor) -> Tensor: ':meth:`expand` to the shape of `other`.'
    def expm1(self) -> Tensor: '``exp(input) - 1``, accurate near 0.'
    def expm1_(self) -> Tensor: '``expm1``, written over `input`, which it returns.'
    def exponential_(self, lambd: builtins.float=..., *, generator: Generator | None=None) -> Tensor: 'Fill with draws from the exponential distribution of rate `lambd`. None of them is 0.'
    def fill_(self, value: Operand) -> Tensor: 'Set every element to `value`.'
    def fill_diagonal_(self, fill_value: builtins.float) -> Tensor: 'Set the main diagonal of a matrix to `fill_value`.'
    def flatten(self, start_dim: builtins.int=..., end_dim: builtins.int=...) -> Tensor: 'Merge the axes from `start_dim` to `end_dim` into one.'
    def flip(self, *values: Any, dims: Sequence[builtins.int]=...) -> Tensor: 'A copy, reversed along `dims`.'
    def fliplr(self) -> Tensor: ':func:`flip` along axis 1: left to right.'
    def flipud(self) -> Tensor: ':func:`flip` along axis 0: upside down.'
    def float(self) -> Tensor: 'The values as float32, or the tensor itself if they are that already.'
    def floor_divide(self, other: Operand) -> Tensor: '``input // other``. It has no gradient.'
    def floor_divide_(self, other: Operand) -> Tensor: '``floor_divide``, written over `input`, which it returns.'
    def gather(self, dim: builtins.int, index: Tensor) -> Tensor: 'For each element of `index`, the element of `input` with that index along `dim`.'
    def ge(self, other: Operand) -> Tensor: '``input >= other``.'
    def ger(self, vec2: Tensor) -> Tensor: 'The matrix of each element of `input` times each element of `vec2`.'
    def get_device(self) -> builtins.int: "The number of the tensor's GPU, or -1 on the CPU."
    def gt(self, other: Operand) -> Tensor: '``input > other``.'
    def half(self) -> Tensor: 'The values as float16, or the tensor itself if they are that already.'
    def hsplit(self, indices_or_sections: builtins.int | Sequence[builtins.int] | Tensor) -> tuple[Tensor, ...]: ':func:`tensor_split` along axis 1, or along a vector. Sections must come out equal.'
    def index_add(self, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: builtins.float=1) -> Tensor: '`input`, with slice i of `source` times `alpha` added to its slice ``index[i]`` along `dim`.'
    def index_add_(self, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: builtins.float=1) -> Tensor: '``index_add``, written over `input`.'
    def index_copy(self, dim: builtins.int, index: Tensor, source: Tensor) -> Tensor: '`input`, with slice i of `source` as its slice ``index[i]`` along `dim`.'
    def index_copy_(self, dim: builtins.int, index: Tensor, source: Tensor) -> Tensor: '``index_copy``, written over `input`.'
    def index_fill(self, dim: builtins.int, index: Tensor, value: Operand) -> Tensor: '`input`, with one `value` all over the slices along `dim` that `index` lists.'
    def index_fill_(self, dim: builtins.int, index: Tensor, value: Operand) -> Tensor: '``index_fill``, written over `input`.'
    def index_put(self, indices: Sequence[Tensor], values: Tensor, accumulate: builtins.bool=...) -> Tensor: '`input` after ``input[indices] = values``. With `accumulate`, every value is added instead.'
    def index_put_(self, indices: Sequence[Tensor], values: Tensor, accumulate: builtins.bool=...) -> Tensor: '``index_put``, written over `input`.'
    def index_reduce(self, dim: builtins.int, index: Tensor, source: Tensor, reduce: str, *, include_self: builtins.bool=True) -> Tensor: ':func:`scatter_reduce` of whole slices, which go where :func:`index_add` sends them.'
    def index_reduce_(self, dim: builtins.int, index: Tensor, source: Tensor, reduce: str, *, include_self: builtins.bool=True) -> Tensor: '``index_reduce``, written over `input`, which it returns.'
    def index_select(self, dim: builtins.int, index: Tensor) -> Tensor: 'The slices along `dim` that the 1-d `index` lists.'
    def inner(self, other: Tensor) -> Tensor: 'The dot product of each line along the last axis of `input` with each one of `other`.'
    def int(self) -> Tensor: 'The values as int32, or the tensor itself if they are that already.'
    def inverse(self) -> Tensor: 'The inverse of each matrix, as :func:`tinynet.linalg.inv` gives it.'
    def is_complex(self) -> builtins.bool: 'False, since there are no complex types.'
    @property
    def is_cpu(self) -> builtins.bool: 'Whether the values are on the CPU.'
    @property
    def is_cuda(self) -> builtins.bool: 'Whether the values are on a GPU.'
    def isfinite(self) -> Tensor: 'Which elements are neither infinite nor NaN.'
    def isnan(self) -> Tensor: 'Which elements are NaN.'
    @property
    def itemsize(self) -> builtins.int: 'The bytes in one element.'
    def kron(self, other: Tensor) -> Tensor: 'The Kronecker product: for each element of `input`, a block of `other` times that element.'
    @property
    def layout(self) -> str: "PyTorch's name for a dense tensor, which all of ours are."
    def le(self, other: Operand) -> Tensor: '``input <= other``.'
    def log(self) -> Tensor: 'The natural logarithm of each element.'
    def log1p(self) -> Tensor: '``log(1 + input)``, accurate near 0.'
    def log1p_(self) -> Tensor: '``log1p``, written over `input`, which it returns.'
    def log_(self) -> Tensor: '``log``, written over `input`, which it returns.'
    def log_normal_(self, mean: builtins.float=..., std: builtins.float=..., *, generator: Generator | None=None) -> Tensor: 'Fill with draws whose logarithms are normal, with this `mean` and `std`.'
    def log_softmax(self, dim: builtins.int | None=...) -> Tensor: 'The logarithm of :func:`softmax`, without its underflow.'
    def logdet(self) -> Tensor: 'The logarithm of each determinant, which is NaN for a negative one.'
    def logical_and(self, other: Tensor) -> Tensor: 'Where both are nonzero.'
    def logical_not(self) -> Tensor: 'Where `input` is zero.'
    def logical_or(self, other: Tensor) -> Tensor: 'Where either is nonzero.'
    def logsumexp(self, dim: Dims, keepdim: builtins.bool=...) -> Tensor: '``log(sum(exp(input)))``, without overflow.'
    def long(self) -> Tensor: 'The values as int64, or the tensor itself if they are that already.'
    def lt(self, other: Operand) -> Tensor: '``input < other``.'
    @property
    def mH(self) -> Tensor: 'A view with the last two axes swapped. Tensors are real, so ``mH`` is the same as ``mT``.'
    @property
    def mT(self) -> Tensor: 'A view with the last two axes swapped. Tensors are real, so ``mH`` is the same as ``mT``.'
    def masked_fill(self, mask: Tensor, value: Operand) -> Tensor: '`input`, with `value` wherever `mask` holds.'
    def masked_fill_(self, mask: Tensor, value: Operand) -> Tensor: '``masked_fill``, written over `input`, which it returns.'
    def masked_scatter(self, mask: Tensor, source: Tensor) -> Tensor: '`input`, with the elements of `source`, one after another, wherever `mask` holds.'
    def masked_scatter_(self, mask: Tensor, source: Tensor) -> Tensor: '``masked_scatter``, written over `input`, which it returns.'
    def masked_select(self, mask: Tensor) -> Tensor: 'A vector of the elements where `mask` holds. The two broadcast.'
    def matmul(self, other: Operand) -> Tensor: '``input @ other``: matrices on the last two axes, and the rest broadcast.'
    def matrix_exp(self) -> Tensor: 'The exponential of each matrix: ``I + A + A @ A / 2 + ...``.'
    def matrix_power(self, n: builtins.int) -> Tensor: 'Each matrix multiplied by itself `n` times, or its inverse if `n` is negative.'
    def max(self, dim: Any=..., keepdim: builtins.bool=...) -> Any: 'The largest value; along `dim`, ``(values, indices)``; with a Tensor, :func:`maximum`.'
    def maximum(self, other: Operand) -> Tensor: 'The larger of each pair. A tie splits the gradient evenly.'
    def mean(self, dim: Dims=..., keepdim: builtins.bool=..., *, dtype: DType | None=None) -> Tensor: 'The average.'
    def min(self, dim: Any=..., keepdim: builtins.bool=...) -> Any: 'The smallest value; along `dim`, ``(values, indices)``; with a Tensor, :func:`minimum`.'
    def minimum(self, other: Operand) -> Tensor: 'The smaller of each pair. A tie splits the gradient evenly.'
    def mm(self, mat2: Tensor) -> Tensor: ':func:`matmul` of exactly two matrices.'
    def moveaxis(self, source: builtins.int | Sequence[builtins.int], destination: builtins.int | Sequence[builtins.int]) -> Tensor: 'A view with the axes `source` at the places `destination`. The others keep their order.'
    def movedim(self, source: builtins.int | Sequence[builtins.int], destination: builtins.int | Sequence[builtins.int]) -> Tensor: 'A view with the axes `source` at the places `destination`. The others keep their order.'
    def mul(self, other: Operand) -> Tensor: '``input * other``.'
    def mul_(self, other: Operand) -> Tensor: '``mul``, written over `input`, which it returns.'
    def multinomial(self, num_samples: builtins.int, replacement: builtins.bool=..., *, generator: Generator | None=None) -> Tensor: 'Indices into each row of `input`, drawn in proportion to the weights there.'
    def mv(self, vec: Tensor) -> Tensor: ':func:`matmul` of a matrix and a vector.'
    def narrow(self, dim: builtins.int, start: builtins.int, length: builtins.int) -> Tensor: 'A view of `length` slices along `dim`, from `start` on.'
    @property
    def nbytes(self) -> builtins.int: 'The bytes in all the elements.'
    def ndimension(self) -> builtins.int: 'Another name for :meth:`dim`.'
    def ne(self, other: Operand) -> Tensor: '``input != other``.'
    def neg(self) -> Tensor: '``-input``.'
    def neg_(self) -> Tensor: '``neg``, written over `input`, which it returns.'
    def nelement(self) -> builtins.int: 'Another name for :meth:`numel`.'
    def new(self, *data: Any) -> Tensor: "What ``Tensor(*data)`` makes, but with this tensor's type and device."
    def new_empty(self, *shape: Any, size: Shape | None=None, **options: Any) -> Tensor: "A tensor of shape `size` to be filled in later, with this one's type and device."
    def new_full(self, size: Sequence[builtins.int], fill_value: Any, **options: Any) -> Tensor: "A new tensor of shape `size`, with this one's type and device."
    def new_ones(self, *shape: Any, size: Shape | None=None, **options: Any) -> Tensor: "Ones of shape `size`, with this tensor's type and device."
    def new_tensor(self, data: Any, dtype: DType | None=..., device: DeviceLike=..., requires_grad: builtins.bool=...) -> Tensor: "A copy of `data`, with this tensor's type and device."
    def new_zeros(self, *shape: Any, size: Shape | None=None, **options: Any) -> Tensor: "Zeros of shape `size`, with this tensor's type and device."
    def nonzero(self, *, as_tuple: builtins.bool=False) -> Any: 'The indices of the elements that are not 0: a row for each, in row-major order.'
    def norm(self, p: builtins.float | str=..., dim: Dims=..., keepdim: builtins.bool=...) -> Tensor: '``sum(|input| ** p) ** (1 / p)``; by default the Euclidean length.'
    def normal_(self, mean: builtins.float=..., std: builtins.float=..., *, generator: Generator | None=None) -> Tensor: 'Fill with draws from a normal distribution.'
    def outer(self, vec2: Tensor) -> Tensor: 'The matrix of each element of `input` times each element of `vec2`.'
    def permute(self, *values: Any, dims: Sequence[builtins.int]=...) -> Tensor: 'Put the axes in the order `dims`.'
    def pin_memory(self) -> Tensor: 'The tensor itself. In PyTorch it is a hint for faster copies to a GPU.'
    def pinverse(self, rcond: builtins.float=...) -> Tensor: 'The pseudo-inverse of :func:`tinynet.linalg.pinv`, with a far smaller default tolerance.'
    def pow(self, exponent: Operand) -> Tensor: '``input ** exponent``.'
    def pow_(self, exponent: Operand) -> Tensor: '``pow``, written over `input`, which it returns.'
    def put(self, index: Tensor, source: Tensor, accumulate: builtins.bool=...) -> Tensor: '`input`, with `source` written, or added, at the places that :func:`take` would read.'
    def put_(self, index: Tensor, source: Tensor, accumulate: builtins.bool=...) -> Tensor: '``put``, written over `input`.'
    def qr(self, some: builtins.bool=...) -> QR: ':func:`tinynet.linalg.qr`, which is "reduced" with `some` and otherwise "complete".'
    def random_(self, low: builtins.int | None=..., to: builtins.int | None=..., *, generator: Any=None) -> Tensor: 'Fill with integers in [low, to), in [0, to) given one bound, or any that the type holds.'
    def ravel(self) -> Tensor: 'The elements as one dense vector: a view of a contiguous tensor, and a copy of any other.'
    @property
    def real(self) -> Tensor: 'The tensor itself, since there are no complex types.'
    def relu(self, inplace: builtins.bool=...) -> Tensor: '``max(input, 0)``. Its gradient at 0 is 0.'
    def relu_(self) -> Tensor: '``relu``, written over this tensor, which it returns.'
    def remainder(self, other: Operand) -> Tensor: '``input % other``, with the sign of `other`.'
    def remainder_(self, other: Operand) -> Tensor: '``remainder``, written over `input`, which it returns.'
    def repeat(self, *values: Any, repeats: Sequence[builtins.int]=...) -> Tensor: 'Tile copies of the whole tensor, ``repeats[i]`` times along axis i.'
    def repeat_interleave(self, repeats: builtins.int | Tensor | None=..., dim: builtins.int | None=..., *, output_size: builtins.int | None=None) -> Tensor: 'Each slice along `dim`, or else each element, `repeats` times in a row.'
    def reshape(self, *values: Any, shape: Sequence[builtins.int]=...) -> Tensor: 'The same elements in another shape, where one size may be -1. It copies only if it must.'
    def reshape_as(self, other: Tensor) -> Tensor: ':func:`reshape` to the shape of `other`.'
    def resize_(self, *sizes: Any) -> Tensor: 'Take another shape in place, keeping the first values in row-major order. New ones are 0.'
    def resize_as_(self, other: Tensor) -> Tensor: ':meth:`resize_` to the shape of `other`.'
    def roll(self, shifts: builtins.int | Sequence[builtins.int], dims: Any=...) -> Tensor: 'Shift along `dims`, or else as if flattened. What leaves one end enters at the other.'
    def rot90(self, k: builtins.int=..., dims: Sequence[builtins.int]=...) -> Tensor: 'A copy after `k` quarter turns, from the first of `dims` towards the second.'
    def round(self) -> Tensor: 'The nearest whole number, and the even one at a half. Its gradient is 0.'
    def round_(self) -> Tensor: '``round``, written over `input`, which it returns.'
    def rsqrt(self) -> Tensor: '``1 / sqrt(input)``.'
    def rsqrt_(self) -> Tensor: '``rsqrt``, written over `input`, which it returns.'
    def scatter(self, dim: builtins.int, index: Tensor, src: Operand=..., *, value: Operand=None, reduce: str | None=None) -> Tensor: '`input`, with `src` or one `value` at the places that :func:`gather` would read.'
    def scatter_(self, dim: builtins.int, index: Tensor, src: Operand=..., *, value: Operand=None, reduce: str | None=None) -> Tensor: '``scatter``, written over `input`.'
    def scatter_add(self, dim: builtins.int, index: Tensor, src: Tensor) -> Tensor: '`input`, with `src` added at the places that :func:`gather` would read.'
    def scatter_add_(self, dim: builtins.int, index: Tensor, src: Tensor) -> Tensor: '``scatter_add``, written over `input`.'
    def scatter_reduce(self, dim: builtins.int, index: Tensor, src: Tensor, reduce: str, *, include_self: builtins.bool=True) -> Tensor: '`input`, with `src` reduced into the places that :func:`gather` would read.'
    def scatter_reduce_(self, dim: builtins.int, index: Tensor, src: Tensor, reduce: str, *, include_self: builtins.bool=True) -> Tensor: '``scatter_reduce``, written over `input`, which it returns.'
    def select(self, dim: builtins.int, index: builtins.int) -> Tensor: 'A view of slice number `index` along `dim`, without that axis.'
    def select_scatter(self, src: Tensor, dim: builtins.int, index: builtins.int) -> Tensor: 'A copy of `input`, with `src` as the part that :func:`select` would give.'
    def short(self) -> Tensor: 'The values as int16, or the tensor itself if they are that already.'
    def sigmoid(self) -> Tensor: '``1 / (1 + exp(-input))``.'
    def sigmoid_(self) -> Tensor: '``sigmoid``, written over `input`, which it returns.'
    def sign(self) -> Tensor: '-1, 0 or 1. Its gradient is 0.'
    def sign_(self) -> Tensor: '``sign``, written over `input`, which it returns.'
    def sin(self) -> Tensor: 'The sine, of radians.'
    def sin_(self) -> Tensor: '``sin``, written over `input`, which it returns.'
    def slice_scatter(self, src: Tensor, dim: builtins.int=..., start: builtins.int | None=..., end: builtins.int | None=..., step: builtins.int=...) -> Tensor: 'A copy of `input`, with `src` as the part ``start:end:step`` along `dim`.'
    def slogdet(self) -> SignedLog: 'The sign of each determinant and the logarithm of its size, which does not overflow.'
    def softmax(self, dim: builtins.int | None=...) -> Tensor: '``exp(input)`` over its sum along `dim`.'
    def sort(self, dim: builtins.int=..., descending: builtins.bool=..., stable: builtins.bool=...) -> Selection: 'The values in order along `dim`, and the indices from :func:`argsort`.'
    def split(self, split_size: builtins.int | Sequence[builtins.int], dim: builtins.int=...) -> tuple[Tensor, ...]: 'Views along `dim`: all of one size but perhaps the last, or of the sizes listed.'
    def split_with_sizes(self, split_sizes: Sequence[builtins.int], dim: builtins.int=...) -> tuple[Tensor, ...]: ':func:`split` into views of the sizes listed.'
    def sqrt(self) -> Tensor: 'The square root.'
    def sqrt_(self) -> Tensor: '``sqrt``, written over `input`, which it returns.'
    def square(self) -> Tensor: '``input ** 2``.'
    def square_(self) -> Tensor: '``square``, written over `input`, which it returns.'
    def squeeze(self, dim: builtins.int | Sequence[builtins.int] | None=...) -> Tensor: 'Drop the axes of size 1, or only those among `dim`.'
    def std(self, dim: Dims=..., unbiased: builtins.bool=..., keepdim: builtins.bool=..., *, correction: builtins.float | None=None) -> Tensor: 'The square root of :func:`var`.'
    def stride(self, dim: builtins.int | None=...) -> Any: 'How many elements apart neighbours lie along each axis, or along axis `dim`.'
    def sub(self, other: Operand, *, alpha: builtins.float=1) -> Tensor: '``input - alpha * other``.'
    def sub_(self, other: Operand, *, alpha: builtins.float=1) -> Tensor: '``sub``, written over `input`, which it returns.'
    def sum(self, dim: Dims=..., keepdim: builtins.bool=..., *, dtype: DType | None=None) -> Tensor: 'The sum. Floats are added in float64, so a long sum is as accurate as a short one.'
    def sum_to_size(self, *values: Any, size: Sequence[builtins.int]=...) -> Tensor: 'Undo broadcasting: sum over the axes along which a tensor of `size` would have grown.'
    def svd(self, some: builtins.bool=..., compute_uv: builtins.bool=...) -> USV: ':func:`tinynet.linalg.svd`, but with V for its transpose, and reduced with `some`.'
    def swapaxes(self, axis0: builtins.int, axis1: builtins.int) -> Tensor: ":func:`transpose`, with NumPy's names."
    def swapdims(self, dim0: builtins.int, dim1: builtins.int) -> Tensor: 'Swap two axes.'
    def t(self) -> Tensor: 'The transpose of a matrix.'
    def take(self, index: Tensor) -> Tensor: 'The elements at `index` of the flattened `input`, in the shape of `index`.'
    def take_along_dim(self, indices: Tensor, dim: builtins.int | None=...) -> Tensor: ':func:`gather`, where the two broadcast on the other axes. Without `dim`, both are flattened.'
    def tanh(self) -> Tensor: 'The hyperbolic tangent.'
    def tanh_(self) -> Tensor: '``tanh``, written over `input`, which it returns.'
    def tensor_split(self, indices_or_sections: builtins.int | Sequence[builtins.int] | Tensor, dim: builtins.int=...) -> tuple[Tensor, ...]: 'Views along `dim`: that many, as equal as can be, or those between the indices listed.'
    def tile(self, *values: Any, dims: Sequence[builtins.int]=...) -> Tensor: ':meth:`~Tensor.repeat`, where the counts may be for the last axes only.'
    def to(self, *targets: Any, device: DeviceLike=None, dtype: DType | None=None, non_blocking: builtins.bool=False, copy: builtins.bool=False, memory_format: Any=None) -> Tensor: 'Convert to a dtype, move to a device, or both; or match another Tensor.'
    def to_dense(self) -> Tensor: 'The tensor itself, which is dense already.'
    def topk(self, k: builtins.int, dim: builtins.int=..., largest: builtins.bool=..., sorted: builtins.bool=...) -> Selection: 'The `k` largest or smallest values along `dim`, best first, and their indices.'
    def transpose(self, dim0: builtins.int, dim1: builtins.int) -> Tensor: 'Swap two axes.'
    def tril(self, diagonal: builtins.int=...) -> Tensor: 'Each matrix, with zeros above the given diagonal.'
    def tril_(self, diagonal: builtins.int=...) -> Tensor: '``tril``, written over `input`, which it returns.'
    def triu(self, diagonal: builtins.int=...) -> Tensor: 'Each matrix, with zeros below the given diagonal.'
    def triu_(self, diagonal: builtins.int=...) -> Tensor: '``triu``, written over `input`, which it returns.'
    def type(self, dtype: Any=..., non_blocking: builtins.bool=...) -> Any: "The values in `dtype`. Without one, PyTorch's old name for the type, which it takes too."
    def type_as(self, other: Tensor) -> Tensor: 'The values with the type and device of `other`.'
    def unbind(self, dim: builtins.int=...) -> tuple[Tensor, ...]: 'A view of each slice along `dim`, without that axis.'
    def unflatten(self, dim: builtins.int, sizes: Sequence[builtins.int]) -> Tensor: 'Split axis `dim` into several, of which one size may be -1.'
    def unfold(self, dimension: builtins.int, size: builtins.int, step: builtins.int) -> Tensor: 'A view of the windows of `size` that start every `step` along `dimension`.'
    def uniform_(self, a: builtins.float=..., b: builtins.float=..., *, generator: Generator | None=None) -> Tensor: 'Fill with draws from the uniform distribution on [a, b).'
    def unsqueeze(self, dim: builtins.int) -> Tensor: 'Insert an axis of size 1 at `dim`.'
    def var(self, dim: Dims=..., unbiased: builtins.bool=..., keepdim: builtins.bool=..., *, correction: builtins.float | None=None) -> Tensor: 'The variance: squared deviations over n - `correction`, which is 1 if `unbiased`, else 0.'
    def vdot(self, tensor: Tensor) -> Tensor: 'The dot product of two vectors.'
    def view(self, *values: Any, shape: Sequence[builtins.int]=...) -> Tensor: ':func:`reshape`, except that where it has to copy, writing to the result raises.'
    def view_as(self, other: Tensor) -> Tensor: ':meth:`view` in the shape of `other`.'
    def vsplit(self, indices_or_sections: builtins.int | Sequence[builtins.int] | Tensor) -> tuple[Tensor, ...]: ':func:`tensor_split` along axis 0. Sections must come out equal.'
    def where(self, condition: Tensor, other: Operand) -> Tensor: 'This tensor where `condition` holds, and `other` elsewhere.'
    def zero_(self) -> Tensor: 'Set every element to 0.'
