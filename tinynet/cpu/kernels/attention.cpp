// Attention, both ways, without storing the scores. dispatch/attention.py has the maths.
#include <atomic>

#include "attention_scores.h"

namespace attention {

// Adds a block's values, weighted by `run.scores`, to the columns of `sums`.
template <class T>
void add_values(const Run<T>& run, Index start, Index keys, T* sums, T* spare) {
  const Problem& p = run.p;
  const Matrix<T> value = run.value.from(start, 0);
  const Index features = p.values.features;
  if (run.count > 1 || value.column_stride != 1 || features != p.values.padded)
    return multiply<T>(value.data, p.values.columns, p.values.rows, run.scores, kQueries, sums,
                       p.rows, features, keys, round_up(run.count, kLanes<T>), true);
  // For a lone query, the features take the lanes.
  multiply<T>(run.scores, p.columns, p.rows, value.data, value.row_stride, spare, p.rows, 1, keys,
              features, false);
  for (Index k = 0; k < features; ++k) sums[k * kQueries] += spare[k];
}

// The softmax is taken as the keys go by: when a larger score turns up, the sums so far shrink.
template <class T>
bool forward_run(Run<T>& run, const Array& output, const Array& statistics) {
  const Problem& p = run.p;
  const Index features = p.values.features;
  const bool drops = p.dropout.threshold;
  T *const sums = run.take(features), *const spare = run.take(features);
  std::fill_n(sums, features * kQueries, 0);
  alignas(64) T peaks[kQueries], totals[kQueries] = {};
  std::fill_n(peaks, kQueries, -INFINITY);
  auto shift_for = [](Vec<T> peak) INLINE_LAMBDA { return peak == -INFINITY ? 0 : peak; };

  for (Index start = 0; start < run.end; start += kKeys) {
    const Index keys = std::min(kKeys, run.end - start);
    if (!run.score(start, keys)) continue;
    run.for_columns([&](Index i) INLINE_LAMBDA {
      T* const column = run.scores + i;
      Vec<T> peak = load(peaks + i), total{};
      for (Index j = 0; j < keys; ++j) {
        const Vec<T> score = load(column + j * kQueries);
        peak = score > peak ? score : peak;
      }
      const Vec<T> shift = shift_for(peak), shrink = exp_or_zero(load(peaks + i) - shift);
      const auto kept = run.dropout_at(i);
      for (Index j = 0; j < keys; ++j) {
        const Vec<T> power = exp_or_zero(load(column + j * kQueries) - shift);
        store(column + j * kQueries, drops ? power * kept(start + j) : power);
        total += power;
      }
      store(peaks + i, peak), store(totals + i, load(totals + i) * shrink + total);
      for (Index k = 0; start && k < features; ++k)
        store(sums + k * kQueries + i, load(sums + k * kQueries + i) * shrink);
    });
    add_values(run, start, keys, sums, spare);
  }

  T* const shifts = write<T>(statistics) + 2 * run.head * p.length + run.first;
  const bool is_finite = run.rescale(sums, features, [&](Index i) INLINE_LAMBDA {
    const Vec<T> total = load(totals + i), factor = total == 0 ? 0 : 1 / total;
    store(shifts + i, shift_for(load(peaks + i)), run.count - i);
    store(shifts + p.length + i, factor, run.count - i);
    return factor;
  });
  run.write_rows(sums, features, run.rows_of(output));
  return is_finite;
}

struct Backward {
  const Array &output, &statistics, &upstream, &dquery, &dkey, &dvalue, &dmask;
};

// Computes each block's weights again, from the statistics. It adds to dkey and dvalue.
template <class T>
bool backward_run(Run<T>& run, const Backward& arrays, T* dkey, T* dvalue) {
  const Problem& p = run.p;
  const Index count = run.count, width = round_up(count, kLanes<T>);
  const bool drops = p.dropout.threshold;
  const Matrix<T> finite_key = matrix_of<T>(p.finite_key, run.head);
  T *const dy = run.take(p.values.features), *const y = run.take(p.values.features);
  T* const dy_rows = run.take(p.values.padded);
  T *const dquery = run.take(p.keys.features), *const dscores = run.take(kKeys);
  run.read_columns(arrays.upstream, dy), run.read_columns(arrays.output, y);
  copy<T>(run.rows_of(arrays.upstream), count, p.values.features, dy_rows, p.values.padded, true);
  std::fill_n(dquery, p.keys.features * kQueries, 0);

  alignas(64) T statistics[2][kQueries], means[kQueries];  // means of dweights, by the weights
  copy<T>(matrix_of<T>(arrays.statistics, run.head).from(0, run.first), 2, count, statistics[0],
          kQueries, true);
  run.for_columns([&](Index i) INLINE_LAMBDA {
    Vec<T> mean{};
    for (Index at = i; at < p.values.features * kQueries; at += kQueries)
      mean += load(dy + at) * load(y + at);
    store(means + i, mean);
  });

  for (Index start = 0; start < run.end; start += kKeys) {
    const Index keys = std::min(kKeys, run.end - start);
    if (!run.score(start, keys)) continue;
    multiply<T>(run.value.from(start, 0).data, p.values.rows, p.values.columns, dy, kQueries,
                dscores, p.rows, keys, p.values.features, width, false);
    run.for_columns([&](Index i) INLINE_LAMBDA {
      T *const column = run.scores + i, *const dcolumn = dscores + i;
      const Vec<T> shift = load(statistics[0] + i), factor = load(statistics[1] + i);
      const Vec<T> mean = load(means + i);
      const auto kept = run.dropout_at(i);
      for (Index j = 0; j < keys; ++j) {
        const Vec<T> weight = exp_or_zero(load(column + j * kQueries) - shift) * factor;
        const Vec<T> used = drops ? weight * kept(start + j) : weight;
        store(column + j * kQueries, used);
        store(dcolumn + j * kQueries, used * load(dcolumn + j * kQueries) - weight * mean);
      }
    });
    auto add_to = [&](T* sums, const Layout& layout, const T* block, const T* rows) {
      multiply<T>(block, p.rows, p.columns, rows, layout.padded, sums + start * layout.padded,
                  layout.padded_rows, keys, count, layout.padded, true);
    };
    add_to(dvalue, p.values, run.scores, dy_rows), add_to(dkey, p.keys, dscores, run.query_rows);
    multiply<T>(finite_key.from(start, 0).data, p.keys.columns, p.keys.rows, dscores, kQueries,
                dquery, p.rows, p.keys.features, keys, width, true);
    if (arrays.dmask) run.write_rows(dscores, keys, run.rows_of(arrays.dmask).from(0, start));
  }
  const bool is_finite =
      run.rescale(dquery, p.keys.features, [&](Index) { return splat<T>(p.scale); });
  run.write_rows(dquery, p.keys.features, run.rows_of(arrays.dquery));
  return is_finite;
}

// Each pass returns whether its results are finite.
template <class T>
bool forward(const Problem& p, const Array& output, const Array& statistics) {
  std::atomic<bool> is_finite = true;
  parallel_for(p.heads * p.runs, p.cycles<T>(), [&](Index task) {
    Run<T> run(p, task / p.runs, task % p.runs, false);
    if (!forward_run(run, output, statistics)) is_finite = false;
  });
  return is_finite;
}

template <class T>
bool backward(const Problem& p, const Backward& arrays) {
  // With few heads, each one's runs are dealt out to parts that have sums of their own.
  constexpr Index kWantedTasks = 8, kFewestRuns = 2;
  const Index parts = std::max<Index>(1, std::min(kWantedTasks / p.heads, p.runs / kFewestRuns));
  const Index key_size = p.key_length * p.keys.padded;
  const Index size = key_size + p.key_length * p.values.padded;
  std::atomic<bool> is_finite = true;

  auto add_up = [&](Index head, Index part, T* sums) {
    std::fill_n(sums, size, 0);
    for (Index number = part; number < p.runs; number += parts) {
      Run<T> run(p, head, number, true);
      if (!backward_run(run, arrays, sums, sums + key_size)) is_finite = false;
    }
  };
  auto deliver = [&](Index head, const T* sums) {
    auto write_out = [&](const T* from, const Layout& layout, Matrix<T> to) {
      copy<T>({from, layout.padded, 1}, p.key_length, layout.features, to.data, to.row_stride,
              false);
    };
    write_out(sums, p.keys, matrix_of<T>(arrays.dkey, head));
    write_out(sums + key_size, p.values, matrix_of<T>(arrays.dvalue, head));
  };

  if (arrays.dmask) std::fill_n(write<T>(arrays.dmask), arrays.dmask.size, 0);
  const double cycles = 2.5 * p.cycles<T>();
  if (parts == 1) {
    parallel_for(p.heads, cycles, [&](Index head) {
      Scratch<T> sums(size);
      add_up(head, 0, sums), deliver(head, sums);
    });
    return is_finite;
  }
  Scratch<T> partials(double(p.heads) * parts * size);
  parallel_for(p.heads * parts, cycles,
               [&](Index task) { add_up(task / parts, task % parts, partials + task * size); });
  parallel_for(p.heads, double(p.heads) * parts * size / kLanes<T>, [&](Index head) {
    T* const sums = partials + head * parts * size;
    for (Index i = 0; i < size; i += kLanes<T>)
      store(sums + i, sum_partials<T>(sums + i, parts, size, kLanes<T>));
    deliver(head, sums);
  });
  return is_finite;
}

// A row-major copy of the keys or the values.
template <class T>
struct Copied {
  Scratch<T> data;
  Array array;
  Offsets byte_strides;

