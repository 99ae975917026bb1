// Vectors as wide as the instruction set's registers, in the vector types of GCC and Clang.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>
#ifdef __AVX2__
#include <immintrin.h>
#endif

#define INLINE inline __attribute__((always_inline))
#define INLINE_LAMBDA __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#define VECTORIZE _Pragma("omp simd")

using Index = int64_t;

#ifdef TINYNET_SANITIZE
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
#endif

#if defined(__AVX512F__)
constexpr int kBytes = 64;
#elif defined(__AVX2__)
constexpr int kBytes = 32;
#else
constexpr int kBytes = 16;
#endif

template <class T, int Lanes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Lanes * sizeof(T))));
};
template <class T>
constexpr Index kLanes = kBytes / sizeof(T);
template <class T, int Lanes = kLanes<T>>
using Vec = typename VectorOf<T, Lanes>::Type;
template <class V>
using Element = std::remove_cvref_t<decltype(std::declval<V>()[0])>;
template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

// The first `count` elements at `from`, then zeros. Nothing beyond them is touched.
template <class T, int Lanes = kLanes<T>>
INLINE Vec<T, Lanes> load(const T* from, Index count = Lanes) {
  Vec<T, Lanes> value{};
  if (count >= Lanes) {
    std::memcpy(&value, from, sizeof value);
    return value;
  }
#if defined(__AVX512F__) && !defined(TINYNET_SANITIZE)  // a sanitizer cannot see masked accesses
  __m512i bytes = _mm512_maskz_loadu_epi8((1ull << count * sizeof(T)) - 1, from);
  std::memcpy(&value, &bytes, sizeof value);
  return value;
#elif defined(__AVX2__) && !defined(TINYNET_SANITIZE)
  if constexpr (sizeof value == 32) {
    auto wanted = Vec<int>{0, 4, 8, 12, 16, 20, 24, 28} < int(count * sizeof(T));
    return (Vec<T, Lanes>)_mm256_maskload_epi32((const int*)from, (__m256i)wanted);
  }
#endif
  T lanes[Lanes] = {};
  UNROLL for (int i = 0; i < Lanes; ++i) if (i < count) lanes[i] = from[i];
  std::memcpy(&value, lanes, sizeof value);
  return value;
}

// Writes the first `count` lanes, and nothing beyond them.
template <class T, class V>
INLINE void store(T* to, V value, Index count = sizeof(V) / sizeof(T)) {
  constexpr int lanes = sizeof(V) / sizeof(T);
  if (count >= lanes) {
    std::memcpy(to, &value, sizeof value);
    return;
  }
#if defined(__AVX512F__) && !defined(TINYNET_SANITIZE)
  if constexpr (sizeof value == 64)
    return _mm512_mask_storeu_epi8(to, (1ull << count * sizeof(T)) - 1, (__m512i)value);
  if constexpr (sizeof value == 32)
    return _mm256_mask_storeu_epi8(to, (1u << count * sizeof(T)) - 1, (__m256i)value);
#endif
  UNROLL for (int i = 0; i < lanes; ++i) if (i < count) to[i] = value[i];
}

// store(), but past the caches where it can be, which spares reading the line before writing it.
// Call end_streaming() before another thread reads the result.
template <class T, class V>
INLINE void stream(T* to, V value, Index count) {
#ifdef __AVX2__
  if (count * sizeof(T) == kBytes && uintptr_t(to) % kBytes == 0) {
#ifdef __AVX512F__
    return _mm512_stream_si512((__m512i*)to, (__m512i)value);
#else
    return _mm256_stream_si256((__m256i*)to, (__m256i)value);
#endif
  }
#endif
  store(to, value, count);
}

INLINE void end_streaming() {
#ifdef __AVX2__
  _mm_sfence();
#endif
}

// Calls visit(start, count) for each vector of [0, size). Whole vectors get code of their own.
template <class T, class Visit>
INLINE void for_vectors(Index size, Visit visit) {
  Index i = 0;
  for (; i + kLanes<T> <= size; i += kLanes<T>) visit(i, kLanes<T>);
  if (i < size) visit(i, size - i);
}

template <class T>
INLINE Vec<T> splat(T value) {
  return value - Vec<T>{};
}

// A vector of doubles, from as many floats or doubles. GCC would convert it in two halves.
INLINE Vec<double> as_doubles(auto values) {
#if defined(__AVX512F__)
  if constexpr (sizeof values == 32) return _mm512_cvtps_pd(values);
#elif defined(__AVX2__)
  if constexpr (sizeof values == 16) return _mm256_cvtps_pd(values);
#endif
  return __builtin_convertvector(values, Vec<double>);
}

// 0, 1, 2, ...
template <class T>
INLINE Vec<T> lane_numbers() {
  Vec<T> numbers{};
  UNROLL for (int i = 0; i < kLanes<T>; ++i) numbers[i] = i;
  return numbers;
}

// `value` in the first `count` lanes, and `rest` in the others.
template <class V, class T = Element<V>>
INLINE V first_lanes(V value, Index count, V rest) {
  return count >= kLanes<T> ? value : lane_numbers<T>() < T(count) ? value : rest;
}

// Combines all lanes by folding the vector in half, again and again.
template <class V, class Combine>
INLINE auto fold(V value, Combine combine) {
  using T = Element<V>;
  if constexpr (sizeof value == 2 * sizeof(T)) {
    return combine(value[0], value[1]);
  } else {
    Vec<T, sizeof value / sizeof(T) / 2> halves[2];
    std::memcpy(halves, &value, sizeof value);
    return fold(combine(halves[0], halves[1]), combine);
  }
}

INLINE auto sum_lanes(auto value) {
  return fold(value, [](auto a, auto b) { return a + b; });
}

// The sum of term(start, count) over a row. Short runs are added in T, and their sums in double.
template <class T, class Term>
INLINE double sum_row(Index size, Term term) {
  double total = 0;
  for (Index start = 0; start < size; start += 512) {
    Vec<T> run{};
    for_vectors<T>(std::min<Index>(512, size - start), [&](Index i, Index n) INLINE_LAMBDA {
      run += first_lanes(term(start + i, n), n, Vec<T>{});
    });
    total += sum_lanes(run);
  }
  return total;
}

// Interleaves the lower (Half = 0) or upper halves of a and b.
template <int Half, class V, size_t... I>
INLINE V interleave(V a, V b, std::index_sequence<I...>) {
  constexpr int n = sizeof...(I);
#ifdef __clang__
  return __builtin_shufflevector(a, b, (Half * n / 2 + I / 2 + I % 2 * n)...);
#else
  return __builtin_shuffle(a, b, Vec<Bits<Element<V>>>{(Half * n / 2 + I / 2 + I % 2 * n)...});
#endif
}

// Transposes a square of vectors.
template <class V, int N>
INLINE void transpose_square(V (&rows)[N]) {
  UNROLL for (int round = 0; round < __builtin_ctz(N); ++round) {
    V mixed[N];
    UNROLL for (int i = 0; i < N / 2; ++i) {
      mixed[2 * i] = interleave<0>(rows[i], rows[i + N / 2], std::make_index_sequence<N>());
      mixed[2 * i + 1] = interleave<1>(rows[i], rows[i + N / 2], std::make_index_sequence<N>());
    }
    UNROLL for (int i = 0; i < N; ++i) rows[i] = mixed[i];
  }
}
