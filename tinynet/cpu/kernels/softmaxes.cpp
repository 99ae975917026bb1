// Softmax and cross-entropy, along dense rows.
#include <tuple>

#include "rows.h"
#include "vector_math.h"

namespace {

// Writes exp(x - peak), for the row's largest value, and returns the peak and the sum.
template <class T>
INLINE std::pair<T, double> exponentiate(const T* x, Index width, T* y) {
  auto larger = [](auto a, auto b) { return a > b ? a : b; };
  Vec<T> peaks = splat<T>(-INFINITY);
  for_vectors<T>(width, [&](Index i, Index n) INLINE_LAMBDA {
    peaks = larger(first_lanes(load(x + i, n), n, peaks), peaks);
  });
  const T peak = fold(peaks, larger);
  return {peak, sum_row<T>(width, [&](Index i, Index n) INLINE_LAMBDA {
            const Vec<T> power = exp_or_zero(load(x + i, n) - peak);
            store(y + i, power, n);
            return power;
          })};
}

void softmax(const Array& input, Index width, bool log, const Array& output) {
  for_type(input, input.size, [&]<class T>() {
    for_rows(input.size, width, 1.5, [&](Index offset) {
      const T* x = read<T>(input) + offset;
      T* y = write<T>(output) + offset;
      const auto found = exponentiate(x, width, y);
      const T peak = found.first, factor = log ? std::log(found.second) : 1 / found.second;
      map_row(y, width, [&](Index i, Index n) INLINE_LAMBDA {
        return log ? load(x + i, n) - peak - factor : load(y + i, n) * factor;
      });
    });
  });
}

void softmax_backward(const Array& upstream, const Array& output, Index width, bool log,
                      const Array& result) {
  for_type(output, output.size, [&]<class T>() {
    for_rows(output.size, width, 1, [&](Index offset) {
      const T *dy = read<T>(upstream) + offset, *y = read<T>(output) + offset;
      const T total = sum_row<T>(width, [&](Index i, Index n) INLINE_LAMBDA {
        return log ? load(dy + i, n) : load(dy + i, n) * load(y + i, n);
      });
      map_row(write<T>(result) + offset, width, [&](Index i, Index n) INLINE_LAMBDA {
        const Vec<T> gradient = load(dy + i, n), value = load(y + i, n);
        return log ? gradient - exp_or_zero(value) * total : value * (gradient - total);
      });
    });
  });
}

void cross_entropy(const Array& logits, const Array& targets, Index ignored, bool mean,
                   const Array& result, const Array& gradient) {
  for_type(logits, logits.size, [&]<class T>() {
    const Index rows = logits.shape(0), width = logits.shape(1), *labels = read<Index>(targets);
    const double count = mean ? rows - std::count(labels, labels + rows, ignored) : 1;
    Scratch<double> losses(rows);
    Scratch<T> peaks(rows);
    // Two loops, so that the processor overlaps short rows in each.
    parallel_runs(rows, 40 + 1.5 * width, [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) {
        const T* x = read<T>(logits) + row * width;
        std::tie(peaks[row], losses[row]) =
            exponentiate(x, width, write<T>(gradient) + row * width);
      }
      for (Index row = begin; row < end; ++row) {
        const Index label = labels[row];
        const double total = std::exchange(losses[row], 0);
        T* dx = write<T>(gradient) + row * width;
        if (label == ignored || label < 0 || label >= width) {
          std::fill_n(dx, width, 0);
          continue;
        }
        const T share = 1 / (total * count), chosen = (dx[label] - total) / (total * count);
        map_row(dx, width,
                [&](Index i, Index n) INLINE_LAMBDA { return flushed(load(dx + i, n) * share); });
        dx[label] = chosen;
        losses[row] = std::log(total) - (read<T>(logits)[row * width + label] - peaks[row]);
      }
    });
    double loss = 0;
    for (Index row = 0; row < rows; ++row) loss += losses[row];
    *write<T>(result) = loss / count;
  });
}

}  // namespace

void define_softmaxes(nb::module_& module) {
  define(module, "softmax", softmax);
  define(module, "softmax_backward", softmax_backward);
  define(module, "cross_entropy", cross_entropy);
}
