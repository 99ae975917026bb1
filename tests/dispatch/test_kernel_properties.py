"""Every tuned kernel against its portable one, on random calls and on spoiled ones.

KERNEL_EXAMPLES sets the number of calls for each function.
"""

import os
import re

import attention_calls  # noqa: F401 - these modules add to CALLS
import numpy as np
import pytest
import recurrent_calls  # noqa: F401
import resampling_calls  # noqa: F401
from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st
from kernel_calls import CALLS, calls

from tinynet import dispatch
from tinynet.core import gpus
from tinynet.core.windows import Window
from tinynet.cpu import library

EXAMPLES = int(os.environ.get("KERNEL_EXAMPLES", 60))
TUNED = [name for name in library.available() if name != "portable"]
REFUSALS = (TypeError, ValueError, IndexError)
# As a share of the largest value. Sums are taken in another order, or in a wider type.
TOLERANCES = {"float16": 2**-9, "float32": 2e-5, "float64": 1e-12}

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    verbosity=Verbosity.quiet,  # compare() describes the call
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
    report_multiple_bugs=False,
)


def owner(array):
    return array if not isinstance(array.base, np.ndarray) else owner(array.base)


def replica(value, buffers):
    """`value` over fresh memory, with the same strides, offsets and overlaps."""
    if isinstance(value, list):
        return [replica(item, buffers) for item in value]
    if not isinstance(value, np.ndarray) or value.dtype == object or not value.size:
        return value
    base = owner(value)
    if id(base) not in buffers:
        buffers[id(base)] = base.ravel("K").view(np.uint8).copy()
    if id(value) not in buffers or value is base:
        memory, offset = buffers[id(base)], value.ctypes.data - base.ctypes.data
        array = np.ndarray(value.shape, value.dtype, memory, offset, value.strides)
        array.flags.writeable = value.flags.writeable
        if value is base:
            return array
        buffers[id(value)] = array
    return buffers[id(value)]


def arrays_in(value):
    if isinstance(value, list | tuple):
        return [array for item in value for array in arrays_in(item)]
    return [np.asarray(value)] if isinstance(value, np.ndarray | np.generic) else []


def invoke(name, arguments):
    if "inputs" not in arguments:
        return getattr(dispatch, name)(**arguments)
    keys = list(arguments)
    leading = [arguments[key] for key in keys[: keys.index("inputs")]]
    named = {key: arguments[key] for key in keys[keys.index("inputs") + 1 :]}
    return getattr(dispatch, name)(*leading, *arguments["inputs"], **named)


def run(kernels, name, arguments):
    """The error that the call raises, or else its results and its arguments afterwards."""
    default, buffers = library.instruction_set, {}
    own = {key: replica(value, buffers) for key, value in arguments.items()}
    inputs = [a for a in arrays_in(list(own.values())) if a.dtype != object and a.size]
    before = [owner(array).copy() for array in inputs]
    library.use(kernels)
    try:
        with np.errstate(all="ignore"):
            result = invoke(name, own)
    except Exception as error:
        for array, old in zip(inputs, before, strict=True):
            assert owner(array).tobytes() == old.tobytes(), f"wrote, and then raised {error!r}"
        return error
    finally:
        library.use(default)
    results = [array.copy() for array in arrays_in(result) + inputs]
    for array, old in zip(inputs, before, strict=True):  # nothing is written between elements
        if array.flags.writeable:
            offset = array.ctypes.data - owner(array).ctypes.data
            array[...] = np.ndarray(array.shape, array.dtype, old, offset, array.strides)
    for array, old in zip(inputs, before, strict=True):
        assert owner(array).tobytes() == old.tobytes(), "wrote outside its arguments"
    return results


def assert_alike(found, expected, arguments):
    types = [a.dtype.name for a in arrays_in(list(arguments.values())) if a.dtype.kind == "f"]
    assert len(found) == len(expected)
    for a, b in zip(found, expected, strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        if b.dtype.kind == "f":
            # A float64 result may still come from float32 arithmetic on narrower inputs.
            wide = "float64" if set(types) <= {"float64"} else "float32"
            tolerance = max(TOLERANCES.get(b.dtype.name, 0), TOLERANCES[wide])
            largest = float(np.abs(b[np.isfinite(b)]).max(initial=1))
            np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * largest)
        elif b.dtype == np.int8 and types:  # a value at one half may round either way
            np.testing.assert_allclose(a.astype(int), b, rtol=0, atol=1)
            assert (a != b).sum() <= 1 + b.size // 100
        else:
            np.testing.assert_array_equal(a, b)


def describe(value):
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{value.shape} with strides {value.strides}"
    if isinstance(value, dict):
        return "\n".join(f"  {key} = {describe(item)}" for key, item in value.items())
    return repr([describe(item) for item in value] if isinstance(value, list) else value)


def compare(name, arguments, may_refuse=False):
    """The portable kernels' outcome, once every tuned set has been seen to have the same."""
    kernels = "portable"
    try:
        expected = run(kernels, name, arguments)
        for kernels in TUNED:
            found = run(kernels, name, arguments)
            if may_refuse and isinstance(found, REFUSALS):
                continue
            failed = [isinstance(outcome, Exception) for outcome in (found, expected)]
            assert failed[0] == failed[1], f"only one raised {found if failed[0] else expected!r}"
            if not failed[0]:
                assert_alike(found, expected, arguments)
    except AssertionError as error:
        raise AssertionError(f"{kernels} {name}:\n{describe(arguments)}\n{error}") from None
    return expected


