// Copies of whole rows, and copies that swap two runs of axes. Every other copy is a map.
#include "copying.h"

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

template <class T>
INLINE void copy_row(const T* from, Index step, T* to, Index count) {
  if (step == 1) return convert_run(from, to, count);
  if (step == 0) {
    const auto value = splat(*from);
    return for_vectors<T>(count, [&](Index i, Index n) INLINE_LAMBDA { store(to + i, value, n); });
  }
  VECTORIZE for (Index i = 0; i < count; ++i) to[i] = from[-i];
}

// `number` stands in for the source if the walk has none.
template <class T>
bool copy_rows_of(const Space& space, const int* order, T number) {
  constexpr Index kTileSize = 8192, kSize = sizeof(T);
  const Walk walk(space, order, kTileSize, false);
  const bool fills = space.count == 1;
  const Index step = fills ? 0 : walk.column_stride(1) / kSize;
  const Index down = fills ? 0 : walk.row_stride(1);
  const bool is_long = walk.full_tile() >= walk.full_rows() * kLanes<T>;
  if (walk.column_stride(0) != kSize || std::abs(step) > 1 || !is_long) return false;
  const Unlocked unlocked(space.size());
  const double cycles = kTileCycles + 3.0 * walk.full_tile() / kLanes<T>;
  parallel_runs(walk.tiles, cycles, [&](Index first, Index last) {
    walk.for_tiles(first, last, [&](const Tile& tile) INLINE_LAMBDA {
      const char* from = fills ? (const char*)&number : tile.at[1];
      char* to = tile.at[0];
      for (Index row = 0; row < tile.rows; ++row, from += down, to += walk.row_stride(0))
        copy_row((const T*)from, step, (T*)to, tile.columns);
    });
  });
  return true;
}

}  // namespace

bool copy_rows(const Call& call, const Array& out, Type computed, const int* order) {
  if (!call.only_copies() || call.input_count != 1) return false;
  const Call::Input& input = call.inputs[0];
  const Type source = input.array ? call.arrays[input.array].type : computed;
  const bool is_integer = !input.array && computed == Type::kInt64;  // which fills floats too
  if (source != out.type && !is_integer) return false;
  if (out.type == Type::kFloat) return copy_rows_of<float>(call.space, order, input.real);
  if (out.type == Type::kDouble) return copy_rows_of<double>(call.space, order, input.real);
  return out.type == Type::kInt64 && copy_rows_of<int64_t>(call.space, order, input.integer);
}

void define_copying(nb::module_& module) { define(module, "transpose", transpose); }
