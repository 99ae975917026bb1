// Reading and writing at indices, and checking their range.
#include <atomic>

#include "conversions.h"
#include "runtime.h"

namespace {

// A walk over the values that are read or written. Slots 0 and 1 are the indexed array and the
// values, the written one first, and the rest are the index arrays.
struct Places {
  static constexpr int kFirstIndex = 2;
  Space space;
  Index lengths[kMostArrays], strides[kMostArrays];  // of the axis that each index is for

  // Each item of `index` is an int64 array, or the axis of `values` that its own axis follows.
  bool read(const Array& indexed, int slot, const nb::tuple& index, const Array& values) {
    if (!space.broadcast_with(values) || indexed.type == Type::kOther) return false;
    space.place(1 - slot, values);
    space.place(slot, {.memory = indexed.data(), .itemsize = indexed.itemsize});
    for (int axis = 0; axis < indexed.ndim(); ++axis) {
      if (Array array; as_array(index[axis].ptr(), array)) {
        if (space.count == kMostArrays) return false;
        lengths[space.count] = indexed.shape(axis);
        strides[space.count] = indexed.byte_strides[axis];
        space.place(space.count, array);
      } else {
        space.strides[slot][nb::cast<int>(index[axis])] = indexed.byte_strides[axis];
      }
    }
    return true;
  }

  // An index that is out of range is moved to the last element, so memory is never at risk.
  INLINE auto offset_in(int slot) const {
    return [last = uint64_t(lengths[slot] - 1), stride = strides[slot]](auto index)
               INLINE_LAMBDA { return (index < last ? index : last) * stride; };
  }

  // Adds up how far the indices that change along a row lead. Returns false if none does.
  INLINE bool find_offsets(const Walk& walk, const Tile& tile, Index row, uint64_t* offsets) const {
    bool varies = false;
    for (int slot = kFirstIndex; slot < space.count; ++slot) {
      const Index step = walk.column_stride(slot) / Index(sizeof(Index));
      if (step == 0) continue;
      const auto* index = (const uint64_t*)(tile.at[slot] + row * walk.row_stride(slot));
      uint64_t dense[kTile<float>];
      if (step != 1)
        for (Index i = 0; i < tile.columns; ++i) dense[i] = index[i * step];
      for_vectors<uint64_t>(tile.columns,
                            [&, offset = offset_in(slot)](Index i, Index n) INLINE_LAMBDA {
                              const auto own = offset(load((step == 1 ? index : dense) + i, n));
                              store(offsets + i, varies ? own + load(offsets + i) : own);
                            });
      varies = true;
    }
    return varies;
  }

  // Calls move(to, from) for each element of the tile, or move_run(to, from, count) for a row.
  template <class T, int IndexedSlot>
  INLINE void visit(const Walk& walk, const Tile& tile, auto move, auto move_run) const {
    const Index to_step = walk.column_stride(0), from_step = walk.column_stride(1);
    const Index columns = tile.columns;
    uint64_t offsets[kTile<float>];
    bool varies = false, rows_differ = false;
    for (Index row = 0; row < tile.rows; ++row) {
      char* ends[2] = {tile.at[0] + row * walk.row_stride(0),
                       tile.at[1] + row * walk.row_stride(1)};
      for (int slot = kFirstIndex; slot < space.count; ++slot) {
        const char* index = tile.at[slot] + row * walk.row_stride(slot);
        if (walk.column_stride(slot) == 0) {
          ends[IndexedSlot] += Index(offset_in(slot)(*(const uint64_t*)index));
        } else if (walk.row_stride(slot) != 0) {
          rows_differ = true;
        }
      }
      if (row == 0 || rows_differ) varies = find_offsets(walk, tile, row, offsets);
      char *to = ends[0], *from = ends[1];
      if (varies) {
        _Pragma("GCC unroll 4") for (Index i = 0; i < columns;
                                     ++i, to += to_step, from += from_step) {
          const Index jump = offsets[i];
          move(*(T*)(IndexedSlot == 0 ? to + jump : to),
               *(T*)(IndexedSlot == 1 ? from + jump : from));
        }
      } else if (to_step == sizeof(T) && from_step == sizeof(T)) {
        move_run((T*)to, (const T*)from, columns);
      } else {
        for (Index i = 0; i < columns; ++i, to += to_step, from += from_step)
          move(*(T*)to, *(T*)from);
      }
    }
  }

