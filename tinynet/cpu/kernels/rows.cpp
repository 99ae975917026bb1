// Kernels that treat each row of a dense array on its own: softmax, cross-entropy and LayerNorm.
#include "runtime.h"
#include "vector_math.h"

namespace {

// Calls visit(offset) for the start of each row.
void for_rows(Index size, Index width, double cycles_each, auto visit) {
  parallel_runs(size / width, 40 + width * cycles_each, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) visit(row * width);
  });
}

template <class T>
INLINE void map_row(T* y, Index width, auto value) {
  for_vectors<T>(width, [&](Index i, Index n) INLINE_LAMBDA { store(y + i, value(i, n), n); });
}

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
            const Vec<T> power = vector_exp(load(x + i, n) - peak);
            store(y + i, power, n);
            return power;
          })};
}

void softmax(const Array& input, Index width, bool log, const Array& output) {
  for_type(input, [&]<class T>() {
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
  for_type(output, [&]<class T>() {
    for_rows(output.size, width, 1, [&](Index offset) {
      const T *dy = read<T>(upstream) + offset, *y = read<T>(output) + offset;
      const T total = sum_row<T>(width, [&](Index i, Index n) INLINE_LAMBDA {
        return log ? load(dy + i, n) : load(dy + i, n) * load(y + i, n);
      });
      map_row(write<T>(result) + offset, width, [&](Index i, Index n) INLINE_LAMBDA {
        const Vec<T> gradient = load(dy + i, n), value = load(y + i, n);
        return log ? gradient - vector_exp(value) * total : value * (gradient - total);
      });
    });
  });
}

double cross_entropy(const Array& logits, const Array& targets, Index ignored, bool mean,
                     const Array& gradient) {
  double loss = 0;
  for_type(logits, [&]<class T>() {
    const Index rows = logits.shape(0), width = logits.shape(1), *labels = read<Index>(targets);
    const double count = mean ? rows - std::count(labels, labels + rows, ignored) : 1;
    Scratch<double> losses(rows);
    for_rows(logits.size, width, 1.5, [&](Index offset) {
      const Index row = offset / width, label = labels[row];
      const T* x = read<T>(logits) + offset;
      T* dx = write<T>(gradient) + offset;
      losses[row] = 0;
      if (label == ignored || label < 0 || label >= width) return void(std::fill_n(dx, width, 0));
      const auto [peak, total] = exponentiate(x, width, dx);
      const T share = 1 / (total * count), chosen = (dx[label] - total) / (total * count);
      map_row(dx, width, [&](Index i, Index n) INLINE_LAMBDA { return load(dx + i, n) * share; });
      dx[label] = chosen;
      losses[row] = std::log(total) - (x[label] - peak);
    });
    for (Index row = 0; row < rows; ++row) loss += losses[row];
    loss /= count;
  });
  return loss;
}

// A row, less its mean, over its standard deviation.
template <class T>
struct Standardized {
  const T* x;
  T centre, shift, scale;  // the mean is centre + shift

  INLINE Standardized(const T* x, Index width, double eps) : x(x) {
    const double share = 1.0 / width;
    auto average = [&](auto term) INLINE_LAMBDA { return sum_row<T>(width, term) * share; };
    centre = x[0] + average([&](Index i, Index n) INLINE_LAMBDA { return load(x + i, n) - x[0]; });
    auto distance = [&](Index i, Index n) INLINE_LAMBDA { return load(x + i, n) - centre; };
    const double rest = average(distance);
    const double squares =
        average([&](Index i, Index n) INLINE_LAMBDA { return distance(i, n) * distance(i, n); });
    const double spread = std::max(squares - rest * rest, 0.0) + eps;
    shift = rest, scale = spread == 0 ? 0 : 1 / std::sqrt(spread);
  }
  INLINE Vec<T> operator()(Index i, Index n) const {
    return (load(x + i, n) - centre - shift) * scale;
  }
};

void layer_norm(const Array& input, const Array& weights, const Array& biases, double eps,
                const Array& output) {
  for_type(input, [&]<class T>() {
    const Index width = input.shape(1);
    const T *weight = read<T>(weights), *bias = read<T>(biases);
    for_rows(input.size, width, 0.7, [&](Index offset) {
      const Standardized<T> row(read<T>(input) + offset, width, eps);
      map_row(write<T>(output) + offset, width, [=](Index i, Index n) INLINE_LAMBDA {
        const Vec<T> scaled = weight ? row(i, n) * load(weight + i, n) : row(i, n);
        return bias ? scaled + load(bias + i, n) : scaled;
      });
    });
  });
}

// partials[part] receives dweight and dbias for each run of rows; the caller adds them up.
void layer_norm_backward(const Array& upstream, const Array& input, const Array& weights,
                         double eps, const Array& result, const Array& partials) {
  for_type(input, [&]<class T>() {
    const Index rows = input.shape(0), width = input.shape(1), parts = partials.shape(0);
    const T* weight = read<T>(weights);
    parallel_for(parts, rows * (80 + 1.5 * width), [&](Index part) {
      T *dweight = write<T>(partials) + 2 * part * width, *dbias = dweight + width;
      std::fill_n(dweight, 2 * width, 0);
      for (Index number = rows * part / parts; number < rows * (part + 1) / parts; ++number) {
        const T* dy = read<T>(upstream) + number * width;
        const Standardized<T> row(read<T>(input) + number * width, width, eps);
        auto inner = [=](Index i, Index n) INLINE_LAMBDA {
          return weight ? load(dy + i, n) * load(weight + i, n) : load(dy + i, n);
        };
        const T mean = sum_row<T>(width, inner) / width;
        const T slope = sum_row<T>(width, [=](Index i, Index n)
                                              INLINE_LAMBDA { return inner(i, n) * row(i, n); }) /
                        width;
        map_row(write<T>(result) + number * width, width, [=](Index i, Index n) INLINE_LAMBDA {
          const Vec<T> value = row(i, n), gradient = load(dy + i, n), scaled = inner(i, n);
          store(dweight + i, load(dweight + i, n) + gradient * value, n);
          store(dbias + i, load(dbias + i, n) + gradient, n);
          return (scaled - mean - value * slope) * row.scale;
        });
      }
    });
  });
}

}  // namespace

void define_rows(nb::module_& module) {
  define(module, "softmax", softmax);
  define(module, "softmax_backward", softmax_backward);
  define(module, "cross_entropy", cross_entropy);
  define(module, "layer_norm", layer_norm);
  define(module, "layer_norm_backward", layer_norm_backward);
}
