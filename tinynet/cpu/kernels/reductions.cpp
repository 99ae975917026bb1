// Sums, products and extremes of a program's values, over any axes.
#include <string_view>

#include "interpreter.h"

namespace {

// Each kind has the type of its totals, the total of nothing, and a way to join two.
template <class T>
struct Sum {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
  static constexpr Total kStart = 0;
  INLINE static auto join(auto a, auto b) { return a + b; }
};

template <class T>
struct Multiple : Sum<T> {
  static constexpr typename Sum<T>::Total kStart = 1;
  INLINE static auto join(auto a, auto b) { return a * b; }
};

template <class T, bool Largest>
struct Extreme {
  using Total = T;
  using Limits = std::numeric_limits<T>;
  static constexpr T kHigh = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T kLow = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  static constexpr T kStart = Largest ? kLow : kHigh;
  template <class V>
  INLINE static V join(V a, V b) {
    return Largest ? larger_of(a, b) : smaller_of(a, b);
  }
};

// Takes the values of tiles into running totals.
template <class T, class Kind, class Total = typename Kind::Total>
struct Accumulator {
  using V = Vec<Total>;
  static constexpr Index kWidth = kLanes<Total>;

  INLINE static V widened(const T* from, Index count = kWidth) {
    const auto values = load<T, kWidth>(from, count);
    if constexpr (std::is_same_v<Total, double>) return as_doubles(values);
    return __builtin_convertvector(values, V);
  }

  INLINE static Total of_run(const T* values, Index count) {
    const V nothing = splat(Kind::kStart);
    V total = nothing;
    Index i = 0;
    if (count >= 4 * kWidth) {  // four chains, so that none waits for its last result
      V chains[4] = {nothing, nothing, nothing, nothing};
      for (; i + 4 * kWidth <= count; i += 4 * kWidth) UNROLL for (int j = 0; j < 4; ++j) {
          chains[j] = Kind::join(chains[j], widened(values + i + j * kWidth));
        }
      total = Kind::join(Kind::join(chains[0], chains[1]), Kind::join(chains[2], chains[3]));
    }
    for (; i + kWidth <= count; i += kWidth) total = Kind::join(total, widened(values + i));
    if (i < count)
      total = Kind::join(total, first_lanes(widened(values + i, count - i), count - i, nothing));
    return fold(total, [](auto a, auto b) { return Kind::join(a, b); });
  }

  // Joins each column of the rows into its own total. `totals` has room for whole vectors.
  static void add_columns(const T* values, Index rows, Index columns, Index pitch, Total* totals) {
    for_vectors<Total>(columns, [&](Index i, Index n) INLINE_LAMBDA {
      auto at = [&](Index row) INLINE_LAMBDA { return widened(values + row * pitch + i, n); };
      V total = load(totals + i);
      Index row = 0;
      for (; row + 4 <= rows; row += 4) {  // in pairs, so that few joins wait for the last
        const V first = Kind::join(at(row), at(row + 1));
        total = Kind::join(total, Kind::join(first, Kind::join(at(row + 2), at(row + 3))));
      }
      for (; row < rows; ++row) total = Kind::join(total, at(row));
      store(totals + i, total);
    });
  }