  // The values are walked in `order`. Writes to one place stay on one thread, and in that order.
  template <class T, int IndexedSlot>
  void run(const int* order, auto move, auto move_run) const {
    const Unlocked unlocked(space.size());
    const Walk walk(space, order, kTile<float>, false);
    const double cycles = (kTileCycles + walk.full_tile()) * walk.group_size;
    parallel_runs(walk.tiles / walk.group_size, cycles, [&](Index first, Index last) {
      walk.for_tiles(first * walk.group_size, last * walk.group_size,
                     [&](const Tile& tile)
                         INLINE_LAMBDA { visit<T, IndexedSlot>(walk, tile, move, move_run); });
    });
  }

  template <int IndexedSlot>
  void copy(const int* order) const {
    auto of_size = [&]<class T>(T) {
      run<T, IndexedSlot>(
          order, [](T& to, T from) { to = from; },
          [](T* to, const T* from, Index count) { convert_run(from, to, count); });
    };
    if (space.itemsize[0] == 1) return of_size(uint8_t());
    if (space.itemsize[0] == 2) return of_size(int16_t());
    space.itemsize[0] == 4 ? of_size(int32_t()) : of_size(int64_t());
  }
};

nb::object gather(const Array& x, const nb::tuple& index, const Array& out) {
  Places places;
  int order[kMostAxes];
  if (!places.read(x, 1, index, out)) return declined();
  places.space.find_order(0, order);
  places.copy<1>(order);
  return nb::none();
}

enum Combine { kCopy, kAdd, kMultiply, kMaximum, kMinimum };

// `order` lists the axes of `values`, outermost first.
nb::object scatter(const Array& x, const nb::tuple& index, const Array& values, int combine,
                   const nb::tuple& axes) {
  Places places;
  int order[kMostAxes];
  if (!places.read(x, 0, index, values)) return declined();
  for (int i = 0; i < values.ndim(); ++i) order[i] = nb::cast<int>(axes[i]);
  auto run = [&]<class T>(T, auto function) {  // which takes numbers and vectors alike
    places.run<T, 0>(
        order, [=](T& to, T from) { to = function(to, from); },
        [=](T* to, const T* from, Index count) {
          for_vectors<T>(count, [&](Index i, Index n) INLINE_LAMBDA {
            store(to + i, function(load(to + i, n), load(from + i, n)), n);
          });
        });
  };
  auto sum = [](auto a, auto b) INLINE_LAMBDA { return a + b; };
  auto rarer = [combine](auto a, auto b) INLINE_LAMBDA {  // they share one copy of the walk
    if (combine == kMultiply) return a * b;
    return ((combine == kMaximum ? b > a : b < a) | (b != b)) ? b : a;
  };
  auto accumulate = [&](auto type) { combine == kAdd ? run(type, sum) : run(type, rarer); };
  if (combine == kCopy) {
    places.copy<0>(order);
  } else if (x.type == Type::kFloat) {
    accumulate(float());
  } else if (x.type == Type::kDouble) {
    accumulate(double());
  } else if (x.type == Type::kInt64 && combine == kAdd) {
    run(uint64_t(), sum);
  } else {
    return declined();
  }
  return nb::none();
}

// The position of the first element of a dense array that is outside [low, high] and is not
// `skip`, or -1.
Index first_outside(const Array& array, double low, double high, double skip) {
  Index found = -1;
  for_computed_type(array.type, [&]<class T>() {
    const T* x = read<T>(array);
    auto is_bad = [=](double value) { return ((value < low) | (value > high)) & (value != skip); };
    std::atomic<bool> has_bad = false;
    parallel_runs(array.size, 0.4, [&](Index begin, Index end) {
      if constexpr (std::is_same_v<T, int64_t>) {  // mostly, the two extremes settle it
        T least = x[begin], most = x[begin];
        _Pragma("omp simd reduction(min : least) reduction(max : most)") for (Index i = begin;
                                                                              i < end; ++i) {
          least = x[i] < least ? x[i] : least;
          most = x[i] > most ? x[i] : most;
        }
        if (least >= low && most <= high) return;
      }
      Index count = 0;
      _Pragma("omp simd reduction(+ : count)") for (Index i = begin; i < end; ++i) {
        count += is_bad(x[i]);
      }
      if (count) has_bad = true;
    });
    if (has_bad) found = std::find_if(x, x + array.size, is_bad) - x;
  });
  return found;
}

}  // namespace

void define_indexing(nb::module_& module) {
  define(module, "gather", gather);
  define(module, "scatter", scatter);
  define(module, "first_outside", first_outside);
}
