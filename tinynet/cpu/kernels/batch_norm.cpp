// BatchNorm. Sums are taken in double, about a value near the mean, so nothing cancels.
// Arrays like x share its layout.
#include "feature_walk.h"
#include "narrow.h"

namespace {

using Layout = std::array<Index, 4>;

// Like for_type, and for float16 too: calls kernel<Stored, Computed>().
template <class Kernel>
void for_stored_type(const Array& x, Kernel kernel) {
  if (x.itemsize > 2) return for_type(x, [&]<class T>() { kernel.template operator()<T, T>(); });
  nb::gil_scoped_release unlocked;
  kernel.template operator()<Half, float>();
}

// One value for each feature, from floats or doubles, or `missing` for all if there is no array.
struct Values {
  const void* data;
  bool wide;
  double missing;

  explicit Values(const Array& array, double missing = 0)
      : data(array.data()), wide(array.itemsize == 8), missing(missing) {}
  double operator[](Index i) const {
    if (!data) return missing;
    return wide ? static_cast<const double*>(data)[i] : static_cast<const float*>(data)[i];
  }
};

// Whether the output would be out of the cache by the time it is read, and lies in whole lines.
bool exceeds_cache(const Array& output, Index period) {
  return output.size * output.itemsize >= 16 << 20 && period * output.itemsize % kBytes == 0;
}

double inverse_deviation(double var, double eps) {
  return var + eps == 0 ? 0 : 1 / std::sqrt(var + eps);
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
  Scratch<T> centres, slopes, shifts;

  explicit Lines(Index count) : centres(count), slopes(count), shifts(count) {}

  void set(Index feature, double mean, double slope, double shift) const {
    centres[feature] = mean, slopes[feature] = slope;
    shifts[feature] = shift - (mean - centres[feature]) * slope;
  }

  // The same for each of a task's columns.
  struct Columns {
    alignas(64) T centres[kStrip], slopes[kStrip], shifts[kStrip];

    Columns(const Lines& lines, const auto& task) {
      task.spread(centres, [&](Index i) { return lines.centres[i]; });
      task.spread(slopes, [&](Index i) { return lines.slopes[i]; });
      task.spread(shifts, [&](Index i) { return lines.shifts[i]; });
    }
    INLINE Vec<T> at(Vec<T> x, Index i) const {
      return (x - load(centres + i)) * load(slopes + i) + load(shifts + i);
    }
  };
};

void batch_norm_stats(const Array& input, Layout numbers, const Array& means, const Array& vars) {
  for_stored_type(input, [&]<class Stored, class T>() {
    const Features<T> layout(numbers);
    const Stored* x = read<Stored>(input);
    double *mean = write<double>(means), *var = write<double>(vars);
    const double count = layout.values_each();
    for (Index group = 0; group < layout.groups;
         ++group)  // each feature's first value is its pivot
      for_vectors<T>(layout.lanes, [&](Index i, Index n) {
        const auto first = load_widened(x + group * layout.slab + i, n);
        for (Index lane = 0; lane < n; ++lane) mean[group * layout.lanes + i + lane] = first[lane];
      });
    auto add = [=](Index offset, Index n, const auto& pivot, auto& sum,
                   auto& squares) INLINE_LAMBDA {
      const Wide<T> value(load_widened(x + offset, n));
      UNROLL for (int i = 0; i < value.kParts; ++i) {
        auto distance =
            first_lanes(value.parts[i] - pivot.parts[i], n - i * kLanes<double>, Vec<double>{});
        sum.parts[i] += distance, squares.parts[i] += distance * distance;
      }
    };
    sum_features(
        layout, [=](Index i) { return mean[i]; }, add,
        [=](Index i, double sum, double squares) {
          const double shift = sum / count, spread = squares / count - shift * shift;
          mean[i] += shift, var[i] = spread < 0 ? 0 : spread;
        });
  });
}

void batch_norm_forward(const Array& input, const Array& residual, const Array& means,
                        const Array& vars, const Array& weights, const Array& biases,
                        Layout numbers, double eps, bool relu, const Array& output) {
  auto kernel = [&]<class Stored, class T>() {
    const Features<T> layout(numbers);
    const Values mean(means), var(vars);
    const Values weight(weights, 1), bias(biases, 0);
    const Lines<T> lines(layout.count);
    parallel_runs(layout.count, 15, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i)
        lines.set(i, mean[i], inverse_deviation(var[i], eps) * weight[i], bias[i]);
    });
    layout.for_tasks(0.3, [&](const auto& task) {
      const typename Lines<T>::Columns columns(lines, task);
      const Stored *x = read<Stored>(input), *skip = read<Stored>(residual);
      Stored* y = write<Stored>(output);
      const bool streams = exceeds_cache(output, layout.period);
      task.template walk<1>(
          [=, &columns](Index offset, Index column, Index n, Index) INLINE_LAMBDA {
            Vec<T> value = columns.at(load_widened(x + offset, n), column);
            if (skip) value += load_widened(skip + offset, n);
            store_narrowed(y + offset, relu ? (value < 0 ? 0 : value) : value, n, streams);
          });
      if (streams) end_streaming();
    });
  };
  if (input.itemsize > 1) return for_stored_type(input, kernel);
  nb::gil_scoped_release unlocked;
  kernel.operator()<int8_t, float>();
}

