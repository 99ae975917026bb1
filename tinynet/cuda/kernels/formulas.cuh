// The loops of `map` and `reduce`. formulas.py prints a kernel that calls one with a formula, which
// takes the Offsets of an element. The result is the walks' array 0.

// clang-format off
#include "walks.cuh"
#include "scalar_functions.cuh"
// clang-format on

constexpr int BATCH = 4;  // elements that a thread reads before it waits for one

template <class Out, class Formula>
__device__ __forceinline__ void map_elements(const Walk& walk, int axes, int arrays, Out out,
                                             Formula formula) {
  const Index first = Index(blockIdx.x) * THREADS * BATCH + threadIdx.x;
  if (first >= walk.count) return;
  decltype(formula({})) values[BATCH];
  Index places[BATCH];
#pragma unroll
  for (int k = 0; k < BATCH; k++) {
    const Index i = first + k * THREADS;  // beyond the end, it does its first one again
    const Offsets at = locate(walk, axes, arrays, i < walk.count ? i : first);
    values[k] = formula(at), places[k] = at.of[0];
  }
#pragma unroll
  for (int k = 0; k < BATCH; k++) store(out, places[k], values[k]);
}

// A result's terms are dealt out to `parts` blocks, and in each to a team as team_reduce has it.
struct Split {
  Index team, spacing, parts, divisor;
};

// Each part leaves its own results, one after the other. Total is double or Index.
template <class Total, class Out, class Formula>
__device__ __forceinline__ void reduce_elements(const Walk& results, const Walk& terms, Split split,
                                                How how, int result_axes, int term_axes, int arrays,
                                                Out out, Formula formula) {
  const unsigned team = split.team, spacing = split.spacing, tiles = gridDim.x / split.parts;
  const unsigned member = threadIdx.x / spacing % team, part = blockIdx.x / tiles;
  const unsigned slot = threadIdx.x / (spacing * team) * spacing + threadIdx.x % spacing;
  const Index result = Index(blockIdx.x % tiles) * (THREADS / team) + slot;
  const bool is_real = result < results.count;
  const Offsets start = locate(results, result_axes, arrays, is_real ? result : 0);
  Total total = how == ADD ? 0 : how == MUL ? 1 : Total(formula(start));
  const Index count = is_real ? terms.count : 0, step = team * split.parts;
#pragma unroll BATCH
  for (Index i = part * team + member; i < count; i += step)
    total = combined<Total>(how, total, formula(locate(terms, term_axes, arrays, i, start)));
  total = team_reduce(total, team, spacing, [=](Total a, Total b) { return combined(how, a, b); });
  if (is_real && member == 0) store(out, part * results.count + start.of[0], total / split.divisor);
}
