// BatchNorm. Sums are taken in double, about a value near the mean, so nothing cancels.
// Arrays like x share its layout.
#include "feature_walk.h"
#include "narrow.h"
#include "vector_math.h"

namespace {

using Layout = std::array<Index, 4>;

// Like for_type, and for float16 too: calls kernel<Stored, Computed>().
template <class Kernel>
void for_stored_type(const Array& x, Kernel kernel) {
  if (x.type != Type::kHalf)
    return for_type(x, x.size, [&]<class T>() { kernel.template operator()<T, T>(); });
  nb::gil_scoped_release unlocked;
  kernel.template operator()<Half, float>();
}

// One value for each feature, from floats or doubles, or `missing` for all if there is no array.
struct Values {
  const void* data;
  bool wide;
  double missing;

  explicit Values(const Array& array, double missing = 0)
      : data(array.data()), wide(array.type == Type::kDouble), missing(missing) {}
  double operator[](Index i) const {
    if (!data) return missing;
    return wide ? static_cast<const double*>(data)[i] : static_cast<const float*>(data)[i];
  }
  INLINE Vec<double> at(Index i, Index count) const {
    if (!data) return splat(missing);
    if (wide) return load(static_cast<const double*>(data) + i, count);
    return as_doubles(load<float, kLanes<double>>(static_cast<const float*>(data) + i, count));
  }
};

// Whether the output would be out of the cache by the time it is read, and lies in whole lines.
bool exceeds_cache(const Array& output, Index period) {
  return output.size * output.itemsize >= 16 << 20 && period * output.itemsize % kBytes == 0;
}

INLINE Vec<double> inverse_deviation(Vec<double> var, double eps) {
  return var + eps == 0 ? 0 : 1 / vector_sqrt(var + eps);
}

// dy, or 0 where the fused ReLU's output y is not positive.
template <class Stored>
INLINE auto load_gradient(const Stored* dy, const Stored* y, Index offset, Index count) {
  const auto gradient = load_widened(dy + offset, count);
  return y ? (load_widened(y + offset, count) <= 0 ? 0 : gradient) : gradient;
}

// Both final passes need (x - mean) * slope + shift. The mean is rounded to a `centre`, which
// is subtracted almost exactly, and what the rounding lost joins the shift.
template <class T>
struct Lines {
  Index begin, count;
  Scratch<T> table;  // centres, slopes, shifts, and the gains that multiply backward's result

  explicit Lines(const Features<T>& layout)
      : begin(layout.begin), count(layout.end - begin), table(4.0 * count) {}

  // For `n` features from `first` on.
  INLINE void set(Index first, Index n, Vec<double> mean, Vec<double> slope, Vec<double> shift,
                  Vec<double> gain = splat(0.0)) const {
    using Narrow = Vec<T, kLanes<double>>;
    const Vec<double> centre = as_doubles(__builtin_convertvector(mean, Narrow));
    T* to = table + (first - begin);
    for (const Vec<double> values : {centre, slope, shift - (mean - centre) * slope, gain})
      store(std::exchange(to, to + count), __builtin_convertvector(values, Narrow), n);
  }

  // The same for each of a task's columns.
  struct Columns {
    alignas(64) T centres[kStrip], slopes[kStrip], shifts[kStrip], gains[kStrip];

