// float16 and int8 arrays, which BatchNorm reads and writes but computes on as float.
#pragma once

#include "simd.h"

using Half = uint16_t;  // its bits

template <class Stored>
using Computed = std::conditional_t<std::is_same_v<Stored, double>, double, float>;

template <class Stored>
INLINE Vec<Computed<Stored>> load_widened(const Stored* from, Index count) {
  const auto value = load<Stored, kLanes<Computed<Stored>>>(from, count);
  if constexpr (std::is_same_v<Stored, int8_t>) {
    auto shorts = __builtin_convertvector(value, Vec<int16_t, kLanes<float>>);
    return __builtin_convertvector(__builtin_convertvector(shorts, Vec<int32_t>), Vec<float>);
  } else if constexpr (std::is_same_v<Stored, Half>) {
#if defined(__AVX512F__)
    return _mm512_cvtph_ps((__m256i)value);
#elif defined(__AVX2__)
    return _mm256_cvtph_ps((__m128i)value);
#else
    const auto bits = __builtin_convertvector(value, Vec<uint32_t>), size = (bits & 0x7fff) << 13;
    const auto finite = (Vec<uint32_t>)((Vec<float>)size * 0x1p112f);  // corrects the exponent
    return (Vec<float>)((size >= 0x7c00 << 13 ? size | 0x7f800000 : finite) | (bits & 0x8000)
                                                                                  << 16);
#endif
  } else {
    return value;
  }
}

// Rounds half to even. int8 saturates, and takes NaN as 0. A huge array is streamed.
template <class Stored>
INLINE void store_narrowed(Stored* to, Vec<Computed<Stored>> value, Index count, bool is_huge) {
  if constexpr (std::is_same_v<Stored, int8_t>) {
    value = value > 127 ? 127 : value >= -128 ? value : value < -128 ? splat(-128.f) : 0;
    const auto whole = __builtin_convertvector(value + 0x1.8p23f - 0x1.8p23f, Vec<int32_t>);
    const auto shorts = __builtin_convertvector(whole, Vec<int16_t, kLanes<float>>);
    store(to, __builtin_convertvector(shorts, Vec<int8_t, kLanes<float>>), count);
  } else if constexpr (std::is_same_v<Stored, Half>) {
    using Halves = Vec<Half, kLanes<float>>;
#if defined(__AVX512F__)
    store(to, (Halves)_mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT), count);
#elif defined(__AVX2__)
    store(to, (Halves)_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT), count);
#else
    const auto bits = (Vec<uint32_t>)value, size = bits & 0x7fffffff;
    const auto magnitude = (Vec<float>)size;
    const auto normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    const auto tiny = (Vec<uint32_t>)(magnitude + 0.5f) - 0x3f000000;  // the addition rounds
    const auto finite = magnitude < 0x1p-14f ? tiny : magnitude < 65536.f ? normal : 0x7c00;
    const auto half = (magnitude == magnitude ? finite : 0x7e00) | (bits >> 16 & 0x8000);
    store(to, __builtin_convertvector(half, Halves), count);
#endif
  } else {
    is_huge ? stream(to, value, count) : store(to, value, count);
  }
}
