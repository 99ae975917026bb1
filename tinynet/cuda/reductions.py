"""Reductions. Long ones are cut into parts by their shape alone, so their bits repeat."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

from tinynet.core import gpus
from tinynet.core.dtypes import Array, DType, Shape, float64, int64
from tinynet.core.formulas import Formula
from tinynet.cuda import formulas
from tinynet.cuda.formulas import applying
from tinynet.cuda.launch import C_NAMES, MOST_PARTS, THREADS, Launcher, empty, struct, team_for
from tinynet.cuda.walks import Layouts, Walk, dense_steps, layouts_of, outermost_first

_COMBINES = {
    "sum": "ADD", "mean": "ADD", "prod": "MUL",
    "max": "MAXIMUM", "any": "MAXIMUM", "min": "MINIMUM", "all": "MINIMUM",
}  # fmt: skip
_FEW_TERMS, _MANY_TERMS = 8, 64  # for a thread: what is worth having it, and a second launch


class _Plan(NamedTuple):
    launcher: Launcher
    blocks: int
    walks: tuple[Any, ...]
    shape: Shape  # of what the launch leaves: the parts' results, or the whole ones
    dtype: DType
    rest: Formula | None  # which joins the parts
    terms: int


def reduce(
    kind: str, formula: Formula, inputs: tuple[Any, ...], axes: Shape, terms: int | None = None
) -> Array:
    """The result keeps `axes`, at size 1. It declines what `map` does."""
    plan = _planned(kind, formula, layouts_of(inputs), axes, terms)
    if plan is None:
        return NotImplemented
    launcher, blocks, walks, shape, dtype, rest, terms = plan
    if gpus.has_several and launcher.device != gpus.current():
        with gpus.using(launcher.device):
            return reduce(kind, formula, inputs, axes)
    out = empty(shape, dtype)
    launcher(blocks, *walks, out, *inputs, *formula.constants)
    return out if rest is None else reduce(kind, rest, (out,), (0,), terms)[0, ...]


def summed(parts: Array, dtype: DType) -> Array:
    """The sum over the first axis of a kernel's partial results, which are floats."""
    return reduce("sum", applying("copy", 1, parts.dtype, dtype), (parts,), (0,))[0, ...]


@lru_cache(maxsize=4096)
def _planned(
    kind: str, formula: Formula, layouts: Layouts, axes: Shape, count: int | None
) -> _Plan | None:
    """`count` is given where the inputs are parts, and says how many terms went into them."""
    if not (found := formulas.arrays_among(formula, layouts)):
        return None
    arrays, shape = found
    ndim, largest = len(shape), max(arrays, key=lambda x: math.prod(x.shape))
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    order = outermost_first(range(ndim), largest.steps(ndim))
    steps = [x.steps(ndim) for x in arrays]
    results = Walk(kept, order, [dense_steps(kept, range(ndim)), *steps])
    terms = Walk(shape, [axis for axis in order if axis in axes], [(0,) * ndim, *steps])
    if not (results.fits and terms.fits):
        return None
    innermost = [axis for axis in order if shape[axis] > 1][-1:]
    team, spacing, parts = _split(results.count, terms.count, set(innermost) <= set(axes))
    parts, count = 1 if count else parts, count or terms.count
    rest = None
    if parts > 1:
        rest = applying("copy", 1, _total_type(formula), formula.dtype)
        formula, kept = formula._replace(dtype=rest.computed), (parts, *kept)
    kernel = printed(
        kind, formula, formulas.types_among(formula, layouts), results.axes, terms.axes
    )
    split = struct("Split", (team, spacing, parts, count if kind == "mean" and not rest else 1))
    launcher, blocks = (
        formulas.compiled(kernel, largest.device),
        _tiles(results.count, team) * parts,
    )
    walks = results.packed(), terms.packed(), split
    return _Plan(launcher, blocks, walks, kept, formula.dtype, rest, count)


def _split(results: int, terms: int, are_terms_adjacent: bool) -> tuple[int, int, int]:
    """The team, its spacing and the parts. Neighbouring threads read neighbouring memory."""
    team = team_for(terms // _FEW_TERMS)
    if are_terms_adjacent:
        team, spacing = max(team, team_for(terms, 32)), 1
    else:
        # A narrow tile leaves more threads for each result, which may spare the second launch.
        across = 8 if terms <= _MANY_TERMS * THREADS // 8 and results < MOST_PARTS * 8 else 32
        team = min(team, THREADS // team_for(results, across))
        spacing = THREADS // team
    if terms <= team * _MANY_TERMS:
        return team, spacing, 1
    return team, spacing, min(terms // (team * _FEW_TERMS), -(-MOST_PARTS // _tiles(results, team)))


def _tiles(results: int, team: int) -> int:
    return -(-results * team // THREADS)


def _total_type(formula: Formula) -> DType:
    return float64 if formula.computed.kind == "f" else int64


def printed(
    kind: str,
    formula: Formula,
    types: list[DType | None],
    result_axes: int,
    term_axes: int,
    name: str = "reduce",
) -> str:
    loop = f"reduce_elements<{C_NAMES[_total_type(formula)]}>"
    call = f"{loop}(results, terms, split, {_COMBINES[kind]}, {result_axes}, {term_axes}"
    return formulas.printed(name, "Walk results, Walk terms, Split split", call, formula, types)
