"""Functions of single elements: `map`, which runs any formula, and dropout."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tinynet import cpu
from tinynet.core import formulas, gpus
from tinynet.core.checks import broadcast_shape, check_floats
from tinynet.core.devices import is_array, namespace
from tinynet.core.dtypes import (
    TYPE_CACHES,
    Array,
    DType,
    bool_,
    checked_dtype,
    default_float,
    float16,
    float32,
    float64,
    int64,
    result_type,
)
from tinynet.core.layout import common_order, inverse, is_writable
from tinynet.cpu import library
from tinynet.cpu.signatures import MOST_SIGNATURES
from tinynet.dispatch.backends import backend, cuda_versions, kernel, portable_kernel
from tinynet.dispatch.programs import Program, Symbol, parsed
from tinynet.dispatch.scalar_functions import FUNCTIONS

Formula: TypeAlias = str | Program
Inputs: TypeAlias = tuple[Array | float, ...]


def map(
    formula: Formula, *inputs: Array | float, dtype: DType | None = None, out: Array | None = None
) -> Array:
    """`formula` of each element of `inputs`, in one pass. They broadcast, and may be numbers.

    `formula` is the name of a function in ``dispatch.scalar_functions.FUNCTIONS``, or an expression
    that calls those, in which the inputs are a, b, c and so on. A comparison gives 1 or 0.

    The result has the inputs' common type, or is bool if the formula ends in a comparison; `dtype`
    overrides that. float16 is computed in float32 and rounded once. The result lies in memory as
    the inputs do, or is written to `out`, which may be one of them.

    >>> x = np.array([1.0, 4.0])
    >>> dispatch.map("sqrt", x), dispatch.map("where(a > 2, a * b, 0)", x, 10)
    (array([1., 2.]), array([ 0., 40.]))
    """
    if out is not None:
        dtype = getattr(out, "dtype", None)
    plan = _plans.get((formula, dtype, library.type_signature(inputs)))  # spares a call
    plan = plan or planned(formula, dtype, inputs)
    if plan.number_range:
        _check_numbers(plan, inputs)
    result = plan.tuned(inputs, out)
    if result is NotImplemented and gpus.ndarray is not None:
        result = cuda_versions().map(plan.formula, inputs, out)
    if result is not NotImplemented:
        return result
    arrays = [x for x in inputs if is_array(x)]
    shape = broadcast_shape(arrays)
    if out is not None:
        _check_output(out, shape)
        arrays.append(out)
    return _map[backend("map", *arrays) if arrays else "portable"](plan, inputs, out)


class Plan(NamedTuple):
    """All that the types of a call's inputs decide."""

    program: Program
    computed: DType
    dtype: DType  # of the result
    number_range: tuple[int, int] | None  # what Python numbers must keep to, for integer results
    code: cpu.Code | None  # the program as the C++ interpreter reads it
    tuned: Callable[[Inputs, Array | None], Array]  # it may decline
    formula: formulas.Formula  # the program as it is printed for a GPU


_plans: dict[tuple[Formula, DType | None, object], Plan] = {}
TYPE_CACHES.append(_plans)


def planned(formula: Formula, dtype: DType | None, inputs: Inputs) -> Plan:
    key = formula, dtype, library.type_signature(inputs) or gpus.type_signature(inputs)
    plan = _plans.get(key)
    if plan is None:
        plan = _plan(formula, dtype, inputs)
        if len(_plans) >= MOST_SIGNATURES:
            _plans.clear()
        if key[2] is not None:
            _plans[key] = plan
    return plan


def _plan(formula: Formula, dtype: DType | None, inputs: Inputs) -> Plan:
    program = _checked_program(formula, inputs)
    operands = [x.item() if isinstance(x, np.generic) else x for x in inputs]
    functions = [FUNCTIONS[name] for name, _ in program.steps]
    common = result_type(*operands, *program.constants)
    if common.kind != "f" and any(function.gives == "float" for function in functions):
        common = default_float()
    for (name, _), function in zip(program.steps, functions, strict=True):
        if common.kind not in function.takes:
            raise TypeError(f"{name}: it is not defined for {common}")
    is_test = functions[-1].gives == "bool"
    result = checked_dtype((bool_ if is_test else common) if dtype is None else dtype)
    if any(isinstance(x, Symbol) for x in inputs):
        unused = formulas.Formula((), (), common, result)
        return Plan(program, common, result, None, None, _inliner(program, result), unused)

    numbers = [x for x in operands if isinstance(x, int | float)]
    has_floats = any(x.dtype.kind == "f" for x in operands if is_array(x))
    computed = _computed_type(common, result, is_test, has_floats)
    number_range = None
    if numbers and result.kind in "iu":
        number_range = np.iinfo(result).min, np.iinfo(result).max
    code = None
    if all(isinstance(x, np.ndarray | int | float) for x in inputs):
        code = cpu.compile(program.steps, len(inputs), program.constants, computed)
    tuned = _decline if code is None else cpu.map(code, result)
    on_gpu = formulas.Formula(program.steps, program.constants, computed, result)
    return Plan(program, computed, result, number_range, code, tuned, on_gpu)


