// The gamma function's logarithm and its derivatives, and the inverse of the error function.
#pragma once

#include "trigonometry.h"

// B(2), B(4), ..., for the asymptotic series, which serve from kAsymptotic on.
constexpr std::array kBernoulli = {1. / 6,  -1. / 30,     1. / 42, -1. / 30,
                                   5. / 66, -691. / 2730, 7. / 6,  -3617. / 510};
constexpr int kAsymptotic = 10;

// The sum of j^-k from j = 2 on. The Euler-Maclaurin formula gives its tail.
constexpr double zeta_less_one(int k) {
  auto term = [k](double j) {
    double power = 1;
    for (int i = 0; i < k; ++i) power *= j;
    return 1 / power;
  };
  constexpr double n = 256;
  double sum =
      term(n) * (n / (k - 1) + 0.5 + k / (12 * n) - k * (k + 1) * (k + 2) / (720 * n * n * n));
  for (double j = n - 1; j >= 2; --j) sum += term(j);
  return sum;
}

// Stirling's series, or else gamma(x + 1) = x gamma(x) leads to Taylor's series about 2.
template <class V, class T = Element<V>>
INLINE V lgamma_of_positive(V x) {
  static constexpr auto kTaylor = series<(Format<V>::kIsSingle ? 12 : 27)>(
      [](int i) { return i ? zeta_less_one(i + 1) / (i + 1) : std::numbers::egamma - 1; });
  static constexpr auto kStirling = series<(Format<V>::kIsSingle ? 3 : 8)>(
      [](int i) { return kBernoulli[i] / ((2 * i + 1) * (2 * i + 2)); });
  constexpr T kOffset = 0.41893853320467274;  // (log(2 pi) - 1) / 2
  V lowered = x, product = splat<T>(1);
  for (int step = 2; step < kAsymptotic; ++step) {
    const auto is_high = lowered >= T(2.5);
    lowered = is_high ? lowered - 1 : lowered;
    product = is_high ? product * lowered : product;
  }
  const V distance = x < T(0.5) ? x : x < T(1.5) ? x - 1 : lowered - 2;
  const V factor = x < T(0.5) ? x + x * x : x < T(1.5) ? x : x < kAsymptotic ? product : x;
  const V log = vector_log(factor), r = 1 / x;
  const V near = (x < T(1.5) ? -log : log) - distance * polynomial(-distance, kTaylor);
  const V far = (x - T(0.5)) * (log - 1) + (kOffset + r * polynomial(r * r, kStirling));
  return x < kAsymptotic ? near : far;
}

// Below 0, by the reflection gamma(x) gamma(-x) = -pi / (x sin(pi x)).
template <class V, class F = Format<V>, class T = Element<V>>
INLINE V vector_lgamma(V x) {
  constexpr T kPi = std::numbers::pi_v<T>;
  const V size = vector_abs(x), mirrored = lgamma_of_positive(size);
  if (!any_lane(x < 0)) return mirrored;
  const V sine = vector_sine<0>(vector_abs(x - vector_rint(x)) * kPi) / kPi;
  const V reflected = -vector_log(sine) - (vector_log(size) + mirrored);
  return x < 0 ? (vector_rint(x) == x ? splat(F::kInfinity) : reflected) : mirrored;
}

// n! times the sum of (x + j)^-(n + 1) from j = 0 on, for x >= 0; at n = 0, -digamma(x).
template <class V, class T = Element<V>>
__attribute__((noinline)) V inverse_power_sum(V n, V x) {
  static constexpr auto kTerms = series<(Format<V>::kIsSingle ? 4 : 8)>(
      [](int i) { return kBernoulli[i] / factorial(2 * i + 2); });
  auto scaled_power = [n](V r) INLINE_LAMBDA {  // n! r^n
    V power = splat<T>(1);
    for (V k = n; any_lane(k > 0); k -= 1) power = k > 0 ? power * (k * r) : power;
    return power;
  };
  const V r = 1 / (x + kAsymptotic), power = scaled_power(r);
  V rising = (n + 1) * r, corrections = splat<T>(0.5);
  for (int i = 0; i < int(kTerms.size()); ++i) {
    corrections += T(kTerms[i]) * rising;
    rising *= (n + T(2 * i + 2)) * (n + T(2 * i + 3)) * r * r;
  }
  V sum = power * r * corrections;
  for (int j = kAsymptotic - 1; j >= 0; --j) {
    const V inverse = 1 / (x + T(j));
    sum += scaled_power(inverse) * inverse;
  }
  return sum + (n == 0 ? -vector_log(x + kAsymptotic) : power / n);
}

// The nth derivative of digamma. The terms below 0 are the difference of two sums over positive
// ones.
template <class V, class F = Format<V>, class T = Element<V>>
INLINE V vector_polygamma(V n, V x) {
  constexpr T kMostOrder = 170;  // the last whose factorial is finite
  n = n <= kMostOrder ? n : splat(F::kNan);
  const V below = vector_floor(x), sign = vector_rint(n / 2) == n / 2 ? splat<T>(-1) : splat<T>(1);
  const V sum = inverse_power_sum(n, x < 0 ? x - below : x);
  if (!any_lane(x < 0)) return sign * sum;
  const V nearest = inverse_power_sum(n, x < 0 ? below + 1 - x : x);
  const V reflected = sign * sum + nearest - inverse_power_sum(n, 1 + vector_abs(x));
  const V at_pole = n == 0 ? splat(F::kNan) : sign * sum;
  return x < 0 ? (x == below ? at_pole : reflected) : sign * sum;
}

// The y with erf(y) = x and erfc(|y|) = tail; the caller knows both to full precision. Chebyshev
// fits in w = -log(1 - x^2) are good for float, and in double one step of Halley's method follows.
template <class V, class F = Format<V>, class T = Element<V>>
INLINE V inverse_error(V x, V tail) {
  static constexpr std::array kCentre = {
      1.50140936,       0.2466402791,     -0.004177392875, -0.001252726392, 0.0002183493862,
      -4.972419687e-06, -3.463985269e-06, 4.681313474e-07, 2.33359673e-08,  -8.931925923e-09};
  static constexpr std::array kTail = {0.9599459165,  -0.1981967588, 0.08019580485, 0.5540544429,
                                       -0.8653345432, 0.8159616586,  -4.127762319,  2.027113669,
                                       22.46149012,   14.30015059,   -457.6196983,  1243.631727};
  const V size = vector_abs(x), w = -vector_log(tail * (1 + size));
  V y = size * polynomial(w - T(2.5), kCentre);
  if (any_lane(w > 5)) {
    const V root = vector_sqrt(w);
    y = w > 5 ? root * polynomial(1 / root - T(0.25), kTail) : y;
  }
  if constexpr (!F::kIsSingle) {
    auto miss = [](T y, T size, T tail) {
      return size < 0.5 ? std::erf(y) - size : tail - std::erfc(y);
    };
    const V step =
        each_lane(miss, y, size, tail) * vector_exp(y * y) / (2 * std::numbers::inv_sqrtpi);
    y = vector_abs(step) < 1 ? y - step / (1 + y * step) : y;
  }
  return vector_copysign(tail < 0 ? splat(F::kNan) : y, x);
}

// The inverse of the standard normal distribution function.
template <class V, class T = Element<V>>
INLINE V vector_ndtri(V p) {
  return inverse_error(2 * p - 1, 2 * (p < T(0.5) ? p : 1 - p)) * std::numbers::sqrt2_v<T>;
}
