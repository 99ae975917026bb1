// Products of strided matrices, with any leading axes.
#include <cstring>
#include <numeric>

#include "runtime.h"
#include "tiles.h"

namespace {

// Where matrix number `index` starts.
Index matrix_offset(const Array& array, Index index) {
  Index offset = 0;
  for (int axis = array.ndim() - 3; axis >= 0; index /= array.shape(axis--))
    offset += index % Index(array.shape(axis)) * array.stride(axis);
  return offset;
}

// For a row or two times dense columns, packing would cost more than the product itself. Such a
// product waits on memory, which serves several streams faster than one.
template <class T>
void dot_products(const Array& a, const Array& b, const T* bias, T* c) {
  constexpr Index kStreams = 4, kRun = 512;  // runs are added in T, and their sums in double
  const Index height = a.shape(0), depth = a.shape(1), width = b.shape(1);
  const Index share = ceil_div(width, kStreams);  // the columns in each stream
  const T *rows = read<T>(a), *matrix = read<T>(b);
  const Index row_stride = a.stride(0), column_stride = b.stride(1);
  // Hardware prefetching stops at each page's end, which matters beyond the second-level cache.
  const bool is_far = b.size * sizeof(T) > 1 << 20;
  parallel_runs(share, kStreams * (20 + 0.25 * height * depth), [=](Index begin, Index end) {
    for (Index first = begin; first < end; ++first)
      for (Index i = 0; i < height; ++i) {
        const T *row = rows + i * row_stride, *columns[kStreams];
        UNROLL for (int s = 0; s < kStreams; ++s) columns[s] =
            matrix + std::min(first + s * share, width - 1) * column_stride;
        double totals[kStreams] = {};
        for (Index start = 0; start < depth; start += kRun) {
          Vec<T> sums[kStreams] = {};
          for_vectors<T>(std::min(kRun, depth - start), [&](Index k, Index n) INLINE_LAMBDA {
            const Vec<T> x = load(row + start + k, n);
            UNROLL for (int s = 0; s < kStreams; ++s) sums[s] +=
                x * load(columns[s] + start + k, n);
            if (is_far)
              UNROLL for (const T* column : columns) __builtin_prefetch(column + start + k + kRun);
          });
          UNROLL for (int s = 0; s < kStreams; ++s) totals[s] += sum_lanes(sums[s]);
        }
        UNROLL for (int s = 0; s < kStreams; ++s) if (const Index j = first + s * share; j < width)
            c[i * width + j] = totals[s] + (bias ? bias[j] : 0);
      }
  });
}

// A product that is several panels wide, and whose a is transposed, with columns `stride` apart.
// Each step of k would wait for a far cache line. So a is copied first, a slice at a time, in the
// order in which the tiles read it.
template <class T>
void multiply_transposed(const Product<T>& whole, Index stride) {
  constexpr Index kRows = kWideTileRows, kAhead = 8;
  const Index step = slice_depth<T>(whole.depth), tile = (step + 4) * kRows;  // no power of two
  const Scratch<T> packed(ceil_div(whole.height, kRows) * tile);
  const auto a_columns = multiples(step, kRows);
  std::vector<Index> a_rows(whole.height);
  for (Index i = 0; i < whole.height; ++i) a_rows[i] = i / kRows * tile + i % kRows;

  for (Index start = 0; start < whole.depth; start += step) {
    const Index depth = std::min(step, whole.depth - start);
    for (Index k = 0; k < depth; ++k) {
      const T *from = whole.a + whole.a_columns[start + k], *end = from + whole.height;
      T* to = packed + k * kRows;
      for (; end - from >= kRows; from += kRows, to += tile) {
        __builtin_prefetch(from + kAhead * stride);
        std::memcpy(to, from, kRows * sizeof(T));
      }
      while (from < end) *to++ = *from++;
    }
    for (Index j = 0; j < whole.width; j += kPanel<T>)
      multiply_panel<T>({packed, a_rows.data(), a_columns.data(), whole.b.from(start, j),
                         whole.c + j, whole.c_rows, whole.height, depth,
                         std::min(kPanel<T>, whole.width - j),
                         whole.bias ? whole.bias + j : nullptr, start > 0});
  }
}

// How a product is cut into tasks: bands of rows, panels of columns, and parts of the sums.
template <class T>
struct Cuts {
  static constexpr Index kLongSum = 256, kFarApart = 256;  // the last is in bytes
  bool packs;
  Index band, panel = kPanel<T>, parts;