  static void add(const T* values, const Tile& tile, bool keeps_rows, bool keeps_columns,
                  Total* totals) {
    const Index rows = keeps_rows == keeps_columns ? 1 : tile.rows, columns = tile.size() / rows;
    if (keeps_columns) return add_columns(values, rows, columns, columns, totals);
    for (Index row = 0; row < rows; ++row)
      totals[row] = Kind::join(totals[row], of_run(values + row * columns, columns));
  }
};

// A kind's loops, behind pointers, so that the kinds share one copy of the walk.
template <class T, class Total>
struct Reducer {
  Total start;
  void (*add)(const T*, const Tile&, bool, bool, Total*);
  void (*add_columns)(const T*, Index, Index, Index, Total*);
  void (*add_totals)(const Total*, Index, Index, Index, Total*);
};

template <class T, class Kind, class Total = typename Kind::Total>
constexpr Reducer<T, Total> kReducer = {Kind::kStart, Accumulator<T, Kind>::add,
                                        Accumulator<T, Kind>::add_columns,
                                        Accumulator<Total, Kind>::add_columns};

template <class T, class Total>
__attribute__((noinline)) void reduce_tiles(const Reducer<T, Total>& kind, const Call& call,
                                            const int* order, const Array& out, double divisor) {
  using Stored = std::conditional_t<std::is_same_v<Total, uint64_t>, int64_t, Total>;
  constexpr Index kFewGroups = 16, kPartSize = 16384, kRowsAtOnce = 8;
  const Unlocked unlocked(call.space.size());
  Walk walk(call.space, order, kTile<T>);
  const Strided target{out.type, walk.row_stride(0), walk.column_stride(0)};
  const bool keeps_rows = target.row_stride, keeps_columns = target.column_stride;
  // Plain rows need no buffer, so many can be joined while their totals stay in registers.
  const bool joins_in_place = keeps_columns && !keeps_rows && call.only_copies() &&
                              call.input_count == 1 && call.arrays[1].type == kTypeOf<T> &&
                              walk.column_stride(1) == sizeof(T);
  if (joins_in_place) walk.set_rows(kRowsAtOnce * walk.full_rows());
  auto kept = [&](const Tile& tile) {
    return Tile{keeps_rows ? tile.rows : 1, keeps_columns ? tile.columns : 1, {tile.at[0]}};
  };
  auto finish = [&](const Tile& part, Total* totals) {
    if constexpr (std::is_same_v<Total, double>) {
      if (divisor != 1) VECTORIZE for (Index i = 0; i < part.size(); ++i) totals[i] /= divisor;
    }
    store_tile(target, part.at[0], part, reinterpret_cast<Stored*>(totals));
  };

  // Few groups are cut into parts, by their shape alone, so that the bits repeat.
  const Index groups = walk.tiles / walk.group_size, room = kTile<T> + kLanes<Total>;
  const Index most_parts = ceil_div(kFewGroups, groups);
  const Index parts =
      std::clamp<Index>(walk.group_size * walk.full_tile() / kPartSize, 1, most_parts);
  Scratch<Total> partials(parts > 1 ? groups * parts * room : 0);
  const double tile_cycles = kTileCycles + call.cycles_each<T>() * walk.full_tile();
  parallel_runs(groups * parts, tile_cycles * walk.group_size / parts, [&](Index begin, Index end) {
    Interpreter<T> interpreter(call, walk);
    auto edge = [&](Index task) { return task * walk.group_size / parts; };
    const Vec<Total> nothing = splat(kind.start);
    alignas(64) Total own[room];
    Index task = begin, left = 0;  // the tiles that this task has yet to take in
    Total* totals = own;
    walk.for_tiles(edge(begin), edge(end), [&](const Tile& tile) INLINE_LAMBDA {
      if (left == 0) {
        left = edge(task + 1) - edge(task);
        if (parts > 1) totals = partials + task * room;
        for (Index i = 0, size = kept(tile).size(); i < size; i += kLanes<Total>)
          store(totals + i, nothing);
        ++task;
      }
      if (joins_in_place) {
        const Index pitch = walk.row_stride(1) / Index(sizeof(T));
        kind.add_columns((const T*)tile.at[1], tile.rows, tile.columns, pitch, totals);
      } else {
        kind.add(interpreter.run(tile), tile, keeps_rows, keeps_columns, totals);
      }
      if (--left == 0 && parts == 1) finish(kept(tile), totals);
    });
  });
  for (Index group = 0; parts > 1 && group < groups; ++group)
    walk.for_tiles(group * walk.group_size, group * walk.group_size + 1, [&](const Tile& tile) {
      Total* totals = partials + group * parts * room;
      for (Index part = 1; part < parts; ++part)
        kind.add_totals(totals + part * room, 1, kept(tile).size(), 0, totals);
      finish(kept(tile), totals);
    });
}

// `out` has the inputs' number of axes, and size 1 on those that are reduced.
nb::object reduce(const nb::bytes& code, const nb::tuple& constants, nb::handle computed,
                  const nb::tuple& inputs, const char* name, double divisor, const Array& out) {
  Call call;
  int order[kMostAxes];
  if (!call.read(code, inputs, constants) || out.type == Type::kOther) return declined();
  call.place_inputs();
  call.space.place(0, out);
  call.space.find_order(1, order);
  const std::string_view kind = name;
  for_computed_type(type_of(computed), [&]<class T>() {
    if (kind == "max") return reduce_tiles(kReducer<T, Extreme<T, true>>, call, order, out, 1);
    if (kind == "min") return reduce_tiles(kReducer<T, Extreme<T, false>>, call, order, out, 1);
    if constexpr (std::is_signed_v<T>) {
      if (kind == "prod") return reduce_tiles(kReducer<T, Multiple<T>>, call, order, out, 1);
      reduce_tiles(kReducer<T, Sum<T>>, call, order, out, divisor);
    }
  });
  return nb::none();
}

}  // namespace

void define_reductions(nb::module_& module) { define(module, "reduce", reduce); }
