// Walking several arrays of any strides together, a small tile at a time.
#pragma once

#include <numeric>

#include "array.h"

constexpr int kMostArrays = 10, kMostAxes = 32;
constexpr double kTileCycles = 30;  // to step from one tile to the next

// A shape, and how each of several arrays moves through memory along its axes.
struct Space {
  int ndim = 0, count = 0;
  Index shape[kMostAxes];
  char* data[kMostArrays];
  Index itemsize[kMostArrays], strides[kMostArrays][kMostAxes];  // in bytes; 0 where it repeats

  // Grows the shape to take in `array`. Returns false if they do not broadcast, or it is empty.
  bool broadcast_with(const Array& array) {
    if (array.ndim() > kMostAxes || array.type == Type::kOther || !array.size) return false;
    if (const int added = array.ndim() - ndim; added > 0) {
      std::copy_backward(shape, shape + ndim, shape + array.ndim());
      std::fill_n(shape, added, 1);
      ndim = array.ndim();
    }
    for (int axis = 0; axis < array.ndim(); ++axis) {
      Index& size = shape[ndim - array.ndim() + axis];
      if (size == 1) size = array.shape(axis);
      if (array.shape(axis) != size && array.shape(axis) != 1) return false;
    }
    return true;
  }

  // Once the shape is final, makes `array` number `slot` of the walk.
  void place(int slot, const Array& array) {
    data[slot] = write<char>(array), itemsize[slot] = array.itemsize;
    for (int axis = 0; axis < ndim; ++axis) {
      const int own = axis - (ndim - array.ndim());
      strides[slot][axis] = own >= 0 && array.shape(own) > 1 ? array.byte_strides[own] : 0;
    }
    count = std::max(count, slot + 1);
  }

  Index size() const { return std::accumulate(shape, shape + ndim, Index(1), std::multiplies()); }

  // The axes from the outermost in memory inwards, by the arrays from slot `first` on. Of those
  // that move along two axes, the first decides between them. core/layout.py does the same.
  void find_order(int first, int* order) const {
    auto compare = [&](int a, int b) {
      for (int slot = first; slot < count; ++slot) {
        const Index left = std::abs(strides[slot][a]), right = std::abs(strides[slot][b]);
        if (left && right && left != right) return left < right ? -1 : 1;
      }
      return 0;
    };
    std::iota(order, order + ndim, 0);
    for (int start = ndim - 2; start >= 0; --start)
      for (int moving = start, other = start + 1; other < ndim; ++other) {
        const int sign = compare(order[moving], order[other]);
        if (sign > 0) break;
        if (sign < 0) std::swap(order[moving], order[other]), moving = other;
      }
  }
};

// A piece of the two innermost axes, and where it starts in each array.
struct Tile {
  Index rows, columns;
  char* at[kMostArrays];

  Index size() const { return rows * columns; }
};

// Cuts a Space into tiles. Array 0 is the one that is written. Tiles that write to the same place
// in it make a group, and are numbered in a row: so groups can go to different threads.
class Walk {
 public:
  struct Loop {
    Index size, step;  // it visits 0, step, 2 * step, ... below size
    Index strides[kMostArrays];
  };

  Index tiles = 1, group_size = 1;

  // With `may_reorder`, an array that lies across the others is read in squares, for the cache.
  Walk(const Space& space, const int* order, Index tile_size, bool may_reorder = true)
      : space_(space) {
    merge_axes(order);
    Index widest = tile_size;
    if (const int crossing = may_reorder ? crossing_axis() : 0) {
      std::swap(loops_[1], loops_[crossing]);
      widest = std::max(kSquareSide, round_up(tile_size / loops_[1].size, kSquareSide) / 2);
    }
    Loop& across = loops_[0];
    across.step = std::min(across.size, widest);
    set_rows(tile_size / across.step);
  }

  void set_rows(Index rows) {
    loops_[1].step = std::min(loops_[1].size, rows);
    tiles = group_size = 1;
    int filled = 0;
    for (bool repeats : {true, false})
      for (int i = 0; i < loop_count_; ++i)
        if ((loops_[i].strides[0] == 0) == repeats) {
          nesting_[filled++] = i;
          tiles *= turns(i);
          if (repeats) group_size = tiles;
        }
  }

  Index column_stride(int slot) const { return loops_[0].strides[slot]; }
  Index row_stride(int slot) const { return loops_[1].strides[slot]; }
  Index full_rows() const { return loops_[1].step; }
  Index full_tile() const { return loops_[0].step * loops_[1].step; }

  // Calls visit(tile) for the tiles numbered from `first` up to `last`.
  INLINE void for_tiles(Index first, Index last, auto visit) const {
    Index position[kMostAxes], rest = first;
    Tile tile;
    std::copy_n(space_.data, space_.count, tile.at);
    auto move = [&](int i, Index distance) INLINE_LAMBDA {
      position[i] += distance;
      for (int k = 0; k < space_.count; ++k) tile.at[k] += distance * loops_[i].strides[k];
    };
    std::fill_n(position, loop_count_, 0);
    for (int level = 0; rest; rest /= turns(nesting_[level++]))
      move(nesting_[level], rest % turns(nesting_[level]) * loops_[nesting_[level]].step);
    for (Index number = first;;) {
      tile.columns = std::min(loops_[0].step, loops_[0].size - position[0]);
      tile.rows = std::min(loops_[1].step, loops_[1].size - position[1]);
      visit(tile);
      if (++number == last) return;
      const int* i = nesting_;
      for (; position[*i] + loops_[*i].step >= loops_[*i].size; ++i) move(*i, -position[*i]);
      move(*i, loops_[*i].step);
    }
  }

 private:
  static constexpr Index kSquareSide = 32;

  const Space& space_;
  Loop loops_[kMostAxes];  // columns, rows, and the axes around them
  int loop_count_ = 0;
  int nesting_[kMostAxes];  // the loops, innermost first

  Index turns(int i) const {
    return loops_[i].size == loops_[i].step ? 1 : ceil_div(loops_[i].size, loops_[i].step);
  }

  void merge_axes(const int* order) {
    for (int place = space_.ndim - 1; place >= 0; --place) {
      const int axis = order[place];
      if (space_.shape[axis] == 1) continue;
      bool continues = loop_count_ > 0;
      for (int k = 0; continues && k < space_.count; ++k) {
        const Loop& last = loops_[loop_count_ - 1];
        continues = space_.strides[k][axis] == last.strides[k] * last.size;
      }
      if (continues) {
        loops_[loop_count_ - 1].size *= space_.shape[axis];
        continue;
      }
      Loop& loop = loops_[loop_count_++];
      loop.size = space_.shape[axis], loop.step = 1;
      for (int k = 0; k < space_.count; ++k) loop.strides[k] = space_.strides[k][axis];
    }
    while (loop_count_ < 2) loops_[loop_count_++] = {1, 1, {}};
  }

  // An axis along which some array is dense, though it jumps along the columns; or else 0.
  int crossing_axis() const {
    for (int k = 0; k < space_.count; ++k)
      if (std::abs(column_stride(k)) > space_.itemsize[k])
        for (int i = 1; i < loop_count_; ++i)
          if (loops_[i].strides[k] == space_.itemsize[k]) return i;
    return 0;
  }
};
