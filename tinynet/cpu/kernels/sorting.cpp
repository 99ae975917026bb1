// A stable sort of dense rows, or just its first few positions; and binary search in sorted rows.
#include <bit>
#include <numeric>

#include "runtime.h"
#include "vector_math.h"

namespace {

// An unsigned integer that sorts as `value` does. NaN is the largest, and -0 equals 0.
template <class T, class Key = std::make_unsigned_t<Bits<T>>>
INLINE Key sort_key(T value) {
  constexpr Key kSign = Key(1) << (8 * sizeof(Key) - 1);
  const Key bits = std::bit_cast<Key>(T(value + 0));
  if constexpr (std::is_integral_v<T>) return bits ^ kSign;
  return value != value ? ~Key(0) : bits & kSign ? ~bits : bits ^ kSign;
}

template <class Key>
struct Entry {
  Key key;
  uint32_t position;

  INLINE bool operator<(const Entry& other) const {
    return (key < other.key) | ((key == other.key) & (position < other.position));
  }
};

// A radix sort, a byte at a time from the lowest. Returns whichever buffer holds the result.
template <class Key>
Entry<Key>* radix_sort(Entry<Key>* entries, Entry<Key>* spare, Index count) {
  uint32_t starts[sizeof(Key)][256] = {};
  for (Index i = 0; i < count; ++i) UNROLL for (size_t byte = 0; byte < sizeof(Key); ++byte) {
      ++starts[byte][uint8_t(entries[i].key >> 8 * byte)];
    }
  for (size_t byte = 0; byte < sizeof(Key); ++byte) {
    uint32_t* next = starts[byte];
    if (next[uint8_t(entries[0].key >> 8 * byte)] == count) continue;  // they all share this byte
    std::exclusive_scan(next, next + 256, next, 0u);
    for (Index i = 0; i < count; ++i)
      spare[next[uint8_t(entries[i].key >> 8 * byte)]++] = entries[i];
    std::swap(entries, spare);
  }
  return entries;
}

// Keeps the best so far in a heap. Few later keys beat its worst, and runs of the rest are skipped.
template <class Key>
void select_first(const Key* keys, Index length, Entry<Key>* best, Index count) {
  for (Index i = 0; i < count; ++i) best[i] = {keys[i], uint32_t(i)};
  std::make_heap(best, best + count);
  for (Index start = count; start < length; start += kLanes<Key>) {
    const Index end = std::min(length, start + kLanes<Key>);
    if (!any_lane(load(keys + start, end - start) < best[0].key)) continue;
    for (Index i = start; i < end; ++i) {
      if (keys[i] >= best[0].key) continue;
      std::pop_heap(best, best + count);
      best[count - 1] = {keys[i], uint32_t(i)};
      std::push_heap(best, best + count);
    }
  }
  std::sort_heap(best, best + count);
}

template <class T>
void sort_rows(const T* x, Index rows, Index length, bool descending, Index count, Index* out) {
  using Key = decltype(sort_key(T()));
  constexpr Index kRadixFrom = 64, kSelectsOneIn = 32;
  const bool selects = count * kSelectsOneIn <= length || count == 1;
  const Key flip = descending ? ~Key(0) : 0;
  parallel_runs(rows, 50 + length * (selects ? 2.0 : 20.0), [&](Index begin, Index end) {
    Scratch<Key> scratch_keys(length);
    Scratch<Entry<Key>> entries(selects ? count : 2.0 * length);
    for (Index row = begin; row < end; ++row) {
      Key* keys = scratch_keys;
      const T* values = x + row * length;
      VECTORIZE for (Index i = 0; i < length; ++i) keys[i] = sort_key(values[i]) ^ flip;
      Entry<Key>* sorted = entries;
      if (selects) {
        select_first(keys, length, sorted, count);
      } else {
        for (Index i = 0; i < length; ++i) sorted[i] = {keys[i], uint32_t(i)};
        if (length < kRadixFrom) std::sort(sorted, sorted + length);
        if (length >= kRadixFrom) sorted = radix_sort(sorted, sorted + length, length);
      }
      for (Index i = 0; i < count; ++i) out[row * count + i] = sorted[i].position;
    }
  });
}

void sort(const Array& x, Index length, bool descending, Index count, const Array& out) {
  const Unlocked unlocked(x.size);
  auto run = [&]<class T>(T) {
    sort_rows(read<T>(x), x.size / length, length, descending, count, write<Index>(out));
  };
  if (x.type == Type::kInt64) return run(int64_t());
  x.type == Type::kFloat ? run(float()) : run(double());
}

// For each value, how many of its row of `sorted` come before it. A NaN goes to the end.
template <class T>
void search_rows(const T* sorted, Index rows, Index length, const T* values, Index each, Index* out,
                 auto is_before) {
  constexpr Index kBatch = 8;  // searches that run side by side, so that none waits for its loads
  const Index batches = ceil_div(each, kBatch);
  const double cycles = 2.0 * kBatch * std::bit_width(size_t(length));
  parallel_runs(rows * batches, cycles, [=](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) {
      const Index row = task / batches, first = row * each + task % batches * kBatch;
      const Index size = std::min(kBatch, (row + 1) * each - first);
      const T* items = sorted + row * length;
      T wanted[kBatch];
      Index low[kBatch] = {};
      UNROLL for (Index j = 0; j < kBatch; ++j) wanted[j] = values[first + std::min(j, size - 1)];
      for (Index left = length; left > 1; left -= left / 2)
        UNROLL for (Index j = 0; j < kBatch; ++j) {
          low[j] += is_before(items[low[j] + left / 2 - 1], wanted[j]) * (left / 2);
        }
      UNROLL for (Index j = 0; j < kBatch; ++j) {
        const Index place = low[j] + is_before(items[low[j]], wanted[j]);
        if (j < size) out[first + j] = wanted[j] == wanted[j] ? place : length;
      }
    }
  });
}

void search(const Array& sorted, Index length, const Array& values, bool right, const Array& out) {
  const Unlocked unlocked(values.size);
  const Index rows = sorted.size / length;
  auto run = [&]<class T>(T) {
    auto with = [&](auto is_before) {
      search_rows(read<T>(sorted), rows, length, read<T>(values), values.size / rows,
                  write<Index>(out), is_before);
    };
    right ? with(std::less_equal<T>()) : with(std::less<T>());
  };
  if (sorted.type == Type::kInt64) return run(int64_t());
  sorted.type == Type::kFloat ? run(float()) : run(double());
}

}  // namespace

void define_sorting(nb::module_& module) {
  define(module, "sort", sort);
  define(module, "search", search);
}
