// The one product behind matmul, linear layers and all three passes of convolution:
//
//     c[c_rows[i] + j] = bias[j] + sum over k of a[a_rows[i] + a_columns[k]] * b[k][j]
//
// Since a is read through tables of offsets, it can be a matrix of any strides, or every window
// of an image. A tile of c stays in registers while k runs.
#pragma once

#include <vector>

#include "simd.h"

template <class T>
struct Matrix {
  const T* data;
  Index row_stride, column_stride;
  bool padded = false;  // whether each row is dense, and can be read to the end of its last vector

  Matrix from(Index row, Index column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride, padded};
  }
};

// Copies into dense rows, `stride` apart. With `pad`, each row's last vector is filled with zeros.
template <class T>
void copy_matrix(Matrix<T> from, Index rows, Index columns, T* to, Index stride, bool pad = false) {
  constexpr Index lanes = kLanes<T>;
  if (from.column_stride == 1 || columns == 1) {
    for (Index i = 0; i < rows; ++i)
      for_vectors<T>(columns, [&](Index j, Index n) INLINE_LAMBDA {
        __builtin_prefetch(from.from(i + lanes, j).data);  // rows may be too far apart for hardware
        store(to + i * stride + j, load(from.from(i, j).data, n), pad ? lanes : n);
      });
  } else if (from.row_stride == 1 && (pad || std::min(rows, columns) > lanes / 4)) {
    auto turn = [&](Index i, Index j, Index height, Index width) INLINE_LAMBDA {
      Vec<T> square[lanes];
      UNROLL for (int n = 0; n < lanes; ++n) {
        __builtin_prefetch(from.from(i + 4 * lanes, j + n).data);  // too many rows for hardware
        square[n] = n < width ? load(from.from(i, j + n).data, height) : Vec<T>{};
      }
      transpose_square(square);
      UNROLL for (int n = 0; n < lanes; ++n) {
        if (n < height) store(to + (i + n) * stride + j, square[n], pad ? lanes : width);
      }
    };
    for (Index j = 0; j < columns; j += lanes)
      for (Index i = 0; i < rows; i += lanes) {
        const Index height = std::min(lanes, rows - i), width = std::min(lanes, columns - j);
        height == lanes&& width == lanes ? turn(i, j, lanes, lanes) : turn(i, j, height, width);
      }
  } else {
    if (!pad && columns < rows) {  // the longer loop goes inside
      for (Index j = 0; j < columns; ++j)
        for (Index i = 0; i < rows; ++i) to[i * stride + j] = *from.from(i, j).data;
      return;
    }
    for (Index i = 0; i < rows; ++i) {
      if (pad) store(to + i * stride + (columns - 1) / lanes * lanes, Vec<T>{});
      for (Index j = 0; j < columns; ++j) to[i * stride + j] = *from.from(i, j).data;
    }
  }
}

template <class T>
struct Product {
  const T* a;
  const Index *a_rows, *a_columns;
  Matrix<T> b;
  T* c;
  const Index* c_rows;
  Index height, depth, width;  // the ranges of i, k and j; the width is at most one panel
  const T* bias = nullptr;
  bool accumulate = false;  // add to c, rather than starting from the bias
};

// The table of offsets for an axis with this stride.
inline std::vector<Index> multiples(Index count, Index stride) {
  std::vector<Index> table(count);
  for (Index i = 0; i < count; ++i) table[i] = i * stride;
  return table;
}

constexpr int kPanelVectors = kBytes == 64 ? 4 : 2;  // AVX-512 has 32 registers, the rest 16
constexpr int kWideTileRows = 6;
template <class T>
constexpr Index kPanel = kPanelVectors * kLanes<T>;

