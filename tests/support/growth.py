"""Measures of work that need no clock."""

import sys
import tracemalloc

import numpy as np
import pytest

from tinynet import dispatch


def python_calls(function):
    """How many functions, Python's and C's, run during ``function()``."""
    count = 0

    def note(frame, event, argument):
        nonlocal count
        count += event in ("call", "c_call")

    sys.setprofile(note)
    try:
        function()
    finally:
        sys.setprofile(None)
    return count


def lines_run(work):
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += event == "line"
        return trace

    outer = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(outer)
    return count


def growth(prepare, size=30):
    """How many times more lines ``prepare(n)()`` runs at ten times `size` than at `size`."""
    prepare(size)()  # imports and caches are paid for once
    return lines_run(prepare(10 * size)) / lines_run(prepare(size))


def bytes_written(function):
    """The size of all that the primitives return during ``function()``."""
    total = 0

    def counted(primitive):
        def call(*args, **kwargs):
            nonlocal total
            result = primitive(*args, **kwargs)
            total += result.nbytes if isinstance(result, np.ndarray) else 0
            return result

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in set(dispatch.__all__) - {"Window", "transfer"}:
            patch.setattr(dispatch, name, counted(getattr(dispatch, name)))
        function()
    return total


def peak_bytes(function):
    """The most memory that ``function()`` holds at one time."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
