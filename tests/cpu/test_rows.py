"""The kernels for plain rows, and for combining at indices, against NumPy."""

import itertools

import numpy as np
import pytest

from tinynet import dispatch

S = np.s_


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_rows_are_copied_and_filled_and_nothing_beside_them(kernels, dtype):
    for rows, width in [(3, 15), (3, 16), (700, 33), (2, 9001)]:
        x = np.arange(rows * (width + 2), dtype=dtype).reshape(rows, -1)[:, 2:]
        sources = [x, x[::-1], x[:, ::-1], x[:, :1], x[0], 7, True, 2.0**40]
        for source, window in itertools.product(sources, [S[:, 1:-1], S[::-1, -2:0:-1]]):
            found, wanted = np.full((2, rows, width + 2), -1, dtype)
            dispatch.map("copy", source, out=found[window])
            wanted[window] = source
            assert (found == wanted).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("width", [17, 31, 301, 1001])
def test_a_ragged_row_is_updated_in_place_once_and_nothing_beside_it(kernels, dtype, width):
    for operand in (np.arange(2 * width, dtype=dtype)[::-2], np.array([[1], [2], [3]], dtype), 5):
        found = np.arange(3 * (width + 2), dtype=dtype).reshape(3, -1)
        wanted, window = found.copy(), found[:, 1:-1]
        dispatch.map("2 * a + b", window, operand, out=window)
        wanted[:, 1:-1] = 2 * wanted[:, 1:-1] + operand
        assert (found == wanted).all()
        row, before = found[0, 1:-1], found[0, 1:-1].copy()
        dispatch.map("a + 1", row, out=row)
        assert (row == before + 1).all()


def test_a_copy_onto_overlapping_rows_reads_the_old_values(kernels):
    x = np.arange(100.0)
    dispatch.copy(x[::-1], out=x)
    dispatch.copy(x[:-1], out=x[1:])
    assert x.tolist() == [99, *range(99, 0, -1)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["mul", "maximum", "minimum"])
def test_scatter_combines_whole_rows_and_single_elements(kernels, name, dtype):
    random, ufunc = np.random.default_rng(0), getattr(np, name.replace("mul", "multiply"))
    values = random.normal(size=(9, 37)).astype(dtype)
    values[2, 5] = np.nan
    for rows in (random.integers(0, 4, (9, 1)), random.integers(0, 4, (9, 37))):
        found = random.normal(size=(4, 37)).astype(dtype)
        wanted = found.copy()
        dispatch.scatter(found, (rows, 1), values, combine=name)
        with np.errstate(invalid="ignore"):
            ufunc.at(wanted, (rows, np.arange(37)), values)
        np.testing.assert_array_equal(found, wanted)
