// Running totals and extremes along the middle axis of a dense x[outer][length][inner].
#include <string_view>

#include "conversions.h"
#include "runtime.h"
#include "scalar_functions.h"

namespace {

struct ScanLines {
  Index outer, length, inner;
  bool reverse;
};

// advance(total, at, i) takes in a line's ith element, at that offset, and returns the result
// there.
template <class Result, class Total>
void scan_lines(ScanLines lines, Result* y, Total start, auto advance) {
  constexpr Index kStripWidth = 256, kInterleaved = 4;
  const Index outer = lines.outer, length = lines.length, inner = lines.inner;
  const Index first = lines.reverse ? (length - 1) * inner : 0;
  const Index step = lines.reverse ? -inner : inner;
  if (inner == 1)  // several lines at once, so that no step waits for the one before
    return parallel_runs(ceil_div(outer, kInterleaved), 6.0 * length, [=](Index begin, Index end) {
      for (Index line = begin * kInterleaved; line < end * kInterleaved; line += kInterleaved) {
        Total totals[kInterleaved] = {start, start, start, start};
        const Index count = std::min(kInterleaved, outer - line);
        for (Index i = 0, at = line * length + first; i < length; ++i, at += step)
          UNROLL for (Index j = 0; j < kInterleaved; ++j) {
            if (j < count) y[at + j * length] = advance(totals[j], at + j * length, i);
          }
      }
    });
  const Index strips = ceil_div(inner, kStripWidth);
  const double cycles = length * (4 + 0.3 * std::min(inner, kStripWidth));
  parallel_runs(outer * strips, cycles, [=](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) {
      const Index column = task % strips * kStripWidth;
      const Index width = std::min(kStripWidth, inner - column);
      Total totals[kStripWidth];
      std::fill_n(totals, width, start);
      Index at = task / strips * length * inner + column + first;
      for (Index i = 0; i < length; ++i, at += step) VECTORIZE for (Index j = 0; j < width; ++j) {
          y[at + j] = advance(totals[j], at + j, i);
        }
    }
  });
}

template <class T>
void scan_extremes(ScanLines lines, const T* x, bool largest, T* y) {
  using Limits = std::numeric_limits<T>;
  constexpr T kHigh = Limits::has_infinity ? Limits::infinity() : Limits::max();
  constexpr T kLow = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  if (largest)
    return scan_lines(lines, y, kLow,
                      [=](T& best, Index at, Index) { return best = larger_of(best, x[at]); });
  scan_lines(lines, y, kHigh,
             [=](T& best, Index at, Index) { return best = smaller_of(best, x[at]); });
}

// Floats run in double. Integers are unsigned, so that they wrap around.
template <class T, class Total>
void scan_totals(ScanLines lines, const T* x, const T* factors, bool multiply, T* y) {
  if (multiply)
    return scan_lines(lines, y, Total(1),
                      [=](Total& total, Index at, Index) { return total *= x[at]; });
  if constexpr (std::is_floating_point_v<T>) {
    auto advance = [=](Total& total, Index at, Index i) {
      return total = i && factors[at] != 0 ? total * factors[at] + x[at] : x[at];
    };
    if (factors) return scan_lines(lines, y, Total(0), advance);
  }
  scan_lines(lines, y, Total(0), [=](Total& total, Index at, Index) { return total += x[at]; });
}

void scan(const char* name, const Array& x, const Array& factors, Index length, Index inner,
          bool reverse, const Array& y) {
  const Unlocked unlocked(x.size);
  const std::string_view kind = name;
  const ScanLines lines{x.size / (length * inner), length, inner, reverse};
  auto run = [&]<class T, class Term, class Total>(T, Term, Total) {
    if (kind == "max" || kind == "min")
      return scan_extremes(lines, read<T>(x), kind == "max", write<T>(y));
    scan_totals<Term, Total>(lines, read<Term>(x), factors ? read<Term>(factors) : nullptr,
                             kind == "prod", write<Term>(y));
  };
  if (x.type == Type::kInt64) return run(int64_t(), uint64_t(), uint64_t());
  x.type == Type::kFloat ? run(float(), float(), double()) : run(double(), double(), double());
}

}  // namespace

void define_scans(nb::module_& module) { define(module, "scan", scan); }
