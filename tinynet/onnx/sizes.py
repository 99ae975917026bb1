"""Numbers that follow the free axes, and how the file can work them out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

import numpy as np

_FIRST_FEW = 12  # products and sums are sought only among this many sizes


@dataclass(frozen=True)
class Size:
    """An integer that differs between the traces. It is known by its value in each."""

    values: tuple[int, ...]


class Rule(NamedTuple):
    """``slope * kind(*sizes) + offset``"""

    kind: str
    sizes: tuple[Size, ...]
    slope: int = 1
    offset: int = 0


def rule_for(size: Size, known: Sequence[Size]) -> Rule | None:
    """The simplest rule that gives `size` in every trace, from sizes that tensors have."""
    if size in known:
        return Rule("Mul", (size,))
    wanted = np.array(size.values)
    for rule, values in _candidates(known):
        if len(set(values.tolist())) < 3:  # two values fix a line, so a third must test it
            continue
        low, high = values.argmin(), values.argmax()
        slope = (wanted[high] - wanted[low]) // (values[high] - values[low])
        offset = wanted[low] - slope * values[low]
        if (wanted == slope * values + offset).all():
            return rule._replace(slope=int(slope), offset=int(offset))
    return None


def _candidates(known: Sequence[Size]) -> Iterator[tuple[Rule, np.ndarray]]:
    for size in known:
        yield Rule("Mul", (size,)), np.array(size.values)
    for a, b in combinations(known[:_FIRST_FEW], 2):
        yield Rule("Add", (a, b)), np.add(a.values, b.values)
        yield Rule("Sub", (a, b)), np.subtract(a.values, b.values)
    for count in (2, 3):
        for sizes in combinations_with_replacement(known[:_FIRST_FEW], count):
            yield Rule("Mul", sizes), np.prod([size.values for size in sizes], 0)