    Columns(const Lines& all, const auto& task) {
      const T* from = all.table + (task.feature() - all.begin);
      for (T* columns : {centres, slopes, shifts, gains}) {
        std::copy_n(std::exchange(from, from + all.count), task.features(), columns);
        task.repeat(columns);
      }
    }
    INLINE Vec<T> at(Vec<T> x, Index i) const {
      return (x - load(centres + i)) * load(slopes + i) + load(shifts + i);
    }
  };
};

template <class Stored, class T>
void find_statistics(const Features<T>& layout, const Stored* x, double* mean, double* var) {
  auto pivot = [x, lanes = layout.lanes,
                slab = layout.slab](Index i) -> double {  // its first value
    const Stored* first = x + (i < lanes ? i : i / lanes * slab + i % lanes);
    if constexpr (std::is_same_v<Stored, T>) return *first;
    return load_widened(first, 1)[0];
  };
  auto add = [=](Index offset, Index n, const auto& pivots, auto& sum,
                 auto& squares) INLINE_LAMBDA {
    const Wide<T> value(load_widened(x + offset, n));
    UNROLL for (int i = 0; i < value.kParts; ++i) {
      const auto distance =
          first_lanes(value.parts[i] - pivots.parts[i], n - i * kLanes<double>, Vec<double>{});
      sum.parts[i] += distance, squares.parts[i] += distance * distance;
    }
  };
  auto finish = [=, count = double(layout.values_each())](Index i, Index n, Vec<double> sum,
                                                          Vec<double> squares) {
    const auto shift = sum / count, spread = squares / count - shift * shift;
    for (Index lane = 0; lane < n; ++lane) mean[i + lane] = pivot(i + lane) + shift[lane];
    store(var + i, spread < 0 ? 0 : spread, n);
  };
  sum_features(layout, pivot, add, finish);
}

void batch_norm_stats(const Array& x, Layout numbers, const Array& mean, const Array& var) {
  for_stored_type(x, [&]<class Stored, class T>() {
    find_statistics(Features<T>(numbers), read<Stored>(x), write<double>(mean), write<double>(var));
  });
}

// With `measure`, it first writes the batch's statistics to `means` and `vars`.
void batch_norm_forward(const Array& input, const Array& residual, const Array& means,
                        const Array& vars, const Array& weights, const Array& biases,
                        Layout numbers, double eps, bool relu, bool measure, const Array& output) {
  auto kernel = [&]<class Stored, class T>() {
    Features<T>(numbers).for_portions([&](const Features<T>& layout) {
      const Stored *x = read<Stored>(input), *skip = read<Stored>(residual);
      if constexpr (sizeof(Stored) > 1)
        if (measure) find_statistics(layout, x, write<double>(means), write<double>(vars));
      const Values mean(means), var(vars), weight(weights, 1), bias(biases, 0);
      const Lines<T> lines(layout);
      layout.for_features(5, [&](Index i, Index n) {
        const auto slope = inverse_deviation(var.at(i, n), eps) * weight.at(i, n);
        lines.set(i, n, mean.at(i, n), slope, bias.at(i, n));
      });
      Stored* y = write<Stored>(output);
      const bool streams = exceeds_cache(output, layout.period), rectify = relu;
      layout.for_tasks(0.3, [&](const auto& task) {
        const typename Lines<T>::Columns columns(lines, task);
        task.template walk<1>(
            [=, &columns](Index offset, Index column, Index n, Index) INLINE_LAMBDA {
              Vec<T> value = columns.at(load_widened(x + offset, n), column);
              if (skip) value += load_widened(skip + offset, n);
              store_narrowed(y + offset, rectify ? (value < 0 ? 0 : value) : value, n, streams);
            });
        if (streams) end_streaming();
      });
    });
  };
  if (input.type != Type::kInt8) return for_stored_type(input, kernel);
  nb::gil_scoped_release unlocked;
  kernel.operator()<int8_t, float>();
}

// It declines strided or float16 statistics.
nb::object batch_norm_update(const Array& running_means, const Array& running_vars,
                             const Array& means, const Array& vars, double fraction,
                             double correction, const Array& counter) {
  for (const Array& array : {running_means, running_vars, means, vars})
    if (array.type == Type::kHalf || !array.is_row_major) return declined();
  if (counter) ++*write<uint64_t>(counter);
  for_type(running_means, means.size, [&]<class T>() {
    T *running_mean = write<T>(running_means), *running_var = write<T>(running_vars);
    const Values mean(means), var(vars);
    auto move = [=](T& old, double target) {
      old = fraction == 1 ? target : (1 - fraction) * old + fraction * target;
    };
    parallel_runs(means.size, 5, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i)
        if (std::isfinite(T(mean[i])) && std::isfinite(T(var[i] * correction)))
          move(running_mean[i], mean[i]), move(running_var[i], var[i] * correction);
    });
  });
  return nb::none();
}