// Rows [first, last) of the product, `Rows` at a time. Not inlined: it needs every register.
template <class T, int Rows, int Vectors, int Lanes>
__attribute__((noinline)) void multiply_rows(const Product<T>& p, Index first, Index last) {
  for (; first < last; first += Rows) {
    const T* a[Rows];
    UNROLL for (int i = 0; i < Rows; ++i) {
      a[i] = p.a + p.a_rows[std::min(first + i, p.height - 1)];
      const T* result = p.c + p.c_rows[std::min(first + i, p.height - 1)];
      UNROLL for (int j = 0; j < Vectors; ++j) __builtin_prefetch(result + j * Lanes, 1);
      asm("" : "+r"(a[i]));  // stops the compiler from redoing this addition for every k
    }
    Vec<T, Lanes> sums[Rows][Vectors] = {};
    const T* b = p.b.data;
    for (const Index *k = p.a_columns, *end = k + p.depth; k != end; ++k, b += p.b.row_stride) {
      Vec<T, Lanes> row[Vectors];
      UNROLL for (int j = 0; j < Vectors; ++j) row[j] = load<T, Lanes>(b + j * Lanes);
      UNROLL for (int i = 0; i < Rows; ++i) {
        UNROLL for (int j = 0; j < Vectors; ++j) sums[i][j] += a[i][*k] * row[j];
      }
    }
    const Index rows = p.height - first, rest = p.width - (Vectors - 1) * Lanes;
    const Index* c_rows = p.c_rows + first;
    T* const c = p.c;
    const T* const bias = p.bias;
    const bool accumulate = p.accumulate;
    UNROLL for (int i = 0; i < Rows; ++i) {
      if (i >= rows) break;
      T* row = c + c_rows[i];
      const T* start = accumulate ? row : bias;
      UNROLL for (int j = 0; j < Vectors; ++j) {
        const Index n = j < Vectors - 1 ? Lanes : rest;
        if (start) sums[i][j] += load<T, Lanes>(start + j * Lanes, n);
        store(row + j * Lanes, sums[i][j], n);
      }
    }
  }
}

// Picks the narrowest tile that holds the product's width. b must be padded.
template <class T, int Vectors = kPanelVectors, int Lanes = kLanes<T>>
void multiply_tiles(const Product<T>& p) {
  if constexpr (Vectors > 1) {
    if (p.width <= (Vectors - 1) * Lanes) return multiply_tiles<T, Vectors - 1>(p);
  } else if constexpr (Lanes * sizeof(T) == 64) {  // many processors run half vectors twice as fast
    if (p.width <= Lanes / 2) return multiply_tiles<T, 1, Lanes / 2>(p);
  }
  constexpr int rows = Vectors == kPanelVectors ? kWideTileRows : 8;
  const Index tall = p.height % rows > 4 ? p.height : p.height / rows * rows;
  if (tall > 0) multiply_rows<T, rows, Vectors, Lanes>(p, 0, tall);
  if (tall < p.height) multiply_rows<T, 2, Vectors, Lanes>(p, tall, p.height);
}

// k is taken in slices of this length, which keeps b in cache and long sums accurate.
constexpr Index kMostDepth = 320;
template <class T>
Index slice_depth(Index depth) {
  return round_up(ceil_div(depth, std::max<Index>(1, ceil_div(depth, kMostDepth))), kLanes<T>);
}

template <class T>
void multiply_panel(const Product<T>& whole) {
  alignas(64) T packed[kMostDepth * kPanel<T>];
  const Matrix<T>& b = whole.b;
  const Index stride = round_up(whole.width, kLanes<T>), step = slice_depth<T>(whole.depth);
  // Packing is not worth it where b is dense already, or is read only once.
  const bool usable = b.column_stride == 1 && whole.width == stride;
  const bool ready = b.padded || (usable && (b.row_stride == stride || whole.height <= 8));
  Index k = 0;
  do {
    Product<T> p = whole;
    p.a_columns += k, p.b = b.from(k, 0), p.depth = std::min(step, whole.depth - k);
    p.accumulate |= k > 0;
    if (!ready) {
      copy_matrix(p.b, p.depth, p.width, packed, stride, true);
      p.b = {packed, stride, 1};
    }
    multiply_tiles(p);
  } while ((k += step) < whole.depth);
}

// Adds `count` arrays of `size` elements, which lie end to end, in order.
template <class T>
INLINE Vec<T> sum_partials(const T* partials, Index count, Index size, Index n) {
  Vec<T> total{};
  for (Index i = 0; i < count; ++i) total += load(partials + i * size, n);
  return total;
}
