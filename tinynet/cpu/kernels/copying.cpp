// Copies that swap two runs of axes. Every other copy is a map.
#include "runtime.h"
#include "tiles.h"

namespace {

// From x[count][columns][rows] to y[count][rows][columns].
void transpose(const Array& x, const Array& y, Index count, Index rows, Index columns) {
  for_type(x, [&]<class T>() {
    constexpr Index kSide = 128;
    const Index down = ceil_div(rows, kSide), across = ceil_div(columns, kSide);
    const double cycles = 0.5 * x.size / (count * down * across);
    parallel_runs(count * down * across, cycles, [&](Index begin, Index end) {
      for (Index block = begin; block < end; ++block) {
        const Index start = block / (down * across) * rows * columns;
        const Index i = block / across % down * kSide, j = block % across * kSide;
        copy_matrix(Matrix<T>{read<T>(x) + start, 1, rows}.from(i, j), std::min(kSide, rows - i),
                    std::min(kSide, columns - j), write<T>(y) + start + i * columns + j, columns);
      }
    });
  });
}

}  // namespace

void define_copying(nb::module_& module) { define(module, "transpose", transpose); }