  Cuts(Index matrices, Index height, Index depth, Index width, bool is_transposed)
      : packs(is_transposed && depth >= kLongSum && height * Index(sizeof(T)) > kFarApart) {
    // Each task packs its panel of b, so rows are cut no finer than parallel work needs: with
    // a single panel, that is all the parallel work there is.
    // A transposed a makes a weight's gradient, whose rows are shared out as the weight's are.
    const Index panels = ceil_div(width, panel), fewest = is_transposed && height >= 192 ? 2 : 1;
    const Index spread = std::min(height / (panels > 1 ? 96 : 48), 8 / (matrices * panels));
    band = round_up(ceil_div(height, std::max({ceil_div(height, 480), spread, fewest})), 8);
    // A small result with long sums is cut along those sums instead.
    const Index tiles = matrices * ceil_div(height, band) * panels;
    parts = tiles < 4 && depth >= 1024 ? std::min<Index>(depth / 512 * 2, 16) : 1;
    if (!packs) return;

    // Packing pays best in large tasks, as long as each thread gets an equal number. Only `parts`
    // decides the order of a sum, so the bits are still the same on any number of threads.
    constexpr Index kPackedHeight = 256, kPackedWidth = 256, kThinnestBand = 24;
    panel = width > 2 * kPackedWidth ? 2 * kPackedWidth : kPackedWidth;
    const Index threads = team_size(), others = matrices * parts * ceil_div(width, panel);
    const Index bands =
        round_up(ceil_div(height, kPackedHeight), threads / std::gcd(threads, others));
    band = round_up(std::max(kThinnestBand, ceil_div(height, bands)), kWideTileRows);
  }
};

void matmul(const Array& a, const Array& b, const Array& bias, const Array& c) {
  for_type(c, std::max({a.size, b.size, c.size}), [&]<class T>() {
    const int row = a.ndim() - 2, column = row + 1;
    const Index height = a.shape(row), depth = a.shape(column), width = b.shape(column);
    if (row == 0 && height <= 2 && a.stride(1) == 1 && b.stride(0) == 1)
      return dot_products(a, b, read<T>(bias), write<T>(c));
    const Index size = c.size, matrices = size / (height * width);
    const Cuts<T> cuts(matrices, height, depth, width, a.stride(row) == 1);
    const Index band = cuts.band, panel = cuts.panel, parts = cuts.parts;
    const Index bands = ceil_div(height, band), panels = ceil_div(width, panel);
    const Index tiles = matrices * bands * panels;
    Scratch<T> partials(parts > 1 ? parts * size : 0);

    const Scratch<Index> a_rows(band), c_rows(band), a_columns(depth);
    for (Index i = 0, step = a.stride(row); i < band; ++i)
      a_rows[i] = i * step, c_rows[i] = i * width;
    for (Index k = 0, step = a.stride(column); k < depth; ++k) a_columns[k] = k * step;

    const double cycles = double(matrices) * (height + 6) * depth * ceil_div(width, kLanes<T>);
    parallel_for(parts * tiles, cycles, [&](Index task) {
      const Index j = task % panels * panel, i = task / panels % bands * band;
      const Index matrix = task % tiles / (panels * bands), part = task / tiles;
      const Index k = depth * part / parts;
      Matrix<T> right{read<T>(b) + matrix_offset(b, matrix), b.stride(row), b.stride(column)};
      T* result = parts > 1 ? partials + part * size : write<T>(c);
      const Product<T> product{read<T>(a) + matrix_offset(a, matrix) + i * a.stride(row),
                               a_rows,
                               &a_columns[k],
                               right.from(k, j),
                               result + (matrix * height + i) * width + j,
                               c_rows,
                               std::min(band, height - i),
                               depth * (part + 1) / parts - k,
                               std::min(panel, width - j),
                               bias && part == 0 ? read<T>(bias) + j : nullptr};
      cuts.packs ? multiply_transposed(product, a.stride(column)) : multiply_panel(product);
    });
    if (parts > 1)
      for_vectors<T>(size, [&](Index i, Index n) {
        store(write<T>(c) + i, sum_partials<T>(partials + i, parts, size, n), n);
      });
  });
}

}  // namespace

void define_products(nb::module_& module) { define(module, "matmul", matmul); }