def _checked_program(formula: Formula, inputs: Inputs) -> Program:
    for x in inputs:
        has_dtype = is_array(x) or isinstance(x, np.generic | Symbol)
        if not (x.dtype.kind in "biuf" if has_dtype else isinstance(x, int | float)):  # type: ignore[union-attr]
            found = getattr(x, "dtype", type(x).__name__)
            raise TypeError(f"map: expected real numbers or arrays of them, but got {found}")
    program = parsed(formula, len(inputs)) if isinstance(formula, str) else formula
    if not isinstance(program, Program) or program.input_count != len(inputs):
        raise TypeError(f"map: expected a formula of {len(inputs)} inputs, but got {formula!r}")
    return program


def _computed_type(common: DType, result: DType, is_test: bool, has_floats: bool) -> DType:
    """The one type that every step of a program works in."""
    if common.kind == "f":
        if result == float64 or (result.kind in "iu" and not has_floats):
            return float64
        if common == float16 and is_test:  # so that half(0.1) == 0.1
            return float16
        return max(common, float32)
    if common == bool_ and result.kind == "f":
        return max(result, float32)
    return common if common == np.uint64 or common == result == bool_ else int64


def _inliner(program: Program, dtype: DType) -> Callable[[Any, Any], Any]:
    """For inputs that are Symbols: the program's steps join the formula that is being traced."""

    def inline(inputs: Any, out: None) -> Symbol:
        def apply(name: str, *arguments: Any) -> Symbol:
            return Symbol(name, *arguments, dtype=dtype)

        return program.evaluate(apply, [*inputs, *program.constants])

    return inline


def _decline(inputs: Inputs, out: Array | None) -> Array:
    return NotImplemented


def _check_numbers(plan: Plan, inputs: Inputs) -> None:
    assert plan.number_range
    low, high = plan.number_range
    for x in inputs:
        if isinstance(x, int | float) and not low - 1 < x < high + 1:
            raise OverflowError(f"map: {x} is out of bounds for {plan.dtype}")


def _check_output(out: Array, shape: Sequence[int]) -> None:
    if not is_array(out):
        raise TypeError(f"map: out must be an array, but got {type(out).__name__}")
    if np.broadcast_shapes(shape, out.shape) != out.shape:
        raise ValueError(f"map: a result of shape {shape} cannot be written to {out.shape}")
    if not is_writable(out):
        raise ValueError("map: out must be writable, but is read-only or expanded")


def evaluated(plan: Plan, inputs: Sequence[Array | float], xp: Any) -> Array:
    """The program's values, one whole-array call for each step. They are not yet broadcast."""

    def typed(x: Any) -> Any:
        return x.astype(plan.computed, copy=False) if is_array(x) else plan.computed.type(x)

    def apply(name: str, *arguments: Any) -> Any:
        function = FUNCTIONS[name].portable
        if name == "copy":
            return arguments[0]
        if isinstance(function, str):
            return getattr(xp, function)(*[typed(x) for x in arguments])
        return function(xp, *[typed(x) for x in arguments])

    result = plan.program.evaluate(apply, [*inputs, *plan.program.constants])
    return result if is_array(result) else xp.full((), typed(result), plan.computed)


@portable_kernel
def _map(plan: Plan, inputs: Inputs, out: Array | None) -> Array:
    arrays = [x for x in inputs if is_array(x)]
    xp = namespace(next(iter(arrays), np.empty(0)) if out is None else out)
    if out is not None:
        values = evaluated(plan, inputs, xp)
        # CuPy's assignment does not allow for overlap.
        out[...] = values.copy() if xp.may_share_memory(values, out) else values
        return out
    # With the axes in memory order, a row-major result lies as the inputs do.
    shape = broadcast_shape(arrays)
    order = common_order(len(shape), tuple((x.shape, x.strides) for x in arrays))
    turned = [xp.broadcast_to(x, shape).transpose(order) if is_array(x) else x for x in inputs]
    values = xp.broadcast_to(evaluated(plan, turned, xp), [shape[axis] for axis in order])
    return values.astype(plan.dtype, order="C").transpose(inverse(order))


_DROPOUT_BITS = 24  # of each draw


def dropout(x: Array, p: float, key: int) -> Array:
    """x times a mask that is 0 with probability `p`, and otherwise 1 / (1 - p).

    The mask is a hash of the 64-bit `key` and each element's row-major index. So every backend
    draws the same one, and the backward pass draws it again rather than storing it.

    >>> np.unique(dispatch.dropout(np.ones(100), 0.5, key=7))
    array([0., 2.])
    """
    target = backend("dropout", x)
    check_floats("dropout", x)
    if not 0 <= p <= 1:
        raise ValueError(f"dropout: p must be between 0 and 1, but got {p}")
    scale = 1 / (1 - p) if p < 1 else 0.0
    return _dropout[target](x, round(p * 2**_DROPOUT_BITS), scale, key % 2**64)


@kernel(cpu.dropout)
def _dropout(x: Array, threshold: int, scale: float, key: int) -> Array:
    xp = namespace(x)
    index = xp.arange(x.size, dtype=np.uint64)
    low, high = index.astype(np.uint32), (index >> 32).astype(np.uint32)
    bits = _scramble(_scramble(low + key % 2**32) ^ (high + (key >> 32)))
    is_kept = (bits >> (32 - _DROPOUT_BITS)) >= threshold
    factors = is_kept.reshape(x.shape).astype(max(x.dtype, float32)) * scale
    return xp.asarray(x * factors).astype(x.dtype, copy=False)


def _scramble(bits: Array) -> Array:
    """The finishing step of MurmurHash3: every input bit flips half of the output bits."""
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    return bits ^ (bits >> 16)