// Writes dbias, then dweight, to `sums`.
template <class Stored, class T>
void find_sums(const Features<T>& layout, const Stored* x, const Stored* dy, const Stored* y,
               Values mean, Values var, double eps, double* sums) {
  auto add = [=](Index offset, Index n, const auto& means, auto& sum,
                 auto& products) INLINE_LAMBDA {
    const Wide<T> gradient(load_gradient(dy, y, offset, n)), value(load_widened(x + offset, n));
    UNROLL for (int i = 0; i < value.kParts; ++i) {
      sum.parts[i] += gradient.parts[i];
      products.parts[i] += gradient.parts[i] * (value.parts[i] - means.parts[i]);
    }
  };
  auto finish = [&](Index i, Index n, Vec<double> sum, Vec<double> products) {
    store(sums + i, sum, n);
    store(sums + layout.count + i, products * inverse_deviation(var.at(i, n), eps), n);
  };
  sum_features(layout, [=](Index i) { return mean[i]; }, add, finish);
}

void batch_norm_sums(const Array& x, const Array& dy, const Array& y, const Array& mean,
                     const Array& var, Layout numbers, double eps, const Array& sums) {
  for_stored_type(x, [&]<class Stored, class T>() {
    find_sums(Features<T>(numbers), read<Stored>(x), read<Stored>(dy), read<Stored>(y),
              Values(mean), Values(var), eps, write<double>(sums));
  });
}

// With `measure`, it first writes the batch's sums to `totals`.
void batch_norm_input_grad(const Array& input, const Array& upstream, const Array& relu_output,
                           const Array& means, const Array& vars, const Array& weights,
                           const Array& totals, Layout numbers, double eps, double count,
                           bool measure, const Array& result) {
  for_stored_type(input, [&]<class Stored, class T>() {
    Features<T>(numbers).for_portions([&](const Features<T>& layout) {
      const Stored *dy = read<Stored>(upstream), *y = read<Stored>(relu_output);
      const Stored* x = totals ? read<Stored>(input) : nullptr;
      const Values mean(means), var(vars), weight(weights, 1), sums(totals);
      if (measure) find_sums(layout, x, dy, y, mean, var, eps, write<double>(totals));
      const Lines<T> lines(layout);
      layout.for_features(5, [&, share = -1 / count](Index i, Index n) {
        const auto r = inverse_deviation(var.at(i, n), eps);
        const auto slope = share * r * sums.at(layout.count + i, n);
        lines.set(i, n, mean.at(i, n), slope, share * sums.at(i, n), r * weight.at(i, n));
      });
      Stored* dx = write<Stored>(result);
      const bool streams = exceeds_cache(result, layout.period);
      layout.for_tasks(0.4, [&](const auto& task) {
        const typename Lines<T>::Columns columns(lines, task);
        task.template walk<1>(
            [=, &columns](Index offset, Index column, Index n, Index) INLINE_LAMBDA {
              const Vec<T> through_statistics =
                  x ? columns.at(load_widened(x + offset, n), column) : Vec<T>{};
              const Vec<T> gradient = load_gradient(dy, y, offset, n);
              const Vec<T> gain = load(columns.gains + column);
              store_narrowed(dx + offset, (gradient + through_statistics) * gain, n, streams);
            });
        if (streams) end_streaming();
      });
    });
  });
}

}  // namespace

void define_batch_norm(nb::module_& module) {
  define(module, "batch_norm_stats", batch_norm_stats);
  define(module, "batch_norm_forward", batch_norm_forward);
  define(module, "batch_norm_update", batch_norm_update);
  define(module, "batch_norm_sums", batch_norm_sums);
  define(module, "batch_norm_input_grad", batch_norm_input_grad);
}
