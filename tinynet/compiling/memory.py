"""The memory of one replay, and the tensors over it that the caller gets."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from tinynet.compiling.records import Record
from tinynet.compiling.tape import Made, Ref, Tape, leaves
from tinynet.core.dtypes import Array, DType, Shape, uint8
from tinynet.core.tensor import Tensor, wrap

Layout = tuple[int, Shape, Shape, DType]  # in a piece of memory: an offset, a shape and strides


class _Loan(NamedTuple):
    """Marks the storage of gradients until someone reads ``.grad``, and so may keep them."""

    lender: object
    pieces: list[Any]


class Memory:
    """A call's memory is in *pieces*: the arena, each buffer that is handed out, and the inputs.

    Making a small net's gradients would take a fifth of its step. So if nobody has looked at those
    of the last call, they serve again.
    """

    def __init__(
        self, record: Record, tape: Tape, allocator: Callable[..., Any], view: Callable[..., Array]
    ) -> None:
        self._tape, self._view, self._lender = tape, view, object()
        handed = [step.args for step in tape.steps if step.hands_over]
        made = sorted(set(leaves(handed, Made)))
        used = {ref.buffer for step in tape.steps for ref in step.refs if tape.is_temporary(ref)}
        own = sorted(i for i in used if tape.buffers[i].source is None)
        self._places = {buffer: place for place, buffer in enumerate(own, 1)}
        self.first_input, self.made_count = len(own) + 1, len(made)

        pieces = {0: (allocator(tape.gpu), (tape.arena_size,), uint8)}
        for i in own:
            pieces[self._places[i]] = allocator(tape.buffers[i].gpu), (tape.buffers[i].size,), uint8
        recipes, sharers = [], dict[int, int]()
        alone = Counter(x.ref.buffer for x in made)
        for number, ref, storage in made:
            buffer, layout = tape.buffers[ref.buffer], None
            place = self._places.get(ref.buffer)
            if place and alone[ref.buffer] == 1 and _fills(ref, buffer.size):
                pieces[place] = pieces[place][0], ref.shape, ref.dtype
            else:
                place, layout = self.locate(ref)
            sharer = len(made) + buffer.source if buffer.kind == "input" else sharers.get(storage)
            sharers.setdefault(storage, number)
            recipes.append((number, buffer, place, layout, sharer))

        stores = [(record.assigned[x.address], x.value) for args in handed for x in args[0]]
        self._lent = self._lendable(stores, len(handed[0][0]), Counter(leaves(handed, Made)))
        self._renewed = [] if self._lent else record.gradient_owners(handed[0][0])
        self._lent_places = {self._places[x.ref.buffer] for _, x in self._lent}
        self._all = [(place, *piece) for place, piece in pieces.items()], recipes
        self._unlent = (
            [x for x in self._all[0] if x[0] not in self._lent_places],
            [x for x in recipes if x[2] not in self._lent_places],
        )

    def _lendable(self, stores: list[Any], early: int, uses: Counter[Made]) -> list[Any]:
        """Each parameter and its new gradient, if those can all be lent.

        They must be among the `early` stores, which come before Python sees anything, and share no
        memory with other results.
        """
        gradients = [(slot.holder, x) for slot, x in stores if slot.is_gradient]
        if any(slot.is_gradient for slot, _ in stores[early:]):
            return []
        if any(type(x) is not Made for _, x in gradients):
            return []
        others = uses - Counter({x for _, x in gradients})
        free = self._places.keys() - {x.ref.buffer for x in others}
        return gradients if all(x.ref.buffer in free for _, x in gradients) else []

    def locate(self, ref: Ref) -> tuple[int | None, Layout]:
        """Which piece holds `ref`, if any does, and where in that."""
        buffer, place, offset = self._tape.buffers[ref.buffer], None, ref.offset
        if buffer.kind == "input":
            place = self.first_input + buffer.source
        elif ref.buffer in self._places:
            place = self._places[ref.buffer]
        elif buffer.kind == "temporary":
            place, offset = 0, offset + buffer.source
        return place, (offset, ref.shape, ref.strides, ref.dtype)

    def take(self, inputs: list[Tensor]) -> tuple[list[Array], list[Tensor]]:
        """A call's pieces, and its tensors: the new ones by number, and then the inputs."""
        tensors: list[Any] = [None] * self.made_count
        loan = self._recall(tensors) if self._lent else None
        drop_gradients(self._renewed)  # first, so that their memory is free for the new ones
        pieces: list[Any] = loan.pieces.copy() if loan else [None] * self.first_input
        wanted, recipes = self._unlent if loan else self._all
        for place, empty, shape, dtype in wanted:
            pieces[place] = empty(shape, dtype)
        for x in inputs:
            pieces.append(x.array)
            tensors.append(x)
        for number, buffer, piece, layout, sharer in recipes:
            array = buffer.source if piece is None else pieces[piece]
            storage = buffer.storage if sharer is None else tensors[sharer]._storage
            tensors[number] = wrap(self._view(array, *layout) if layout else array, storage)
        if self._lent and not loan:
            lent = [pieces[i] if i in self._lent_places else None for i in range(self.first_input)]
            loan = _Loan(self._lender, lent)
            for _, made in self._lent:
                tensors[made.number]._storage.loan = loan
        return pieces, tensors

    def _recall(self, tensors: list[Any]) -> _Loan | None:
        """Take the gradients away. If all are still on loan from here, they go in `tensors`."""
        first = self._lent[0][0]._grad
        loan = None if first is None else first._storage.loan
        for parameter, (number, _, _) in self._lent:
            gradient = tensors[number] = parameter._grad
            parameter._grad = None
            if gradient is None or gradient._storage.loan is not loan:
                loan = None
        if loan is not None and loan.lender is self._lender:
            return loan
        tensors[:] = [None] * len(tensors)
        return None


def drop_gradients(parameters: list[Tensor]) -> None:
    for parameter in parameters:
        parameter._grad = None


def _fills(ref: Ref, size: int) -> bool:
    """Whether `ref` is all of `size` bytes, in row-major order."""
    spans = [math.prod(ref.shape[axis:]) * ref.dtype.itemsize for axis in range(len(ref.shape) + 1)]
    return ref.offset == 0 and spans == [size, *ref.strides]
