// Attention, a block of scores at a time. dispatch/attention.py has the maths.
//
// A block has a row for each key and a column for each query. So the lanes of a vector are queries,
// whose softmaxes run side by side, and keys and values are read where they lie, at any strides.
#include <atomic>
#include <tuple>

#include "dropout.h"
#include "runtime.h"
#include "tiles.h"
#include "vector_math.h"

namespace {
namespace attention {

constexpr Index kQueries = 64, kKeys = 96;  // in a block

using Offsets = std::vector<Index>;

// The matrix that `array` has for the head with this number, counted over all leading axes.
template <class T>
Matrix<T> matrix_of(const Array& array, Index head) {
  const int rows = array.ndim() - 2;
  Index offset = 0;
  for (int axis = rows - 1; axis >= 0; head /= array.shape(axis--))
    offset += head % array.shape(axis) * array.stride(axis);
  return {read<T>(array) + offset, array.stride(rows), array.stride(rows + 1)};
}

template <class T>
Matrix<T> transposed(Matrix<T> matrix) {
  return {matrix.data, matrix.column_stride, matrix.row_stride};
}

// One copy of copy_matrix's code serves this file.
template <class T>
__attribute__((noinline)) void copy(Matrix<T> from, Index rows, Index columns, const T* to,
                                    Index stride, bool pad) {
  copy_matrix(from, rows, columns, const_cast<T*>(to), stride, pad);
}

// c = a * b, or with `accumulate` c += a * b. The rows of b are dense and padded.
template <class T>
void multiply(const T* a, const Offsets& a_rows, const Offsets& a_columns, const T* b,
              Index b_stride, T* c, const Offsets& c_rows, Index height, Index depth, Index width,
              bool accumulate) {
  for (Index j = 0; j < width; j += kPanel<T>)
    multiply_panel<T>({a,
                       a_rows.data(),
                       a_columns.data(),
                       {b + j, b_stride, 1, true},
                       c + j,
                       c_rows.data(),
                       height,
                       depth,
                       std::min(kPanel<T>, width - j),
                       nullptr,
                       accumulate});
}

// Where the elements of a block of keys, or of values, lie.
struct Layout {
  Index features;
  Offsets rows, columns;

  explicit Layout(const Array& array)
      : features(array.shape(array.ndim() - 1)),
        rows(multiples(kKeys, array.stride(array.ndim() - 2))),
        columns(multiples(features, array.stride(array.ndim() - 1))) {}
};

// What all the tasks of a call share.
struct Problem {
  const Array &query, &key, &value, &mask;
  const bool is_causal;
  const double scale;
  const Dropout dropout;

  const Layout keys{key}, values{value};
  const Index length = query.shape(query.ndim() - 2), key_length = key.shape(key.ndim() - 2);
  const Index heads = query.size / (length * keys.features), runs = ceil_div(length, kQueries);
  // Of a block, or of anything else with a column for each query.
  const Offsets rows = multiples(std::max({kKeys, keys.features, values.features}), kQueries);
  const Offsets columns = multiples(kQueries, 1);

  template <class T>
  double cycles() const {
    const double products = double(heads) * round_up(length, kLanes<T>) * key_length;
    return products * (keys.features + values.features) / kLanes<T>;
  }
};

// A vector of a mask's elements, as terms to add to the scores.
template <class T, class Stored>
INLINE Vec<T> mask_terms(const Stored* from, Index stride, Index count) {
  Vec<Stored, kLanes<T>> elements{};
  if (stride == 1) {
    elements = load<Stored, kLanes<T>>(from, count);
  } else {
    for (Index i = 0; i < count; ++i) elements[i] = from[i * stride];
  }
  if constexpr (std::is_same_v<Stored, T>) {
    return elements;
  } else {
    return __builtin_convertvector(elements, Vec<Bits<T>>) != 0 ? 0 : splat<T>(-INFINITY);
  }
}

// A run of one head's queries, and its scores against one block of keys after another.
template <class T>
struct Run {
  const Problem& p;
  const Index head, first, count = std::min(kQueries, p.length - first);
  const Index end = p.is_causal ? std::min(p.key_length, first + count) : p.key_length;  // of keys
  const Matrix<T> key = matrix_of<T>(p.key, head), value = matrix_of<T>(p.value, head);
  Scratch<T> queries{double(p.keys.features) * kQueries}, scores{kKeys * kQueries};
  Scratch<T> terms{p.mask ? 2.0 * kKeys * kQueries : 0};
  bool is_finite;  // whether the queries are

