"""Looking up rows of a table."""

from tinynet.autograd import op, record
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.indexing import gathered
from tinynet.ops.places import checked_indices


@op(F=True)
def embedding(
    input: Tensor, weight: Tensor, padding_idx: int | None = None, *, skip_index: int | None = None
) -> Tensor:
    """The row of `weight` for each id in `input`.

    Row `padding_idx` gets no gradient. An id equal to `skip_index` gives a row of zeros.

    >>> table = tn.tensor([[1.0, 2.0], [3.0, 4.0]])
    >>> F.embedding(tn.tensor([1, -1]), table, skip_index=-1).tolist()
    [[3.0, 4.0], [0.0, 0.0]]
    """
    if weight.array.ndim != 2:
        raise ValueError(f"weight must be (ids, features), but has shape {weight.shape}")
    size, features = weight.array.shape
    ids = wrap(checked_indices("id", input, size, skip_index)[..., None])
    known = ids if skip_index is None else ids.masked_fill(ids == skip_index, 0)
    rows = gathered(weight, (known.array, input.ndim), (*input.array.shape, features))
    if padding_idx is not None:
        if not -size <= padding_idx < size:
            raise IndexError(f"padding_idx {padding_idx} is out of range for {size} rows")
        is_padding = ids == padding_idx % size
        rows = record(
            "embedding", rows.array, (rows,), lambda grad: grad.masked_fill(is_padding, 0)
        )
    return rows if skip_index is None else rows.masked_fill(ids == skip_index, 0)
