// Running sums and products along the middle axis of a dense x[outer][length][inner].
#include "conversions.h"
#include "runtime.h"

namespace {

// Floats run in double. Integers are unsigned, so that they wrap around.
template <class T, class Total>
void scan_lines(const T* x, T* y, Index outer, Index length, Index inner, bool reverse, Total start,
                auto join) {
  constexpr Index kStripWidth = 256, kInterleaved = 4;
  const Index first = reverse ? (length - 1) * inner : 0, step = reverse ? -inner : inner;
  if (inner == 1)  // several lines at once, so that no step waits for the one before
    return parallel_runs(ceil_div(outer, kInterleaved), 6.0 * length, [&](Index begin, Index end) {
      for (Index line = begin * kInterleaved; line < end * kInterleaved; line += kInterleaved) {
        Total totals[kInterleaved] = {start, start, start, start};
        const Index lines = std::min(kInterleaved, outer - line);
        for (Index i = 0, at = line * length + first; i < length; ++i, at += step)
          UNROLL for (Index j = 0; j < kInterleaved; ++j) {
            if (j < lines) y[at + j * length] = totals[j] = join(totals[j], x[at + j * length]);
          }
      }
    });
  const Index strips = ceil_div(inner, kStripWidth);
  const double cycles = length * (4 + 0.3 * std::min(inner, kStripWidth));
  parallel_runs(outer * strips, cycles, [&](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) {
      const Index column = task % strips * kStripWidth;
      const Index width = std::min(kStripWidth, inner - column);
      Total totals[kStripWidth];
      std::fill_n(totals, width, start);
      Index at = task / strips * length * inner + column + first;
      for (Index i = 0; i < length; ++i, at += step) VECTORIZE for (Index j = 0; j < width; ++j) {
          y[at + j] = totals[j] = join(totals[j], x[at + j]);
        }
    }
  });
}

void scan(const Array& x, Index length, Index inner, bool multiply, bool reverse, const Array& y) {
  const Unlocked unlocked(x.size);
  auto run = [&]<class T, class Total>(T, Total) {
    auto with = [&](Total start, auto join) {
      scan_lines(read<T>(x), write<T>(y), x.size / (length * inner), length, inner, reverse, start,
                 join);
    };
    multiply ? with(1, std::multiplies<Total>()) : with(0, std::plus<Total>());
  };
  if (x.type == Type::kInt64) return run(uint64_t(), uint64_t());
  x.type == Type::kFloat ? run(float(), double()) : run(double(), double());
}

}  // namespace

void define_scans(nb::module_& module) { define(module, "scan", scan); }