  Run(const Problem& p, Index head, Index number) : p(p), head(head), first(number * kQueries) {
    read_columns(p.query, queries);
    is_finite = rescale(queries, p.keys.features, [&](Index) { return splat<T>(p.scale); });
  }

  Matrix<T> rows_of(const Array& array) const { return matrix_of<T>(array, head).from(first, 0); }

  // Copies the run's rows of `array` into columns, and back.
  void read_columns(const Array& array, T* to) const {
    copy(transposed(rows_of(array)), array.shape(array.ndim() - 1), count, to, kQueries, true);
  }
  void write_rows(const T* from, Index features, Matrix<T> to) const {
    copy<T>({from, 1, kQueries}, count, features, to.data, to.row_stride, false);
  }

  // Calls visit(i) for the first column of each vector of queries.
  INLINE void for_columns(auto visit) const {
    for (Index i = 0; i < count; i += kLanes<T>) visit(i);
  }

  // Multiplies each vector of columns by factor(i), and returns whether the results are finite.
  INLINE bool rescale(T* block, Index rows, auto factor) const {
    Vec<T> zeros{};
    for_columns([&](Index i) INLINE_LAMBDA {
      const Vec<T> by = factor(i);
      Vec<T> probe{};
      for (T* at = block + i; at < block + rows * kQueries; at += kQueries) {
        const Vec<T> product = load(at) * by;
        store(at, product), probe += product * 0;
      }
      zeros += first_lanes(probe, count - i, Vec<T>{});
    });
    return !any_lane(zeros != 0);
  }

  // Copies the mask for a block into `terms`. Returns whether it shows any key, and changes any.
  template <class Stored>
  std::pair<bool, bool> read_mask(Index start, Index keys) {
    const Matrix<Stored> mask = matrix_of<Stored>(p.mask, head).from(first, start);
    T* const by_query = terms + kKeys * kQueries;
    const Vec<T> hidden = splat<T>(-INFINITY);
    using Words = Vec<Bits<T>>;
    Words shown{}, changed{};  // the bits in which any term differs from -inf, and from 0
    for (Index i = 0; i < (mask.row_stride ? count : 1); ++i)
      for_vectors<T>(keys, [&](Index j, Index n) INLINE_LAMBDA {
        const Vec<T> term = mask_terms<T>(mask.from(i, j).data, mask.column_stride, n);
        store(by_query + i * kKeys + j, term);
        shown |= (Words)first_lanes(term, n, hidden) ^ (Words)hidden;
        changed |= (Words)first_lanes(term, n, Vec<T>{});
      });
    if (any_lane(shown) && any_lane(changed))
      copy<T>({by_query, 1, mask.row_stride ? kKeys : 0}, keys, count, terms, kQueries, true);
    return {any_lane(shown), any_lane(changed)};
  }

  // Fills `scores` for the block of keys at `start`, unless the mask hides them all.
  __attribute__((noinline)) bool score(Index start, Index keys) {
    bool is_shown = true, is_masked = false;
    if (p.mask)
      std::tie(is_shown, is_masked) =
          p.mask.type == Type::kBool ? read_mask<uint8_t>(start, keys) : read_mask<T>(start, keys);
    if (!is_shown) return false;
    T* const block = scores;
    multiply<T>(key.from(start, 0).data, p.keys.rows, p.keys.columns, queries, kQueries, block,
                p.rows, keys, p.keys.features, round_up(count, kLanes<T>), false);
    for (Index j = 0; is_masked && j < keys; ++j)
      for_columns([&](Index i) INLINE_LAMBDA {
        const Vec<T> term = load<T>(terms + j * kQueries + i);
        T* const at = block + j * kQueries + i;
        store(at, term == -INFINITY ? term : load(at) + term);
      });
    for (Index j = std::max<Index>(0, first + 1 - start); p.is_causal && j < keys; ++j)
      for_vectors<T>(start + j - first, [&](Index i, Index n) INLINE_LAMBDA {
        store(block + j * kQueries + i, splat<T>(-INFINITY), n);
      });
    return true;
  }

