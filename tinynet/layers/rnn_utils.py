"""Padded and packed sequences, as ``nn.utils.rnn``."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinynet.core.dtypes import Array, int64
from tinynet.core.tensor import Tensor
from tinynet.ops.copying import cat
from tinynet.ops.creation import full
from tinynet.ops.importing import as_tensor

__all__ = [
    "PackedSequence", "pack_padded_sequence", "pack_sequence", "pad_packed_sequence",
    "pad_sequence", "unpack_sequence", "unpad_sequence",
]  # fmt: skip


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Fields):
    """Sequences of unequal lengths without their padding, which a recurrent layer takes and gives.

    `data` has the first step of every sequence, longest first, then the second step of those that
    have one, and so on. `batch_sizes`, on the CPU, counts the rows of each step. `sorted_indices`
    lists the sequences from longest to shortest and `unsorted_indices` undoes that; both are None
    if they came in that order.

    >>> packed = nn.utils.rnn.PackedSequence(tn.tensor([1, 4, 2, 3]), tn.tensor([2, 1, 1]))
    >>> nn.utils.rnn.unpack_sequence(packed)
    [tensor([1, 2, 3]), tensor([4])]
    """

    def __new__(
        cls,
        data: Tensor,
        batch_sizes: Tensor,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> "PackedSequence":
        if unsorted_indices is None and sorted_indices is not None:
            unsorted_indices = sorted_indices.argsort()
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> "PackedSequence":
        """The same sequences, with ``data.to(...)`` for their data.

        >>> nn.utils.rnn.pack_sequence([tn.ones(2)]).to(tn.float64).data.dtype
        dtype('float64')
        """
        data = self.data.to(*args, **kwargs)
        orders = [None if order is None else order.to(data.device) for order in self[2:]]
        return PackedSequence(data, self.batch_sizes, *orders)


def pad_sequence(
    sequences: Tensor | Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack tensors of shape (length, ...) as (longest, batch, ...), or with the batch first.

    >>> nn.utils.rnn.pad_sequence([tn.tensor([1, 2, 3]), tn.tensor([4])], batch_first=True).tolist()
    [[1, 2, 3], [4, 0, 0]]
    """
    sequences = _checked_sequences("pad_sequence", sequences)
    if padding_side not in ("left", "right"):
        raise ValueError(f"pad_sequence: padding_side is 'left' or 'right', not {padding_side!r}")
    lengths = np.array([len(x) for x in sequences])
    steps = np.arange(lengths.max())
    is_real = (steps if padding_side == "right" else steps[::-1]) < lengths[:, None]
    rows = np.where(is_real, is_real.cumsum().reshape(is_real.shape) - 1, -1)
    return _padded(cat(sequences), rows if batch_first else rows.T, padding_value)


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False
) -> list[Tensor]:
    """Undo :func:`pad_sequence`: a list of the sequences, each cut to its length.

    >>> nn.utils.rnn.unpad_sequence(tn.tensor([[1, 2, 3], [4, 0, 0]]), [3, 1], batch_first=True)
    [tensor([1, 2, 3]), tensor([4])]
    """
    counts = _checked_lengths("unpad_sequence", padded_sequences, lengths, batch_first, least=0)
    sequences = padded_sequences.unbind(0 if batch_first else 1)
    return [x[:count] for x, count in zip(sequences, counts.tolist(), strict=True)]


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Drop the padding of `input`, which is (longest, batch, ...) or has the batch first.

    The longest sequence must come first, and so on, unless `enforce_sorted` is False.

    >>> padded = tn.tensor([[1, 2, 3], [4, 0, 0]])
    >>> packed = nn.utils.rnn.pack_padded_sequence(padded, [3, 1], batch_first=True)
    >>> packed.data, packed.batch_sizes
    (tensor([1, 4, 2, 3]), tensor([2, 1, 1]))
    """
    counts = _checked_lengths("pack_padded_sequence", input, lengths, batch_first, least=1)
    if enforce_sorted and (counts[1:] > counts[:-1]).any():
        raise ValueError(
            f"pack_padded_sequence: the lengths must not grow, but are {counts.tolist()}. "
            "Pass enforce_sorted=False to have them sorted."
        )
    order = np.argsort(-counts, kind="stable")
    is_real = np.arange(counts.max())[:, None] < counts[order]
    steps, ranks = is_real.nonzero()
    index = [as_tensor(positions, device=input.device) for positions in (steps, order[ranks])]
    data = input[index[1], index[0]] if batch_first else input[index[0], index[1]]
    sorted_indices = None if enforce_sorted else as_tensor(order, device=input.device)
    return PackedSequence(data, as_tensor(is_real.sum(1), device="cpu"), sorted_indices)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Undo :func:`pack_padded_sequence`: the padded batch in its first order, and the lengths.

    It is padded to `total_length`, or else to the longest sequence.

    >>> packed = nn.utils.rnn.pack_sequence([tn.tensor([1, 2, 3]), tn.tensor([4])])
    >>> padded, lengths = nn.utils.rnn.pad_packed_sequence(packed, batch_first=True)
    >>> padded.tolist(), lengths
    ([[1, 2, 3], [4, 0, 0]], tensor([3, 1]))
    """
    if not isinstance(sequence, PackedSequence):
        found = type(sequence).__name__
        raise TypeError(f"pad_packed_sequence: expected a PackedSequence, but got {found}")
    sizes = sequence.batch_sizes.cpu().numpy()
    if sizes.sum() != len(sequence.data):
        raise ValueError(
            f"pad_packed_sequence: batch_sizes count {sizes.sum()} rows, "
            f"but the data has {len(sequence.data)}"
        )
    if total_length is not None and total_length < len(sizes):
        raise ValueError(
            f"pad_packed_sequence: total_length must be at least the longest length, {len(sizes)}, "
            f"but is {total_length}"
        )
    sizes = np.pad(sizes, (0, (total_length or len(sizes)) - len(sizes)))
    ranks = np.arange(sizes[0])
    if sequence.unsorted_indices is not None:
        ranks = sequence.unsorted_indices.cpu().numpy()
    is_real = ranks < sizes[:, None]
    rows = np.where(is_real, (sizes.cumsum() - sizes)[:, None] + ranks, -1)
    padded = _padded(sequence.data, rows.T if batch_first else rows, padding_value)
    return padded, as_tensor(is_real.sum(0), device="cpu")


