"""Looking up the rows of a table by id, one at a time or in bags."""

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.core.checks import check_shape
from tinynet.core.dtypes import float32
from tinynet.core.modes import no_grad
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.indexing import added_at, gathered
from tinynet.ops.places import checked_indices
from tinynet.ops.pointwise import where


@op(F=True)
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
    *,
    skip_index: int | None = None,
) -> Tensor:
    """The row of `weight` for each id in `input`.

    Args:
        padding_idx: A row that gets no gradient.
        max_norm: Rows that are looked up are first scaled down, in place, to at most this norm.
        norm_type: The p of that norm.
        scale_grad_by_freq: Divide each row's gradient by the number of times that it is used.
        sparse: Accepted as in PyTorch. The gradient has the same values, but is dense.
        skip_index: An id that gives a row of zeros.

    >>> table = tn.tensor([[1.0, 2.0], [3.0, 4.0]])
    >>> F.embedding(tn.tensor([1, -1]), table, skip_index=-1).tolist()
    [[3.0, 4.0], [0.0, 0.0]]
    """
    if weight.array.ndim != 2:
        raise ValueError(f"weight must be (ids, features), but has shape {weight.shape}")
    size, features = weight.array.shape
    if padding_idx is not None and not -size <= padding_idx < size:
        raise IndexError(f"padding_idx {padding_idx} is out of range for {size} rows")
    ids = wrap(checked_indices("id", input, size, skip_index)[..., None])
    if max_norm is not None:
        read = ids.flatten() if skip_index is None else ids[ids != skip_index]
        _limit_norms(weight, read, max_norm, norm_type)
    known = ids if skip_index is None else ids.masked_fill(ids == skip_index, 0)
    if scale_grad_by_freq:
        uses = _tally(ids[ids == known], size).clamp(min=1).unsqueeze(1)
        weight = record("embedding", weight.array, (weight,), lambda grad: grad / uses, saved=())
    rows = gathered(weight, (known.array, input.ndim), (*input.array.shape, features))
    if padding_idx is not None:
        is_padding = ids == padding_idx % size
        rows = record(
            "embedding", rows.array, (rows,), lambda grad: grad.masked_fill(is_padding, 0)
        )
    return rows if skip_index is None else rows.masked_fill(ids == skip_index, 0)


def _limit_norms(weight: Tensor, ids: Tensor, limit: float, p: float) -> None:
    with no_grad():
        rows = weight[ids]
        norms = rows.norm(p, 1, keepdim=True)
        weight[ids] = where(norms > limit, rows * (limit / (norms + 1e-7)), rows)


@op(F=True)
def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The "mean", "sum" or "max" of the :func:`embedding` of each bag of ids. An empty bag gives 0.

    Args:
        input: A row of ids for each bag, or all the bags' ids in one line.
        offsets: For ids in one line, where each bag starts.
        per_sample_weights: With "sum", a factor for each id.
        include_last_offset: Whether `offsets` ends with the end of the last bag.
        padding_idx: An id that is left out of its bag.

    >>> table = tn.tensor([[1.0], [3.0], [8.0]])
    >>> F.embedding_bag(tn.tensor([0, 1, 2]), table, offsets=tn.tensor([0, 2])).tolist()
    [[2.0], [8.0]]
    """
    if mode not in ("sum", "mean", "max") or (per_sample_weights is not None and mode != "sum"):
        raise ValueError(
            f"mode must be 'sum', or without per_sample_weights 'mean' or 'max', but got {mode!r}"
        )
    bags, count = _bags(input, offsets, include_last_offset)
    factors = None if per_sample_weights is None else per_sample_weights.array
    check_shape("embedding_bag", "per_sample_weights", factors, input.array.shape)
    ids, dtype = input.flatten(), weight.dtype
    if max_norm is not None:
        embedding(ids, weight, padding_idx, max_norm, norm_type)
    table = weight.to(max(dtype, float32))
    rows = embedding(ids, table, padding_idx, scale_grad_by_freq=scale_grad_by_freq)
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.reshape(-1, 1)
    if padding_idx is not None:
        bags = bags.masked_fill(ids == padding_idx % len(weight), count)
    # What belongs to no bag goes into one more, which is dropped.
    totals = rows.new_zeros(count + 1, weight.shape[1])
    if mode == "max":
        index = bags.unsqueeze(1).expand(rows.shape)
        totals = totals.scatter_reduce(0, index, rows, "amax", include_self=False)
    else:
        totals = totals.index_add(0, bags, rows)
    if mode == "mean":
        totals = totals / _tally(bags, count + 1).clamp(min=1).unsqueeze(1)
    return totals[:count].to(dtype).clone()


def _bags(ids: Tensor, offsets: Tensor | None, has_end: bool) -> tuple[Tensor, int]:
    """The bag of each id, in one line, and the number of bags."""
    if ids.array.ndim == 2 and offsets is None:
        count = len(ids)
        return wrap(dispatch.arange(ids.numel(), ids.device)) // max(ids.shape[1], 1), count
    if ids.array.ndim != 1 or offsets is None or offsets.array.ndim != 1:
        found = None if offsets is None else offsets.shape
        raise ValueError(
            f"expected ids (bags, size), or a line of ids and offsets, but got {ids.shape}, {found}"
        )
    starts = wrap(checked_indices("offset", offsets, len(ids) + 1))
    if len(starts) < has_end or starts[:1].any() or (starts[1:] < starts[:-1]).any():
        raise ValueError(f"offsets must start at 0 and never fall, but got {starts.tolist()}")
    return _tally(starts[1:], len(ids) + 1).cumsum(0)[:-1], len(starts) - has_end


def _tally(values: Tensor, size: int) -> Tensor:
    """How often each number below `size` occurs."""
    return added_at(values.new_ones(values.shape), (values.array,), (size,), None)
