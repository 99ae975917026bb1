"""What a call costs, in lines of Python and in bytes, which no clock can disturb."""

import sys
import tracemalloc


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


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