  // A function from a key's position to dropout's factors for the vector of queries at `column`.
  INLINE auto dropout_at(Index column) const {
    Vec<uint32_t, kLanes<T>> low{}, high{};
    for (Index i = 0; p.dropout.threshold && i < kLanes<T>; ++i) {
      const uint64_t number = uint64_t(head * p.length + first + column + i) * p.key_length;
      low[i] = number, high[i] = number >> 32;
    }
    return [=, dropout = p.dropout](Index position) INLINE_LAMBDA {
      const auto sum = low + uint32_t(position);
      return dropout.factors<T>(sum, sum < low ? high + 1 : high);
    };
  }
};

// The softmax is taken as the keys go by: when a larger score turns up, the sums so far shrink.
template <class T>
bool forward(Run<T>& run, const Array& output, const Array& statistics) {
  const Problem& p = run.p;
  const Index features = p.values.features;
  const bool drops = p.dropout.threshold;
  Scratch<T> sums(double(features) * kQueries);
  std::fill_n(+sums, features * kQueries, 0);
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
        store(sums + k * kQueries + i, load<T>(sums + k * kQueries + i) * shrink);
    });
    multiply<T>(run.value.from(start, 0).data, p.values.columns, p.values.rows, run.scores,
                kQueries, sums, p.rows, features, keys, round_up(run.count, kLanes<T>), true);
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

// A head's gradient for its keys or its values, which is added up over runs of queries.
template <class T>
struct Sums {
  T* data;
  Index features, stride = round_up(features, kLanes<T>);
  Offsets rows = multiples(kKeys, stride);
};

struct Backward {
  const Array &output, &statistics, &upstream, &dquery, &dmask;
};

// Computes each block's weights again, from the statistics.
template <class T>
bool backward(Run<T>& run, const Backward& arrays, const Sums<T>& dkey, const Sums<T>& dvalue) {
  const Problem& p = run.p;
  const Index count = run.count, width = round_up(count, kLanes<T>);
  const bool drops = p.dropout.threshold;
  auto columns = [](Index features) { return Scratch<T>(double(features) * kQueries); };
  Scratch<T> dy = columns(dvalue.features), dy_rows = columns(dvalue.stride),
             y = columns(dvalue.features), query_rows = columns(dkey.stride),
             dquery = columns(dkey.features), dscores = columns(kKeys);
  run.read_columns(arrays.upstream, dy), run.read_columns(arrays.output, y);
  copy<T>(run.rows_of(arrays.upstream), count, dvalue.features, dy_rows, dvalue.stride, true);
  copy<T>({run.queries, 1, kQueries}, count, dkey.features, query_rows, dkey.stride, true);
  std::fill_n(+dquery, dkey.features * kQueries, 0);

  alignas(64) T statistics[2][kQueries], means[kQueries];  // means of dweights, by the weights
  copy<T>(matrix_of<T>(arrays.statistics, run.head).from(0, run.first), 2, count, statistics[0],
          kQueries, true);
  run.for_columns([&](Index i) INLINE_LAMBDA {
    Vec<T> mean{};
    for (Index at = i; at < dvalue.features * kQueries; at += kQueries)
      mean += load<T>(dy + at) * load<T>(y + at);
    store(means + i, mean);
  });

  for (Index start = 0; start < run.end; start += kKeys) {
    const Index keys = std::min(kKeys, run.end - start);
    if (!run.score(start, keys)) continue;
    multiply<T>(run.value.from(start, 0).data, p.values.rows, p.values.columns, dy, kQueries,
                dscores, p.rows, keys, dvalue.features, width, false);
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
    auto add_to = [&](const Sums<T>& sums, const T* block, const T* rows) {
      multiply<T>(block, p.rows, p.columns, rows, sums.stride, sums.data + start * sums.stride,
                  sums.rows, keys, count, sums.stride, true);
    };
    add_to(dvalue, run.scores, dy_rows), add_to(dkey, dscores, query_rows);
    multiply<T>(run.key.from(start, 0).data, p.keys.columns, p.keys.rows, dscores, kQueries, dquery,
                p.rows, dkey.features, keys, width, true);
    if (arrays.dmask) run.write_rows(dscores, keys, run.rows_of(arrays.dmask).from(0, start));
  }
  const bool is_finite =
      run.rescale(dquery, dkey.features, [&](Index) { return splat<T>(p.scale); });
  run.write_rows(dquery, dkey.features, run.rows_of(arrays.dquery));
  return is_finite && run.is_finite;
}

// Both kernels return whether their results are finite. The rows of those results are dense.
bool attend(const Array& query, const Array& key, const Array& value, const Array& mask,
            bool is_causal, double scale, uint32_t threshold, double kept_scale, uint64_t seed,
            const Array& output, const Array& statistics) {
  const Problem p{query, key, value, mask, is_causal, scale, {threshold, kept_scale, seed}};
  std::atomic<bool> is_finite = true;
  for_type(query, [&]<class T>() {
    parallel_for(p.heads * p.runs, p.cycles<T>(), [&](Index task) {
      Run<T> run(p, task / p.runs, task % p.runs);
      if (!forward(run, output, statistics)) is_finite = false;
    });
  });
  return is_finite;
}

bool attend_backward(const Array& query, const Array& key, const Array& value, const Array& mask,
                     bool is_causal, double scale, uint32_t threshold, double kept_scale,
                     uint64_t seed, const Array& output, const Array& statistics,
                     const Array& upstream, const Array& dquery, const Array& dkey,
                     const Array& dvalue, const Array& dmask) {
  const Problem p{query, key, value, mask, is_causal, scale, {threshold, kept_scale, seed}};
  const Backward arrays{output, statistics, upstream, dquery, dmask};
  std::atomic<bool> is_finite = true;
  for_type(query, [&]<class T>() {
    if (dmask) std::fill_n(write<T>(dmask), dmask.size, 0);
    // With few heads, each one's runs are dealt out to parts that have sums of their own.
    constexpr Index kWantedTasks = 8, kFewestRuns = 2;
    const Index parts = std::max<Index>(1, std::min(kWantedTasks / p.heads, p.runs / kFewestRuns));
    const Index key_size = p.key_length * round_up(p.keys.features, kLanes<T>);
    const Index size = key_size + p.key_length * round_up(p.values.features, kLanes<T>);

    auto add_up = [&](Index head, Index part, T* sums) {
      std::fill_n(sums, size, 0);
      const Sums<T> keys{sums, p.keys.features}, values{sums + key_size, p.values.features};
      for (Index number = part; number < p.runs; number += parts) {
        Run<T> run(p, head, number);
        if (!backward(run, arrays, keys, values)) is_finite = false;
      }
    };
    auto deliver = [&](Index head, const T* sums) {
      for (const Array* array : {&dkey, &dvalue}) {
        const Index features = array->shape(array->ndim() - 1);
        const Matrix<T> to = matrix_of<T>(*array, head);
        copy<T>({array == &dkey ? sums : sums + key_size, round_up(features, kLanes<T>), 1},
                p.key_length, features, to.data, to.row_stride, false);
      }
    };

    const double cycles = 2.5 * p.cycles<T>();
    if (parts == 1)
      return parallel_for(p.heads, cycles, [&](Index head) {
        Scratch<T> sums(size);
        add_up(head, 0, sums), deliver(head, sums);
      });
    Scratch<T> partials(double(p.heads) * parts * size);
    parallel_for(p.heads * parts, cycles,
                 [&](Index task) { add_up(task / parts, task % parts, partials + task * size); });
    parallel_for(p.heads, double(p.heads) * parts * size / kLanes<T>, [&](Index head) {
      T* const sums = partials + head * parts * size;
      for (Index i = 0; i < size; i += kLanes<T>)
        store(sums + i, sum_partials<T>(sums + i, parts, size, kLanes<T>));
      deliver(head, sums);
    });
  });
  return is_finite;
}

}  // namespace attention
}  // namespace

void define_attention(nb::module_& module) {
  define(module, "attention", attention::attend);
  define(module, "attention_backward", attention::attend_backward);
}
