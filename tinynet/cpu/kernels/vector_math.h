// Functions of each lane. float has polynomials; double, which checks gradients, calls libm.
#pragma once

#include "simd.h"

template <class V, class Function>
INLINE V each_lane(V x, Function function) {
  for (int i = 0; i < kLanes<Element<V>>; ++i) x[i] = function(x[i]);
  return x;
}

template <class V>
INLINE V vector_sqrt(V x) {
#if defined(__AVX512F__)
  if constexpr (sizeof x[0] == 4) return _mm512_sqrt_ps(x);
  if constexpr (sizeof x[0] == 8) return _mm512_sqrt_pd(x);
#elif defined(__AVX2__)
  if constexpr (sizeof x[0] == 4) return _mm256_sqrt_ps(x);
  if constexpr (sizeof x[0] == 8) return _mm256_sqrt_pd(x);
#endif
  return each_lane(x, [](auto value) { return std::sqrt(value); });
}

// first + x * (second + x * (...))
template <class V, class... Rest>
INLINE V polynomial(V x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return first + x * polynomial(x, rest...);
  }
}

INLINE Vec<double> vector_exp(Vec<double> x) {
  return each_lane(x, [](double value) { return std::exp(value); });
}

// exp(x) = 2^n exp(r) with |r| <= ln(2) / 2. Results below the normal range are 0.
INLINE Vec<float> vector_exp(Vec<float> x) {
  constexpr float kRounder = 0x1.8p23f;  // adding it leaves the nearest integer in the low bits
  Vec<float> shifted = x * 1.44269504f + kRounder, n = shifted - kRounder;
  Vec<float> r = x - n * 0.693359375f + n * 2.12194440e-4f;  // ln(2) in two parts
  Vec<float> series = polynomial(r, 1, 1, 1 / 2., 1 / 6., 1 / 24., 1 / 120., 1 / 720., 1 / 5040.);
  auto power = (Vec<float>)(((Vec<uint32_t>)shifted + 127) << 23);
  return x < -87.3f ? 0 : x > 88.3f ? splat(INFINITY) : series * power;
}

template <class V>
INLINE V vector_sigmoid(V x) {
  return 1 / (1 + vector_exp(-x));
}

INLINE Vec<double> vector_tanh(Vec<double> x) {
  return each_lane(x, [](double value) { return std::tanh(value); });
}

INLINE Vec<float> vector_tanh(Vec<float> x) {
  // Near 0 the exact formula would cancel, so the Taylor series takes over.
  Vec<float> series = x * polynomial(x * x, 1, -1 / 3., 2 / 15., -17 / 315., 62 / 2835., -.008863);
  Vec<float> size = 1 - 2 / (1 + vector_exp(2 * (x < 0 ? -x : x)));
  return x * x < 0.12f ? series : x < 0 ? -size : size;
}

// The standard normal distribution function, given bell = exp(-x * x / 2).
INLINE Vec<double> normal_cdf(Vec<double> x, Vec<double>) {
  return each_lane(x, [](double value) { return std::erfc(-value * M_SQRT1_2) / 2; });
}

// Formula 26.2.17 of Abramowitz and Stegun, which is within 7.5e-8.
INLINE Vec<float> normal_cdf(Vec<float> x, Vec<float> bell) {
  Vec<float> t = 1 / (1 + 0.2316419f * (x < 0 ? -x : x));
  Vec<float> series =
      polynomial(t, .319381530, -.356563782, 1.781477937, -1.821255978, 1.330274429);
  Vec<float> tail = 0.39894228f * bell * t * series;
  return x < 0 ? tail : 1 - tail;
}