  Copied(const Problem& p, const Array& from) : data(from.size), array(from) {
    byte_strides.assign(from.ndim(), sizeof(T));
    for (int axis = from.ndim() - 1; axis > 0; --axis)
      byte_strides[axis - 1] = byte_strides[axis] * from.shape(axis);
    array.memory = data, array.byte_strides = byte_strides.data();
    const Index features = from.shape(from.ndim() - 1);
    for (Index head = 0; head < p.heads; ++head)
      copy<T>(matrix_of<T>(from, head), p.key_length, features,
              data + head * p.key_length * features, features, false);
  }
};

// Runs a pass. A NaN in its results may be a hidden one, times a weight of 0, so it then runs again
// with zeros for what is not finite. The key of such a value scores NaN, for the queries that see
// it.
template <class T>
void run_screened(const Problem& p, auto pass) {
  if (pass(p) || !p.may_hide()) return;
  const Copied<T> key(p, p.key), finite_key(p, p.key), value(p, p.value);
  zero_unless_finite<T>(finite_key.data, p.key.size);
  for (Index row = 0; row < p.heads * p.key_length; ++row)
    if (!zero_unless_finite<T>(value.data + row * p.values.features, p.values.features))
      key.data[row * p.keys.features] = NAN;
  pass(
      {p.query, key.array, value.array, p.mask, finite_key.array, p.is_causal, p.scale, p.dropout});
}

// The results of both kernels have dense rows.
void attend(const Array& query, const Array& key, const Array& value, const Array& mask,
            bool is_causal, double scale, uint32_t threshold, double kept_scale, uint64_t seed,
            const Array& output, const Array& statistics) {
  const Problem given{query, key,       value, mask,
                      key,   is_causal, scale, {threshold, kept_scale, seed}};
  for_type(query, [&]<class T>() {
    run_screened<T>(given, [&](const Problem& p) { return forward<T>(p, output, statistics); });
  });
}

void attend_backward(const Array& query, const Array& key, const Array& value, const Array& mask,
                     bool is_causal, double scale, uint32_t threshold, double kept_scale,
                     uint64_t seed, const Array& output, const Array& statistics,
                     const Array& upstream, const Array& dquery, const Array& dkey,
                     const Array& dvalue, const Array& dmask) {
  const Problem given{query, key,       value, mask,
                      key,   is_causal, scale, {threshold, kept_scale, seed}};
  const Backward arrays{output, statistics, upstream, dquery, dkey, dvalue, dmask};
  for_type(query, [&]<class T>() {
    run_screened<T>(given, [&](const Problem& p) { return backward<T>(p, arrays); });
  });
}

}  // namespace attention

void define_attention(nb::module_& module) {
  define(module, "attention", attention::attend);
  define(module, "attention_backward", attention::attend_backward);
}
