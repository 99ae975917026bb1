"""A search along a line for a point that meets the strong Wolfe conditions.

It first goes further and further until a minimum must lie between two points, and then narrows
that bracket. Each new point is the minimum of a cubic through two earlier ones.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from tinynet.core.dtypes import Array

_DECREASE = 1e-4  # the loss must fall by this share of what the first slope promises
_FLATNESS = 0.9  # and the slope must shrink to this share of the first
_MARGIN = 0.1  # of the bracket: points nearer its ends barely narrow it


class Point(NamedTuple):
    length: float  # how far along the line it is
    loss: float
    slope: float  # along the line
    gradient: Array


def strong_wolfe(
    trial: Callable[[float], Point], start: Point, length: float, tries: int, resolution: float
) -> Point:
    """The best point found by trying `length` and at most `tries` more, `resolution` apart."""

    def is_too_high(point: Point) -> bool:
        return not point.loss <= start.loss + _DECREASE * point.length * start.slope  # or NaN

    def is_flat(point: Point) -> bool:
        return abs(point.slope) <= -_FLATNESS * start.slope

    last, point = start, trial(length)
    for used in range(tries):
        if is_too_high(point) or (used > 1 and point.loss >= last.loss):
            break
        if is_flat(point):
            return point
        if point.slope >= 0:
            break
        nearest = point.length + 0.01 * (point.length - last.length)
        last, point = point, trial(_cubic_minimum(last, point, nearest, 10 * point.length))
    else:
        return point if point.loss < start.loss else start

    low, high = (point, last) if point.loss < last.loss else (last, point)
    was_near_an_end = False
    for _ in range(used, tries):
        left, right = sorted([low.length, high.length])
        if right - left <= resolution:
            break
        length, margin = _cubic_minimum(low, high, left, right), _MARGIN * (right - left)
        is_near_an_end = min(length - left, right - length) < margin
        if is_near_an_end and (was_near_an_end or length in (left, right)):
            length, is_near_an_end = min(max(length, left + margin), right - margin), False
        point, was_near_an_end = trial(length), is_near_an_end
        if is_too_high(point) or point.loss >= low.loss:
            low, high = (point, low) if point.loss < low.loss else (low, point)
        elif is_flat(point):
            return point
        elif point.slope * (high.length - low.length) >= 0:
            low, high = point, low
        else:
            low = point
    return low


def _cubic_minimum(a: Point, b: Point, least: float, most: float) -> float:
    """Where the cubic with the losses and slopes of `a` and `b` is lowest, within the bounds."""
    a, b = (a, b) if a.length <= b.length else (b, a)
    span = b.length - a.length
    bend = a.slope + b.slope - 3 * (b.loss - a.loss) / span if span else math.nan
    discriminant = bend * bend - a.slope * b.slope
    if not 0 <= discriminant < math.inf:
        return (least + most) / 2
    root = math.sqrt(discriminant)
    divisor = b.slope - a.slope + 2 * root
    if divisor == 0:  # a straight line
        return most if b.slope < 0 else least
    return min(max(b.length - span * (b.slope + root - bend) / divisor, least), most)
