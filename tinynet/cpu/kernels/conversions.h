// Moving a tile between an array, of any type and strides, and a dense buffer of the computed type.
#pragma once

#include "narrow.h"
#include "tiles.h"
#include "walk.h"

// The type that a tile of an array is read from or written to, and its strides in bytes.
struct Strided {
  Type type;
  Index row_stride, column_stride;
};

template <class T>
constexpr Type kTypeOf = std::is_same_v<T, float>     ? Type::kFloat
                         : std::is_same_v<T, double>  ? Type::kDouble
                         : std::is_same_v<T, int64_t> ? Type::kInt64
                                                      : Type::kBool;

// Calls kernel<T>() for one of the four types that programs compute in. Masks are bytes of 0 or 1.
INLINE void for_computed_type(Type type, auto kernel) {
  if (type == Type::kFloat) return kernel.template operator()<float>();
  if (type == Type::kDouble) return kernel.template operator()<double>();
  if (type == Type::kInt64) return kernel.template operator()<int64_t>();
  kernel.template operator()<uint8_t>();
}

// Calls kernel<Stored>() for the way that elements of `type` lie in memory.
INLINE void for_element_type(Type type, auto kernel) {
  if (type == Type::kUint8) return kernel.template operator()<uint8_t>();
  if (type == Type::kInt8) return kernel.template operator()<int8_t>();
  if (type == Type::kInt16) return kernel.template operator()<int16_t>();
  if (type == Type::kInt32) return kernel.template operator()<int32_t>();
  if (type == Type::kHalf) return kernel.template operator()<Half>();
  for_computed_type(type, kernel);
}

template <class To, class From>
INLINE To converted(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && sizeof(To) < 4) {
    return To(int32_t(value));  // so that it wraps around, as in NumPy
  } else {
    return To(value);
  }
}

template <class T>
  requires(sizeof(T) >= 4)
INLINE void convert_run(const T* from, T* to, Index count) {
  for_vectors<T>(count,
                 [&](Index i, Index n) INLINE_LAMBDA { store(to + i, load(from + i, n), n); });
}

// Converts a dense run. float16 goes by way of float. Inlining each pair of types would take room.
template <class To, class From>
__attribute__((noinline)) void convert_run(const From* from, To* to, Index count) {
  if constexpr (std::is_same_v<From, Half>) {
    for_vectors<float>(count, [&](Index i, Index n) INLINE_LAMBDA {
      store(to + i, __builtin_convertvector(load_widened(from + i, n), Vec<To, kLanes<float>>), n);
    });
  } else if constexpr (std::is_same_v<To, Half>) {
    for_vectors<float>(count, [&](Index i, Index n) INLINE_LAMBDA {
      Vec<float> values{};
      if constexpr (std::is_same_v<From, float>) {
        values = load(from + i, n);
      } else {
        for (Index lane = 0; lane < n; ++lane) values[lane] = from[i + lane];
      }
      store_narrowed(to + i, values, n, false);
    });
  } else {
    VECTORIZE for (Index i = 0; i < count; ++i) to[i] = converted<To>(from[i]);
  }
}

template <class T>
void convert_to_bools(const T* from, int8_t* to, Index count) {
  if constexpr (kBytes == 64) {  // only AVX-512 narrows a single vector well
    for_vectors<T>(count, [&](Index i, Index n) INLINE_LAMBDA {
      store(to + i, -__builtin_convertvector(load(from + i, n) != 0, Vec<int8_t, kLanes<T>>), n);
    });
  } else {
    VECTORIZE for (Index i = 0; i < count; ++i) to[i] = from[i] != 0;
  }
}

constexpr Index kTileBytes = 2048;  // a dozen tiles stay in the first-level cache
template <class T>
constexpr Index kTile = kTileBytes / sizeof(T);

template <class T>
INLINE bool is_dense(const Strided& array, const Tile& tile) {
  return (array.column_stride == sizeof(T) || tile.columns == 1) &&
         (array.row_stride == tile.columns * Index(sizeof(T)) || tile.rows == 1);
}

// `to` must have room for one vector beyond the tile.
template <class T>
void load_tile(const Strided& array, const char* start, const Tile& tile, T* to) {
  for_element_type(array.type, [&]<class Stored>() {
    const Stored* from = reinterpret_cast<const Stored*>(start);
    constexpr Index kSize = sizeof(Stored);
    const Index down = array.row_stride / kSize, across = array.column_stride / kSize;
    const Index rows = tile.rows, columns = tile.columns;
    if constexpr (std::is_same_v<Stored, T> && std::is_floating_point_v<T>) {
      if (across > 0) return copy_matrix<T>({from, down, across}, rows, columns, to, columns);
    }
    if (is_dense<Stored>(array, tile)) return convert_run(from, to, rows * columns);
    for (Index row = 0; row < rows; ++row, from += down, to += columns) {
      if (across == 0) {
        T value;
        convert_run(from, &value, 1);
        for (Index i = 0; i < columns; i += kLanes<T>) store(to + i, splat(value));
      } else {
        Stored gathered[kTile<T>];
        if (across == -1) {
          VECTORIZE for (Index i = 0; i < columns; ++i) gathered[i] = from[-i];
        } else if (across != 1) {
          for (Index i = 0; i < columns; ++i) gathered[i] = from[i * across];
        }
        convert_run(across == 1 ? from : gathered, to, columns);
      }
    }
  });
}

template <class T>
void store_tile(const Strided& array, char* start, const Tile& tile, const T* from) {
  for_element_type(array.type, [&]<class Stored>() {
    Stored* to = reinterpret_cast<Stored*>(start);
    constexpr Index kSize = sizeof(Stored);
    const bool is_one_run = is_dense<Stored>(array, tile);
    const Index rows = is_one_run ? 1 : tile.rows, columns = tile.size() / rows;
    const Index down = array.row_stride / kSize;
    const Index across = is_one_run ? 1 : array.column_stride / kSize;
    for (Index row = 0; row < rows; ++row, from += columns, to += down) {
      Stored spare[kTileBytes];
      Stored* run = across == 1 ? to : spare;
      if (std::is_same_v<Stored, uint8_t> && array.type == Type::kBool) {
        convert_to_bools(from, (int8_t*)run, columns);
      } else {
        convert_run(from, run, columns);
      }
      if (across != 1)
        for (Index i = 0; i < columns; ++i) to[i * across] = spare[i];
    }
  });
}
