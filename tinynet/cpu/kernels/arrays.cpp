// Sums, changes of layout, and indices. All arrays are dense.
#include "feature_walk.h"
#include "tiles.h"

namespace {

void sum(const Array& input, std::array<Index, 4> numbers, const Array& output) {
  for_type(input, [&]<class T>() {
    auto add = [x = read<T>(input)](Index offset, Index n, const auto&, auto& sum, auto&)
                   INLINE_LAMBDA {
                     const Wide<T> value(load(x + offset, n));
                     UNROLL for (int i = 0; i < value.kParts; ++i) sum.parts[i] += value.parts[i];
                   };
    T* total = write<T>(output);
    sum_features(
        Features<T>(numbers), [](Index) { return 0.0; }, add,
        [=](Index i, double sum, double) { total[i] = sum; });
  });
}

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

// From values[outer][count][inner] into total[outer][size][inner]. Each thread adds in order.
void index_add(const Array& values, const Array& indices, const Array& total, Index outer,
               Index size) {
  for_type(values, [&]<class T>() {
    const Index count = indices.size, inner = total.size / (outer * size);
    parallel_runs(outer, count * (2 + inner / 4.0), [&](Index begin, Index end) {
      for (Index block = begin; block < end; ++block) {
        T* sums = write<T>(total) + block * size * inner;
        std::fill_n(sums, size * inner, 0);
        for (Index i = 0; i < count; ++i) {
          const Index index = read<Index>(indices)[i];
          if (index < 0 || index >= size) continue;  // another thread changed it after the check
          const T* from = read<T>(values) + (block * count + i) * inner;
          T* to = sums + index * inner;
          Index j = 0;
          for (; j + kLanes<T> <= inner; j += kLanes<T>)
            store(to + j, load(to + j) + load(from + j));
          for (; j < inner; ++j) to[j] += from[j];
        }
      }
    });
  });
}

// The position of the first index that is outside [low, high] and is not `skip`, or -1.
Index first_outside(const Array& indices, double low, double high, double skip) {
  for (Index i = 0; i < indices.size; ++i)
    if (double index = read<Index>(indices)[i]; (index < low || index > high) && index != skip)
      return i;
  return -1;
}

}  // namespace

void define_arrays(nb::module_& module) {
  define(module, "sum", sum);
  define(module, "transpose", transpose);
  define(module, "index_add", index_add);
  define(module, "first_outside", first_outside);
}
