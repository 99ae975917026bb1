// LayerNorm, along dense rows.
#include "rows.h"

namespace {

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

void define_normalization(nb::module_& module) {
  define(module, "layer_norm", layer_norm);
  define(module, "layer_norm_backward", layer_norm_backward);
}