// Returns false, and does nothing, for strided or float16 statistics.
bool batch_norm_update(const Array& running_means, const Array& running_vars, const Array& means,
                       const Array& vars, double fraction, double correction,
                       const Array& counter) {
  for (const Array& array : {running_means, running_vars, means, vars})
    if (array.itemsize < 4 || !PyArray_IS_C_CONTIGUOUS(array.object)) return false;
  if (counter) ++*write<uint64_t>(counter);
  for_type(running_means, [&]<class T>() {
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
  return true;
}

void batch_norm_sums(const Array& input, const Array& upstream, const Array& relu_output,
                     const Array& means, const Array& vars, Layout numbers, double eps,
                     const Array& result) {
  for_stored_type(input, [&]<class Stored, class T>() {
    const Features<T> layout(numbers);
    const Stored *dy = read<Stored>(upstream), *x = read<Stored>(input),
                 *y = read<Stored>(relu_output);
    const Values mean(means), var(vars);
    double *dbias = write<double>(result), *dweight = dbias + layout.count;
    auto add = [=](Index offset, Index n, const auto& middle, auto& sum,
                   auto& products) INLINE_LAMBDA {
      const Wide<T> gradient(load_gradient(dy, y, offset, n)), value(load_widened(x + offset, n));
      UNROLL for (int i = 0; i < value.kParts; ++i) {
        sum.parts[i] += gradient.parts[i];
        products.parts[i] += gradient.parts[i] * (value.parts[i] - middle.parts[i]);
      }
    };
    sum_features(
        layout, [=](Index i) { return mean[i]; }, add,
        [=](Index i, double sum, double products) {
          dbias[i] = sum, dweight[i] = products * inverse_deviation(var[i], eps);
        });
  });
}

void batch_norm_input_grad(const Array& input, const Array& upstream, const Array& relu_output,
                           const Array& means, const Array& vars, const Array& weights,
                           const Array& totals, Layout numbers, double eps, double count,
                           const Array& result) {
  for_stored_type(input, [&]<class Stored, class T>() {
    const Features<T> layout(numbers);
    const Values mean(means), var(vars), sums(totals);
    const Values weight(weights, 1);
    const Lines<T> lines(layout.count);
    const Scratch<T> scale(layout.count);
    parallel_runs(layout.count, 15, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        const double r = inverse_deviation(var[i], eps), gain = r * weight[i];
        const double share = -gain / count;
        scale[i] = gain;
        lines.set(i, mean[i], totals ? share * r * sums[layout.count + i] : 0,
                  totals ? share * sums[i] : 0);
      }
    });
    layout.for_tasks(0.4, [&](const auto& task) {
      const typename Lines<T>::Columns columns(lines, task);
      alignas(64) T scales[kStrip];
      task.spread(scales, [&](Index i) { return scale[i]; });
      const Stored *dy = read<Stored>(upstream), *y = read<Stored>(relu_output);
      const Stored* x = totals ? read<Stored>(input) : nullptr;
      Stored* dx = write<Stored>(result);
      const bool streams = exceeds_cache(result, layout.period);
      task.template walk<1>(
          [=, &columns, &scales](Index offset, Index column, Index n, Index) INLINE_LAMBDA {
            const Vec<T> through_statistics =
                x ? columns.at(load_widened(x + offset, n), column) : Vec<T>{};
            const Vec<T> gradient = load_gradient(dy, y, offset, n);
            store_narrowed(dx + offset, gradient * load(scales + column) + through_statistics, n,
                           streams);
          });
      if (streams) end_streaming();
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
