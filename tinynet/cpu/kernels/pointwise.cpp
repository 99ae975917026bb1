// Functions of single elements: any program, and dropout.
#include "copying.h"
#include "dropout.h"
#include "interpreter.h"

namespace {

// Whether writing `out` could change an element of `x` before it is read.
bool overlaps_partly(const Space& space, int x) {
  auto bounds = [&](int slot) {
    const char *low = space.data[slot], *high = low + space.itemsize[slot];
    for (int axis = 0; axis < space.ndim; ++axis) {
      const Index reach = space.strides[slot][axis] * (space.shape[axis] - 1);
      (reach < 0 ? low : high) += reach;
    }
    return std::pair(low, high);
  };
  const bool is_same =
      space.data[x] == space.data[0] && space.itemsize[x] == space.itemsize[0] &&
      std::equal(space.strides[x], space.strides[x] + space.ndim, space.strides[0]);
  const auto written = bounds(0), read = bounds(x);
  return !is_same && written.first < read.second && read.first < written.second;
}

// Puts `out` in the walk, unless the call is one to decline.
bool place_output(Call& call, const Array& out) {
  Space& space = call.space;
  if (!out.is_writable || !space.broadcast_with(out)) return false;
  if (space.ndim != out.ndim() || space.size() != out.size) return false;
  call.place_inputs();
  space.place(0, out);
  for (int axis = 0; axis < space.ndim; ++axis)
    if (space.strides[0][axis] == 0 && space.shape[axis] > 1) return false;
  for (int slot = 1; slot < call.array_count; ++slot)
    if (overlaps_partly(space, slot)) return false;
  return true;
}

nb::object map(const nb::bytes& code, const nb::tuple& constants, nb::handle computed,
               nb::handle dtype, const nb::tuple& inputs, nb::object result) {
  Call call;
  Array out;
  int order[kMostAxes];
  if (!call.read(code, inputs, constants) || !as_array(result.ptr(), out)) return declined();
  if (out) {
    if (!place_output(call, out)) return declined();
    call.space.find_order(0, order);
  } else {
    if (type_of(dtype) == Type::kOther) return declined();
    call.place_inputs();
    call.space.find_order(1, order);
    result = new_array(dtype, call.space.ndim, call.space.shape, order);
    as_array(result.ptr(), out);
    call.space.place(0, out);
  }
  if (copy_rows(call, out, type_of(computed), order)) return result;
  for_computed_type(type_of(computed), [&]<class T>() {
    const Unlocked unlocked(out.size);
    const Walk walk(call.space, order, kTile<T>);
    const Strided target{out.type, walk.row_stride(0), walk.column_stride(0)};
    const bool has_type = out.type == kTypeOf<T> && out.type != Type::kBool;
    const double cycles = kTileCycles + call.cycles_each<T>() * walk.full_tile();
    parallel_runs(walk.tiles, cycles, [&](Index first, Index last) {
      Interpreter<T> interpreter(call, walk);
      walk.for_tiles(first, last, [&](const Tile& tile) INLINE_LAMBDA {
        T* direct = has_type && is_dense<T>(target, tile) ? (T*)tile.at[0] : nullptr;
        if (direct && tile.rows == 1 && tile.columns > kLanes<T> && tile.columns % kLanes<T>)
          return interpreter.run_ragged_row(tile, direct);
        if (const T* values = interpreter.run(tile, direct); values != direct)
          store_tile(target, tile.at[0], tile, values);
      });
    });
  });
  return result;
}

nb::list function_names(nb::handle computed) {
  nb::list names;
  for_computed_type(type_of(computed), [&]<class T>() {
    for (const auto& function : scalar_functions<T>()) names.append(function.name);
  });
  return names;
}

void dropout(const Array& input, uint32_t threshold, double scale, uint64_t key,
             const Array& output) {
  for_type(input, [&]<class T>() {
    const T* x = read<T>(input);
    T* y = write<T>(output);
    const Dropout mask{threshold, scale, key};
    const auto lanes = __builtin_convertvector(lane_numbers<Bits<T>>(), Vec<uint32_t, kLanes<T>>);
    parallel_vectors<T>(input.size, 0.7, [=](Index i, Index n) INLINE_LAMBDA {
      const auto high = decltype(lanes){} + uint32_t(i >> 32);
      store(y + i, load(x + i, n) * mask.factors<T>(lanes + uint32_t(i), high), n);
    });
  });
}

}  // namespace

void define_pointwise(nb::module_& module) {
  define(module, "map", map);
  define(module, "function_names", function_names);
  define(module, "dropout", dropout);
  module.attr("most_slots") = kMostSlots;
  module.attr("most_temporaries") = kMostTemporaries;
}
