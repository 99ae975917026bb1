// Products of strided matrices, with any leading axes.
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

// For a row or two times dense columns, packing would cost more than the product itself.
template <class T>
void dot_products(const Array& a, const Array& b, const T* bias, T* c) {
  const Index height = a.shape(0), depth = a.shape(1), width = b.shape(1);
  parallel_runs(width, 20 + 0.25 * height * depth, [&](Index begin, Index end) {
    for (Index j = begin; j < end; ++j)
      for (Index i = 0; i < height; ++i) {
        const T *row = read<T>(a) + i * a.stride(0), *column = read<T>(b) + j * b.stride(1);
        auto term = [=](Index k, Index n)
                        INLINE_LAMBDA { return load(row + k, n) * load(column + k, n); };
        c[i * width + j] = sum_row<T>(depth, term) + (bias ? bias[j] : 0);
      }
  });
}

// A product that is several panels wide, and whose a is transposed, with columns `stride` apart.
// Each step of k would wait for a far cache line, so a is copied first, a slice at a time.
template <class T>
void multiply_transposed(const Product<T>& whole, Index stride) {
  constexpr Index kLine = 64 / sizeof(T);
  const Index step = slice_depth<T>(whole.depth);
  const Index pitch = (ceil_div(whole.height, kLine) | 1) * kLine;  // odd lines spread over a cache
  const Scratch<T> packed(step * pitch);
  const auto a_columns = multiples(step, pitch);
  for (Index k = 0; k < whole.depth; k += step) {
    const Index depth = std::min(step, whole.depth - k);
    copy_matrix<T>({whole.a + whole.a_columns[k], stride, 1}, depth, whole.height, packed, pitch);
    for (Index j = 0; j < whole.width; j += kPanel<T>)
      multiply_panel<T>({packed, whole.a_rows, a_columns.data(), whole.b.from(k, j), whole.c + j,
                         whole.c_rows, whole.height, depth, std::min(kPanel<T>, whole.width - j),
                         whole.bias ? whole.bias + j : nullptr, k > 0});
  }
}

void matmul(const Array& a, const Array& b, const Array& bias, const Array& c) {
  for_type(c, [&]<class T>() {
    const int row = a.ndim() - 2, column = row + 1;
    const Index height = a.shape(row), depth = a.shape(column), width = b.shape(column);
    if (row == 0 && height <= 2 && a.stride(1) == 1 && b.stride(0) == 1)
      return dot_products(a, b, read<T>(bias), write<T>(c));
    const Index size = c.size, matrices = size / (height * width);
    constexpr Index kFarApart = 1024, kLongSum = 256, kPackedHeight = 128, kPackedWidth = 512;
    const bool packs =
        a.stride(row) == 1 && height * Index(sizeof(T)) > kFarApart && depth >= kLongSum;
    const Index panel = packs ? kPackedWidth : kPanel<T>, panels = ceil_div(width, panel);

    // Each task packs its panel of b, so rows are cut no finer than parallel work needs: with
    // a single panel, that is all the parallel work there is.
    // A transposed a makes a weight's gradient, whose rows are shared out as the weight's are.
    const Index fewest = a.stride(row) == 1 && height >= 192 ? 2 : 1;
    const Index spread = std::min(height / (panels > 1 ? 96 : 48), 8 / (matrices * panels));
    const Index wanted = packs ? round_up(ceil_div(height, kPackedHeight), 2)
                               : std::max({ceil_div(height, 480), spread, fewest});
    const Index band = round_up(ceil_div(height, wanted), 8), bands = ceil_div(height, band);
    const Index tiles = matrices * bands * panels;
    // A small result with long sums is cut along those sums instead.
    const Index parts = tiles < 4 && depth >= 1024 ? std::min<Index>(depth / 512 * 2, 16) : 1;
    Scratch<T> partials(parts > 1 ? parts * size : 0);

    const auto a_rows = multiples(band, a.stride(row)),
               a_columns = multiples(depth, a.stride(column));
    const auto c_rows = multiples(band, width);

    const double cycles = double(matrices) * (height + 6) * depth * ceil_div(width, kLanes<T>);
    parallel_for(parts * tiles, cycles, [&](Index task) {
      const Index j = task % panels * panel, i = task / panels % bands * band;
      const Index matrix = task % tiles / (panels * bands), part = task / tiles;
      const Index k = depth * part / parts;
      Matrix<T> right{read<T>(b) + matrix_offset(b, matrix), b.stride(row), b.stride(column)};
      T* result = parts > 1 ? partials + part * size : write<T>(c);
      const Product<T> product{read<T>(a) + matrix_offset(a, matrix) + i * a.stride(row),
                               a_rows.data(),
                               &a_columns[k],
                               right.from(k, j),
                               result + (matrix * height + i) * width + j,
                               c_rows.data(),
                               std::min(band, height - i),
                               depth * (part + 1) / parts - k,
                               std::min(panel, width - j),
                               bias && part == 0 ? read<T>(bias) + j : nullptr};
      packs ? multiply_transposed(product, a.stride(column)) : multiply_panel(product);
    });
    if (parts > 1)
      for_vectors<T>(size, [&](Index i, Index n) {
        store(write<T>(c) + i, sum_partials<T>(partials + i, parts, size, n), n);
      });
  });
}

}  // namespace

void define_products(nb::module_& module) { define(module, "matmul", matmul); }
