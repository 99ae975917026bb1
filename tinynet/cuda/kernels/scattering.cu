// Reading and writing at indices. A scatter sorts its values by where they go, so that one thread
// combines all those of a place, in order. It needs no atomics, and its bits repeat.

// clang-format off
#include "walks.cuh"
#include "scalar_functions.cuh"
// clang-format on

constexpr int MOST_INDICES = 4;
constexpr int FAN = 16;  // sorted runs that one pass merges

// The axes of x that arrays index. The walk's arrays are the values, x, and then those.
struct Lookup {
  Index lengths[MOST_INDICES], strides[MOST_INDICES];
};

// Calls visit(i, offset among the values, offset in x) for each element of the walk.
template <class Visit>
__device__ void for_each_place(const Walk& walk, const Lookup& lookup,
                               const Index* const (&indices)[MOST_INDICES], Visit visit) {
  for_each_index(walk.count, [&](Index i) {
    const Offsets at = locate(walk, walk.axes, 2 + MOST_INDICES, i);
    Index place = at.of[1];
    for (int k = 0; k < MOST_INDICES; k++) {
      if (!indices[k]) break;
      const Index index = indices[k][at.of[2 + k]], length = lookup.lengths[k];
      place += (0 <= index && index < length ? index : length - 1) * lookup.strides[k];
    }
    visit(i, at.of[0], place);
  });
}

template <class T>
__global__ void gather(Walk walk, Lookup lookup, const Index* a, const Index* b, const Index* c,
                       const Index* d, const T* x, T* out) {
  for_each_place(walk, lookup, {a, b, c, d},
                 [&](Index, Index own, Index place) { out[own] = x[place]; });
}

// A move is a pair: an offset in x, and the offset of the value that goes there.
template <class T>
__global__ void list_moves(Walk walk, Lookup lookup, const T* a, const T* b, const T* c, const T* d,
                           T* moves) {
  for_each_place(walk, lookup, {a, b, c, d}, [&](Index i, Index own, Index place) {
    moves[2 * i] = place, moves[2 * i + 1] = own;
  });
}

// One pass of a stable merge sort. Each move counts those that go before it in the other runs.
template <class T>
__global__ void merge_moves(const T* moves, Index count, Index run, T* out) {
  for_each_index(count, [&](Index i) {
    const Index place = moves[2 * i], own = i - i % run, first = i - i % (run * FAN);
    Index rank = first + i - own;
    for (Index start = first; start < count && start < first + run * FAN; start += run) {
      if (start == own) continue;
      Index low = start, high = start + run < count ? start + run : count;
      while (low < high) {
        const Index middle = (low + high) / 2;
        if (moves[2 * middle] < place + (start < own)) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      rank += low - start;
    }
    out[2 * rank] = place, out[2 * rank + 1] = moves[2 * i + 1];
  });
}

// Each move takes a whole `row` of the values to x. They are combined as Total.
template <class T, class Total>
__global__ void scatter(const Index* moves, Index count, Walk row, Index how, const T* values,
                        T* x) {
  for_each_index(count * row.count, [&](Index i) {
    Index move = i / row.count;
    const Index place = moves[2 * move];
    if (move && moves[2 * move - 2] == place) return;  // the first of a place does them all
    const Offsets at = locate(row, row.axes, 2, i % row.count);
    Total total = converted<Total>(x[place + at.of[1]]);
    for (; move < count && moves[2 * move] == place; move++)
      total = combined(how, total, converted<Total>(values[moves[2 * move + 1] + at.of[0]]));
    store(x, place + at.of[1], total);
  });
}