def pack_sequence(sequences: Iterable[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack tensors of shape (length, ...), longest first unless `enforce_sorted` is False.

    >>> nn.utils.rnn.pack_sequence([tn.tensor([1, 2, 3]), tn.tensor([4])]).data
    tensor([1, 4, 2, 3])
    """
    listed = _checked_sequences("pack_sequence", sequences)
    lengths = [len(x) for x in listed]
    return pack_padded_sequence(pad_sequence(listed), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """Undo :func:`pack_sequence`.

    >>> packed = nn.utils.rnn.pack_sequence([tn.tensor([4]), tn.tensor([1, 2])], False)
    >>> nn.utils.rnn.unpack_sequence(packed)
    [tensor([4]), tensor([1, 2])]
    """
    padded, lengths = pad_packed_sequence(packed_sequences, batch_first=True)
    return unpad_sequence(padded, lengths, batch_first=True)


def _padded(data: Tensor, rows: Array, value: float) -> Tensor:
    """The rows of `data` that a table lists, with `value` where it has -1."""
    filler = full((1, *data.shape[1:]), value, dtype=data.dtype, device=data.device)
    return cat([data, filler])[as_tensor(np.ascontiguousarray(rows), device=data.device)]


def _checked_sequences(name: str, sequences: Tensor | Iterable[Tensor]) -> list[Tensor]:
    listed = list(sequences)
    for x in listed:
        if not isinstance(x, Tensor):
            raise TypeError(
                f"{name}: each sequence must be a Tensor, but got {type(x).__name__}. "
                "Convert it with tn.tensor(...)."
            )
    if len({x.shape[1:] for x in listed}) != 1 or not all(x.ndim for x in listed):
        raise ValueError(
            f"{name}: expected one or more tensors that differ only in their first axis, "
            f"but got shapes {list(dict.fromkeys(x.shape for x in listed))}"
        )
    return listed


def _checked_lengths(
    name: str, padded: Tensor, lengths: Tensor | Sequence[int], batch_first: bool, least: int
) -> Array:
    if not isinstance(padded, Tensor):
        raise TypeError(f"{name}: expected a Tensor, but got {type(padded).__name__}")
    if padded.ndim < 2:
        raise ValueError(f"{name}: expected axes for time and batch, but got shape {padded.shape}")
    batch, longest = padded.shape[:2] if batch_first else padded.shape[1::-1]
    counts = as_tensor(lengths, device="cpu").detach().numpy()
    if counts.shape != (batch,) or not batch:
        raise ValueError(
            f"{name}: with batch_first={batch_first}, shape {padded.shape} holds {batch} "
            f"sequences, but the lengths have shape {counts.shape}"
        )
    if not ((counts >= least) & (counts <= longest) & (counts % 1 == 0)).all():
        raise ValueError(
            f"{name}: each length must be a whole number from {least} to {longest}, "
            f"but they are {counts.tolist()}"
        )
    return counts.astype(int64)