def test_every_dispatch_function_has_a_random_call():
    without_tuned_versions = {"Window", "arange", "choose", "empty", "lapack", "transfer"}
    assert set(CALLS) == set(dispatch.__all__) - without_tuned_versions


@pytest.mark.skipif(not TUNED, reason="the kernels are not compiled")
@pytest.mark.parametrize("name", CALLS)
@settings(seeded, max_examples=EXAMPLES)
@given(data=st.data())
def test_tuned_kernels_match_the_portable_ones(name, data):
    outcome = compare(name, data.draw(calls(name)))
    if isinstance(outcome, Exception) and name != "check_range":
        raise outcome


def spoiled(value):
    """Things that a caller might pass in place of `value`."""
    if isinstance(value, np.ndarray):
        yield from (None, 1.0, value.tolist() if value.size < 99 else [], value[None])
        yield from (np.zeros((), value.dtype), np.zeros(0, value.dtype))
        for axis in range(value.ndim):
            yield np.concatenate([value, value], axis)
            yield value[(slice(None),) * axis + (slice(1, None),)]
        for dtype in ("f2", "f4", "f8", "i1", "i4", "i8", "c8", value.dtype.newbyteorder()):
            yield (
                np.ones(value.shape, dtype)
                if value.dtype != dtype
                else np.ones(value.shape, object)
            )
        yield np.broadcast_to(value, value.shape)  # read-only
        if value.dtype.kind == "i":
            limits = np.iinfo(value.dtype)
            yield from (np.full_like(value, limits.min), np.full_like(value, limits.max - 1))
    elif isinstance(value, list):
        yield from (None, [], value[:-1])
        for i in {0, len(value) - 1} if value else ():
            yield from ([*value[:i], item, *value[i + 1 :]] for item in spoiled(value[i]))
    elif isinstance(value, Window):
        for field in Window._fields[:4]:
            for pair in ((0, 1), (1, -1), (2**31, 1), (1, 2**64), (1,)):
                yield value._replace(**{field: pair})
    elif isinstance(value, tuple):
        yield from (None, value[1:], (*value, 1), (-9,) * len(value), (*value[1:], 2**62))
    elif isinstance(value, float):  # 0 and huge ones are legal, and leave results to rounding
        yield from (None, "text", -1)
    elif not isinstance(value, bool | None):
        yield from (None, "text", -1, 0, 2**62, -(2**70))


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("name", CALLS)
@settings(seeded, max_examples=max(EXAMPLES // 12, 2))
@given(data=st.data())
def test_spoiled_arguments_are_refused_or_harmless(name, data):
    """Whatever one argument is, the call raises and changes nothing, or all kernels agree."""
    arguments = data.draw(calls(name, limit=200))
    for key, value in arguments.items():
        for wrong in spoiled(value):
            # C++ refuses some numbers that NumPy makes do with, such as those beyond 64 bits.
            compare(name, arguments | {key: wrong}, may_refuse=isinstance(value, int))
        if isinstance(value, np.ndarray):
            for kernels in library.available():
                assert isinstance(run(kernels, name, arguments | {key: "text"}), REFUSALS), key


def on_gpu(value, uploads):
    """`value` on the current GPU, with the same strides, offsets and overlaps."""
    xp = gpus.cupy()
    if isinstance(value, list):
        return [on_gpu(item, uploads) for item in value]
    if isinstance(value, str) and value == "cpu":
        return "cuda"
    if not isinstance(value, np.ndarray):
        return value
    if not value.size:
        return xp.asarray(value)
    base = owner(value)
    offset = value.ctypes.data - base.ctypes.data
    skipped = offset % value.itemsize  # a GPU has no misaligned arrays
    memory = uploads.setdefault((id(base),), xp.asarray(base.ravel("K").view(np.uint8)[skipped:]))
    start = memory.data + (offset - skipped)
    return uploads.setdefault(id(value), xp.ndarray(value.shape, value.dtype, start, value.strides))


def downloaded(value):
    if isinstance(value, list | tuple):
        return [downloaded(item) for item in value]
    return value.get() if hasattr(value, "get") else value


@pytest.mark.parametrize("name", CALLS)
@settings(seeded, max_examples=EXAMPLES // 2)
@given(data=st.data())
def test_a_gpu_matches_the_portable_kernels(gpu, full_size, name, data):
    arguments, uploads = data.draw(calls(name, 150_000 if full_size else 3000)), {}
    expected = run("portable", name, arguments)
    moved = {key: on_gpu(value, uploads) for key, value in arguments.items()}
    if isinstance(expected, Exception):
        with pytest.raises(type(expected), match=re.escape(str(expected))):
            invoke(name, moved)
        return
    results = arrays_in(downloaded(invoke(name, moved)))
    inputs = [array for array in arrays_in(downloaded([*moved.values()])) if array.size]
    try:
        assert_alike(results + inputs, expected, arguments)
    except AssertionError as error:
        raise AssertionError(f"{name}:\n{describe(arguments)}\n{error}") from None
