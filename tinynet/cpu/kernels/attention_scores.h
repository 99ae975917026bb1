// Attention's scores, with their masks, a block at a time.
//
// A block has a row for each key and a column for each query. So the lanes of a vector are queries,
// whose softmaxes run side by side, and keys and values are read where they lie, at any strides.
#pragma once

#include <tuple>

#include "dropout.h"
#include "runtime.h"
#include "tiles.h"
#include "vector_math.h"

namespace attention {

constexpr Index kQueries = kBytes == 64 ? 64 : 32, kKeys = 96;  // in a block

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

// Returns whether all were finite.
template <class T>
bool zero_unless_finite(T* x, Index size) {
  bool were_finite = true;
  for (Index i = 0; i < size; ++i)
    if (!std::isfinite(x[i])) x[i] = 0, were_finite = false;
  return were_finite;
}

// Where the elements of a block of keys, or of values, lie.
struct Layout {
  Index features, padded;  // padded to whole vectors, as the rows of their gradient's sums are
  Offsets rows, columns, padded_rows;

  explicit Layout(const Array& array)
      : features(array.shape(array.ndim() - 1)),
        padded(round_up(features, kBytes / array.itemsize)),
        rows(multiples(kKeys, array.stride(array.ndim() - 2))),
        columns(multiples(features, array.stride(array.ndim() - 1))),
        padded_rows(multiples(kKeys, padded)) {}
};

// What all the tasks of a call share.
struct Problem {
  const Array &query, &key, &value, &mask;
  const Array& finite_key;  // what backward multiplies by; it has the strides of `key`
  const bool is_causal;
  const double scale;
  const Dropout dropout;

  const Layout keys{key}, values{value};
  const Index length = query.shape(query.ndim() - 2), key_length = key.shape(key.ndim() - 2);
  const Index heads = query.size / (length * keys.features), runs = ceil_div(length, kQueries);
  // Of a block, or of anything else with a column for each query.
  const Offsets rows = multiples(std::max({kKeys, keys.features, values.features}), kQueries);
  const Offsets columns = multiples(kQueries, 1);

  bool may_hide() const { return mask || is_causal; }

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
  // One allocation holds all that either pass needs, since threads would queue for many.
  Scratch<T> memory{(4.0 * kKeys + 3 * (p.keys.padded + p.values.padded)) * kQueries};
  T* unused = memory;
  T *const queries = take(p.keys.features), *const query_rows = take(p.keys.padded);  // both scaled
  T *const scores = take(kKeys), *const terms = take(2 * kKeys);

  Run(const Problem& p, Index head, Index number, bool is_backward)
      : p(p), head(head), first(number * kQueries) {
    read_columns(p.query, queries);
    const bool is_finite =
        rescale(queries, p.keys.features, [&](Index) { return splat<T>(p.scale); });
    if (is_backward || count == 1)
      copy<T>({queries, 1, kQueries}, count, p.keys.features, query_rows, p.keys.padded, true);
    if (is_backward && !is_finite && p.may_hide())
      zero_unless_finite(query_rows, count * p.keys.padded);
  }

  // Room for this many numbers for each query.
  T* take(Index each) { return std::exchange(unused, unused + each * kQueries); }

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

  // A lone query, as in generating text, would fill one lane. So its features take the lanes.
  void score_one_query(Index start, Index keys) {
    for (Index j = 0; j < keys; ++j) {
      Vec<T> sum{};
      for_vectors<T>(p.keys.features, [&](Index k, Index n) INLINE_LAMBDA {
        sum += load(key.from(start + j, k).data, n) * load(query_rows + k);
      });
      store(scores + j * kQueries, splat(sum_lanes(sum)));
    }
  }

  // Fills `scores` for the block of keys at `start`, unless the mask hides them all.
  __attribute__((noinline)) bool score(Index start, Index keys) {
    bool is_shown = true, is_masked = false;
    if (p.mask)
      std::tie(is_shown, is_masked) =
          p.mask.type == Type::kBool ? read_mask<uint8_t>(start, keys) : read_mask<T>(start, keys);
    if (!is_shown) return false;
    if (count == 1 && key.column_stride == 1) {
      score_one_query(start, keys);
    } else {
      multiply<T>(key.from(start, 0).data, p.keys.rows, p.keys.columns, queries, kQueries, scores,
                  p.rows, keys, p.keys.features, round_up(count, kLanes<T>), false);
    }
    for (Index j = 0; is_masked && j < keys; ++j)
      for_columns([&](Index i) INLINE_LAMBDA {
        const Vec<T> term = load(terms + j * kQueries + i);
        T* const at = scores + j * kQueries + i;
        store(at, term == -INFINITY ? term : load(at) + term);
      });
    for (Index j = std::max<Index>(0, first + 1 - start); p.is_causal && j < keys; ++j)
      for_vectors<T>(start + j - first, [&](Index i, Index n) INLINE_LAMBDA {
        store(scores + j * kQueries + i, splat<T>(-INFINITY), n);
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

}  // namespace attention
